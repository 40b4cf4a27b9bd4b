// A size that disagrees with what it measures is marked, though all that it covers is readable.

// RUN: mkcore %t.core %{fixture:tamper} %s
// RUN: status 3 irdump %t.core | FileCheck %s

// CHECK: number = <<-3 in 5 bits>> : i32
"t.op"() {tamper = "wrong-width", number = 29 : i32} : () -> ()

// CHECK: ^bb0(<<{{.*}}argument list
"t.region"() ({
^bb0(%first: i32):
  "t.op"(%first) {tamper = "overlong-arguments"} : (i32) -> ()
}) : () -> ()
