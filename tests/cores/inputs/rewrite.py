"""rewrite.py cut|pad CORE OUTPUT: makes cores that only a limit or a sysctl would make."""

import struct
import sys
from pathlib import Path

HEADER = struct.Struct("<IIQQQQQQ")
PT_LOAD, PT_NOTE, PN_XNUM, PAGE = 1, 4, 0xFFFF, 4096

action, source, output = sys.argv[1:]
core = bytearray(Path(source).read_bytes())
(table,), (count,) = struct.unpack_from("<Q", core, 32), struct.unpack_from("<H", core, 56)
headers = core[table : table + count * HEADER.size]

if action == "cut":
    # As RLIMIT_CORE would, through the last segment of any size: the main thread's stack.
    segments = [each for each in HEADER.iter_unpack(headers) if each[0] == PT_LOAD]
    del core[max(offset for _, _, offset, _, _, size, _, _ in segments if size > 16 * PAGE) :]
    # gdb writes the notes last. They move to where the kernel has them, before the memory.
    _, _, at, _, _, size, _, _ = next(it for it in HEADER.iter_unpack(headers) if it[0] == PT_NOTE)
    if at > len(core):
        start = table + len(headers)
        core[start:start] = Path(source).read_bytes()[at : at + size]
        for index, (kind, _, offset, *_) in enumerate(HEADER.iter_unpack(headers)):
            moved = start if kind == PT_NOTE else offset + size
            struct.pack_into("<Q", core, table + index * HEADER.size + 8, moved)
else:
    # 70,000 more mappings, ahead of the real ones. Their number moves to a section header.
    extra = range(1 << 32, (1 << 32) + 70_000 * 2 * PAGE, 2 * PAGE)
    padding = b"".join(HEADER.pack(PT_LOAD, 0, 0, at, 0, 0, PAGE, PAGE) for at in extra)
    struct.pack_into("<QQ", core, 32, len(core) + 64, len(core))
    struct.pack_into("<HHHH", core, 56, PN_XNUM, 64, 1, 0)
    core += struct.pack("<44xI16x", count + len(extra))
    core += headers[: HEADER.size] + padding + headers[HEADER.size :]
Path(output).write_bytes(core)
