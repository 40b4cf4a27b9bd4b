// Builtin types that every release has.
"t.scalars"() {a = [i0, i1, si1, ui1, i7, si8, ui64, i65, i16777215, index, none,
                    bf16, f16, f32, f64, f80, f128, complex<i8>, complex<f128>]} : () -> ()
"t.functions"() {a = [() -> (), (i1) -> i1, (i1, i2) -> (i3, i4), () -> (() -> ()),
                      (() -> i1) -> ((i1) -> i1, i1), () -> tuple<() -> i1>]} : () -> ()
"t.tuples"() {a = [tuple<>, tuple<i1>, tuple<tuple<>, tuple<f32, tuple<none>>>]} : () -> ()
"t.vectors"() {a = [vector<f32>, vector<1xi1>, vector<2x3x4xindex>, vector<[4]xf16>]} : () -> ()
"t.tensors"() {a = [tensor<f32>, tensor<0xi8>, tensor<?x?x3xf32>, tensor<*xcomplex<f32>>,
                    tensor<9223372036854775807xi1>, tensor<2xvector<2xf32>>, tensor<2xf32, 1>,
                    tensor<2xf32, 1 : i32>, tensor<?xf32, {a = [1, 2.0]}>, tensor<2xf32, unit>,
                    tensor<2x!o.t, #o.e<1>>]} : () -> ()
"t.memrefs"() {a = [memref<f32>, memref<0x?xi8>, memref<*xf32>, memref<*xf32, 7>,
                    memref<*xf32, "s">, memref<2xf32, 0>, memref<2xf32, 1 : i32>,
                    memref<2xf32, {k = 1}>, memref<2xmemref<?xf32, 1>, 2>,
                    memref<2x3xf32, affine_map<(i, j) -> (i, j)>>,
                    memref<2x3xf32, affine_map<(i, j) -> (j, i)>, 3>,
                    memref<2xf32, affine_map<(i)[s] -> (i)>>,
                    memref<f32, affine_map<()[s] -> (s)>>]} : () -> ()
"t.opaque"() {a = [!o.t, !o.t.u_v<1>, !o<"quoted">, !o<1 + 2>, !o.t<(a) -> [b]>,
                   !o<t<1>x>, !o<"a\0Ab">]} : () -> ()
%f = "t.function_result"() : () -> (() -> i1)
"t.function_operand"(%f) : (() -> i1) -> ()
