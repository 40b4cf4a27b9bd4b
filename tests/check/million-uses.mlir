// All faults are counted, and few are described. A walk of the use list for each use would
// take hours.

// RUN: mkcore %t.core %{fixture:tamper} %s
// RUN: status 3 irdump check %t.core | FileCheck %s
// RUN: rm %t.core

// CHECK-COUNT-100: use-of-erased: operand
// CHECK-NOT: use-of-erased:
// CHECK: 1000000 faults in 6 ops: 1000000 use-of-erased. The first 100 of each kind are shown.
func.func @f(%x: i32) {
  "test.sound"(%x) {tamper = "use-a-million-times"} : (i32) -> ()
  %0 = "test.victim"() {tamper = "erase-and-reuse"} : () -> i32
  "test.dangling"(%0) {tamper = "use-a-million-times"} : (i32) -> ()
  return
}
