tt.func public @kernel(%p: !tt.ptr<f32>, %x: f32) {
  %r = tt.make_range {end = 128 : i32, start = 0 : i32} : tensor<128xi32>
  %y = arith.addf %x, %x fastmath<fast> : f32
  %c = arith.cmpf olt, %x, %y : f32
  cf.cond_br %c, ^yes(%y : f32), ^no
^yes(%z: f32):
  tt.return
^no:
  tt.return
}
