from __future__ import annotations


class Location(str):
    """A location as MLIR prints it, with its first place in a file: a callee before its caller."""

    __module__ = "irdump"

    file: str | None = None
    line: int | None = None
    column: int | None = None
