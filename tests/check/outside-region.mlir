// A value may be used only inside the region that defines it.

// RUN: mkcore %t.core %{fixture:tamper} %s
// RUN: status 3 irdump check %t.core | FileCheck %s

// CHECK: use-outside-region: operand 0 is defined in a region that the op is not in
// CHECK-NEXT: "test.after"
// CHECK: 1 fault in 7 ops
func.func @main(%x: i32) {
  "test.holder"() ({
    %inner = "test.inner"(%x) : (i32) -> i32
    "test.end"(%inner) : (i32) -> ()
  }) : () -> ()
  "test.after"(%x) {tamper = "use-inside-previous"} : (i32) -> ()
  return
}
