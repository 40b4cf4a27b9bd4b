"""Writes IR whose ops are on both sides of the size at which irdump splits its work."""

import sys

with_distinct = "--distinct" in sys.argv


def body(count, tag):
    print(f'%first = "a.def"() {{tag = {tag}}} : () -> i32')
    for n in range(count):
        extra = f" {{id = distinct[{(tag * 31 + n) % 97}]<>}}" if with_distinct else ""
        print(f'%p{n}:2 = "a.pair"(%first){extra} : (i32) -> (i32, f32)')
        if n % 10 == 0:
            print(f'"a.loop"() ({{\n^bb0(%i: index):\n"a.br"(%p{n}#1)[^bb1] : (f32) -> ()')
            print('^bb1(%j: f32):\n%k = "a.use"(%i, %j, %first) : (index, f32, i32) -> i32')
            print("}, {}) : () -> ()")


def function(count, tag):
    print('"a.func"() ({\n^bb0(%x: i32):')
    body(count, tag)
    print("}) : () -> ()")


for tag in range(60):
    function(100, tag)
function(9000, 60)
print("module {")
for tag in range(30):
    function(300, tag)
print("}")
function(1, 0)
