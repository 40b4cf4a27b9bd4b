// The transform dialect's errors are never in flight: it hands them to the handlers itself.
//
// RUN: rm -rf %t && status 1 irdump run -o %t -- mlir-opt --transform-interpreter %s 2>/dev/null
// RUN: FileCheck %s --input-file %t/report.txt
// CHECK: Message: Unsupported Op, cannot vectorize
// CHECK: Op: arith.addi
// CHECK: Repro: verified
module attributes {transform.with_named_sequence} {
  func.func @twice(%x: i32) -> i32 {
    %y = arith.addi %x, %x : i32
    return %y : i32
  }
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %sum = transform.structured.match ops{["arith.addi"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.structured.vectorize %sum : !transform.any_op
    transform.yield
  }
}
