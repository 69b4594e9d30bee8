"""The ranks of a host share its memory limit. The lab tests real cgroups, but has no MPI."""

from harness import MIB
from ranks import RanksCase


class SharedLimit(RanksCase):
    ranks = 2

    def test_the_buffers_of_all_ranks_must_fit_together(self):
        root = self.scratch(None)
        for path, text in (("proc/self/cgroup", "0::/job/task"), ("cgroup/job/memory.max", 128 * MIB),
                           ("proc/self/mountinfo", "1 0 0:30 / /cgroup rw - cgroup2 cgroup2 rw")):
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_text(f"{text}\n")
        self.env["GPUIO_SYSROOT"] = str(root)
        read = "run --engine io_uring --dir d --size 1m --bs 1m --depth"
        self.refused(read, 64, says="12[89] MiB of host memory for this host's 2 ranks.*/cgroup/job has")
        self.gpuio(read, 32)
