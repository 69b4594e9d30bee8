"""What the stand-ins cannot show of the kernels, read from the code that the driver gets."""

import re

from harness import BUILD, Case


class Kernels(Case):
    def test_the_persistent_kernel_acquires_what_it_polls_for(self):
        if not (BUILD / "kernels.ptx").exists():
            self.skipTest("needs the CUDA Toolkit")
        for name, acquire in (("kernels.ptx", r"ld\.acquire\.sys"),
                              ("kernels-pascal.ptx", r"ld\.volatile[^;]*; membar\.sys")):
            with self.subTest(name):
                kernel = (BUILD / name).read_text().partition(".entry gpuio_persistent(")[2]
                self.assertRegex(kernel.partition(".entry")[0], acquire)
        self.assertNotIn("acquire", (BUILD / "kernels-pascal.ptx").read_text())

    def test_the_compiler_keeps_the_work_that_gpu_load_counts(self):
        if not (BUILD / "load.ptx").exists():
            self.skipTest("needs the CUDA Toolkit")
        compute, memory = (BUILD / "load.ptx").read_text().split(".entry gpuio_load_memory(")
        self.assertEqual(compute.count("fma.rn.f32"), 8 * 32, "every chain of the unrolled steps")
        self.assertEqual([len(re.findall(rf"{op}\.global\.v4", memory)) for op in ("ld", "st")], [4, 4])
