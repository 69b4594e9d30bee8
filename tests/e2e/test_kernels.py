"""What the stand-ins cannot show of the kernels, read from the code that the driver gets."""

import re

from harness import BUILD, Case


class Kernels(Case):
    def test_the_persistent_kernel_fences_between_its_poll_and_its_reads(self):
        ptx = BUILD / "kernels.ptx"
        if not ptx.exists():
            self.skipTest("needs the CUDA Toolkit")
        relay = ptx.read_text().partition(".entry gpuio_relay(")[2]
        before_barrier = re.split(r"\bbar\.sync", relay)[0]
        self.assertRegex(before_barrier.rpartition("ld.volatile")[2], r"membar\.sys|fence\.\w+\.sys")
