func.func private @scale(%x: f32) -> f32 {
  %two = arith.constant 2.0 : f32
  %y = arith.mulf %two, %x : f32
  return %y : f32
}

func.func @matmul(%a: memref<8x8xf32>, %b: memref<8x8xf32>, %c: memref<8x8xf32>) {
  linalg.matmul ins(%a, %b : memref<8x8xf32>, memref<8x8xf32>) outs(%c : memref<8x8xf32>)
  return
}

func.func @sum(%m: memref<?xf32>, %flag: i1) -> f32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f32
  %n = memref.dim %m, %c0 : memref<?xf32>
  %first = arith.addi %c0, %c0 : index
  %total = scf.for %i = %first to %n step %c1 iter_args(%sum = %zero) -> f32 {
    %x = memref.load %m[%i] : memref<?xf32>
    %y = scf.if %flag -> f32 {
      %scaled = func.call @scale(%x) : (f32) -> f32
      scf.yield %scaled : f32
    } else {
      scf.yield %x : f32
    }
    %next = arith.addf %sum, %y : f32
    scf.yield %next : f32
  }
  return %total : f32
}

func.func @fill(%m: memref<16xf32>, %x: f32) {
  affine.for %i = 0 to 16 {
    affine.store %x, %m[15 - %i] : memref<16xf32>
  }
  return
}
