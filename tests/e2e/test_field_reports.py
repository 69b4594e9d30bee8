"""What went wrong for people who measure GPU storage with other tools. Each names its report."""

import os
import re

import machine
import pattern
from harness import CUFILE_ENGINES, KIB, MIB, Case, warning_codes, warning_text


class FieldReports(Case):
    def setUp(self):
        super().setUp()
        self.file = self.dir / "data"
        self.file.write_bytes(pattern.data(MIB))

    def test_01_without_nvidia_fs_the_result_says_compat(self):
        """NVIDIA/gds-nvidia-fs#78"""
        self.use_gpu(route="compat")
        for engine in CUFILE_ENGINES:
            with self.subTest(engine):
                job = f"run --file data --engine {engine}"
                self.assertRegex(self.gpuio(job).stdout, r"\bcompat\b")
                self.assertIn("compat", self.gpuio(job, "--require p2p", code=1).stderr)

    def test_02_some_reads_direct_and_some_through_the_host(self):
        """NVIDIA/cudf#18000"""
        self.use_gpu(route="mixed", compat_percent=25)
        for engine in CUFILE_ENGINES:
            with self.subTest(engine):
                done = self.gpuio(f"run --file data --bs 4k --depth 1 --engine {engine}",
                                  "--json result.json")
                self.assertRegex(done.stdout, r"mixed.*(25|75)(\.0)?%")
                path = self.saved()["points"][0]["runs"][0]["path"]
                self.assertEqual((path["route"], path["shares"]["compat"], path["shares"]["nvfs"]),
                                 ("mixed", 0.25, 0.75))

    def test_05_no_udev_data_in_a_container(self):
        """LMCache/LMCache#795"""
        self.use_gpu(no_udev=1)
        done = self.gpuio("run --file data --engine gds,bounce --json result.json", code=None)
        self.assertIn("/run/udev", done.stderr)
        self.assertIn("ID_FS_USAGE", done.stderr)
        cufile, bounce = self.saved()["points"]
        self.assertIn(cufile["status"], ("failed", "skipped"))
        self.assertEqual(bounce["status"], "ok")
        self.assertEqual(self.one_run("--file data")["path"]["route"], "bounce")

    BEYOND_THE_POOL = "--engine gds-batch --file big --size 64m --bs 256k --threads 4 --depth 64"

    def test_06_more_batch_entries_than_the_pool_has_slabs(self):
        """ai-dynamo/nixl#2070"""
        self.use_gpu(route="compat", transfer_us=200)
        run = self.one_run(self.BEYOND_THE_POOL, "--loops 2")
        self.assertEqual(run["read"]["bytes"], 128 * MIB)

    def test_06_a_pool_that_cannot_grow_is_refused_or_ends_by_the_watchdog(self):
        self.use_gpu(route="compat", fixed_pool=1, transfer_us=200)
        done = self.gpuio("run", self.BEYOND_THE_POOL, "--timeout 1s", code=None)
        self.assertIn(done.returncode, (2, 3, 4))

    def test_06_a_pool_that_the_user_made_too_small_is_refused(self):
        self.use_gpu(route="compat")
        self.refused("run", self.BEYOND_THE_POOL, "--timeout 1s",
                     "--cufile posix_pool_slab_count=128+8+32", says="pool")

    def test_07_a_batch_of_256_and_an_entry_of_64_mib(self):
        """ai-dynamo/nixl#2071"""
        self.use_gpu(route="compat", cufile_version=1150)
        for words, says in (("--bs 4k --depth 256 --size 4m", ["128", "io_batchsize"]),
                            ("--bs 4k --depth 1024 --size 4m", ["128", "io_batchsize"]),
                            ("--bs 64m --depth 1 --size 64m", "16 MiB")):
            with self.subTest(words):
                self.refused("run --engine gds-batch --file big", words, says=says)
        run = self.one_run("--engine gds-batch --file data --bs 4k --depth 256 --verify",
                           "--cufile io_batchsize=256")
        self.assertEqual(run["verified_bytes"], MIB)

    BEYOND_BAR1 = "run --engine gds-stream --file big --size 32m --bs 1m --depth 24"

    def test_08_buffers_beyond_bar1_are_refused_with_both_numbers(self):
        """NVIDIA/gds-nvidia-fs#4"""
        self.use_gpu(route="nvfs", bar1_mib=16)
        self.refused(self.BEYOND_BAR1, says=["BAR1", r"24(\.0+)? MiB", r"16(\.0+)? MiB"])
        self.gpuio(self.BEYOND_BAR1, "--register off")

    def test_08_the_logs_errors_are_shown_when_bar1_seemed_large_enough(self):
        self.use_gpu(route="nvfs", pinnable_mib=16)
        done = self.gpuio(self.BEYOND_BAR1, code=3)
        self.assertIn("no space left in BAR1", done.stderr)
        self.assertNotIn("NOTICE", done.stderr)

    def test_09_a_stream_request_that_completes_with_an_error(self):
        """NVIDIA/gds-nvidia-fs#46"""
        self.use_gpu(fail_at=4)
        run = self.one_run("--engine gds-stream --file data --bs 4k --depth 1", code=3)
        self.assertIn("Input/output error", run["error"])
        self.assertEqual((run["read"]["ops"], run["read"]["bytes"]), (3, 12 * KIB))

    def test_10_cufile_closes_stdin_or_crashes_at_exit(self):
        """fastsafetensors#102, rapidsai/kvikio#497"""
        for fault in ("close_stdin", "crash_at_exit"):
            with self.subTest(fault):
                self.use_gpu(**{fault: 1})
                (point,) = self.result("run --engine gds --file data --verify --repeat 2")["points"]
                self.assertEqual([(run["status"], run["verified_bytes"]) for run in point["runs"]],
                                 [("ok", MIB)] * 2)

    def test_11_throughput_falls_sixfold_halfway(self):
        """NVIDIA/gds-nvidia-fs#30"""
        self.use_gpu(slow_after_ms=1000, transfer_us=4000)
        run = self.one_run("--engine gds --file data --bs 4k --runtime 2s --interval 200ms")
        times = map(float, re.findall(r"([\d.]+) ?s\b", warning_text(run, "unsteady")))
        self.assertTrue(any(0.7 <= time <= 1.3 for time in times), run["warnings"])

    def test_12_a_file_made_by_truncate_or_fallocate(self):
        """axboe/fio#719, hpc/ior#261"""
        makers = {"truncated": lambda fd: os.ftruncate(fd, MIB),
                  "fallocated": lambda fd: os.posix_fallocate(fd, 0, MIB)}
        for name, make in makers.items():
            with self.subTest(name):
                with open(self.dir / name, "wb") as file:
                    make(file.fileno())
                self.refused("run --file", name, says=[name, "--allow holes"])
                self.assertIn("holes", warning_codes(self.one_run("--allow holes --file", name)))

    def test_13_a_buffered_read_of_what_was_just_written(self):
        """rapidsai/kvikio#192"""
        folder, _ = machine.private_disk(self, 64 * MIB)
        words = ["run --direct off --size 16m --file", folder / "data"]
        self.gpuio(*words, "--rw write")
        machine.keep_cached(self, folder / "data")
        _, point = self.result(*words, "--rw write,read")["points"]
        (run,) = point["runs"]
        self.assertRegex(warning_text(run, "page-cache"), r"16(\.0+)? MiB", run["path"])

    def test_14_depth_multiplies_no_throughput_and_divides_no_latency(self):
        """ScaleX-IO/uGDS#4. The stand-in serves one request at a time, in 2 ms or more."""
        self.use_gpu(transfer_us=2000)
        for engine in ("gds-batch", "gds-stream"):
            with self.subTest(engine):
                read = self.one_run("--file data --bs 8k --depth 16 --engine", engine)["read"]
                self.assertEqual(read["bytes"], MIB)
                self.assertLessEqual(read["iops"], 500)
                self.assertGreaterEqual(read["latency_ns"]["min"], 2e6)
                self.assertGreater(read["latency_ns"]["mean"], 4 * 2e6)

    def test_15_an_interval_with_no_completion_has_no_latency(self):
        """breuner/elbencho#103"""
        self.use_gpu(transfer_us=200_000)
        run = self.one_run("--engine gds --file data --bs 4k --ops 3 --interval 50ms")
        steps = [step["read"] for step in run["series"]]
        self.assertEqual({(step["p50_ns"], step["p99_ns"]) for step in steps if not step["iops"]},
                         {(None, None)})
        self.assertGreater(min(step["p50_ns"] for step in steps if step["iops"]), 198e6)

    def test_16_depth_on_a_synchronous_engine(self):
        """axboe/fio#1915"""
        self.use_gpu(transfer_us=500)
        for engine in ("psync", "gds"):
            self.refused("run --file data --depth 32 --engine", engine, says="synchronous")
        depth = self.one_run("--file data --bs 4k --depth 32 --loops 2 --engine gds-stream")["depth"]
        self.assertEqual(depth["asked"], 32)
        self.assertTrue(16 < depth["reached"] <= 32, depth)

    def test_17_only_the_chosen_gpu_is_touched(self):
        """axboe/fio#1925"""
        log = self.scratch(None) / "contexts"
        self.use_gpu(gpus="0000:07:00.0,0000:4e:00.0,0001:b7:00.0", context_log=log)
        self.env["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID"
        for engine, gpu, visible in (("gds", "0", "0,1,2"), ("bounce", "0", "2,0"),
                                     ("gds-stream", "07:00.0", "1,2,0"), ("auto", "auto", "0")):
            with self.subTest(engine=engine, gpu=gpu, visible=visible):
                log.write_text("")
                self.env["CUDA_VISIBLE_DEVICES"] = visible
                (used,) = self.one_run(f"--file data --engine {engine} --gpu {gpu}")["gpus"]
                self.assertEqual((used["index"], used["pci"]), (0, "0000:07:00.0"))
                self.assertEqual(set(log.read_text().splitlines()), {f"0000:07:00.0 {used['uuid']}"})
        self.refused("run --file data --engine gds --gpu 1", code=4, says="CUDA_VISIBLE_DEVICES")

    def test_17_the_index_is_nvidia_smis_whatever_cudas_order(self):
        log = self.scratch(None) / "contexts"
        self.use_gpu(gpus=3, context_log=log)
        (used,) = self.one_run("--file data --engine bounce --gpu 2")["gpus"]
        self.assertEqual(self.one_run("--file data --engine gds --gpu", used["uuid"])["gpus"][0]["pci"],
                         "0000:17:00.0")
        self.assertEqual(set(log.read_text().splitlines()), {f"0000:17:00.0 {used['uuid']}"})

    def test_18_a_read_job_leaves_the_users_file_alone(self):
        """axboe/fio#1213"""
        self.file.write_bytes(os.urandom(MIB))
        self.refused("run --file data --size 2m --overwrite --cleanup", says="data")
        self.refused("run --file data --size 512k --overwrite --cleanup", code=0)

    def test_22_the_totals_are_not_the_librarys(self):
        """NVIDIA's forum, on GDS 1.7: the library counts each request twice."""
        self.use_gpu(cufile_version=1150, route="nvfs")
        for engine in CUFILE_ENGINES:
            with self.subTest(engine):
                run = self.one_run("--file data --bs 4k --engine", engine)
                self.assertEqual((run["read"]["ops"], run["read"]["bytes"]), (256, MIB))
                self.assertEqual((run["path"]["route"], run["path"]["shares"]["nvfs"]), ("p2p", 1))
