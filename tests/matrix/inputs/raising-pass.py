"""Goes on from two parser errors, and then runs a pass that raises."""

import contextlib

from iree.compiler import ir, passmanager


def lower(op):
    raise ValueError(f"no way to lower {op.name} → 1")


def my_pass(op, _):
    lower(op)


with ir.Context():
    for text in "?", "!":
        with contextlib.suppress(ir.MLIRError):
            ir.Module.parse(text)
    manager = passmanager.PassManager("any")
    manager.add(my_pass)
    manager.run(ir.Module.parse("func.func @f() { return }").operation)
