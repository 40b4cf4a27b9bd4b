"""Read MLIR out of core dumps and running processes.

>>> with irdump.open("core") as process:
...     for op in process.roots()[0].walk():
...         print(op.name, op.location)
"""

from ._irdump import (
    Attribute,
    Block,
    Error,
    Operation,
    Process,
    Region,
    Report,
    Value,
    attach,
    open,
)

__all__ = [
    "Attribute",
    "Block",
    "Error",
    "Operation",
    "Process",
    "Region",
    "Report",
    "Value",
    "attach",
    "open",
]
