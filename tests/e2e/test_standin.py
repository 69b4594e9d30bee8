"""The stand-ins object to misuse: without that, their silence in other tests would mean nothing."""

import subprocess
import sys

from harness import Case, has_sanitizer

PRELUDE = """
import os, struct, threading
from ctypes import *
cuda, cufile = CDLL("libcuda.so.1"), CDLL("libcufile.so.0")
context, device, stream, pinned, handle = (c_void_p() for _ in range(5))
size = c_size_t(8192)
cuda.cuInit(0)
cuda.cuDevicePrimaryCtxRetain(byref(context), 0)
cuda.cuCtxSetCurrent(context)
cuda.cuMemAlloc_v2(byref(device), size)
cuda.cuMemHostAlloc(byref(pinned), size, 0)
cuda.cuStreamCreate(byref(stream), 1)
fd = os.open("data", os.O_RDWR)
cufile.cuFileHandleRegister(byref(handle), struct.pack("i4xi4xP", 1, fd, 0))
def read(base, offset=0):
    return cufile.cuFileRead(handle, base, c_size_t(4096), c_long(0), c_long(offset))
"""


class StandIns(Case):
    def script(self, text, **standin):
        self.use_gpu(gpus=1, **standin)
        if has_sanitizer():
            self.skipTest("Python cannot load a library that was built with a sanitizer")
        (self.dir / "data").write_bytes(b"x" * 8192)
        return subprocess.run([sys.executable, "-c", PRELUDE + text], cwd=self.dir, env=self.env,
                              text=True, capture_output=True, check=True, timeout=60)

    def test_the_host_cannot_reach_device_memory(self):
        done = self.script("print(CDLL(None).pread(fd, device, size, c_long(0)), read(device))")
        self.assertEqual((done.stdout, done.stderr), ("-1 4096\n", ""))

    def test_a_copy_happens_only_when_the_stream_gets_there(self):
        done = self.script("read(device)\n"
                           "cuda.cuMemcpyDtoHAsync_v2(pinned, device, size, stream)\n"
                           "print(string_at(pinned, 1), cuda.cuStreamQuery(stream))\n"
                           "print(cuda.cuStreamSynchronize(stream), string_at(pinned, 1))",
                           transfer_us=300_000)
        self.assertEqual(done.stdout, "b'\\x00' 600\n0 b'x'\n")

    def test_each_breach_is_reported(self):
        register = "cufile.cuFileBufRegister(device, size, 0)\n"
        for text, says in (
            ("threading.Thread(target=read, args=[device]).start()", "no current context"),
            ("cuda.cuMemcpyHtoDAsync_v2(device, pinned, c_size_t(8193), stream)", "leave their"),
            ("read(device, 4096)", "offset into an unregistered"),
            (register + "read(c_void_p(device.value + 4096))", "in place of its base"),
            (register + "cuda.cuMemFree_v2(device)", "still registered"),
            ("cufile.cuFileStreamRegister(stream, 15); cuda.cuStreamDestroy_v2(stream)",
             "still registered"),
            ("zero, one = byref(c_long(0)), byref(c_long(1))\n"
             "cufile.cuFileReadAsync(handle, device, byref(size), zero, zero, one, stream)",
             "not zero"),
            ("batch = c_void_p(); cufile.cuFileBatchIOSetUp(byref(batch), 4)\n"
             "cufile.cuFileBatchIOSubmit(batch, 1, bytes(64), 0)", "not CUFILE_BATCH"),
        ):
            with self.subTest(says):
                self.assertRegex(self.script(text).stderr, f"stand-in: contract broken: .*{says}")
