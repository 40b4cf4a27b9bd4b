// What older releases lack: dense arrays, strides, distinct, resources, properties.
"t.arrays"() {a = array<i1: true, false>, b = array<i8: -128, 127>, c = array<i16>, d = array<i32: 1>,
              e = array<i64: -9223372036854775808>, f = array<f32: 0.1, 0x7FC00000>, g = array<f64: 1.0e300>,
              h = array<ui8: 255>, i = array<bf16: 1.5>, j = array<i24: -1, 2>, k = array<f16>} : () -> ()
"t.strided"() {a = strided<[]>, b = strided<[1], offset: 0>, c = strided<[?, -4, 1], offset: ?>,
               d = memref<2x?xf32, strided<[?, 1], offset: -3>, 1>, e = memref<f32, strided<[], offset: 2>>} : () -> ()
"t.scalable"() {a = [vector<[2]x3xf32>, vector<2x[3]x[4]x5xi1>]} : () -> ()
"t.wide_hex_floats"() {a = [0x7FFF8000000000000000 : f80, 0x7FFFC000000000000000 : f80, 0x7FFEFFFFFFFFFFFFFFFF : f80,
                            0x7FFF0000000000000000000000000000 : f128, 0x7FFF8000000000000000000000000001 : f128]} : () -> ()
"t.zero_width"() {a = 0 : i0, b = 0 : ui0, c = [0 : i0]} : () -> ()
"t.distinct"() {a = distinct[7]<1 : i32>, b = distinct[3]<1 : i32>, c = distinct[7]<1 : i32>,
                d = distinct[1]<>, e = distinct[2]<[distinct[9]<"in">]>} : () -> ()
"t.distinct_again"() {a = tensor<2xf32, [distinct[3]<1 : i32>]>, b = distinct[4]<2>}
    : () -> () loc(fused<distinct[5]<>>["a"])
"t.resources"() {a = dense_resource<blob> : tensor<2xi32>, b = dense_resource<absent> : tensor<4xf32>} : () -> ()
"t.properties"() <{a = 1 : i32, b = [unit], c}> {d = 2} : () -> ()
"t.property_not_a_dictionary"() <"text"> : () -> ()
"t.property_empty"() <{}> ({
  "t.branch"()[^next] <{p = 1}> ({}) {q} : () -> ()
^next:
  "t.end"() : () -> ()
}) : () -> ()

{-#
  dialect_resources: {
    builtin: {
      blob: "0x040000000100000002000000"
    }
  }
#-}
