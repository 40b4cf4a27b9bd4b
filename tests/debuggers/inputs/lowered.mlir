func.func @main(%m: memref<4xf32>, %i: index) -> index {
  %x = arith.addi %i, %i : index
  %r = call @twice(%x) : (index) -> index
  %y = arith.muli %r, %i : index
  cf.br ^end(%y : index)
^end(%z: index):
  return %z : index
}
func.func private @twice(index) -> index
