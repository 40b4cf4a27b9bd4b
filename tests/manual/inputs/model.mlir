func.func @main(%x: i32) {
  %0 = arith.muli %x, %x {tamper = "erase"} : i32
  %1 = arith.subi %x, %0 : i32
  return
}
