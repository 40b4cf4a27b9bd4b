func.func @layer(%input: tensor<8x16xf32>, %weights: tensor<16x4xf32>) -> tensor<8x4xf32> {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : tensor<8x4xf32>
  %start = linalg.fill ins(%zero : f32) outs(%empty : tensor<8x4xf32>) -> tensor<8x4xf32>
  %product = linalg.matmul ins(%input, %weights : tensor<8x16xf32>, tensor<16x4xf32>)
                           outs(%start : tensor<8x4xf32>) -> tensor<8x4xf32>
  return %product : tensor<8x4xf32>
}

func.func @twice(%x: i32, %y: i32) -> i32 {
  %zero = arith.constant 0 : i32
  %same = arith.addi %x, %zero : i32
  %first = arith.muli %same, %y : i32
  %second = arith.muli %same, %y : i32
  %sum = arith.addi %first, %second : i32
  return %sum : i32
}
