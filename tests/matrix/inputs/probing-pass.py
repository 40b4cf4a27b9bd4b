"""Runs a pass that swallows one error, and fails of another."""

from iree.compiler import ir, passmanager


def my_pass(op, own):
    with op.context.attach_diagnostic_handler(lambda _: True):
        op.location.emit_error("only a probe")
    op.location.emit_error("the real one")
    own.signal_pass_failure()


with ir.Context():
    manager = passmanager.PassManager("any")
    manager.add(my_pass)
    manager.run(ir.Module.parse("").operation)
