"""lit-suite.py FIXTURES: writes a lit suite to `suite`."""

import sys
from pathlib import Path

crashes, suite = Path(sys.argv[1], "crashes"), Path("suite")
suite.mkdir()
(suite / "lit.cfg").write_text("""
import os, lit.formats
config.name, config.suffixes, config.test_format = "small", [".mlir"], lit.formats.ShTest()
config.environment["LLVM_DISABLE_SYMBOLIZATION"] = "1"
""")
folding = (crashes / "shape-folder-poison.mlir").read_text()
converting = (crashes / "async-pattern-null-type.mlir").read_text()
plain, failing = (
    "func.func @f() { return }",
    "-pass-pipeline='builtin.module(func.func(symbol-dce))'",
)
for name, command, text in [
    ("a-expected-crash", "not --crash mlir-opt %s --convert-async-to-llvm", converting),
    ("a-expected-error", f"not mlir-opt %s {failing}", plain),
    *((f"crash-{number}", "mlir-opt %s --canonicalize", folding) for number in range(4)),
    ("error", f"mlir-opt %s {failing}", plain),
    ("fine", "mlir-opt %s --cse", plain),
]:
    (suite / f"{name}.mlir").write_text(f"// {'RUN'}: {command}\n{text}")
