"""bulk.py MIB: constants and a blob of that size, beside small ones that start as they do."""

import random
import sys

size = int(sys.argv[1]) << 20
data = random.Random(1).randbytes(1 << 20).hex() * int(sys.argv[1])
print("func.func @f() {")
for index, length in enumerate([size, 512, 513, size - 8 + (1 << 20), 508]):
    text = (data + data)[: 2 * length]
    print(f'%d{index} = arith.constant dense<"0x{text}"> : tensor<{length}xi8>')
print(f'%again = arith.constant {{note = "0x"}} dense<"0x{data}"> : tensor<{size}xi8>')
print(f"%blob = arith.constant dense_resource<weights> : tensor<{size}xi8>")
print("return }")
print(f'{{-# dialect_resources: {{ builtin: {{ weights: "0x08000000{data}" }} }} #-}}')
