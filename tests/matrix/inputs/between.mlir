// What changed on trunk between releases, in syntax that all of them parse.
module { %0 = "t.first"() : () -> i32 }
module { %0 = "t.second"() : () -> i32 }
"t.hexadecimal"() {a = [123456789.0, 1.5]} : () -> ()
"t.vectors"() {a = vector<f32>, b = vector<4xf32>, c = vector<2x[4]xi8>} : () -> ()
"t.booleans"() {a = dense<[true, false, true]> : tensor<3xi1>, b = dense<true> : tensor<9xi1>} : () -> ()
"t.arrays"() {a = array<i32: 1, 2>, b = memref<?x2xf32, strided<[-1, ?], offset: ?>>} : () -> ()
"t.resource"() {a = dense_resource<blob> : tensor<2xi8>} : () -> ()
{-# dialect_resources: { builtin: { blob: "0x010000000102" } } #-}
