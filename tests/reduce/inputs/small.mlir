// a comment
func.func @f(%x: f32) -> f32 {
  %y = math.ceil %x : f32
  %z = math.floor %y : f32
  return %z : f32
}
