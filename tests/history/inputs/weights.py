"""Writes a module with COUNT constants of SIZE bytes, and one that starts as the first does."""

import random
import sys

count, size = map(int, sys.argv[1:])
datas = [random.Random(number).randbytes(size) for number in range(count)]
for number, data in enumerate([*datas, datas[0][:-4] + b"last"]):
    shape = f"memref<{size // 4}xi32>"
    print(f'memref.global "private" constant @w{number} : {shape} = dense<"0x{data.hex()}">')
print("""func.func @f(%a: i32) -> i32 {
  %z = arith.constant 0 : i32
  %0 = arith.addi %a, %z : i32
  return %0 : i32
}""")
