"""Overwriting words of a core, and putting them back."""

import bisect
import collections
import mmap
import random
import struct
from collections.abc import Sequence

_PT_LOAD, _PT_NOTE, _PF_W = 1, 4, 2


class Core:
    """A scratch copy, with the file offsets that are worth damaging."""

    def __init__(self, path: str, root: int) -> None:
        with open(path, "r+b") as file:
            self.bytes = mmap.mmap(file.fileno(), 0)
        self.saved: list[tuple[int, int]] = []
        (table,), (count,) = self.unpack("Q", 32), self.unpack("H", 56)
        entries = [self.unpack("IIQQQQ", table + 56 * index) for index in range(count)]
        self.segments = sorted(
            (e[3], e[2], e[5]) for e in entries if e[0] == _PT_LOAD and e[1] & _PF_W and e[5]
        )
        heap = self.segment(root)
        assert heap, "the root is not in the core"
        self.objects = self.reachable(root)
        _, stack, stack_size = self.segments[-1]
        notes = [at for e in entries if e[0] == _PT_NOTE for at in range(e[2], e[2] + e[5], 4)]
        self.areas: dict[str, Sequence[int]] = {
            "IR": [self.offset(at) + n for at in self.objects for n in range(0, 64, 8)],
            "heap": range(heap[1], heap[1] + heap[2], 8),
            "stack": [at for at in range(stack, stack + stack_size, 8) if self.word(at)],
            "headers": range(0, table + 56 * count, 8),
            "notes": [at for at in notes if self.word(at)],
        }

    def unpack(self, form: str, offset: int) -> tuple[int, ...]:
        return struct.unpack_from("<" + form, self.bytes, offset)

    def word(self, offset: int) -> int:
        return self.unpack("Q", offset)[0]

    def segment(self, address: int) -> tuple[int, int, int] | None:
        """The address, offset and size of the writable segment that holds `address`."""
        found = self.segments[bisect.bisect(self.segments, (address, 1 << 64)) - 1]
        return found if 0 <= address - found[0] <= found[2] - 128 else None

    def offset(self, address: int) -> int:
        segment = self.segment(address)
        assert segment, f"{address:#x} is not in the core"
        return segment[1] + address - segment[0]

    def allocation(self, address: int) -> range:
        """The offsets of the words that glibc's `malloc` gave out at `address`."""
        start = self.offset(address)
        return range(start, start + (self.word(start - 8) & ~7) - 8, 8)

    def reachable(self, root: int) -> list[int]:
        """What `root` leads to, stopping at objects with a vtable, which lead to all of MLIR."""
        heap, found, pending = self.segment(root), {root: None}, collections.deque([root])
        while pending and len(found) < 20_000:
            words = [word & ~7 for word in self.unpack("12Q", self.offset(pending.popleft()))]
            if words[0] < 1 << 40 or self.segment(words[0]) == heap:
                for word in words:
                    if word not in found and self.segment(word) == heap:
                        found[word] = None
                        pending.append(word)
        return list(found)

    def damage(self, rng: random.Random, offsets: Sequence[int], count: int) -> set[int]:
        """Writes noise, lengths and pointers at `count` of the offsets, and returns those."""
        for _ in range(count):
            at = rng.choice(offsets)
            old = self.word(at)
            noise = [0, -1, rng.getrandbits(64), old ^ 1 << rng.randrange(64)]
            lengths = [rng.randrange(16), 1 << rng.randrange(64), old + rng.randint(-16, 16)]
            near = self.word(max(0, at + 8 * rng.randint(-8, 0)))
            pointers = [rng.choice(self.objects), self.word(rng.choice(offsets)), near]
            self.saved.append((at, old))
            self._put(at, rng.choice(noise + lengths + pointers * 2))
        return {at for at, _ in self.saved}

    def repair(self) -> None:
        while self.saved:
            self._put(*self.saved.pop())

    def _put(self, offset: int, word: int) -> None:
        struct.pack_into("<Q", self.bytes, offset, word % (1 << 64))
