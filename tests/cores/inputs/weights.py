"""Prints a file that is large enough for LLVM to map it."""

print('"t.weights"() {sym_name = "w", value = dense_resource<w> : tensor<30000xi8>} : () -> ()')
print(f'{{-# dialect_resources: {{builtin: {{w: "0x01000000{"5A" * 30000}"}}}} #-}}')
