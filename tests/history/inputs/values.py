import json
import os
import pickle
import subprocess
import sys
from pathlib import Path

import irdump

stem = sys.argv[1]
trace = irdump.open_trace(f"{stem}.trace")
assert subprocess.check_output(["irdump", "--version"], text=True).split()[1] == irdump.__version__
assert trace.recording["patterns"] and trace.report_data is None

steps = json.loads(Path(f"{stem}.log").read_text())["steps"]
for step, fields in zip(trace.steps(), steps, strict=True):
    assert step.anchor_id == fields.pop("anchor")["id"]
    assert step.argument == fields.pop("pass")["argument"]
    assert len(step.rewrites()) == len(fields.pop("rewrites"))
    assert fields.pop("unit") == {"number": 1, "name": trace.units()[0].name}
    assert {name: getattr(step, name) for name in fields} == fields

ops = json.loads(Path(f"{stem}.blame").read_text())["ops"]
for op, fields in zip(trace.blame(), ops, strict=True):
    assert (op.pass_name, op.location) == (fields["pass"], fields["location"])
    assert op.created.pass_name == fields["created"]["pass"]
    assert (op.modified is None) == (fields["modified"] is None)

step = trace.step(8)
assert step == trace.steps()[7] != trace.step(7) and len({*trace.steps(), step}) == 8
assert step != irdump.open_trace(f"{stem}.trace").step(8)
assert trace.diff(step, step) == step.diff()

rewrite = step.rewrites()[0]
assert rewrite in set(step.rewrites()) and rewrite.op == rewrite.erased[0]
where = pickle.loads(pickle.dumps(rewrite.op.location))
assert (Path(where.file).name, where.line, where.column) == ("kernels.mlir", 33, 3)
assert where == f'loc("{where.file}":33:3)'
assert trace.tries("AffineForLowering")["applied"] == 1

loop = next(op for op in step.blame() if op.name == "scf.for")
attempt = next(it for it in step.attempts() if it.applied)
assert [repr(it) for it in (trace, step, rewrite, attempt, loop)] == [
    "<irdump.Trace of mlir-opt: 8 steps>",
    "<irdump.Step 8: lower-affine on func.func @fill>",
    f"<irdump.Rewrite {step.key}.1: {rewrite.pattern} on affine.for #{rewrite.op.id}>",
    f"<irdump.Attempt {rewrite.pattern} on affine.for #{rewrite.op.id}: applied>",
    f"<irdump.TracedOp scf.for #{loop.id}: step 8, lower-affine, {rewrite.pattern}>",
]

script = 'test -z "$UNWANTED" && echo "module {} loc(unknown)" | mlir-opt "$PASS" -o /dev/null'
with irdump.launch(["sh", "-c", script], env={"PATH": os.environ["PATH"], "PASS": "--cse"}) as run:
    event = next(run)
    assert repr(event) == "<irdump.Event pass-begins cse>"
    assert event.op and event.op.location.file is None
    list(run)
assert repr(run) == "<irdump.Launch, ended with 0>"
