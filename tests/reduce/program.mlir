// A program stays runnable. The value that reaches the op becomes the constant that it was, the chain
// after it is bypassed, and a call gives way to its body.
//
// RUN: irdump reduce %s -o %t --timeout 600 -- sh -c 'mlir-opt --inline --canonicalize {} | FileCheck %s --check-prefix TEST'
// RUN: FileCheck %s --match-full-lines < %t

// TEST: func.func @main() {
// TEST: arith.constant 42 : i32
// TEST: memref.load
// TEST: vector.print %{{[0-9]+}} : i32

// CHECK:      module {
// CHECK-NEXT:   func.func @main() {
// CHECK-NEXT:     %c42_i32 = arith.constant 42 : i32
// CHECK-NEXT:     %alloca = memref.alloca() : memref<i32>
// CHECK-NEXT:     memref.store %c42_i32, %alloca[] : memref<i32>
// CHECK-NEXT:     %0 = memref.load %alloca[] : memref<i32>
// CHECK-NEXT:     vector.print %0 : i32
// CHECK-NEXT:     return

func.func private @times(%x: i32, %y: i32) -> i32 {
  %product = arith.muli %x, %y : i32
  return %product : i32
}

func.func private @keep(%x: i32) -> i32 {
  %cell = memref.alloca() : memref<i32>
  memref.store %x, %cell[] : memref<i32>
  %kept = memref.load %cell[] : memref<i32>
  return %kept : i32
}

func.func @main() {
  %six = arith.constant 6 : i32
  %seven = arith.constant 7 : i32
  %answer = call @times(%six, %seven) : (i32, i32) -> i32
  %kept = call @keep(%answer) : (i32) -> i32
  %wide = arith.extsi %kept : i32 to i64
  %square = arith.muli %wide, %wide : i64
  %low = arith.trunci %square : i64 to i32
  %sum = scf.for %i = %six to %seven step %six iter_args(%acc = %low) -> i32 : i32 {
    %next = arith.addi %acc, %i : i32
    scf.yield %next : i32
  }
  vector.print %sum : i32
  return
}
