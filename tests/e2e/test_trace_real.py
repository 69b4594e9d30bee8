"""Tracing NVIDIA's gdsio, which $GDSIO names, and PyTorch. Needs GPUIO_REAL_GPU=1.

The traces are kept if GPUIO_KEEP_TRACES names a folder.
"""

import importlib.util
import os
import shutil
import sys
import unittest

from harness import KIB, MIB, REAL_GPU, Case
from test_gdsio import GDSIO, LINE
from tracefile import Trace

TORCH = """
import os, torch
from torch.cuda import gds
source = torch.randint(0, 255, (1 << 20,), dtype=torch.uint8, device="cuda")
target = torch.empty_like(source)
torch.cuda.synchronize()
file = gds.GdsFile("tensors", os.O_CREAT | os.O_RDWR)
for i in range(8):
    file.save_storage(source.untyped_storage(), i << 20)
gds.gds_register_buffer(target.untyped_storage())
for i in range(24):
    file.load_storage(target.untyped_storage(), i % 8 << 20)
gds.gds_deregister_buffer(target.untyped_storage())
assert torch.equal(source, target)
"""


@unittest.skipUnless(REAL_GPU, "needs a real GPU")
class RealPrograms(Case):
    def trace(self, name, *command):
        self.use_gpu()
        done = self.gpuio("trace -o", name, "--", list(command))
        if "GPUIO_KEEP_TRACES" in os.environ:
            shutil.copy(self.dir / name, os.environ["GPUIO_KEEP_TRACES"])
        trace = Trace(self.dir / name)
        self.assertEqual(trace.dropped, 0)
        self.check_replay(name, trace)
        return trace, done.stdout

    def check_replay(self, name, trace):
        (point,) = self.result("replay", name, "--dir replayed --engine bounce --flat-out --cleanup")["points"]
        (run,) = point["runs"]
        self.assertEqual(run["path"]["route"], "bounce")
        for op in "read", "write":
            moved = [event.result for event in trace.events if event.op == op and event.result > 0]
            self.assertEqual((run[op]["ops"], run[op]["bytes"]) if run[op] else (0, 0), (len(moved), sum(moved)))

    def one_pass(self, mode, api, block=64 * KIB):
        """gdsio moves every block of the file, and nothing else may appear to."""
        if not os.access(GDSIO, os.X_OK):
            self.skipTest("gdsio is not installed; set GDSIO")
        size = 64 * MIB
        for number, op in (1, "write"), (0, "read"):
            words = f"-f data -d 0 -w 4 -s {size // MIB}M -i {block // KIB}K -x {mode} -I {number}"
            trace, stdout = self.trace(f"gdsio-x{mode}-{block // KIB}k-{op}.trace", GDSIO,
                                       *words.split())
            self.assertRegex(stdout, LINE)
            events = trace.of("data", "read", "write")
            self.assertEqual(trace.transfers("data"), {(api, op): size // block}, stdout)
            self.assertEqual(sorted(event.offset for event in events), list(range(0, size, block)))
            self.assertEqual({(event.size, event.result, event.gpu) for event in events},
                             {(block, block, 0)})

    def test_gdsio_synchronous(self):
        self.one_pass(0, "cufile")

    def test_gdsio_requests_that_libcufile_splits_among_its_threads(self):
        self.one_pass(0, "cufile", 16 * MIB)

    def test_gdsio_streams(self):
        self.one_pass(5, "stream")

    def test_gdsio_batches(self):
        self.one_pass(6, "batch")

    def test_gdsio_batches_that_libcufile_gives_to_its_threads(self):
        self.one_pass(6, "batch", MIB)

    def test_pytorch(self):
        if not importlib.util.find_spec("torch"):
            self.skipTest("PyTorch is not installed")
        trace, _ = self.trace("pytorch.trace", sys.executable, "-c", TORCH)
        self.assertEqual(
            [(event.api, event.op, event.offset, event.result, event.gpu)
             for event in trace.of("tensors", "read", "write")],
            [("cufile", "write", i * MIB, MIB, 0) for i in range(8)]
            + [("cufile", "read", i % 8 * MIB, MIB, 0) for i in range(24)])
        self.assertEqual([(event.op, event.size) for event in trace.events if "register" in event.op],
                         [("register", MIB), ("deregister", MIB)])
