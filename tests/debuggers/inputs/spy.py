"""Reports each breakpoint that is made, changed or deleted while gdb is inside a `stop` method."""

import traceback

import gdb


def spy(breakpoint):
    if any(frame.name == "stop" for frame in traceback.extract_stack()):
        print("changed inside stop:", breakpoint.number)


for event in ("created", "modified", "deleted"):
    getattr(gdb.events, f"breakpoint_{event}").connect(spy)
