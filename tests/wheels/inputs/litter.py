"""litter.py CORE: fills the unused buckets of a context's tables with its other tables' entries.

Trunk's DenseMap does not clear its buckets, so the allocator does this by chance. The table of
attributes by name, which only the parser reads, becomes a stray pointer to the last of them.
Standard input is `irdump roots --json`.
"""

import itertools
import json
import mmap
import struct
import sys

BUCKET, CONTEXT_WORDS = 16, 140

with open(sys.argv[1], "r+b") as file, mmap.mmap(file.fileno(), 0) as core:
    (table,), (count,) = struct.unpack_from("<Q", core, 32), struct.unpack_from("<H", core, 56)
    segments = list(struct.iter_unpack("<8xQQ8xQ16x", core[table : table + 56 * count]))

    def offset(address):
        return next(at + address - low for at, low, size in segments if 0 <= address - low < size)

    context = int(json.load(sys.stdin)["roots"][0]["context"], 16)
    fields = offset(struct.unpack_from("<Q", core, offset(context))[0])
    tables, decoys = [], []
    for word in range(CONTEXT_WORDS):
        buckets, bitmap, _, count = struct.unpack_from("<QQII", core, fields + 8 * word)
        if count and bitmap == buckets + count * BUCKET:
            used = int.from_bytes(core[offset(bitmap) : offset(bitmap) + count // 8], "little")
            tables.append([(offset(buckets) + i * BUCKET, used >> i & 1) for i in range(count)])
            last = buckets, count
        elif count and bitmap == buckets + count * 24 and tables:
            decoys.append((fields + 8 * word, *last))
    header, buckets, count = decoys[-1]
    struct.pack_into("<QQII", core, header, buckets, 0, 1, count)
    for before, after in itertools.pairwise(tables):
        entries = itertools.cycle(core[at : at + BUCKET] for at, used in before if used)
        for at in (at for at, used in after if not used):
            core[at : at + BUCKET] = next(entries)
