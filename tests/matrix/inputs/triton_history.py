"""Requires each pass on the module to have been given what MLIR_ENABLE_DUMP printed."""

import difflib
import re
import sys
from pathlib import Path

import irdump
import with_triton

trace, dump, scratch = map(Path, sys.argv[1:])
parts = re.split(r"^// -----// IR Dump Before (.*) //----- //\n", dump.read_text(), flags=re.M)[1:]
theirs = [it for it in zip(parts[::2], parts[1::2]) if "('builtin.module' operation)" in it[0]]
steps = [step for step in irdump.open_trace(trace).steps() if step.anchor == "builtin.module"]
assert len(steps) == len(theirs) > 50, (len(steps), len(theirs))
for step, (heading, text) in zip(steps, theirs):
    assert heading.startswith(step.name), (heading, step)
    scratch.write_text(text)
    generic = with_triton.print_with_flags(with_triton.parse(scratch), True, False).decode()
    diff = list(difflib.unified_diff(generic.splitlines(), step.before().splitlines(), n=0))
    assert not diff, (step, diff[:6])
print(len(steps), "steps are the same")
