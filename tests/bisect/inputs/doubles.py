"""doubles.py FUNCTIONS EACH UNLUCKY: a program that doubles so often, and prints a checksum.

The UNLUCKY-th doubling is the one that --strength gets wrong.
"""

import sys

functions, each, unlucky = map(int, sys.argv[1:])
for function in range(functions):
    print(f"func.func @f{function}(%v0: i32) -> i32 {{\n  %two = arith.constant 2 : i32")
    for index in range(each):
        mark = " {unlucky}" if function * each + index + 1 == unlucky else ""
        print(f"  %d{index} = arith.muli %v{index}, %two{mark} : i32")
        print(f"  %v{index + 1} = arith.addi %d{index}, %v{index} : i32")
    print(f"  return %v{each} : i32\n}}")
print("func.func @main() {\n  %x0 = arith.constant 1 : i32")
for function in range(functions):
    print(f"  %x{function + 1} = func.call @f{function}(%x{function}) : (i32) -> i32")
print(f"""  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.for %i = %c0 to %c1 step %c1 {{
    vector.print %x{functions} : i32
  }}
  return
}}""")
print(f"// RIGHT: {(pow(3, functions * each, 2**32) + 2**31) % 2**32 - 2**31}")
