"""weights.py MEGABYTES: `irdump run` keeps a model's weights whole, and not in its memory."""

import contextlib
import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

SIZE = int(sys.argv[1]) << 20
#: The note is a dialect's own, so irdump must ask which resources it names.
FUNCTION = """func.func @g(%r: index) -> memref<?x?xf32> {
  %s = arith.addi %r, %r overflow<nsw> {note = #arith.fastmath<fast>} : index
  %m = memref.alloc(%s, %r) : memref<?x?xf32>
  return %m : memref<?x?xf32>
}
"""


def peak(kind, size):
    """irdump's own, without the compiler's, on a failure and its replay."""
    data = os.urandom(size).hex().upper()
    value = f'dense<"0x{data}">' if kind == "dense" else "dense_resource<w>"
    with open("in.mlir", "w") as out:
        out.write(f'memref.global "private" constant @w : memref<{size}xi8> = {value}\n{FUNCTION}')
        if kind != "dense":
            out.write(f'{{-# dialect_resources: {{ builtin: {{ w: "0x04000000{data}" }} }} #-}}')
    line = ["irdump", "run", "-o", kind, "--", "mlir-opt", "--cse", "--flatten-memref", "in.mlir"]
    most = 0
    with subprocess.Popen(line, stderr=subprocess.DEVNULL) as irdump:
        while irdump.poll() is None:
            with contextlib.suppress(OSError, TypeError):
                status = Path(f"/proc/{irdump.pid}/status").read_text()
                most = int(re.search(r"VmHWM:\s*(\d+)", status)[1]) << 10
            time.sleep(0.01)
    assert json.loads(Path(kind, "report.json").read_text())["reproducer"]["verified"]
    assert data in Path(kind, "repro.mlir").read_text()
    return most


os.environ["LLVM_DISABLE_SYMBOLIZATION"] = "1"
plain = peak("dense", 128)
for kind in "dense", "resource":
    more = peak(kind, SIZE) - plain
    print(f"{kind}: {more >> 20} MiB more than the {plain >> 20} without weights")
    assert more < SIZE
