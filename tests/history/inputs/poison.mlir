func.func @f() -> (i32, i32) {
  %0 = ub.poison : i32
  %1 = arith.constant 1 : i32
  return %0, %1 : i32, i32
}
