module @model {
  %0 = stablehlo.constant dense<1.0> : tensor<2xf32>
  %1 = stablehlo.compare LT, %0, %0 : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xi1>
  %2 = stablehlo.create_token : !stablehlo.token
}
