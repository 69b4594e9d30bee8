"""Which files gpuio knows as its own, after writes that missed most headers."""

import random

from harness import KIB, Case

WRITE = "run --engine psync --file data --size 128k --rw randwrite"


class SparseWrites(Case):
    def test_small_random_writes_leave_a_file_that_may_be_written_again(self):
        for size, ops in (512, 100), (1000, 50), (2048, 24):
            for seed in range(1, 7):
                with self.subTest(size=size, seed=seed):
                    (self.dir / "data").unlink(missing_ok=True)
                    self.gpuio(WRITE, f"--bs {size} --ops {ops} --seed {seed} --repeat 2")

    def test_other_data_behind_the_magic_is_still_kept(self):
        pages_of_text = (bytes(64) + b"mine" * 1008) * 16
        for tail in pages_of_text, random.Random(1).randbytes(64 * KIB):
            (self.dir / "data").unlink(missing_ok=True)
            self.gpuio(WRITE)
            with open(self.dir / "data", "r+b") as file:
                file.seek(64 * KIB)
                file.write(tail)
            self.refused(WRITE, says="did not create")
