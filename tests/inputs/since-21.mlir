// Location ranges, and resource names that need quotes.
"t.range"() : () -> () loc(fused["f":1, "f":1:2 to :9, "f":1:2 to 3:4, "f":1:2 to 1:2, "f":5:6 to 7:6])
"t.resource"() {a = dense_resource<"needs quotes"> : vector<1xi8>} : () -> ()

{-# dialect_resources: {builtin: {"needs quotes": "0x0100000007"}} #-}
