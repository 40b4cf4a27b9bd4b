"""pad.py STAGES: prints a program whose checksum one ceil makes wrong, among that many live stages.

`--math-expand-ops` turns ceil(-0.5) into 0.0, not -0.0. The first half of the stages computes
such a number, and the second half mixes the sign of its ceil into the checksum.
"""

import random
import sys

KINDS = [
    """  %k = arith.constant {k} : i32
  %s = arith.constant 7 : i32
  %m = arith.muli %x, %k : i32
  %h = arith.shrui %m, %s : i32
  %y = arith.xori %h, %m : i32
  %r = arith.addi %y, %seed : i32""",
    """  %k = arith.constant {k} : i32
  %odd = arith.trunci %seed : i32 to i1
  %r = scf.if %odd -> i32 {{
    %a = arith.subi %k, %x : i32
    scf.yield %a : i32
  }} else {{
    %b = arith.muli %x, %k : i32
    %c = arith.addi %seed, %b : i32
    scf.yield %c : i32
  }}""",
    """  %k = arith.constant {k} : i32
  %wide = arith.extsi %x : i32 to i64
  %factor = arith.extui %k : i32 to i64
  %product = arith.muli %factor, %wide : i64
  %low = arith.trunci %product : i64 to i32
  %r = arith.xori %seed, %low : i32""",
    """  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %k = arith.constant {k} : i32
  %table = memref.alloca() : memref<8xi32>
  scf.for %i = %c0 to %c8 step %c1 {{
    %n = arith.index_cast %i : index to i32
    %v = arith.muli %n, %seed : i32
    memref.store %v, %table[%i] : memref<8xi32>
  }}
  %r = scf.for %i = %c0 to %c8 step %c1 iter_args(%sum = %x) -> i32 {{
    %v = memref.load %table[%i] : memref<8xi32>
    %scaled = arith.muli %sum, %k : i32
    %next = arith.addi %v, %scaled : i32
    scf.yield %next : i32
  }}""",
    """  %weights = arith.constant dense<[{k}, 2, 4, 6]> : vector<4xi32>
  %lanes = vector.broadcast %x : i32 to vector<4xi32>
  %products = arith.muli %lanes, %weights : vector<4xi32>
  %dot = vector.reduction <add>, %products : vector<4xi32> into i32
  %r = arith.subi %dot, %seed : i32""",
]
FOLDABLE = 3

stages, main = int(sys.argv[1]), ["%x0 = arith.constant 12345 : i32"]
random.seed(stages)
for n in range(stages):
    body = random.choice(KINDS[:FOLDABLE] if n < stages // 2 else KINDS)
    print(f"func.func @stage{n}(%x: i32, %seed: i32) -> i32 {{")
    print(body.format(k=random.randrange(3, 9999, 2)), "  return %r : i32\n}", sep="\n")
    state = f"%x{n}"
    if n == stages // 2:
        # From -0.25 down to -0.72.
        main += [
            "%mask = arith.constant 15 : i32",
            "%unit = arith.constant -0.03125 : f32",
            "%quarter = arith.constant 0.25 : f32",
            f"%bits = arith.andi {state}, %mask : i32",
            "%steps = arith.sitofp %bits : i32 to f32",
            "%scaled = arith.mulf %steps, %unit : f32",
            "%angle = arith.subf %scaled, %quarter : f32",
            "%bent = math.sinh %angle : f32",
            "%up = math.ceil %bent : f32",
            "%sign = arith.bitcast %up : f32 to i32",
            f"%mixed = arith.xori {state}, %sign : i32",
        ]
        state = "%mixed"
    main.append(f"%seed{n} = arith.constant {random.randrange(9999)} : i32")
    main.append(f"%x{n + 1} = call @stage{n}({state}, %seed{n}) : (i32, i32) -> i32")
print("func.func @main() {", *main, f"vector.print %x{stages} : i32", "return", sep="\n  ")
print("}")
