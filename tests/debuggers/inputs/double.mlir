func.func @main(%x: i32) -> i32 {
  %two = arith.constant 2 : i32
  %square = arith.subi %x, %two : i32
  %product = arith.muli %square, %two : i32
  cf.br ^end(%product : i32)
^end(%y: i32):
  %z = arith.xori %y, %x : i32
  return %z : i32
}
func.func @other(%x: i32) -> i32 {
  %two = arith.constant 2 : i32
  %product = arith.muli %x, %two : i32
  return %product : i32
}
