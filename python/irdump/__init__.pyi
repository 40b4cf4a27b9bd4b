from collections.abc import Iterator, Sequence
from os import PathLike
from typing import final

__all__ = ["Attribute", "Error", "Operation", "Process", "Value", "attach", "open"]

_Path = str | PathLike[str]

class Error(Exception): ...

def open(
    core: _Path,
    *,
    exe: _Path | None = None,
    sysroot: _Path | None = None,
    debug_dirs: Sequence[_Path] = ...,
    layouts: Sequence[_Path] = ...,
    no_exec: bool = False,
) -> Process: ...
def attach(
    pid: int,
    *,
    exe: _Path | None = None,
    sysroot: _Path | None = None,
    debug_dirs: Sequence[_Path] = ...,
    layouts: Sequence[_Path] = ...,
    no_exec: bool = False,
) -> Process: ...

@final
class Process:
    def roots(self, *, all: bool = False) -> list[Operation]: ...
    def close(self) -> None: ...
    def __enter__(self) -> Process: ...
    def __exit__(self, *_exception: object) -> None: ...

@final
class Operation:
    @property
    def name(self) -> str: ...
    @property
    def address(self) -> int: ...
    @property
    def location(self) -> str: ...
    @property
    def attributes(self) -> dict[str, Attribute]: ...
    @property
    def operands(self) -> list[Value]: ...
    @property
    def results(self) -> list[Value]: ...
    @property
    def parent(self) -> Operation | None: ...
    @property
    def children(self) -> list[Operation]: ...
    def walk(self) -> Iterator[Operation]: ...
    def text(
        self, *, custom: bool = False, locs: bool = False, elide: int | None = None
    ) -> str: ...

@final
class Value:
    @property
    def type(self) -> str: ...
    @property
    def defining_op(self) -> Operation | None: ...
    @property
    def users(self) -> list[Operation]: ...

@final
class Attribute:
    @property
    def value(self) -> bool | int | float | str | list[Attribute] | dict[str, Attribute] | None: ...
