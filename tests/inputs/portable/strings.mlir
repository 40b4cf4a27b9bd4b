// Escapes, and the names that need quotes.
"t.strings"() {a = "", b = "\"\\\n\t", c = "\00\01\1B[2J\7F\80\FF", d = "é☃", e = " ~'%{}", f = "x" : i32,
               g = "x" : none, h = ["x" : f32], i = "// not a comment"} : () -> ()
"t.keys"() {"a b", "0digit" = 1, _under, "$dollar", a$b.c, "a-b", "é", "q\"\n", B, unit = unit} : () -> ()
"t.symbols"() {a = @a, b = @"a b", c = @a::@b::@"c\0A", d = @"0", e = @_a.b$c, f = @"a-b"} : () -> ()
"t.nesting"() {a = [], b = {}, c = [[], [[]], {d = {e = [unit]}}, {f}], g = i32, h = [i32]} : () -> ()
"t.opaque"() {a = #o.a, b = #o.a<"x"> : i32, c = #o<"x y">, d = #o<[1, 2]>, e = [#o.a : i64]} : () -> ()
"t.odd name \"\n"() : () -> ()
"undotted"() : () -> ()
