"""Results and logs with known contents, for the tests of import, compare and report."""

import itertools
import json
import random

from harness import GIB, KIB, MIB, Case

HOSTILE = '=1+1,"</script><img src=x onerror=alert(1)>"|`a` \\| @team & ]]> {{data}} é\033[2J\nb'


def run(rate, p99=None, route="host", direction="read", bs=4 * KIB, **more):
    """A run with only the keys that every result has."""
    latency = p99 and {"min": p99 // 8, "mean": p99 / 3, "p50": p99 // 4, "p90": p99 // 2,
                       "p99": p99, "p99.9": p99 * 2, "max": p99 * 3}
    figures = {"bytes": int(rate * 10), "ops": int(rate * 10 / bs), "bytes_per_second": rate,
               "iops": rate / bs, "latency_ns": latency}
    return {"status": "ok", "seconds": 10.0, "read": None, "write": None, direction: figures,
            "path": {"route": route, "source": "device"}, "warnings": [], **more}


def runs(rate=GIB, p99=None, count=10, noise=0.01, seed=0, **more):
    rng = random.Random(f"{seed} {rate} {p99}")
    return [run(rate * rng.gauss(1, noise), p99 and int(p99 * rng.gauss(1, noise)), **more)
            for _ in range(count)]


def point(name, its_runs, status="ok", job=None, **options):
    options = {"engine": "psync", "rw": "randread", "bs": 4 * KIB, "threads": 1, **options}
    return {"name": name, "status": status, "runs": its_runs,
            "jobs": [{"name": "job", "options": options, **(job or {})}]}


def result(*points, **more):
    return {"schema": 1, "tool": {"name": "gpuio", "version": "0.1.0"}, "system": {},
            "points": list(points), **more}


def gdsio_line(gib_per_second, io="READ", xfer="GPUD", threads=32, kib=16, depth=None,
               data_set=GIB):
    ops = round(gib_per_second * 60 * MIB / kib)
    return (f"IoType: {io} XferType: {xfer} Threads: {threads} "
            + (f"IoDepth: {depth} " if depth else "")
            + f"DataSetSize: {ops * kib}/{data_set // KIB}(KiB) IOSize: {kib}(KiB) "
            f"Throughput: {gib_per_second:f} GiB/sec, Avg_Latency: {threads * 60e6 / ops:f} usecs "
            f"ops: {ops} total_time 60.000000 secs\n")


def damaged_copies(value, wrong=None):
    """Copies in which one part, each in turn, is replaced by something of another kind."""
    wrong = wrong or itertools.cycle([None, "x", -1, [], {"x": [1]}, 1e308, True, [None], 0])
    yield next(wrong)
    if isinstance(value, dict):
        for key, member in value.items():
            yield from ({**value, key: each} for each in damaged_copies(member, wrong))
    elif isinstance(value, list) and value:
        yield from ([each, *value[1:]] for each in damaged_copies(value[0], wrong))


class FilesCase(Case):
    def save(self, name, content):
        """Writes a document as JSON, and text or bytes as they are. Returns the name."""
        self.makes_up_results |= isinstance(content, dict) and "points" in content
        path = self.dir / name
        path.parent.mkdir(exist_ok=True)
        content = content if isinstance(content, (str, bytes)) else json.dumps(content, indent=1)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return name
