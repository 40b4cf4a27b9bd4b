// No conversion of IREE's takes a complex inverse hyperbolic or gamma function on f80 to its VM.
func.func @scale(%x: tensor<4xf32>, %y: f32) -> (tensor<4xf32>, f32) {
  %twice = arith.addf %x, %x : tensor<4xf32>
  %root = math.cbrt %y : f32
  return %twice, %root : tensor<4xf32>, f32
}
