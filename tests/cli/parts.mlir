// RUN: mkcore --at-op-stats %t.core mlir-opt %s

// `ir` is the default command.
// RUN: mlir-opt %generic %s > %t.all
// RUN: irdump %t.core | same-ir %t.all
// RUN: irdump ir %t.core | same-ir %t.all
// RUN: irdump %t.core --root 0 | same-ir %t.all

// MLIR's spellings of the options work too.
// RUN: mlir-opt %generic --mlir-print-debuginfo %s > %t.locs
// RUN: irdump %t.core --locs | same-ir %t.locs
// RUN: irdump %t.core --mlir-print-debuginfo | same-ir %t.locs
// RUN: mlir-opt %generic --mlir-elide-elementsattrs-if-larger=3 %s > %t.elided
// RUN: irdump %t.core --elide 3 | same-ir %t.elided
// RUN: irdump %t.core --mlir-elide-elementsattrs-if-larger=3 | same-ir %t.elided
// RUN: mlir-opt --mlir-elide-elementsattrs-if-larger=3 %s > %t.custom
// RUN: irdump %t.core --custom --elide 3 | same-ir %t.custom

// A part is numbered from its function, whatever comes before or after it.
// RUN: irdump %t.core --symbol constants | FileCheck %s --implicit-check-not=other
// CHECK:      "func.func"() <{function_type = (i32) -> i32, sym_name = "constants"}> ({
// CHECK-NEXT: ^bb0(%arg0: i32):
// CHECK-NEXT:   %0 = "arith.constant"() <{value = dense<[1, 2, 3]>

// RUN: status 1 irdump %t.core --symbol absent 2>&1 | FileCheck %s --check-prefix=ABSENT
// ABSENT: absent

func.func @other_before(%x: i32) -> i32 {
  %y = arith.andi %x, %x : i32
  return %y : i32
}
func.func @constants(%x: i32) -> i32 {
  %kept = arith.constant dense<[1, 2, 3]> : tensor<3xi32>
  %elided = arith.constant dense<[1, 2, 3, 4]> : tensor<4xi32>
  %splat = arith.constant dense<1> : tensor<400xi32>
  %sparse = arith.constant sparse<[0, 1, 2, 3], [5, 6, 7, 8]> : tensor<9xi32>
  return %x : i32
}
func.func @other_after(%x: i32) -> i32 {
  %y = arith.andi %x, %x : i32
  return %y : i32
}
