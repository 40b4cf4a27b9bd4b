// What only looks wrong: MLIR's verifier accepts this file, and so must `check`.

// RUN: mkcore --at-op-stats %t.core mlir-opt --allow-unregistered-dialect %s
// RUN: irdump check %t.core | FileCheck %s --implicit-check-not='Not checked'
// RUN: irdump check %t.core --no-exec | FileCheck %s --check-prefixes=CHECK,NO-EXEC

// NO-EXEC: Not checked: uses that come before their definition, in what may be a graph region (2).
// CHECK: No faults in

// A module's body is a graph.
%0 = arith.addi %0, %1 : i32
%1 = arith.addi %0, %0 : i32

// So is the body of an unregistered op.
"test.graph"() ({
  %2 = arith.addi %2, %2 : i32
}) : () -> ()

// Only this op's code can say that its body is one.
ml_program.subgraph @graph() {
  %2 = arith.addi %2, %2 : i32
  ml_program.output
}

func.func @unreachable() {
  return
^nowhere:
  %2 = arith.addi %2, %3 : i32
  %3 = arith.addi %2, %2 : i32
  cf.br ^nowhere
}

// The order of blocks in the text means nothing.
func.func @backwards() -> i32 {
  cf.br ^define
^use:
  return %2 : i32
^define:
  %2 = arith.constant 1 : i32
  cf.br ^use
}
