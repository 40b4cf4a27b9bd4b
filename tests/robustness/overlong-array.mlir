// An array whose wrong length covers a gigabyte of readable memory is refused without being read.

// RUN: mkcore %t.core %{fixture:tamper} %s
// RUN: status 3 within 100 irdump %t.core | FileCheck %s
// RUN: status 3 within 100 irdump check %t.core | FileCheck %s
// RUN: rm %t.core

// CHECK: implausible length 134217728
"t.op"() {tamper = "overlong-array", list = [1, 2]} : () -> ()
