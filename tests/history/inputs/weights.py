"""Writes a module with COUNT constants of SIZE bytes, and one that starts as the first does.

With `call` after those, the first is also an attribute of a call's argument.
"""

import random
import sys

count, size = map(int, sys.argv[1:3])
datas = [random.Random(number).randbytes(size) for number in range(count)]
for number, data in enumerate([*datas, datas[0][:-4] + b"last"]):
    shape = f"memref<{size // 4}xi32>"
    print(f'memref.global "private" constant @w{number} : {shape} = dense<"0x{data.hex()}">')
print("""func.func @f(%a: i32) -> i32 {
  %z = arith.constant 0 : i32
  %0 = arith.addi %a, %z : i32
  return %0 : i32
}""")
if sys.argv[3:] == ["call"]:
    value = f'dense<"0x{datas[0].hex()}"> : tensor<{size // 4}xi32>'
    print(
        f"llvm.func @g(%a: i32) {{ llvm.call @g(%a) : (i32 {{t.w = {value}}}) -> () llvm.return }}"
    )
