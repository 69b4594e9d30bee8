"""`run`, `doctor` and `topo` under the limits of a container or a Slurm job.

The 6.1 guest has version 1 of cgroups, and the 6.12 guest version 2.
"""

import base64
import errno

import stacks
import truth
from case import LabCase
from harness import MIB, warning_codes
from machine import IO_URING_SETUP, denial_steps, seccomp_program

LIMIT = 256 * MIB


class Contained(LabCase):
    def setUp(self):
        super().setUp()
        self.version_2 = self.sh("stat -f -c %T /sys/fs/cgroup") == "cgroup2fs"

    def enter_cgroup(self, controller, **settings):
        """gpuio runs in job/step/task, as under Slurm, and the settings are the job's."""
        job = f"/sys/fs/cgroup{'' if self.version_2 else f'/{controller}'}/job"
        inherit = (f"echo +{controller} >cgroup.subtree_control" if self.version_2
                   else "echo 1 >cgroup.clone_children")
        writes = "".join(f"echo {value} >{controller}.{key}; " for key, value in settings.items())
        self.sh(f"mkdir {job}; cd {job}; {writes}{inherit}; mkdir step; cd step; {inherit}; mkdir task")
        self.undo(f"until rmdir {job}/step/task; do sleep 0.1; done; rmdir {job}/step {job}")
        self.launcher = ["bash", "-c", f'echo $$ >{job}/step/task/cgroup.procs && exec "$@"', "-"]
        return job

    def bubblewrap(self, *words):
        """A container with a read-only /sys, no udev and no drives in /dev."""
        self.launcher = [*self.launcher, "bwrap", "--bind", "/", "/", "--dev", "/dev", "--tmpfs", "/run",
                         "--ro-bind", "/sys", "/sys", "--unshare-pid", "--proc", "/proc", *map(str, words)]


class Memory(Contained):
    def setUp(self):
        super().setUp()
        self.job = self.enter_cgroup("memory", **{"max" if self.version_2 else "limit_in_bytes": LIMIT})
        self.disk = stacks.namespace(self, "a")
        self.kills = self.oom_kills()

    def oom_kills(self):
        return self.sh("grep ^oom_kill /proc/vmstat")

    def tearDown(self):
        self.assertEqual(self.oom_kills(), self.kills)

    def read_into(self, mib, code):
        return self.gpuio("run --bs 1m --size 512m --ops", mib, "--depth", mib, "--file", self.disk, code=code)

    def test_buffers_over_an_ancestors_limit_are_refused(self):
        self.assertIn(f"the cgroup {self.job} has 256 MiB", self.read_into(300, 2).stderr)

    def test_buffers_just_under_the_limit_are_refused_and_those_that_are_taken_fit(self):
        self.read_into(255, 2)
        self.read_into(205, 0)

    def test_each_workers_buffer_counts_in_whole_huge_pages(self):
        self.gpuio("run --bs 1m --depth 1 --threads 150 --file", self.disk, code=2)

    def test_files_larger_than_the_limit_are_laid_out_and_verified(self):
        folder = stacks.file_system(self, "xfs", self.disk)
        self.gpuio("run --verify --threads 8 --size 36m --dir", folder)

    def test_what_the_cgroup_holds_already_counts(self):
        self.undo("rm /dev/shm/held")
        self.sh(f"echo $BASHPID >{self.job}/step/task/cgroup.procs; fallocate -l 150M /dev/shm/held")
        self.read_into(128, 2)
        self.read_into(32, 0)

    def test_files_in_tmpfs_count(self):
        self.assertIn("files in tmpfs 300 MiB", self.gpuio("run --size 300m --dir d", code=2).stderr)
        self.assertEqual(self.sh(f"ls {self.dir}"), "")

    def test_a_container_that_sees_only_its_own_part_of_the_hierarchy(self):
        self.bubblewrap("--tmpfs", "/sys/fs/cgroup", "--ro-bind", self.job, "/sys/fs/cgroup/memory",
                        "--dev-bind", self.disk, self.disk)
        self.assertIn("has 256 MiB", self.read_into(300, 2).stderr)

    def test_doctor_and_topo_work(self):
        self.assertEqual(self.findings(self.disk)["read"]["status"], "ok")
        self.assertEqual(self.site(self.disk)["disks"], [self.disk.name])


