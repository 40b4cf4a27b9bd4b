"""How long each question of a trace takes, and how near `profile` comes to `--mlir-timing`."""

import json
import re
import statistics
import subprocess
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harness import ROOT, Error, irdump
from harness.toolchains import toolchain, wheel

from . import IREE_FLAGS, RUNS, Row, arithmetic, in_turns, measure

Words = list[str | Path]
Times = defaultdict[str, float]


def run(scratch: Path) -> Iterator[Row]:
    iree = wheel("iree-base-compiler") / "iree/compiler/_mlir_libs/iree-compile"
    model: Words = [iree, ROOT / "fixtures/wheels/four-layers.mlir", *IREE_FLAGS]
    for name, question in questions(model, scratch / "model").items():
        # Two runs on several threads need not be the same.
        seconds = measure(question, statuses=(0, 1) if name == "compare" else (0,)).seconds
        yield Row(f"`{name}` on an IREE trace", seconds, target=2)
    small, large = (questions(lowering(n, scratch), scratch / str(n)) for n in (100, 1000))
    for name in large:
        many, few = in_turns(large[name], small[name])
        yield Row(f"`{name}` on 1,000 functions", many, "100", few, target=12)
    for name, command in (("IREE", model), ("mlir-opt", lowering(500, scratch))):
        yield worst_pass(name, [*command, "--mlir-disable-threading"], scratch)


def lowering(functions: int, scratch: Path) -> Words:
    source = scratch / "functions.mlir"
    source.write_text(arithmetic(functions, 100))
    passes = "builtin.module(func.func(canonicalize,cse,convert-arith-to-llvm),convert-to-llvm)"
    return [toolchain().prefix / "bin/mlir-opt", source, f"--pass-pipeline={passes}"]


def record(command: Words, trace: Path) -> Path:
    subprocess.run([irdump(), "trace", "-o", trace, "--", *command, "-o", "/dev/null"], check=True)
    return trace


def ask(*words: str | Path) -> Any:
    return json.loads(subprocess.check_output([irdump(), *words, "--json"]))


def questions(command: Words, stem: Path) -> dict[str, Words]:
    trace, again = (record(command, stem.with_suffix(it)) for it in (".a", ".b"))
    steps = ask("log", trace)["steps"]
    busiest = max(steps, key=lambda step: len(step["rewrites"]))["number"]
    last_op = ask("blame", trace)["ops"][-1]["id"]
    asked: dict[str, Words] = {
        "log -S": ["log", trace, "-S", "arith.mulf"],
        "diff STEP.N": ["diff", trace, f"{busiest}.1"],
        "diff FIRST..LAST": ["diff", trace, ".."],
        "show --module": ["show", trace, str(len(steps) // 2), "--module"],
        "blame": ["blame", trace],
        "compare": ["compare", trace, again],
        "lineage": ["lineage", trace, "--op", str(last_op), "--back"],
        "profile": ["profile", trace],
    }
    return {name: [irdump(), *words] for name, words in asked.items()}


def mlir_times(command: Words) -> Times:
    """Each pass's time by its class, without the passes that it ran, in a run with no irdump."""
    flags = ["--mlir-timing", "--mlir-timing-display=tree", "-o", "/dev/null"]
    report = subprocess.run([*command, *flags], check=True, capture_output=True, text=True).stderr
    own: Times = defaultdict(float)
    around: list[tuple[int, str]] = []
    for time, indent, name in re.findall(r"(?m)([\d.]+) \( *[\d.]+%\)  ( *)([^\d\s].*)$", report):
        around = [it for it in around if it[0] < len(indent)]
        if re.match(r"'.*' Pipeline|Pipeline Collection|\(A\) ", name):
            continue
        own[name] += float(time)
        if around:
            own[around[-1][1]] -= float(time)
        around.append((len(indent), name))
    return own


def worst_pass(tool: str, command: Words, scratch: Path) -> Row:
    ours: list[Times] = []
    theirs: list[Times] = []
    # MLIR has no own time for these: it lists the pipelines that they run apart, and in them too.
    parents: set[str] = set()
    for _ in range(RUNS):
        theirs.append(mlir_times(command))
        trace = record(command, scratch / "a.trace")
        steps = ask("log", trace)["steps"]
        passes = [step["pass"] for step in steps]
        parents |= {passes[step["parent"] - 1]["name"] for step in steps if step["parent"]}
        classes = {it["argument"] or it["name"]: it["name"] for it in passes}
        ours.append(defaultdict(float))
        for it in ask("profile", trace)["passes"]:
            ours[-1][classes[it["name"]]] += it["seconds"]
    medians = {
        name: [statistics.median(run[name] for run in runs) for runs in (ours, theirs)]
        for name in ours[0].keys() - parents
    }
    long = {name: pair for name, pair in medians.items() if pair[1] > 0.01}
    if not long:
        raise Error("--mlir-timing names no pass of the trace that took over 10 ms")
    name, (our, their) = max(long.items(), key=lambda it: abs(it[1][0] / it[1][1] - 1))
    within = sum(abs(our / their - 1) <= 0.2 for our, their in long.values())
    work = f"{tool}: {within} of {len(long)} passes over 10 ms are within 20%. The error of {name}"
    return Row(work, abs(our - their), "--mlir-timing", their, target=0.2)
