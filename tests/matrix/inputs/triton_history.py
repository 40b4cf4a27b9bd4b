"""Requires each pass on the module to have been given what MLIR_ENABLE_DUMP printed."""

import re
import sys
from pathlib import Path

import irdump
import with_triton

trace, dump, scratch = map(Path, sys.argv[1:])
parts = re.split(r"^// -----// IR Dump Before (.*) //----- //\n", dump.read_text(), flags=re.M)[1:]
theirs = [it for it in zip(parts[::2], parts[1::2]) if "('builtin.module' operation)" in it[0]]
steps = [step for step in irdump.open_trace(trace).steps() if step.anchor == "builtin.module"]
assert len(theirs) > 50


def reprinted(text):
    scratch.write_text(text)
    return with_triton.print_with_flags(with_triton.parse(scratch), False, False)


for heading, text in theirs:
    # A pass may print dumps of its own.
    wanted = reprinted(text.split("// -----//")[0])
    # Dumps come as passes begin and steps as they end, so nested ones are in another order.
    named = (step for step in steps if heading.startswith(step.name))
    same = next((step for step in named if reprinted(step.before()) == wanted), None)
    assert same, heading
    steps.remove(same)
# Triton does not ask this pass's manager for dumps.
assert [step.argument for step in steps] == ["inline"], steps
print(len(theirs), "steps are the same")
