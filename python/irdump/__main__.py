"""The `irdump` command."""

import signal
import sys

from ._irdump import run


def main() -> int:
    # Python's own handler would only act once the command had finished.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    status: int = run(["irdump", *sys.argv[1:]])
    return status


if __name__ == "__main__":
    sys.exit(main())
