import signal
import sys

import irdump

opt = sys.argv[1:]
seen, kept = [], None
with irdump.launch([*opt, "--duplicate", "--legalize"], patterns=True) as command:
    for event in command:
        kept = kept or event.op
        ops = event.op and len(list(event.op.walk()))
        seen.append((event.kind, event.name.split(" that ")[0], event.succeeded, ops))
assert command.returncode == 1
assert seen == [
    ("pass-begins", "duplicate", None, 9),
    ("pass-ends", "duplicate", True, 10),
    ("pass-begins", "legalize", None, 10),
    ("pattern-begins", "LowerNarrow", None, 1),
    ("pattern-ends", "LowerNarrow", False, 1),
    ("error", "failed to legalize operation 't.narrow'", None, None),
    ("pass-ends", "legalize", False, 10),
], seen

try:
    str(kept)
except irdump.Error as error:
    assert "closed" in str(error)
else:
    raise AssertionError("an op outlived its event")

command = irdump.launch([*opt, "--die=how=crash"])
fault = next(event for event in command if event.kind == "fault")
assert "die" in str(fault.process.crash())
assert all(event.kind == "fault" for event in command)
assert command.returncode in (-signal.SIGSEGV, 128 + signal.SIGSEGV)

# Leaving the block ends a command that would never end.
with irdump.launch([*opt, "--die=how=hang"]) as command:
    assert next(command).name == "die"