class Cpuset(Contained):
    def setUp(self):
        super().setUp()
        self.enter_cgroup("cpuset", cpus="2-3", mems="1")
        self.disk = stacks.namespace(self, "a")  # on node 0

    def test_workers_and_buffers_stay_in_it_though_the_drive_is_outside(self):
        (point,) = self.result("run --size 4m --threads 3 --file", self.disk)["points"]
        workers = point["jobs"][0]["workers"]
        self.assertEqual({worker["cpu"] for worker in workers}, {2, 3})
        self.assertIn(f"away from {self.disk.name}", workers[0]["reason"])
        self.assertEqual(set(point["runs"][0]["jobs"][0]["buffer_numa"]), {1})

    def test_cpus_nodes_and_memory_outside_it_are_refused(self):
        for words, code, says in (("--cpus 0", 2, "may use 2-3"), ("--numa 0", 4, "can be 1"),
                                  ("--bs 4m --depth 300", 2, "cpuset has")):
            self.assertIn(says, self.gpuio("run --size 1g --file", self.disk, words, code=code).stderr)

    def test_topo_and_doctor_still_see_the_whole_machine(self):
        (device,) = self.site(self.disk)["devices"]
        self.assertEqual((device["pci"], device["numa"]), (truth.drive_address(self, self.disk), 0))
        self.assertEqual(self.findings(self.disk)["read"]["status"], "ok")


class Container(Contained):
    def setUp(self):
        super().setUp()
        self.disk = stacks.namespace(self, "e")

    def test_a_read_only_sys_and_no_udev(self):
        folder = stacks.file_system(self, "btrfs", *stacks.partitions(self, self.disk))
        self.bubblewrap()
        (device,) = self.site(folder)["devices"]
        self.assertEqual((device["pci"], device["model"]),
                         (truth.drive_address(self, self.disk),
                          self.sh(f"cat /sys/block/{self.disk.name}/device/model").strip()))
        self.assertEqual(self.findings(folder)["udev"]["status"], "problem")
        for words in "--rw write --verify", "--direct off --drop-cache":
            self.assertEqual(self.one_run("--size 4m --dir", folder, words)["path"]["source"], "device")

    def test_the_remedy_for_a_missing_udev_works(self):
        folder = stacks.file_system(self, "xfs", self.disk)
        self.bubblewrap("--ro-bind", "/run/udev", "/run/udev")
        self.assertEqual(self.findings(folder)["udev"]["status"], "ok")

    def test_a_root_whose_layers_are_hidden_has_no_known_source(self):
        self.undo("rm -r /var/tmp/d")
        run = self.one_run("--size 1m --dir /var/tmp/d")
        self.assertEqual(run["path"]["source"], "unknown")
        self.assertIn("source-unknown", warning_codes(run))

    def assertDoesWithoutIoUring(self, remedy):
        finding = self.findings(self.disk)["io_uring"]
        self.assertEqual(finding["status"], "problem")
        self.assertIn(remedy, finding["fix"])
        self.assertEqual(self.one_run("--size 1m --file", self.disk)["path"]["source"], "device")
        self.assertIn("io_uring", self.gpuio("run --engine io_uring --file", self.disk, code=4).stderr)
        self.use_gpus()
        (point,) = self.result("run --engine bounce --size 1m --file", self.disk)["points"]
        self.assertEqual(point["jobs"][0]["options"]["host_engine"], "libaio")

    def test_io_uring_forbidden_by_seccomp(self):
        program = base64.b64encode(seccomp_program(denial_steps(IO_URING_SETUP, errno.EPERM))).decode()
        self.launcher = ["bash", "-c", f'exec "$@" 9< <(base64 -d <<<{program})', "-"]
        self.bubblewrap("--seccomp", 9, "--dev-bind", self.disk, self.disk)
        self.assertDoesWithoutIoUring("seccomp")

    def test_io_uring_forbidden_by_sysctl(self):
        setting = "/proc/sys/kernel/io_uring_disabled"
        if self.guest.run(f"echo 2 >{setting}").returncode:
            self.skipTest("this kernel has no such setting")
        self.undo(f"echo 0 >{setting}")
        self.assertDoesWithoutIoUring("kernel.io_uring_disabled=0")
