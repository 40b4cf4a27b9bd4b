"""stale_padding.py CORE: makes the padding after the first op's `numScalableDims` point somewhere.

With the count of 0 before it, the padding is the high half of an address, as malloc may leave it.
The next word becomes 1, as it is where a `vector<1x...>` was made next.
"""

import site
import struct
import sys
from pathlib import Path

import irdump

site.addsitedir(str(Path(__file__).resolve().parents[3] / "scripts"))

from harness.damage import Core

SOMEWHERE, PT_LOAD, NUM_SCALABLE_DIMS = 1 << 32, 1, 32

with irdump.open(sys.argv[1], no_exec=True) as process:
    root, first, *_ = process.roots()[0].walk()
    core = Core(sys.argv[1], root.address)
    # An op's first result lies before it, and ends with its type.
    vector = core.word(core.offset(first.address - 8)) & ~7

count = core.offset(vector + NUM_SCALABLE_DIMS)
struct.pack_into("<QQ", core.bytes, count, SOMEWHERE, 1)

# The vdso is moved there.
(table,), (entries,) = core.unpack("Q", 32), core.unpack("H", 56)
for entry in reversed(range(table, table + 56 * entries, 56)):
    kind, _, offset, _, _, size = core.unpack("IIQQQQ", entry)
    start = core.bytes[offset : offset + min(size, 4096)]
    if kind == PT_LOAD and start.startswith(b"\x7fELF") and b"linux-vdso" in start:
        struct.pack_into("<Q", core.bytes, entry + 16, SOMEWHERE)
        break
else:
    sys.exit("the core has no vdso")
