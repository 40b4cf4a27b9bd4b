"""stray-record.py CORE: puts a string, the root's address and two flags in the unused stack."""

import json
import struct
import subprocess
import sys

roots = json.loads(subprocess.check_output(["irdump", "roots", "--json", sys.argv[1]]))
root = int(roots["roots"][0]["address"], 16)
with open(sys.argv[1], "r+b") as core:
    table, count = struct.unpack("<32xQ16xH", core.read(58))
    core.seek(table)
    segments = struct.iter_unpack("<IIQQQQQQ", core.read(56 * count))
    at, offset = max((it[3], it[2]) for it in segments if it[:2] == (1, 6) and it[5])
    core.seek(offset)
    core.write(struct.pack("<QQ16sQQBB", at + 16, 6, b"affine", root, at, 0, 1))
