func.func @add(%secret: !FHE.eint<4>) -> !FHE.eint<4> {
  %three = arith.constant 3 : i5
  %0 = "FHE.add_eint_int"(%secret, %three) : (!FHE.eint<4>, i5) -> !FHE.eint<4>
  return %0 : !FHE.eint<4>
}
