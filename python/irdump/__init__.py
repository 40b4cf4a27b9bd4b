"""Read MLIR out of core dumps and running processes.

>>> with irdump.open("core") as process:
...     for op in process.roots()[0].walk():
...         print(op.name, op.location)
"""

from ._irdump import (
    Attempt,
    Attribute,
    Block,
    Error,
    Event,
    Launch,
    NamedOp,
    Operation,
    Origin,
    Process,
    Reduction,
    Region,
    Report,
    Rewrite,
    Step,
    Trace,
    TracedOp,
    Unit,
    Value,
    __version__,
    attach,
    bisect,
    compare_runs,
    launch,
    open,
    open_trace,
    reduce,
)
from ._location import Location
from ._magic import load_ipython_extension
from ._record import Recording, record

__all__ = [
    "Attempt",
    "Attribute",
    "Block",
    "Error",
    "Event",
    "Launch",
    "Location",
    "NamedOp",
    "Operation",
    "Origin",
    "Process",
    "Recording",
    "Reduction",
    "Region",
    "Report",
    "Rewrite",
    "Step",
    "Trace",
    "TracedOp",
    "Unit",
    "Value",
    "__version__",
    "attach",
    "bisect",
    "compare_runs",
    "launch",
    "load_ipython_extension",
    "open",
    "open_trace",
    "record",
    "reduce",
]
