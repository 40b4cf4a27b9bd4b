"""damage-minidump.py DUMP: requires a documented status however it is damaged or cut."""

import random
import struct
import subprocess
import sys
from pathlib import Path

whole, damaged = Path(sys.argv[1]).read_bytes(), Path("damaged.dmp")
count, directory = struct.unpack_from("<II", whole, 8)
offsets = list(range(4, directory + 12 * count, 4))
for _, size, start in struct.iter_unpack("<III", whole[directory : directory + 12 * count]):
    offsets += range(start, start + min(size, 256), 4)

statuses = set()
for seed in range(32):
    rng, dump = random.Random(seed), bytearray(whole)
    for at in rng.sample(offsets, 8):
        struct.pack_into("<I", dump, at, rng.choice([0, 2**32 - 1, 1 << rng.randrange(32)]))
    damaged.write_bytes(dump if seed % 4 else whole[: len(whole) >> seed // 4 + 1])
    ran = subprocess.run(["irdump", damaged, "--no-exec"], capture_output=True, timeout=120)
    assert ran.returncode in (0, 1, 3) and b"panicked" not in ran.stderr, (seed, ran.stderr)
    statuses.add(ran.returncode)
assert statuses > {1}, statuses
