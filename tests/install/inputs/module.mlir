func.func @main(%x: i32, %c: i1) -> i32 attributes {
  t.bool = true, t.unit, t.negative = -5 : i8, t.unsigned = 255 : ui8, t.float = 0.5 : f16,
  t.wide = -170141183460469231731687303715884105729 : i200, t.bytes = "a\FFb",
  t.nested = [1, {k = "v"}], t.weights = dense<[1, 2, 3]> : tensor<3xi8>
} {
  %one = arith.constant 1 : i32 loc("model.py":3:5)
  %sum = arith.addi %x, %one overflow<nsw> : i32
  %buffer = memref.alloc() {alignment = 64} : memref<4xf32>
  return %sum : i32
}
