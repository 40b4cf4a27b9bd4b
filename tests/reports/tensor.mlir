// NumPy reads what `irdump tensor` writes. Each op's name is a key of inputs/expected-tensors.

// RUN: mkcore %t.core %{fixture:tamper} %s
// RUN: rm -rf %t && mkdir %t
// RUN: %S/inputs/expected-tensors %t.core %t | FileCheck %s

// CHECK-DAG: t.bf16: NumPy has no bf16: widened exactly to float32
// CHECK-DAG: t.i3: NumPy has no 3-bit integers: widened to 8 bits
// CHECK-DAG: t.f128: NumPy has no f128: rounded to float64
// CHECK-DAG: t.i65: NumPy has no 65-bit integers: the last axis
"t.f32"() {test.global = dense<[[1.5, -2.0, 3.0], [4.0, 5.0, 6.0]]> : tensor<2x3xf32>} : () -> ()
"t.f16"() {v = dense<[0.5, 65504.0]> : vector<2xf16>} : () -> ()
"t.bf16"() {v = dense<[1.5, 0xFF80, 0x7FC0, 0x0001]> : tensor<4xbf16>} : () -> ()
"t.tf32"() {v = dense<[1.5, -3.0]> : tensor<2xtf32>} : () -> ()
"t.f8"() {v = dense<[448.0, 0x7F, 0x80]> : tensor<3xf8E4M3FN>} : () -> ()
"t.e8m0"() {v = dense<[0x00, 0xFE]> : tensor<2xf8E8M0FNU>} : () -> ()
"t.f4"() {v = dense<[-6.0, 0.5]> : tensor<2xf4E2M1FN>} : () -> ()
"t.f80"() {v = dense<[0.25, -8.0]> : tensor<2xf80>} : () -> ()
"t.f128"() {v = dense<[0.25, -8.0]> : tensor<2xf128>} : () -> ()
"t.i1"() {v = dense<[1, 0, 0, 1, 1, 0, 1, 0, 1, 1]> : tensor<10xi1>} : () -> ()
"t.i3"() {v = dense<[-4, 3, -1]> : tensor<3xi3>} : () -> ()
"t.ui4"() {v = dense<[15, 8]> : tensor<2xui4>} : () -> ()
"t.i24"() {v = dense<[-8388608, 8388607]> : tensor<2xi24>} : () -> ()
"t.i65"() {v = dense<[-1, 5]> : tensor<2xi65>} : () -> ()
"t.index"() {v = dense<[-1, 2]> : tensor<2xindex>} : () -> ()
"t.complex"() {v = dense<[(1.0, 2.0), (3.0, 4.0)]> : tensor<2xcomplex<f16>>} : () -> ()
"t.complex_int"() {v = dense<(1, -2)> : tensor<2xcomplex<i8>>} : () -> ()
"t.splat"() {v = dense<7> : tensor<1000x300xi48>} : () -> ()
"t.splat_i1"() {v = dense<true> : tensor<9xi1>} : () -> ()
"t.scalar"() {v = dense<2.5> : tensor<f64>} : () -> ()
"t.empty"() {v = dense<> : tensor<0x3xi32>} : () -> ()
"t.strings"() {v = dense<["a", "bcd"]> : tensor<2x!t.string>} : () -> ()
"t.nested"() {v = [{w = dense<[9, 8]> : tensor<2xui16>}]} : () -> ()
"t.resource"() {v = dense_resource<blob> : tensor<2xi16>} : () -> ()

// What cannot be written is refused with its cause, and the old file stays.
// CHECK-DAG: t.declared: irdump: error: the resource __elided__ is only declared
// CHECK-DAG: t.misfit: irdump: error: {{.*}} its data is not laid out as its type says
// CHECK-DAG: t.sparse: irdump: error: {{.*}} it is sparse
// CHECK-DAG: t.vast: irdump: error: cannot write {{.*}}: it needs 3.55 PiB, and only
"t.declared"() {v = dense_resource<__elided__> : tensor<2xi16>} : () -> ()
"t.misfit"() {v = dense_resource<blob> : tensor<3xi16>} : () -> ()
"t.sparse"() {v = sparse<[[1]], [4]> : tensor<3xi16>} : () -> ()
"t.vast"() {v = dense<1.0> : tensor<1000000x1000000x1000xf32>} : () -> ()

// A global may hold the constant or its op.
// RUN: irdump tensor %t.core chosen -o %t/a.npy | FileCheck %s --check-prefix=WROTE
// RUN: irdump tensor %t.core chosen_op -o - | cmp - %t/a.npy
// WROTE: Wrote {{.*}}a.npy: shape [2, 3], dtype <f4, 152 B

// RUN: status 1 irdump tensor %t.core root -o %t/b.npy 2>&1 | FileCheck %s --check-prefix=NONE
// NONE: this operation is no dense constant and holds none
// RUN: status 2 irdump tensor %t.core chosen -o %t.core

{-# dialect_resources: { builtin: { blob: "0x020000000100FEFF" } } #-}
