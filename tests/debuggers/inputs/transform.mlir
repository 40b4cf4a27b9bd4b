module attributes {transform.with_named_sequence} {
  func.func @main(%x: i32) -> i32 {
    %one = arith.constant 1 : i32
    %a = arith.addi %x, %one : i32
    %b = arith.addi %a, %one : i32
    return %b : i32
  }
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    transform.match.operation_name %root ["func.func"] : !transform.any_op
    transform.yield
  }
}
