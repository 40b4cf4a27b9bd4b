// Dense and sparse elements.
"t.splat"() {a = dense<1> : tensor<i32>, b = dense<[5, 5]> : tensor<2xi8>, c = dense<-0.0> : vector<4xf16>,
             d = dense<true> : tensor<1000xi1>, e = dense<false> : vector<[8]xi1>,
             f = dense<(1, -2)> : tensor<200xcomplex<i16>>, g = dense<[[7]]> : tensor<1x1xindex>} : () -> ()
"t.empty"() {a = dense<> : tensor<0xi32>, b = dense<> : tensor<2x0x3xf32>, c = dense<1> : tensor<0xi8>} : () -> ()
"t.nested"() {a = dense<[[[1, 2], [3, 4]], [[5, 6], [7, 8]]]> : tensor<2x2x2xi64>,
              b = dense<[[[1], [2]]]> : vector<1x2x1xi16>} : () -> ()
"t.bits"() {a = dense<[[true, false, false], [true, true, false], [false, false, true]]> : tensor<3x3xi1>,
            b = dense<[0, 1]> : tensor<2xui1>, c = dense<[0, -1]> : tensor<2xsi1>} : () -> ()
"t.widths"() {a = dense<[-2, 1]> : tensor<2xi2>, b = dense<[15, 1]> : tensor<2xui4>,
              c = dense<[255, 1]> : tensor<2xi8>, d = dense<[255, 1]> : tensor<2xui8>,
              e = dense<[-256, 255]> : tensor<2xi9>, f = dense<[-1, 8388607]> : tensor<2xi24>,
              g = dense<[-1, 18446744073709551615]> : tensor<2xi65>,
              h = dense<[1, 340282366920938463463374607431768211455]> : tensor<2xui128>,
              i = dense<[-9223372036854775807, 0]> : tensor<2xindex>} : () -> ()
"t.floats"() {a = dense<[0.1, 0x7FC00000, 0xFF800000, 0x00000001]> : tensor<4xf32>,
              b = dense<[0.1, 1.0e300]> : tensor<2xf64>, c = dense<[0.1, 2.0]> : tensor<2xbf16>,
              d = dense<[0.5, 2.0]> : tensor<2xf80>, e = dense<[0.1, 2.0]> : tensor<2xf128>} : () -> ()
"t.complex"() {a = dense<[(1.0, 0.1), (0x7FC00000, -0.0)]> : tensor<2xcomplex<f32>>,
               b = dense<[[(1, 255)], [(3, 4)]]> : tensor<2x1xcomplex<ui8>>,
               c = dense<[(-1, 2), (3, 4)]> : tensor<2xcomplex<i64>>} : () -> ()
"t.strings"() {a = dense<"one"> : tensor<3x!o.s>, b = dense<[["", "\"q\""], ["\00", "\n"]]> : tensor<2x2x!o.s>,
               c = dense<["same", "same"]> : tensor<2x!o.s>} : () -> ()
"t.longest_list"() {a = dense<[
    0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25,
    26, 27, 28, 29, 30, 31, 32, 33, 34, 35, 36, 37, 38, 39, 40, 41, 42, 43, 44, 45, 46, 47, 48,
    49, 50, 51, 52, 53, 54, 55, 56, 57, 58, 59, 60, 61, 62, 63, 64, 65, 66, 67, 68, 69, 70, 71,
    72, 73, 74, 75, 76, 77, 78, 79, 80, 81, 82, 83, 84, 85, 86, 87, 88, 89, 90, 91, 92, 93, 94,
    95, 96, 97, 98, 99]> : tensor<100xi16>} : () -> ()
"t.hex"() {a = dense<[
    0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25,
    26, 27, 28, 29, 30, 31, 32, 33, 34, 35, 36, 37, 38, 39, 40, 41, 42, 43, 44, 45, 46, 47, 48,
    49, 50, 51, 52, 53, 54, 55, 56, 57, 58, 59, 60, 61, 62, 63, 64, 65, 66, 67, 68, 69, 70, 71,
    72, 73, 74, 75, 76, 77, 78, 79, 80, 81, 82, 83, 84, 85, 86, 87, 88, 89, 90, 91, 92, 93, 94,
    95, 96, 97, 98, 99, 100]> : tensor<101xi12>} : () -> ()
"t.hex_bits"() {a = dense<[
    true, false, false, true, false, false, true, false, false, true, false, false, true, false,
    false, true, false, false, true, false, false, true, false, false, true, false, false, true,
    false, false, true, false, false, true, false, false, true, false, false, true, false, false,
    true, false, false, true, false, false, true, false, false, true, false, false, true, false,
    false, true, false, false, true, false, false, true, false, false, true, false, false, true,
    false, false, true, false, false, true, false, false, true, false, false, true, false, false,
    true, false, false, true, false, false, true, false, false, true, false, false, true, false,
    false, true, false]> : tensor<101xi1>} : () -> ()
"t.sparse"() {a = sparse<[[0, 0], [1, 2]], [1, 5]> : tensor<3x4xi32>, b = sparse<> : tensor<2xf32>,
              c = sparse<[[1, 1]], 2.5> : vector<2x2xf16>, d = sparse<[0, 2], [true, false]> : tensor<3xi1>,
              e = sparse<[[0], [1]], ["a", "b"]> : tensor<2x!o.s>,
              f = sparse<[[0], [1]], [(1.0, 2.0), (3.0, 4.0)]> : tensor<2xcomplex<f64>>} : () -> ()
"t.sparse_long"() {a = sparse<[
    0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25,
    26, 27, 28, 29, 30, 31, 32, 33, 34, 35, 36, 37, 38, 39, 40, 41, 42, 43, 44, 45, 46, 47, 48,
    49, 50, 51, 52, 53, 54, 55, 56, 57, 58, 59, 60, 61, 62, 63, 64, 65, 66, 67, 68, 69, 70, 71,
    72, 73, 74, 75, 76, 77, 78, 79, 80, 81, 82, 83, 84, 85, 86, 87, 88, 89, 90, 91, 92, 93, 94,
    95, 96, 97, 98, 99, 100], 1> : tensor<200xi8>} : () -> ()
