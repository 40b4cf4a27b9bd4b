%a = "t.value"() {first} : () -> i32
%b = "t.value"() : () -> i32
%sub = "t.sub"(%a, %b) : (i32, i32) -> i32
%div = "t.div"(%a, %b) : (i32, i32) -> i32
%narrow = "t.narrow"(%a) : (i32) -> i3
"t.old"() : () -> ()
"t.seed"() : () -> ()
"t.use"(%sub, %div) : (i32, i32) -> ()
