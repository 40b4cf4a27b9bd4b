import sys

import irdump

trace = irdump.open_trace(sys.argv[1])
assert trace.status == 0 and trace.report is None and trace.command[0] == "sh"
assert [step.number for step in trace.steps() if step.changed] == [1, 5, 8]

step = trace.step(8)
assert (step.argument, step.anchor, step.symbol) == ("lower-affine", "func.func", "fill")
assert "-  affine.for" in step.diff() and "scf.for" in step.after()
assert all(attempt.applied for attempt in step.attempts())
first = trace.step(step.key).rewrites()[0]
assert (first.key, first.op.name) == ("lower-affine@scale/fill:1.1", "affine.for")
assert [op.id for op in first.erased] == [first.op.id] and "scf.for" in [
    op.name for op in first.made
]
made = {op.name: op.step for op in step.blame()}
assert made["scf.for"] == 8 and made["func.return"] is None
assert trace.blame()[0].name == "builtin.module"

try:
    trace.step(0)
except irdump.Error as error:
    assert "there is no step 0" in str(error)
else:
    raise AssertionError
