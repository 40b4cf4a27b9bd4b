"t.weights"() {value = dense_resource<w> : tensor<1xi32>} : () -> ()
{-# dialect_resources: { builtin: { w: "0x0400000001000000" } } #-}
