"""Writes its own stack as `irdump crash --json` should give it, and aborts on a second thread."""

import json
import os
import sys
import threading
import traceback


def größe(depth):
    if depth:
        return list(map(größe, [depth - 1]))
    frames = traceback.extract_stack()[::-1]
    frames = [{"file": it.filename, "line": it.lineno, "function": it.name} for it in frames]
    frames[0]["line"] = sys._getframe().f_lineno + 3
    with open(sys.argv[1], "w") as file:
        json.dump(frames, file)
    os.abort()


def steps():
    for _ in range(2):
        yield (
            "a call that starts on a later line",
            größe(2),
        )


if sys.argv[2:]:
    with open(sys.argv[1]) as expected, open(sys.argv[2]) as report:
        expected, found = json.load(expected), json.load(report)["python"]
    assert found == expected, (found, expected)
else:
    thread = threading.Thread(target=lambda: next(steps()))
    thread.start()
    thread.join()
