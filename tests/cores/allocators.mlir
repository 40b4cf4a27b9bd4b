// Under allocators that leave no trace in what they free, erased ops are no roots, and detached
// ones that hold on to something are. Nor is what a destroyed context leaked a root.

// DEFINE: %{library} =
// DEFINE: %{check} = env LD_PRELOAD=%{library} mkcore %t.core %{fixture:tamper} %s 2>&1 | count 0 \
// DEFINE:   && irdump roots %t.core 2>&1 | FileCheck %s --implicit-check-not=t.freed \
// DEFINE:        --implicit-check-not=builtin.module --implicit-check-not=warning

// REDEFINE: %{library} = libjemalloc.so.2
// RUN: %{check}
// REDEFINE: %{library} = libtcmalloc_minimal.so.4
// RUN: %{check}
// REDEFINE: %{library} = libmimalloc.so.2
// RUN: %{check}

// CHECK:      top-level builtin.module
// CHECK-NEXT: detached t.nest
// CHECK-NEXT: detached t.used
// CHECK-NEXT: detached t.user
%kept = "t.kept"() : () -> i32
"t.kept"() {tamper = "leak-module"} : () -> ()
"t.kept"() {tamper = "leak-module-and-reuse"} : () -> ()
%used = "t.used"() {tamper = "detach"} : () -> i32
"t.kept"(%used) : (i32) -> ()
"t.user"(%kept) {tamper = "detach"} : (i32) -> ()
%nest = "t.nest"() ({ "t.kept"() : () -> () }) {tamper = "detach"} : () -> i32

"t.freed"() {tamper = "erase"} : () -> ()
%one = "t.freed"() {tamper = "erase"} : () -> i32
%five:5 = "t.freed"() {tamper = "erase"} : () -> (i1, i1, i1, i1, i1)
%operand = "t.freed"(%kept) {tamper = "erase"} : (i32) -> i32
