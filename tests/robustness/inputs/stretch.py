"""stretch.py CORE: claims 2^62 bytes of memory for the last writable segment."""

import mmap
import struct
import sys

with open(sys.argv[1], "r+b") as file, mmap.mmap(file.fileno(), 0) as core:
    (table,), (count,) = struct.unpack_from("<Q", core, 32), struct.unpack_from("<H", core, 56)
    entries = range(table, table + 56 * count, 56)
    writable = [at for at in entries if struct.unpack_from("<II", core, at) == (1, 6)]
    struct.pack_into("<Q", core, writable[-1] + 40, 1 << 62)
