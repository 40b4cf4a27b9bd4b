// RUN: mkcore --at-op-stats %t.core mlir-opt %s
// RUN: irdump stats %t.core | FileCheck %s
// RUN: irdump stats %t.core --symbol f --json | FileCheck %s --check-prefix=JSON

// CHECK:      DIALECT OPS SHARE
// CHECK-NEXT: arith 4 50.0%
// CHECK-NEXT: func 2 25.0%
// CHECK:      (all) 8 100.0%
// CHECK:      OP COUNT SHARE
// CHECK-NEXT: arith.constant 3 37.5%

// The largest comes first, and a shared one is listed once.
// CHECK:      CONSTANT SIZE FORM TYPE OP LOCATION
// CHECK-NEXT: 0x{{[0-9a-f]+}} 24 B dense tensor<3xi64> memref.global @weights loc(
// CHECK-NEXT: 0x{{[0-9a-f]+}} 4 B splat tensor<99xf32> arith.constant loc(
// CHECK-NEXT: irdump tensor

// JSON: "total_ops": 6
// JSON: "constants": [
// JSON: "form": "splat"
// JSON-NOT: "form"

memref.global @weights : memref<3xi64> = dense<[1, 2, 3]>

func.func @f() {
  %0 = arith.constant dense<1.0> : tensor<99xf32>
  %1 = arith.constant dense<1.0> : tensor<99xf32>
  %2 = arith.constant 1 : i32
  %3 = arith.addi %2, %2 : i32
  return
}
