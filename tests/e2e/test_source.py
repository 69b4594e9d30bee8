"""Where a run's bytes came from, on this machine's real devices."""

import os

import machine
from harness import MIB, Case, warning_codes, warning_text

SIZE = 16 * MIB


class Source(Case):
    def write_file(self, folder):
        """A file that is on the drive and in the page cache."""
        path = folder / "data"
        with open(path, "wb") as out:
            out.write(os.urandom(SIZE))
            out.flush()
            os.fsync(out.fileno())
        return path

    def file_on_disk(self):
        device = os.stat(self.dir).st_dev
        if not os.path.exists(f"/sys/dev/block/{os.major(device)}:{os.minor(device)}/stat"):
            self.skipTest("the scratch folder is not on a block device")
        return self.write_file(self.dir)

    def tmpfs(self):
        if not os.access("/dev/shm", os.W_OK):
            self.skipTest("no /dev/shm")
        return self.scratch("/dev/shm")

    def assert_source(self, run, source, warned):
        self.assertEqual(run["path"]["source"], source, run["path"])
        self.assertEqual(warning_codes(run) & {"page-cache", "source-unknown"},
                         {"page-cache"} if warned else set())

    def test_report_13_a_buffered_read_of_what_was_just_written(self):
        path = self.file_on_disk()
        run = self.one_run("--engine psync --direct off --fail-on page-cache --file", path, code=1)
        self.assert_source(run, "page-cache", warned=True)
        self.assertRegex(warning_text(run, "page-cache"),
                         r"read 16 MiB and \S+ moved \d.*--direct on.*--drop-cache")

    def test_both_remedies_reach_the_device(self):
        path = self.file_on_disk()
        for remedy in ("--direct on", "--direct off --drop-cache"):
            with self.subTest(remedy):
                run = self.one_run("--engine psync --fail-on page-cache --file", path, remedy)
                self.assert_source(run, "device", warned=False)
                (device,) = [d for d in run["devices"] if d["gpuio_read_bytes"]]
                self.assertEqual(device["gpuio_read_bytes"], SIZE)
                self.assertGreaterEqual(device["read_bytes"], SIZE)

    def test_another_reader_of_the_disk_does_not_hide_the_cache(self):
        path = self.file_on_disk()
        other = self.write_file(self.scratch(self.dir))
        noise = self.start("run --engine psync --direct on --runtime 60s --file", other)
        self.addCleanup(self.finish, noise, None)
        self.addCleanup(noise.terminate)
        self.wait_until(lambda: any(machine.process_figure(pid, "io", "read_bytes") > SIZE
                                    for pid in machine.processes_in(self.dir)), "the other reads")
        run = self.one_run("--engine psync --direct off --bs 64k --rate-bytes 256k --runtime 1s",
                           "--file", path)
        self.assertGreater(max(d["read_bytes"] for d in run["devices"]), run["read"]["bytes"])
        self.assert_source(run, "page-cache", warned=True)

    def test_only_direct_writes_are_labelled_device(self):
        self.file_on_disk()
        write = "--engine psync --rw write --size 16m --fail-on page-cache --file new --direct"
        self.assert_source(self.one_run(write, "on"), "device", warned=False)
        # It is `unknown` if others write much to the same disk just then.
        self.assertNotEqual(self.one_run(write, "off --size 4k --bs 4k")["path"]["source"], "device")

    def test_a_new_file_in_a_chroot_has_its_disk(self):
        self.file_on_disk()
        machine.enter_chroot(self)
        run = self.one_run("--engine psync --rw write --size 16m --file /scratch/new")
        self.assert_source(run, "device", warned=False)

    def test_a_few_buffered_bytes_prove_nothing(self):
        self.file_on_disk()
        write = "--engine psync --rw write --size 32k --bs 16k --file new --direct off --fsync 1"
        self.one_run(write)  # so that the next one allocates nothing
        run = self.one_run(write)
        self.assertEqual(run["path"]["source"], "unknown")
        self.assertIn("source-unknown", warning_codes(run))

    def test_tmpfs_is_memory_in_both_directions(self):
        for rw in ("write", "read"):
            run = self.one_run("--engine psync --size 4m --rw", rw, "--file", self.tmpfs() / "f")
            self.assert_source(run, "page-cache", warned=True)
            self.assertIn("tmpfs", run["path"]["source_reason"])

    def test_the_null_engine_has_no_source(self):
        run = self.one_run("--engine null --runtime 50ms")
        self.assert_source(run, "unknown", warned=False)
        self.assertEqual(run["devices"], [])

    def test_a_loop_device_over_a_cached_file_is_not_a_drive(self):
        self.file_on_disk()
        device, backing = machine.loop_device(self, SIZE, self.dir)
        with open(backing, "r+b") as out:
            out.write(os.urandom(SIZE))
        read = "--engine psync --direct on --file"
        run = self.one_run(read, device)
        # It is `unknown` if others read much from the same disk just then.
        self.assertNotEqual(run["path"]["source"], "device")
        self.assertIn("losetup --direct-io=on",
                      warning_text(run, "page-cache") + warning_text(run, "source-unknown"))
        machine.tool(self, "losetup", "--direct-io=on", device)
        self.assert_source(self.one_run(read, device), "device", warned=False)

    def test_an_nfs_mount_whose_counters_cannot_be_read(self):
        root = self.scratch(None)
        (root / "proc/self").mkdir(parents=True)
        (root / "proc/self/mountinfo").write_text("1 0 0:50 / / rw - nfs4 filer:/a rw,proto=tcp\n")
        self.env["GPUIO_SYSROOT"] = str(root)
        read = ["--engine", "psync", "--direct", "off", "--file", self.write_file(self.dir)]
        self.assertIn("source-unknown", warning_codes(self.one_run(read)))

    def test_the_result_records_the_machine_and_the_mount(self):
        self.env["SLURM_JOB_ID"] = "4711"
        result = self.result("run --engine psync --size 1m --file", self.tmpfs() / "f")
        self.assertEqual(result["system"]["kernel"], os.uname().release)
        self.assertEqual(result["system"]["slurm"]["job_id"], "4711")
        storage = result["points"][0]["jobs"][0]["storage"]
        self.assertEqual(storage["fs_type"], "tmpfs")
        self.assertIn("rw", storage["mount_options"].split(","))
