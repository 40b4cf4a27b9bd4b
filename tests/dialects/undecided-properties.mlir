// Where memory alone does not settle the properties, the text around the mark is still MLIR's.

// RUN: compare --mode no-exec %s
// RUN: mkcore --at-op-stats %t.core mlir-opt %s
// RUN: status 3 irdump %t.core --no-exec | FileCheck %s
func.func @f(%m: memref<8xf32>, %p: !llvm.ptr, %a: vector<8x16xf16>, %b: vector<16x16xf16>) {
  // CHECK: "memref.subview"(%arg0) <{<<perhaps operandSegmentSizes = array<i32: 1, 0, 0, 0> >>, static_offsets =
  %view = memref.subview %m[0] [4] [1] : memref<8xf32> to memref<4xf32, strided<[1]>>
  // CHECK: "llvm.getelementptr"(%arg1) <{<<elem_type = i8, rawConstantIndices = array<i32: 8>, other bytes = {{.*}}>>}> :
  %field = llvm.getelementptr inbounds %p[8] : (!llvm.ptr) -> !llvm.ptr, i8
  // CHECK: "xegpu.dpas"(%arg2, %arg3)<<properties: other bytes = {{.*}}>> :
  %product = xegpu.dpas %a, %b : vector<8x16xf16>, vector<16x16xf16> -> vector<8x16xf32>
  return
}
