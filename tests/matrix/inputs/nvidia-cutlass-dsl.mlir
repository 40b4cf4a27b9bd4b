func.func @add(%p: !cute.ptr<f32, gmem>, %l: !cute.layout<"(4,8):(1,4)">, %x: f32) -> f32 {
  %0 = arith.addf %x, %x fastmath<fast> : f32
  %c = arith.cmpf olt, %x, %0 : f32
  cf.cond_br %c, ^yes(%0 : f32), ^yes(%x : f32)
^yes(%z: f32):
  return %z : f32
}
func.func private @scopes() attributes {
  a = #llvm.access_group<id = distinct[0]<>>, b = distinct[1]<>,
  c = #llvm.access_group<id = distinct[2]<>>, d = [distinct[0]<>]
}
