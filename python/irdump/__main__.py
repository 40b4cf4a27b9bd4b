"""The `irdump` command."""

import os
import signal
import sys
from pathlib import Path

from ._irdump import run

#: Programs that start others with the signals ignored that they ignore themselves.
_SHELLS = {"sh", "ash", "bash", "dash", "ksh", "zsh", "make", "gmake", "ninja"}


def _undo_python_startup() -> None:
    """Takes back what the interpreter changes on its own, which a command would inherit."""
    try:
        environment = Path("/proc/self/environ").read_bytes().split(b"\0")
        lines = Path(f"/proc/{os.getppid()}/status").read_text(errors="replace").splitlines()
    except OSError:
        environment, lines = [b"=".join(item) for item in os.environb.items()], []

    # In the C locale it sets this variable.
    os.environb.pop(b"LC_CTYPE", None)
    for entry in environment:
        if entry.startswith(b"LC_CTYPE="):
            os.environb[b"LC_CTYPE"] = entry.partition(b"=")[2]

    # It ignores these two, and keeps no record of how it found them. Only a parent shows that.
    parent = {name: value.strip() for name, _, value in (line.partition(":") for line in lines)}
    is_shell = os.path.basename(_program_of(os.getppid())) in _SHELLS
    ignored = int(parent.get("SigIgn", "0"), 16) if is_shell else 0
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        if not ignored >> (number - 1) & 1:
            signal.signal(number, signal.SIG_DFL)


def _program_of(pid: int) -> str:
    try:
        return os.readlink(f"/proc/{pid}/exe")
    except OSError:
        return ""


def main() -> int:
    # Python's own handler would only act once the command had finished.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    if sys.argv[1:2] in (["run"], ["trace"]):
        _undo_python_startup()
    status: int = run(["irdump", *sys.argv[1:]])
    return status


if __name__ == "__main__":
    sys.exit(main())
