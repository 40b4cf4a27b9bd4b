"t.if"() ({
^bb0(%a: i32):
  "t.yield"() : () -> ()
}, {}) : () -> ()
"r.lists"() : () -> ()
"t.typed"() {type = (tuple<!r.named>) -> ()} : () -> ()
%gone = "t.gone"() : () -> i32
"t.use"(%gone) : (i32) -> ()
"t.use"(%gone) : (i32) -> ()
