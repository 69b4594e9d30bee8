"""Traces with times of the test's choosing, in gpuio's format and in Darshan's text."""

import collections
import struct

from tracefile import APIS, BLOCK, OPS, RECORD

US, MS = 1000, 1000_000
ORIGIN = 10**9

Call = collections.namedtuple(
    "Call", "start duration offset size op file tid api gpu result unaligned",
    defaults=["read", "/data/a", 1, "posix", -1, None, False])


def stream(count, size, start=0, duration=MS, step=None, first_offset=0, **rest):
    """Requests that go through a file in order, each as the last one ends unless `step` is given."""
    step = duration if step is None else step
    return [Call(start + i * step, duration, first_offset + i * size, size, **rest)
            for i in range(count)]


def chunks(tid, records, at):
    data = b""
    for first in range(0, len(records), 5000):
        body = b"".join(records[first:first + 5000])
        size = -(-(32 + len(body)) // BLOCK) * BLOCK
        head = struct.pack("<4sIQIIII", b"CHNK", size, at + len(data), 77, tid,
                           len(body) // RECORD, 1)
        data += (head + body).ljust(size, b"\0")
    return data


def write_trace(path, calls, dropped=0, filtered=0, command="made-up"):
    names, threads = {}, collections.defaultdict(list)
    for call in calls:
        if call.file and call.file not in names:
            names[call.file] = len(names)
            name = call.file.encode(errors="surrogateescape")
            threads[call.tid].append(
                struct.pack("<QQQQqIbBBB", 0, 0, 0, len(name), 0, names[call.file], -1, 255, 0, 0)
                + name.ljust(-(-len(name) // RECORD) * RECORD, b"\0"))
        threads[call.tid].append(struct.pack(
            "<QQQQqIbBB?", ORIGIN + call.start, call.duration, call.offset, call.size,
            call.size if call.result is None else call.result, names.get(call.file, 2**32 - 1),
            call.gpu, OPS.index(call.op), APIS.index(call.api), call.unaligned))
    body = bytearray()
    for tid, records in threads.items():
        body += chunks(tid, records, BLOCK + len(body))
    header = struct.pack("<8sIIQQQQQQIiIIIiQ96s1856sQQ", b"GPUIOTRC", 1, 0, 5, 0, ORIGIN, ORIGIN,
                         2**32, 0, filtered > 0, -1, 0, 1, len(names), 0, BLOCK + len(body),
                         b"here", command.encode(), dropped, filtered)
    path.write_bytes(header.ljust(BLOCK, b"\0") + body)


def darshan_block(module, rank, name, calls, tail=""):
    """One file of one rank, with the writes first, as darshan-dxt-parser has them."""
    writes, reads = ([call for call in calls if call.op == op] for op in ("write", "read"))
    lines = ["", f"# DXT, file_id: 4242, file_name: {name}", f"# DXT, rank: {rank}, hostname: n{rank}",
             f"# DXT, write_count: {len(writes)}, read_count: {len(reads)}"]
    lines += [f" X_{module} {rank:7} {call.op:>6} {segment:8} {call.offset:15} {call.size:15} "
              f"{call.start / 1e9:11.4f} {(call.start + call.duration) / 1e9:11.4f}{tail}"
              for part in (writes, reads) for segment, call in enumerate(part)]
    return "\n".join(lines) + "\n"
