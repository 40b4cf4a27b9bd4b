"""leaves.py COUNT: that many ops, each with an LLVM type and attribute of its own."""

import sys

for index in range(int(sys.argv[1])):
    scope = f"#llvm.alias_scope_domain<id = distinct[{index % 5000}]<>>"
    print(f'"a.b"() {{scope = {scope}}} : () -> tuple<!llvm.array<{index} x i8>>')
