func.func @main(%a: i32, %c: i1) -> i32 {
  %sum, %carry = arith.addui_extended %a, %a : i32, i1 loc("model.py":3:5)
  cf.cond_br %carry, ^next(%sum : i32), ^next(%a : i32)
^next(%x: i32):
  %y = arith.addi %x, %sum {note = "<<no mark>>", n = -7, d = [distinct[0]<>, distinct[1]<>]} : i32
  return %y : i32
}
