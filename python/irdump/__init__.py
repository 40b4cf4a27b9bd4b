"""Read MLIR out of core dumps and running processes.

>>> with irdump.open("core") as process:
...     for op in process.roots()[0].walk():
...         print(op.name, op.location)
"""

from ._irdump import Attribute, Error, Operation, Process, Value, attach, open

__all__ = ["Attribute", "Error", "Operation", "Process", "Value", "attach", "open"]
