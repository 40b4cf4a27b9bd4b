"""The `%%irdump` cell magic."""

# mypy: disable-error-code="import-not-found"

from __future__ import annotations

import sys
from typing import Any

from ._record import record


def load_ipython_extension(shell: Any) -> None:
    """Called by `%load_ext irdump`."""
    from IPython.core import magic_arguments as arguments
    from IPython.display import display

    @arguments.magic_arguments()
    @arguments.argument("name", nargs="?", help="the variable that gets the recording")
    @arguments.argument("--patterns", action="store_true", help="also record what declined")
    @arguments.argument("-o", dest="folder", help="where the reports and reproducers go")
    @arguments.argument("--reduce", action="store_true", help="also reduce the reproducers")
    def irdump(line: str, cell: str) -> None:
        """Runs the cell, and shows the passes that it ran and the failures that they had."""
        asked = arguments.parse_argstring(irdump, line)
        with record(patterns=asked.patterns, folder=asked.folder, reduce=asked.reduce) as recording:
            shell.run_cell(cell)
        if asked.name:
            shell.user_ns[asked.name] = recording
        for failure in recording.failures:
            print(failure, file=sys.stderr)
        if recording.trace.steps():
            display(recording.trace)

    shell.register_magic_function(irdump, "cell")
