"""A second reader of the trace format, written from docs/trace.md."""

import collections
import pathlib
import struct

OPS = ["read", "write", "open", "close", "sync", "register", "deregister"]
APIS = ["posix", "cufile", "batch", "stream", "engine"]
UNTIMED = 2**64 - 1
BLOCK, RECORD = 4096, 48

Event = collections.namedtuple(
    "Event", "start duration offset size result file gpu op api unaligned pid tid rank")


class Trace:
    def __init__(self, path):
        path = pathlib.Path(path)
        self.events, self.parts, self.dropped, self.filtered, self.doubted = [], [], 0, 0, 0
        session = path.read_bytes()[16:24]
        for part in [path, *sorted(path.parent.glob(f"{path.name}.*"))]:
            data = part.read_bytes()
            if data[16:24] == session:
                self.parts.append(part.name)
                self.read_part(data)
        self.events.sort(key=lambda event: event.start)

    def read_part(self, data):
        assert data[:12] == b"GPUIOTRC\1\0\0\0"
        (rank,) = struct.unpack_from("<i", data, 68)
        for dropped, filtered, doubted in struct.iter_unpack("<QQQ40x", data[2048:BLOCK]):
            self.dropped += dropped
            self.filtered += filtered
            self.doubted += doubted
        names, rows, at = {}, [], BLOCK
        while at + 32 <= len(data):
            magic, size, _, pid, tid, count = struct.unpack_from("<4sIQIII", data, at)
            place, end = at + 32, at + 32 + count * RECORD
            while magic == b"CHNK" and place < end:
                row = struct.unpack_from("<QQQQqIbBB?", data, place)
                place += RECORD
                if row[7] == 255:
                    names[row[5]] = data[place:place + row[3]].decode(errors="surrogateescape")
                    place += -(-row[3] // RECORD) * RECORD
                else:
                    rows.append(Event(*row, pid, tid, rank))
            at += size if magic == b"CHNK" else BLOCK
        self.events += [row._replace(file=names.get(row.file), op=OPS[row.op], api=APIS[row.api])
                        for row in rows]

    def of(self, name, *ops):
        """The events on the file with that last name, of those operations or of all."""
        return [event for event in self.events if (event.file or "").endswith(f"/{name}")
                and (not ops or event.op in ops)]

    def transfers(self, name):
        """How many reads and writes of the file there were, by API and operation."""
        return dict(collections.Counter(
            (event.api, event.op) for event in self.of(name, "read", "write")))
