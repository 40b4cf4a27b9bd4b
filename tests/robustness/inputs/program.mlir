// Registered ops, properties, dialect attributes and a resource, in a pass that crashes.
memref.global @weights : memref<2xi16> = dense_resource<blob>

func.func @loop(%n: index, %c: i1, %m: memref<?xf32>, %p: !llvm.struct<"s", (i32, ptr)>) {
  %one = arith.constant 1 : index
  scf.for %i = %one to %n step %one {
    %x = memref.load %m[%i] : memref<?xf32>
    %y = arith.addf %x, %x fastmath<fast> : f32
    memref.store %y, %m[%i] : memref<?xf32>
  }
  cf.cond_br %c, ^again(%one : index), ^done
^again(%k: index):
  cf.br ^again(%k : index)
^done:
  return
}

func.func @crashes() -> tensor<2xindex> {
  %known = shape.const_shape [4, 7] : tensor<2xindex>
  %bad = ub.poison : tensor<2xindex>
  %both = shape.broadcast %known, %bad : tensor<2xindex>, tensor<2xindex> -> tensor<2xindex>
  return %both : tensor<2xindex>
}

func.func private @after()

{-# dialect_resources: { builtin: { blob: "0x020000000100FEFF" } } #-}
