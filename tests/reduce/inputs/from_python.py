"""from_python.py FILE OUT MOODY"""

import os
import sys
import warnings
from pathlib import Path

import irdump

file, out, moody = map(Path, sys.argv[1:])
result = irdump.reduce(file, out, [moody, "true"], opt="mlir-opt", timeout=600)
assert (result.ops_before, result.outcome, result.generic) == (5, "exits with 0", False)
assert result.ops < 5 and "floor" not in out.read_text()

try:
    irdump.reduce(file, out, [moody, f"kill -INT {os.getpid()}; sleep 600"], timeout=600)
    sys.exit("it was not interrupted")
except KeyboardInterrupt:
    assert "math.floor" in out.read_text()

warnings.simplefilter("error")
for kind, target, test in [
    (RuntimeWarning, out, "true"),
    (ValueError, file, "true"),
    (irdump.Error, out, "?"),
]:
    try:
        irdump.reduce(file, target, [test], opt="mlir-opt")
        sys.exit(f"no {kind}")
    except kind:
        pass
