// Results, successors, regions and the numbering of values and blocks.
%one = "t.one"() : () -> i32
%six:6 = "t.all_inline"() : () -> (i1, i2, i3, i4, i5, i6)
%a, %b:2, %many:17 = "t.out_of_line"(%six#5, %one, %one)
    : (i6, i32, i32) -> (i1, i2, i3, i4, i5, i6, i7, i8, i9, i10, i11, i12, i13, i14, i15, i16, i17, i18, i19, i20)
"t.uses"(%a, %b#1, %many#2, %many#3, %many#16) : (i1, i3, i6, i7, i20) -> ()

"t.empty_regions"() ({}, {^bb0:}, {^bb0(%x: i1):}) : () -> ()

"t.graph"() ({
  %early = "t.uses_later"(%late, %early) : (i32, i32) -> i32
  %late = "t.later"(%early) ({
    "t.uses_parent"(%late, %one) : (i32, i32) -> ()
  }) : (i32) -> i32
}) : () -> ()

"t.blocks"() ({
^entry(%x: i32, %y: f32):
  "t.switch"(%x)[^last, ^loop, ^loop, ^join] : (i32) -> ()
^loop(%i: index):
  %next = "t.step"(%i) : (index) -> index
  "t.branch"(%next)[^loop, ^join] {weights = [1, 2]} : (index) -> ()
^unreachable(%u: i1, %v: i1):
  "t.branch"()[^join] ({ "t.inside"(%v) : (i1) -> () }) : () -> ()
^join:
  "t.branch"()[^last] : () -> ()
^last:
  "t.return"(%y) : (f32) -> ()
}) : () -> ()

%outer = "t.siblings"() ({
^bb0(%p: i1):
  %q = "t.nest"() ({
  ^bb0(%r: i2):
    %s = "t.deep"(%p, %r) : (i1, i2) -> i3
  }) : () -> i4
  %after = "t.after"(%q) : (i4) -> i5
}, {
^bb0(%p: i6):
  %q = "t.second"(%p) : (i6) -> i7
}) : () -> i8

func.func @first(%x: i32) -> i32 {
  %y = "t.op"(%x) ({ ^bb0(%z: i32): %w = "t.op"(%x, %z) : (i32, i32) -> i32 }) : (i32) -> i32
  return %y : i32
}
func.func private @declared(i32 {t.note}) -> (f32 {t.note = 1})
module @inner attributes {t.flag} {
  %v = "t.in_module"() : () -> i1
  func.func @second(%x: f32, %y: f32) -> f32 {
    %cast:2 = builtin.unrealized_conversion_cast %x, %y : f32, f32 to i32, f32
    return %cast#1 : f32
  }
  module {}
}
%last = "t.after_isolated"(%outer) : (i8) -> i1
