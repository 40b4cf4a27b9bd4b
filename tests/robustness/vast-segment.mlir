// A header that gives the last writable segment 2^62 bytes costs nothing.

// RUN: mkcore %t.core %{fixture:tamper} %s
// RUN: python3 %S/inputs/stretch.py %t.core
// RUN: within 100 irdump %t.core | FileCheck %s

// CHECK: "t.op"() : () -> ()
"t.op"() : () -> ()
