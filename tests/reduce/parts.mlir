// An error keeps its op, though the other fails in the same words once that one is gone.
// Resources and attributes go, and so does the data of a constant that must stay.
//
// RUN: rm -rf %t && status 1 irdump run --reduce -o %t -- mlir-opt --convert-arith-to-spirv %s
// RUN: FileCheck %s --implicit-check-not blob --implicit-check-not note < %t/reduced.mlir
// RUN: grep -q 0x010000000102 %t/repro.mlir

// CHECK:      "builtin.module"() ({
// CHECK-NEXT:   "arith.constant"() <{value = dense<0> : vector<17xi32>}>
// CHECK-NEXT: }) : () -> ()

%0 = arith.constant {note = dense_resource<blob> : tensor<2xi8>}
    dense<[1, 2, 3, 4, 5, 6, 7, 8, 9, 1, 2, 3, 4, 5, 6, 7, 8]> : vector<17xi32>
%1 = arith.addi %0, %0 : vector<17xi32>

{-#
  dialect_resources: { builtin: { blob: "0x010000000102" } }
#-}
