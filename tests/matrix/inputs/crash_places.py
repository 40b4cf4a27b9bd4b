"""crash_places.py INPUT TOOL: the pass, the pattern and the op of each crash of crashing-pass."""

import json
import subprocess
import sys
import tempfile

source, tool = sys.argv[1:]
for how in ["pattern", "erased", "walk", "parallel", "fatal", "stale"]:
    pipeline = f"--pass-pipeline=builtin.module(builtin.module(lower-casts{{how={how}}}))"
    command = [tool, "--allow-unregistered-dialect", "--mlir-disable-threading", pipeline, source]
    with tempfile.TemporaryDirectory() as scratch:
        core = f"{scratch}/core"
        subprocess.run(["mkcore", core, *command], capture_output=True, check=True)
        ran = subprocess.run(["irdump", "crash", core, "--json"], stdout=subprocess.PIPE)
    (thread,) = (thread for thread in json.loads(ran.stdout)["threads"] if thread["culprit"])
    running, op = thread["pass"], thread["op"]
    print(
        f"{how}: {running['argument']} on {running['anchor']}, {thread['pattern']},",
        f"{op['name']} at {op['position']}, {'known' if op['known'] else 'inferred'}",
    )
