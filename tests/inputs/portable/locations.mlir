// Locations, nested, on ops and block arguments, and as attributes.
"t.unknown"() : () -> () loc(unknown)
"t.file"() : () -> () loc("dir/a \"b\"\n.py":4294967295:0)
"t.name"() : () -> () loc("a"("b"("c":1:2)))
"t.empty_name"() : () -> () loc("")
"t.callsite"() : () -> () loc(callsite(callsite("a" at unknown) at callsite("b"("f":1:1) at "g":2:2)))
"t.fused"() : () -> () loc(fused["a", fused<1>["b", "c"], callsite("d" at fused["e", "f":3:4])])
"t.fused_one"() : () -> () loc(fused<[1, 2.0, loc("m")]>["a"])
"t.fused_none"() : () -> () loc(fused<"why">[unknown])
"t.arguments"() ({
^bb0(%a: i32 loc("a"), %b: f32 loc(unknown), %c: i1):
  "t.end"() {where = loc("x":1:2), all = [loc(unknown), loc(fused["p", "q"])]} : () -> ()
}) : () -> ()
