// With --custom, only the ops that do not verify are in generic form. The rest is MLIR's own text,
// with one numbering and with the resources.

// DEFINE: %{opt} = mlir-opt --mlir-very-unsafe-disable-verifier-on-parsing --verify-each=false
// RUN: mkcore --at-op-stats %t.core %{opt} %s
// RUN: irdump %t.core --custom > %t.out && FileCheck %s --implicit-check-not='generic form' < %t.out
// RUN: %{opt} %generic %s > %t.expected
// RUN: %{opt} %generic %t.out | same-ir %t.expected

// CHECK: #distinct = distinct[0]<1 : i8>
// CHECK: #distinct1 = distinct[1]<1 : i8>
// CHECK: #map = affine_map<(d0) -> (d0 + 1)>
// CHECK: func.func @sound(
// CHECK-NEXT: arith.constant dense_resource<blob>
// CHECK-NEXT: affine.apply #map(%arg1)
// CHECK-NEXT: arith.addi %arg0, %arg0 {scope = #distinct} : i32
func.func @sound(%x: i32, %i: index) -> i32 {
  %c = arith.constant dense_resource<blob> : tensor<2xi32>
  %m = affine.apply affine_map<(d0) -> (d0 + 1)>(%i)
  %y = arith.addi %x, %x {scope = distinct[0]<1 : i8>} : i32
  return %y : i32
}

// CHECK: func.func @mistyped(
// CHECK-NEXT: // irdump: this arith.addi is in generic form: it does not verify
// CHECK-NEXT: %0 = "arith.addi"(%arg0, %arg1) {{.*}} {scope = #distinct1} : (i32, f32) -> i32
// CHECK-NEXT: %1 = arith.muli %0, %0 {scope = #distinct} : i32
func.func @mistyped(%x: i32, %f: f32) -> i32 {
  %y = "arith.addi"(%x, %f) {scope = distinct[1]<1 : i8>} : (i32, f32) -> i32
  %z = arith.muli %y, %y {scope = distinct[0]<1 : i8>} : i32
  return %z : i32
}

// The loop's own form would hide what is wrong.
// CHECK: func.func @hidden(
// CHECK-NEXT: // irdump: this scf.for is in generic form
// CHECK-NEXT: "scf.for"(
// CHECK: scf.yield
func.func @hidden(%i: index) {
  "scf.for"(%i, %i, %i) ({
  ^bb0(%k: index):
    "scf.yield"(%k) : (index) -> ()
  }) : (index, index, index) -> ()
  return
}

// These two are only found wrong from outside.
// CHECK: func.func @early(
// CHECK-NEXT: // irdump: this arith.addi is in generic form
// CHECK-NEXT: "arith.addi"(%1, %1)
// CHECK-NEXT: %1 = arith.subi
// CHECK-NEXT: // irdump: this func.call is in generic form
// CHECK-NEXT: "func.call"() <{callee = @nowhere}>
func.func @early(%x: i32) {
  %0 = arith.addi %1, %1 : i32 loc("same")
  %1 = arith.subi %x, %x : i32 loc("same")
  call @nowhere() : () -> ()
  return
}

// CHECK: blob: "0x040000000100000002000000"
{-# dialect_resources: { builtin: { blob: "0x040000000100000002000000" } } #-}
