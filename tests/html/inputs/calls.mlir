func.func @callee(%x: i32) -> i32 {
  %square = arith.muli %x, %x : i32
  return %square : i32
}
func.func @caller(%x: i32, %i: index) -> (i32, i32, index) {
  %first = call @callee(%x) : (i32) -> i32
  %second = call @callee(%first) : (i32) -> i32
  %place = affine.apply affine_map<(d0) -> (d0 floordiv 7)>(%i)
  return %first, %second, %place : i32, i32, index
}
