"""private.py TOOL INPUT: which of the files that a location names `irdump run` quotes."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

tool, template = sys.argv[1], Path(sys.argv[2]).read_text()


def quoted(name, *arguments):
    Path("in.mlir").write_text(template.replace('"model.py":12:3', f'"{name}":1:1'))
    Path("in.mlir").chmod(0o600)
    command = [tool, "--allow-unregistered-dialect", "--lower-casts", "in.mlir", *arguments]
    subprocess.run(["irdump", "run", "--", *command], capture_output=True)
    report = json.loads(Path("irdump-report/report.json").read_text())
    (thread,) = (thread for thread in report["threads"] if thread["culprit"])
    assert thread["op"]["position"] == f"{name}:1:1", thread["op"]
    text = thread.get("source", {}).get("text")
    assert ("Source:" in Path("irdump-report/report.txt").read_text()) == bool(text)
    return text


with tempfile.TemporaryDirectory(dir="/tmp") as scratch:
    os.chdir(scratch)
    os.chmod(".", 0o755)
    os.makedirs("closed/open")
    os.chmod("closed", 0o750)
    for name, mode in [("public", 0o644), ("private", 0o640), ("closed/open/file", 0o644)]:
        Path(name).write_text(f"in {name}\n")
        Path(name).chmod(mode)
    os.symlink("closed/open/file", "link")

    assert quoted("public") == "in public"
    assert quoted("./in.mlir") == "module @outer {"
    for name in ["private", "closed/open/file", "link", "/proc/self/cmdline"]:
        assert quoted(name) is None, name
    assert quoted("private", "--mlir-print-ir-tree-dir", "private") is None
