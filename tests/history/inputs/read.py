import sys

import irdump

trace = irdump.open_trace(sys.argv[1])
assert trace.status == 0 and trace.report is None and trace.command[0] == "sh"
assert [step.number for step in trace.steps() if step.changed] == [1, 5, 8]

step = trace.step(8)
assert (step.argument, step.anchor, step.symbol) == ("lower-affine", "func.func", "fill")
assert "-  affine.for" in step.diff() and "scf.for" in step.after() and not step.attempts()
made = {op.name: op.step for op in step.blame()}
assert made["scf.for"] == 8 and made["func.return"] is None
assert trace.blame()[0].name == "builtin.module"

try:
    trace.step(0)
except irdump.Error as error:
    assert "there is no step 0" in str(error)
else:
    raise AssertionError
