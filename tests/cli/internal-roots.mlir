// The module that the transform dialect keeps for itself is printed only on request.

// RUN: mkcore --at-op-stats %t.core mlir-opt %s
// RUN: mlir-opt %generic %s > %t.expected
// RUN: irdump %t.core | same-ir %t.expected
// RUN: irdump roots %t.core | FileCheck %s --check-prefix=TABLE
// RUN: irdump %t.core --all | FileCheck %s

// TABLE: internal
// CHECK: "transform.named_sequence"
// CHECK: // -----
// CHECK: sym_name = "__transform_library"

module attributes {transform.with_named_sequence} {
  transform.named_sequence @nothing() {
    transform.yield
  }
}
