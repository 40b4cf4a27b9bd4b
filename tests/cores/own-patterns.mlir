// Patterns that were written as IR are the user's own, though another module is alive. Those that
// were compiled in from PDLL, or lowered, are taken for MLIR's.

// RUN: mkcore %t.core %{fixture:tamper} %s
// RUN: irdump %t.core 2>&1 | FileCheck %s
// RUN: irdump roots %t.core | FileCheck %s --check-prefix TABLE

// CHECK-DAG: sym_name = "own"
// CHECK-DAG: warning: modules of PDL patterns are taken for MLIR's own, and left out; --all
// TABLE-DAG: internal{{.*}} t.module @compiled_in
// TABLE-DAG: internal{{.*}} t.module @lowered
"t.program"() : () -> ()
"t.module"() ({
  pdl.pattern : benefit(1) {
    %root = operation "t.a"
    rewrite %root with "x"
  }
}) {sym_name = "own", tamper = "detach"} : () -> ()
"t.module"() ({
  pdl.pattern : benefit(1) {
    %root = operation "t.a"
    rewrite %root with "x"
  } loc("Rewrites.pdll":1:1)
}) {sym_name = "compiled_in", tamper = "detach"} : () -> ()
"t.module"() ({
  pdl_interp.func @matcher(%root: !pdl.operation) {
    pdl_interp.finalize
  }
}) {sym_name = "lowered", tamper = "detach"} : () -> ()
