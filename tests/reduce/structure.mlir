// Functions, calls, blocks, loops, passes and options all go. The result is
// returned, or the folder that crashes would never see the op.
//
// RUN: rm -rf %t && status 139 irdump run --reduce -o %t -- \
// RUN:   mlir-opt --cse --canonicalize=top-down=false --symbol-dce %s
// RUN: FileCheck %s --implicit-check-not 'loc(' < %t/reduced.mlir
// RUN: rm -rf %t.again && status 139 irdump run -o %t.again -- mlir-opt --run-reproducer %t/reduced.mlir

// CHECK:      "builtin.module"() ({
// CHECK-NEXT:   "func.func"() <{function_type = () -> tensor<2xindex>, sym_name = "bad"}> ({
// CHECK-NEXT:     "ub.poison"
// CHECK-NEXT:     "shape.const_shape"
// CHECK-NEXT:     [[BAD:%[0-9]+]] = "shape.broadcast"
// CHECK-NEXT:     "func.return"([[BAD]])
// CHECK-NEXT:   }) : () -> ()
// CHECK-NEXT: }) : () -> ()
// CHECK:      pipeline: "builtin.module(canonicalize)"

func.func private @leaf(%x: f32) -> f32 {
  %y = arith.negf %x : f32
  return %y : f32
}

func.func @bad(%m: memref<?xf32> {acc.flag}, %x: f32, %c: i1, %n: index) -> (f32 {acc.flag}) {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %a = func.call @leaf(%x) : (f32) -> f32
  cf.cond_br %c, ^loop(%a : f32), ^end(%x : f32)
^loop(%start: f32):
  %r:2 = scf.for %i = %zero to %n step %one iter_args(%u = %start, %w = %x) -> (f32, f32) {
    %z = scf.if %c -> f32 {
      %poison = ub.poison : tensor<2xindex>
      %known = shape.const_shape [4, 7] : tensor<2xindex>
      %bad = shape.broadcast %known, %poison : tensor<2xindex>, tensor<2xindex> -> tensor<2xindex>
      %size = tensor.extract %bad[%i] : tensor<2xindex>
      %lane = memref.load %m[%size] : memref<?xf32>
      scf.yield %lane : f32
    } else {
      scf.yield %u : f32
    }
    %sum = arith.addf %z, %w : f32
    scf.yield %sum, %z : f32, f32
  }
  memref.store %r#1, %m[%zero] : memref<?xf32>
  cf.br ^end(%r#0 : f32)
^end(%result: f32):
  return %result : f32
}

func.func @main(%m: memref<?xf32>, %x: f32, %c: i1, %n: index) -> f32 {
  %y = func.call @bad(%m, %x, %c, %n) : (memref<?xf32>, f32, i1, index) -> f32
  return %y : f32
}
