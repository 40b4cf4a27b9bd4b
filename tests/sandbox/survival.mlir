// A printer that never returns costs its own attribute, and nothing else.

// RUN: mkcore %t.core %{fixture:npu-opt} --allow-unregistered-dialect --die %s
// RUN: status 3 irdump %t.core | FileCheck %s

// CHECK: "other.crash"() {a = <<{{.*}}>>, b = #npu.grid<[1]>} : () -> ()
"other.crash"() {a = #npu.hostile<crash "">, b = #npu.grid<[1]>} : () -> ()
// CHECK: "other.spin"() {a = <<{{.*}}>>, b = #npu.grid<[2]>} : () -> ()
"other.spin"() {a = #npu.hostile<spin "">, b = #npu.grid<[2]>} : () -> ()
// CHECK: "other.allocate"() {a = <<{{.*}}>>, b = #npu.grid<[3]>} : () -> ()
"other.allocate"() {a = #npu.hostile<allocate "">, b = #npu.grid<[3]>} : () -> ()

// A lock that was held when the program died costs nothing.
// CHECK: "other.deadlock"() {a = #npu.hostile<deadlock "">, b = #npu.grid<[4]>} : () -> ()
"other.deadlock"() {a = #npu.hostile<deadlock "">, b = #npu.grid<[4]>} : () -> ()
