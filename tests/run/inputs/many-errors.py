"""Functions that all fail, in the verifier or in a pass. The first is the slowest."""

import sys

fault = {
    "verifier": '%bad = "arith.addi"(%x, %x) : (i32, i32) -> i64',
    "pass": '%bad = "arith.ceildivsi"(%x, %x) : (i32, i32) -> i32',
}[sys.argv[1]]
for index in range(8):
    print(f"func.func @f{index}(%x: i32) {{")
    print("arith.addi %x, %x : i32\n" * (5000 if index == 0 else 1))
    print(f'{fault} loc("f{index}":1:1)\nreturn\n}}')
