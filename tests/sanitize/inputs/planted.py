"""planted.py TOOL [DRIVER...]: has `irdump sanitize` find each fault, and none in its twin.

With `--inputs`, it only writes the input of each fault of the greedy driver, and prints its name.
"""

import json
import shutil
import subprocess
import sys
from pathlib import Path

MODULE = """func.func @f(%a: i32, %b: i32) -> i32 {{
  "t.first"() : () -> ()
  {before}
  %r = "t.{op}"({operand}) {{how = "{how}"}} : ({type}) -> i32
  %sum = arith.addi %r, %b : i32
  "t.next"() : () -> ()
  return %sum : i32
}}
"""
PRODUCERS = {
    "property": ("%p = arith.cmpi eq, %a, %b : i32", "i1"),
    "block": ('%p = "t.holder"() ({ "t.inner"() : () -> () }, {}) : () -> i32', "i32"),
    "erase": ('%p = "t.source"(%a, %b) : (i32, i32) -> i32 "t.victim"() : () -> ()', "i32"),
}
ALL = ["greedy", "walk", "conversion"]
# The fault, the drivers by whose rules it is one, its kind, and what the finding says.
PATTERNS = [
    ("make-and-decline", ["greedy", "walk"], "changed-but-failed", "it made t.spare"),
    ("change-and-decline", ALL, "changed-but-failed", "it changed t.act"),
    ("idle", ["greedy", "walk"], "succeeded-unchanged", None),
    ("operand", ALL, "unannounced-change", "it changed t.source"),
    ("property", ALL, "unannounced-change", "it changed arith.cmpi"),
    ("far", ALL, "unannounced-change", "it changed t.first"),
    ("move", ["greedy", "walk"], "unannounced-change", "it moved t."),
    ("block", ["greedy", "walk"], "unannounced-change", "it changed the blocks of t.holder"),
    ("erase", ALL, "unannounced-change", "it erased t.victim"),
    ("use", ["greedy", "walk"], "use-after-erase", None),
    ("remember", ["greedy", "walk"], "use-after-erase", None),
    ("invalid", ["greedy", "walk"], "invalid-ir", "'arith.addi' op requires the same type"),
    ("restless", ["greedy"], "no-convergence", None),
    ("unplaced", ALL, "lost-location", "it made t.done"),
]
FOLDS = [
    ("change-and-decline", "changed-but-failed", "it changed t.fold"),
    ("idle", "succeeded-unchanged", None),
    ("far", "unannounced-change", "it changed t.first"),
]
WARNINGS = {"invalid-ir", "no-convergence", "lost-location"}


def write(how, op):
    default = ('%p = "t.source"(%a, %b) : (i32, i32) -> i32', "i32")
    before, type_ = PRODUCERS.get(how.removeprefix("tidy-"), default)
    file = Path(f"{op}-{how}.mlir")
    file.write_text(MODULE.format(before=before, op=op, operand="%p", type=type_, how=how))
    return file


def findings(how, op, driver):
    command = [tool, write(how, op), f"--apply=driver={driver}", "--verify-each=false"]
    shutil.rmtree("irdump-sanitize", ignore_errors=True)
    run = subprocess.run(["irdump", "sanitize", "--", *command], capture_output=True, text=True)
    print(how, op, driver, run.returncode, run.stderr, flush=True)
    report = Path("irdump-sanitize/report.json")
    found = json.loads(report.read_text())["findings"] if report.exists() else []
    assert run.returncode == any(it["severity"] == "error" for it in found)
    assert found or not run.stderr
    return found


def check(how, op, driver, kind, words):
    (found,) = findings(how, op, driver)
    pattern = "fold" if op == "fold" else "Next" if how == "remember" else "Act"
    assert (found["kind"], found["pattern"], found["pass"]["argument"]) == (kind, pattern, "apply")
    assert found["severity"] == ("warning" if kind in WARNINGS else "error")
    assert found["op"]["name"] == f"t.{op}" and ":4:8" in found["op"]["location"]
    assert found["erased_by"] == ("Act" if kind == "use-after-erase" else None)
    assert pattern == "fold" or "unruly-opt.cpp:" in found["pattern_source"]
    if words:
        assert words in found["message"] and "@@" in found["diff"]
    assert not findings(f"tidy-{how}", op, driver)


if sys.argv[1] == "--inputs":
    for how, *_ in PATTERNS:
        print(write(how, "act"))
    for how, *_ in FOLDS:
        print(write(how, "fold"))
    sys.exit()
tool, *drivers = sys.argv[1:]
for driver in drivers:
    for how, rules, kind, words in PATTERNS:
        if driver in rules:
            check(how, "act", driver, kind, words)
    for how, kind, words in FOLDS if driver == "greedy" else []:
        check(how, "fold", driver, kind, words)
    if driver == "conversion":
        # It undoes what a pattern has made, and erases nothing until it ends.
        assert not findings("make-and-decline", "act", driver)
        assert not findings("use", "act", driver)
