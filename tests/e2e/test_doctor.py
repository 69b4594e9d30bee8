"""`gpuio doctor`, and the same diagnosis in a failed run. tests/unit/doctor_test.c has each check."""

import errno
import json
import os
import resource
import shutil
import subprocess

import machine
from harness import GPUIO, KIB, MIB, Case

CHECKS = ["driver", "gpu", "libcufile", "cufile.json", "nvidia-fs", "p2pdma", "rdma", "file-system",
          "mount-options", "drives", "udev", "o-direct", "alignment", "iommu", "acs", "bar1",
          "link", "io_uring", "memlock", "read"]
NOBODY = 65534


def checks_of(report):
    return {check["name"]: check for check in report["checks"]}


class Doctor(Case):
    def data_file(self, size=MIB):
        path = self.dir / "data"
        path.write_bytes(os.urandom(size))
        return path

    def use_container(self):
        """A recorded machine: ext4 on a virtio disk, with neither udev nor nvidia-fs."""
        root = self.scratch(None)
        disk = root / "sys/devices/pci0000:00/0000:00:03.0/virtio1/block/vda"
        for folder in (disk, root / "sys/class/block", root / "sys/dev/block", root / "proc/self"):
            folder.mkdir(parents=True)
        (disk / "dev").write_text("254:0\n")
        (root / "sys/class/block/vda").symlink_to(disk)
        (root / "sys/dev/block/254:0").symlink_to(disk)
        (root / "proc/self/mountinfo").write_text("1 0 254:0 / / rw - ext4 /dev/vda rw\n")
        self.env["GPUIO_SYSROOT"] = str(root)

    def test_without_a_gpu_every_check_answers_and_the_host_reads(self):
        path = self.data_file()
        report = self.result("doctor", path)
        self.assertEqual(list(checks_of(report)), CHECKS)
        for check in report["checks"]:
            self.assertIn(check["status"], ("ok", "problem", "unknown"))
            self.assertTrue(check["detail"] and (check["fix"] or check["status"] != "problem"), check)
        self.assertEqual(checks_of(report)["driver"]["status"], "problem")
        read = report["read"]
        self.assertEqual((read["engine"], read["path"]["route"], read["bytes"], read["file"]),
                         ("psync", "host", 64 * KIB, str(path)))
        self.assertIs(report["gpudirect"], False)

    def test_text_and_json_file_say_the_same(self):
        done = self.gpuio("doctor --json report.json")
        report = self.saved("report.json")
        for check in report["checks"]:
            self.assertRegex(done.stdout, rf"(?m)^{check['status']} +{check['name']} ")
        self.assertIn(report["summary"], done.stdout)
        self.assertEqual(done.stderr, "")

    def test_a_folder_in_a_chroot_is_no_raw_device(self):
        machine.enter_chroot(self)
        checks = checks_of(self.result("doctor /scratch"))
        for name in ("file-system", "mount-options"):
            self.assertEqual(checks[name]["status"], "unknown", checks[name])

    def test_a_path_that_does_not_exist_is_bad_usage(self):
        self.assertEqual(self.refused("doctor absent", says="absent: No such file").stdout, "")

    def test_the_report_never_replaces_the_file_that_is_examined(self):
        self.data_file()
        self.refused("doctor data --json ./data", says="would replace")

    def test_an_empty_folder_is_read_and_left_untouched(self):
        self.use_gpu(route="compat")
        before = self.dir.stat().st_mtime_ns
        read = self.result("doctor")["read"]
        self.assertEqual((read["status"], read["file"], read["bytes"]), ("ok", None, 64 * KIB))
        self.assertEqual((os.listdir(self.dir), self.dir.stat().st_mtime_ns), ([], before))

    def test_a_folder_is_read_through_a_written_file_which_stays_as_it_is(self):
        os.mkfifo(self.dir / "pipe")
        (self.dir / "tiny").write_text("x")
        with open(self.dir / "sparse", "wb") as sparse:
            sparse.truncate(MIB)
        path = self.data_file(100_001)
        before = self.snapshot()
        for target in (self.dir, self.dir / "tiny"):
            self.assertEqual(self.result("doctor", target)["read"]["file"], str(path))
        self.assertEqual(self.snapshot(), before)
        self.assertEqual(self.result("doctor sparse")["read"]["status"], "ok")
        self.assertIsNone(self.result("doctor pipe")["read"])

    def test_a_user_who_can_neither_read_nor_write_there_is_told_how(self):
        if os.geteuid() != 0:
            self.skipTest("only root can become another user")
        self.data_file().chmod(0o600)
        home = self.scratch(None)
        for folder in (home, self.dir):
            folder.chmod(0o755)

        def as_nobody():
            done = subprocess.run([shutil.copy(GPUIO, home), "doctor", "--json", "-"], cwd=self.dir,
                                  env=self.env, user=NOBODY, group=NOBODY, extra_groups=[],
                                  capture_output=True, check=True, timeout=60)
            return checks_of(json.loads(done.stdout))["read"]

        read = as_nobody()
        self.assertEqual(read["status"], "unknown")
        self.assertIn("gpuio doctor FILE", read["fix"])
        (self.dir / "data").chmod(0o644)
        self.assertEqual(as_nobody()["status"], "ok")

    def test_a_containers_limits_are_found(self):
        for name, restrict, words in (
                ("io_uring", machine.deny_system_call(machine.IO_URING_SETUP, errno.EPERM), "seccomp"),
                ("memlock", machine.limit(resource.RLIMIT_MEMLOCK, 64 * KIB), "ulimit -l")):
            check = checks_of(self.result("doctor", preexec_fn=restrict))[name]
            self.assertEqual(check["status"], "problem", name)
            self.assertIn(words, check["fix"])

    def test_report_4_on_a_real_ext4_and_its_raw_device(self):
        folder = self.scratch(None)
        for options, problems in (("rw", {"mount-options"}), ("data=ordered", set()),
                                  ("data=journal", {"mount-options", "o-direct"})):
            # A mount namespace that another process makes meanwhile keeps the file system mounted,
            # and a second mount of that device would then have the first one's options.
            device, _ = machine.loop_device(self, 16 * MIB)
            self.assertEqual(self.result("doctor", device)["read"]["status"], "ok")
            machine.tool(self, "mkfs.ext4", "-q", "-b", "4096", device)
            machine.tool(self, "mount", "-o", options, device, folder)
            try:
                checks = checks_of(self.result("doctor", folder))
            finally:
                machine.tool(self, "umount", folder)
            self.assertEqual({name for name in ("mount-options", "o-direct", "read")
                              if checks[name]["status"] == "problem"}, problems, options)

    def test_the_verdict_follows_the_route_that_the_read_took(self):
        path = self.data_file()
        for standin, route, status, works in (
                ({"route": "nvfs"}, "p2p", "ok", True),
                ({"route": "mixed"}, "mixed", "problem", False),
                ({"route": "compat"}, "compat", "problem", False),
                ({"route": "p2pdma", "cufile_version": 1130}, "p2p", "ok", True)):
            with self.subTest(route):
                self.use_gpu(**standin)
                report = self.result("doctor", path)
                self.assertEqual((report["read"]["path"]["route"], report["gpudirect"]), (route, works))
                self.assertEqual(checks_of(report)["read"]["status"], status)

    def test_reports_4_and_5_a_container_without_udev_or_nvidia_fs(self):
        self.use_container()
        self.use_gpu(no_udev=1)
        checks = checks_of(self.result("doctor", self.data_file()))
        for name, words in (("nvidia-fs", "not loaded"), ("udev", "/run/udev/data/b254:0"),
                            ("mount-options", "data=ordered"), ("read", "ID_FS_USAGE")):
            self.assertEqual(checks[name]["status"], "problem", name)
            self.assertIn(words, checks[name]["detail"])
        self.assertEqual(os.listdir(self.dir), ["data"])

    def test_report_5_a_failed_run_names_the_cause_and_the_sweep_goes_on(self):
        self.use_container()
        self.use_gpu(no_udev=1)
        failed, other = self.result("run --engine gds,bounce --file", self.data_file(),
                                    code=3)["points"]
        self.assertEqual((failed["status"], other["status"]), ("failed", "ok"))
        self.assertIn("-v /run/udev:/run/udev:ro", failed["reason"])
        self.assertNotIn("modprobe", failed["reason"])

    def test_report_8_a_small_bar1(self):
        self.use_gpu(route="nvfs", bar1_mib=256)
        bar1 = checks_of(self.result("doctor"))["bar1"]
        self.assertEqual(bar1["status"], "problem")
        self.assertIn("of 256 MiB", bar1["detail"])

    def test_a_crash_in_cufile_is_a_finding(self):
        self.use_gpu(crash_at=1)
        report = self.result("doctor", self.data_file())
        self.assertEqual((report["read"]["status"], report["gpudirect"]), ("failed", False))
