// IREE's virtual machine has no cube root.
func.func @scale(%x: tensor<4xf32>, %y: f32) -> (tensor<4xf32>, f32) {
  %twice = arith.addf %x, %x : tensor<4xf32>
  %root = math.cbrt %y : f32
  return %twice, %root : tensor<4xf32>, f32
}
