"""gpuio's verifiable data, written a second time, so that the format cannot drift unnoticed."""

import collections
import functools
import struct

BLOCK_BYTES = 4096
MAGIC = b"\x89GPUIO\x01V"
GOLDEN = 0x9E3779B97F4A7C15
MASK = (1 << 64) - 1
STAMPED_MAGIC = b"\x89GPUIO\x02V"
HEADER_BYTES, CELL_BYTES = 32, 16

Stamp = collections.namedtuple("Stamp", "data_seed seams worker serial")


def mix(value):
    value &= MASK
    value = (value ^ value >> 30) * 0xBF58476D1CE4E5B9 & MASK
    value = (value ^ value >> 27) * 0x94D049BB133111EB & MASK
    return value ^ value >> 31


def unmix(value):
    for shift, factor in (31, 0x94D049BB133111EB), (27, 0xBF58476D1CE4E5B9):
        value = (value ^ value >> shift ^ value >> 2 * shift) * pow(factor, -1, 1 << 64) & MASK
    return value ^ value >> 30 ^ value >> 60


@functools.lru_cache(maxsize=None)
def block(seed, file, offset):
    key = mix(mix(seed + GOLDEN) + file)
    words = range(offset // 8 + 4, (offset + BLOCK_BYTES) // 8)
    return MAGIC + struct.pack("<511Q", seed, file, offset, *(mix(key + i * GOLDEN) for i in words))


def data(size, seed=1, file=0):
    """The first `size` bytes of a plain file, which is all that format 1 has."""
    return b"".join(block(seed, file, offset) for offset in range(0, size, BLOCK_BYTES))[:size]


def stamp_at(contents, offset):
    """The stamp of the first cell from `offset` on that lies in no header."""
    cell = -(-offset // CELL_BYTES) * CELL_BYTES
    cell += max(HEADER_BYTES - cell % BLOCK_BYTES, 0)
    even, odd = ((unmix(word) - (cell // 8 + i) * GOLDEN) & MASK
                 for i, word in enumerate(struct.unpack_from("<2Q", contents, cell)))
    checked_seed = odd ^ mix(even)
    write = even ^ mix(checked_seed)
    return Stamp(checked_seed >> 24, write >> 63, write >> 48 & 0x7FFF, write & (1 << 48) - 1)


def written(offset, size, seed, file, stamp):
    """The bytes of one write of 64 bytes or more."""
    key = mix(mix(seed + GOLDEN) + file)
    write = stamp.seams << 63 | stamp.worker << 48 | stamp.serial
    check = mix(mix(mix(key + GOLDEN) + stamp.data_seed) + write) >> 40
    checked_seed = stamp.data_seed << 24 | check
    even = write ^ mix(checked_seed)
    keys = even, checked_seed ^ mix(even)
    cells = []
    for cell in range(offset - offset % CELL_BYTES, offset + size, CELL_BYTES):
        whole = offset <= cell and cell + CELL_BYTES <= offset + size
        if cell % BLOCK_BYTES == 0:
            cells.append((STAMPED_MAGIC if whole else MAGIC) + struct.pack("<Q", seed))
        elif cell % BLOCK_BYTES < HEADER_BYTES:
            cells.append(struct.pack("<2Q", file, cell - CELL_BYTES))
        else:
            cells.append(struct.pack("<2Q", *(mix((keys[i] if whole else key) + (cell // 8 + i) * GOLDEN)
                                              for i in (0, 1))))
    return b"".join(cells)[offset % CELL_BYTES:][:size]


def first_wrong(contents, file=0):
    """The offset of the first cell that is neither plain nor validly stamped, or None."""
    seed, at = int.from_bytes(contents[8:16], "little"), 0
    while at < len(contents):
        end = min(at - at % BLOCK_BYTES + BLOCK_BYTES, len(contents))
        candidates = [block(seed, file, at - at % BLOCK_BYTES)[at % BLOCK_BYTES:][:end - at]]
        if end - at >= HEADER_BYTES + CELL_BYTES or at % BLOCK_BYTES and end - at >= CELL_BYTES:
            candidates.append(written(at, end - at, seed, file, stamp_at(contents, at)))
        wrong = [first_difference(contents[at:end], each) for each in candidates]
        right_bytes = end - at if None in wrong else max(wrong) // CELL_BYTES * CELL_BYTES
        if not right_bytes:
            return at
        at += right_bytes
    return None


def first_difference(a, b):
    """The offset at which two byte strings part, or None: a failure then prints one number."""
    if a == b:
        return None
    return next((i for i, pair in enumerate(zip(a, b)) if pair[0] != pair[1]), min(len(a), len(b)))
