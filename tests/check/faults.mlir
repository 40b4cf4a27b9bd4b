// Each way of breaking IR is named by `check`, once, and the IR still prints.

// RUN: mkcore %t.core %{fixture:tamper} %s
// RUN: status 3 irdump check %t.core | FileCheck %s
// RUN: status 3 irdump check %t.core --no-exec | FileCheck %s
// RUN: irdump check %t.core --symbol sound | FileCheck %s --check-prefix=SOUND
// RUN: status 3 irdump check %t.core --symbol erased --json | FileCheck %s --check-prefix=JSON
// RUN: status 3 irdump %t.core | FileCheck %s --check-prefixes=IR,GENERIC
// RUN: status 3 irdump %t.core --custom | FileCheck %s --check-prefixes=IR,CUSTOM

// SOUND: No faults in 3 ops.
// GENERIC: sym_name = "sound"
// CUSTOM: func.func @sound(%arg0: i32) -> i32 {
// CUSTOM-NEXT: arith.addi %arg0, %arg0 : i32
func.func @sound(%x: i32) -> i32 {
  %0 = arith.addi %x, %x : i32
  return %0 : i32
}

// The first pass finds what is wrong with lists, links, types and attributes.

// CHECK: null-type: the type of result 0: NULL TYPE
// CHECK-NEXT: %0 = "test.a"() {{.*}} -> <<NULL TYPE>>
// CHECK-NEXT: op 0x{{[0-9a-f]+}} in @nulls at loc("{{.*}}faults.mlir":[[#@LINE+7]]:8)
// CHECK: null-type: the type of result 0: NULL TYPE
// CHECK-NEXT: tuple<<<NULL TYPE>>>
// CHECK: null-attribute: its attributes: NULL ATTRIBUTE
// IR: "test.a"() {{.*}} -> <<NULL TYPE>>
// IR: list = [<<NULL ATTRIBUTE>>]
func.func @nulls() {
  %0 = "test.a"() {tamper = "null-type"} : () -> i32
  %1 = "test.b"() {tamper = "null-inside-type"} : () -> i32
  "test.c"() {tamper = "null-inside-attribute"} : () -> ()
  return
}

// CHECK: broken-list: the op that follows it: broken list after 0x
// CHECK-NEXT: "test.before"
// CHECK: wrong-parent: it is in the block 0x{{.*}}, but its link says 0x
// CHECK-NEXT: "test.after"
// IR: "test.before"
// IR-NEXT: <<broken list after 0x{{.*}}>>
// IR: "test.after"
func.func @links() {
  "test.before"() {tamper = "break-list"} : () -> ()
  "test.between"() : () -> ()
  "test.after"() {tamper = "wrong-block"} : () -> ()
  return
}

// CHECK: broken-use-list: the uses of argument 0 of block 0 of region 0: broken list
func.func @use_lists(%x: i32, %y: i32) {
  "test.cut_off"(%x, %y) : (i32, i32) -> ()
  "test.a"(%x) {tamper = "break-uses"} : (i32) -> ()
  "test.b"(%y) {tamper = "cut-uses"} : (i32) -> ()
  return
}

// The second finds what is wrong with operands and successors.

// CHECK: null-operand: operand 0 is null
// CHECK-NEXT: "arith.addi"(<<NULL VALUE>>, %arg0)
// IR: "arith.addi"(<<NULL VALUE>>, %arg{{[0-9]+}})
func.func @null_operand(%x: i32) {
  %0 = arith.addi %x, %x {tamper = "null-operand"} : i32
  return
}

// CHECK: use-of-erased: operand 1 is a result of the erased "arith.muli" at loc({{.*}}:[[#@LINE+10]]:8)
// CHECK-NEXT: "arith.subi"(%arg0, <<UNKNOWN SSA VALUE>>)
// IR: "arith.subi"(%arg{{[0-9]+}}, <<UNKNOWN SSA VALUE>>)
// JSON: "schema": 1
// JSON: "kind": "use-of-erased"
// JSON: "name": "arith.subi"
// JSON: "symbol": "erased"
// JSON: "counts": {
// JSON-NEXT: "use-of-erased": 1
func.func @erased(%x: i32) {
  %0 = arith.muli %x, %x {tamper = "erase"} : i32
  %1 = arith.subi %x, %0 : i32
  return
}

// CHECK: use-of-erased: operand 0 is a result of the erased "test.pair"
// CHECK: use-of-erased: operand 1 is a result of the erased "test.pair"
// CHECK: use-of-erased: operand 2 is 0x{{.*}}, which is no value
// CHECK: use-of-detached: operand 3 is defined in or by the detached "test.removed"
func.func @gone(%x: i32) {
  %0:2 = "test.pair"() {tamper = "erase"} : () -> (i32, i32)
  %1 = "test.removed"() {tamper = "detach"} : () -> i32
  "test.use"(%0#0, %0#1, %x, %1) {tamper = "erase-argument"} : (i32, i32, i32, i32) -> ()
  return
}

// CHECK: use-of-erased: successor 0 is a block that was erased
// IR: "cf.br"()[<<UNKNOWN BLOCK>>]
func.func @erased_block() {
  cf.br ^next {tamper = "erase-successor"}
^next:
  return
}

// CHECK: foreign-successor: successor 0 is not in the op's region
func.func @foreign() {
  cf.br ^next {tamper = "branch-out"}
^next:
  return
}

// CHECK: self-use: operand 0 is its own result
// CHECK-NEXT: %0 = "arith.addi"(%0, %arg0)
// CHECK: use-before-definition: operand 0 is defined further down
// CHECK: self-use: operand 0 is a result of an op around it
// CHECK-NEXT: "scf.yield"
func.func @order(%x: i32) {
  %0 = arith.addi %x, %x {tamper = "use-self"} : i32
  %1 = arith.addi %x, %x {tamper = "use-next"} : i32
  %2 = scf.execute_region -> i32 {
    scf.yield {tamper = "use-parent"} %x : i32
  }
  return
}

// MLIR prints this as sound IR, and even verifies. Only the use lists tell.
// CHECK: broken-use-list: operand 1 is missing from the use list of what it uses
// CHECK-NEXT: "test.cut_off"
// CHECK: use-of-erased: operand 0 was erased, and something else has taken its memory
// CHECK-NEXT: "test.first"(<<dangling use
// CHECK: use-of-erased: operand 0 was erased, and
// CHECK-NEXT: "test.second"(<<dangling use
// IR: "test.newcomer"
func.func @reused() {
  %0 = "test.victim"() {tamper = "erase-and-reuse"} : () -> i32
  "test.first"(%0) : (i32) -> ()
  "test.second"(%0) : (i32) -> ()
  return
}

// CHECK: 20 faults in {{[0-9]+}} ops: 1 null-operand, 2 null-type, 1 null-attribute, 7 use-of-erased,
