"""Bad input gets one message with the cause and the remedy, and changes nothing."""

import os

from harness import GPU_ENGINES, MIB, Case

JOB = "run --file new --size 1m --rw write --json result.json --csv result.csv"


class BadInput(Case):
    def setUp(self):
        super().setUp()
        (self.dir / "result.json").write_text("an earlier result")

    def assert_refuses(self, cases, code=2, job=JOB):
        for words, says in cases:
            with self.subTest(words):
                done = self.refused(job, words, code=code, says=says)
                self.assertEqual(done.stdout, "")
                self.assertLessEqual(len(done.stderr.splitlines()), 3, done.stderr)

    def test_bad_values(self):
        self.assert_refuses([
            ("--bs 4q", ["--bs", "4q"]),
            ("--bs 0", "--bs"),
            ("--bs -4k", "--bs"),
            ("--bs 4k,,8k", "--bs"),
            ("--bs 1m..4k", "--bs"),
            ("--bs 99999999999999999999", "--bs"),
            ("--bs", "--bs"),
            ("--threads 0", "--threads"),
            ("--threads 1.5", "--threads"),
            ("--runtime soon", ["--runtime", "soon"]),
            ("--runtime nan", "--runtime"),
            ("--read-percent 101", ["--read-percent", "100"]),
            ("--engine posixaio", ["posixaio", "io_uring"]),
            ("--direct maybe", ["maybe", "auto"]),
            ("--gpu seven", ["--gpu", "seven"]),
            ("--cpus 3-1", "--cpus"),
            ("--label nothing", "KEY=VALUE"),
            ("--expect read.iops", "read.iops"),
            ("--expect read.speed>1", "speed"),
            ("--fail-on page-cash", ["page-cash", "page-cache"]),
            ("--cufile io_batchsiz=64", ["io_batchsiz", "io_batchsize"]),
            ("--cufile allow_compat_mode=perhaps", "perhaps"),
        ])

    def test_an_unknown_flag_is_met_with_the_nearest(self):
        self.assert_refuses([("--thraeds 2", ["thraeds", "threads"]), ("-Z", "-Z")])

    def test_options_that_contradict(self):
        self.assert_refuses([
            ("--engine psync --depth 8", ["synchronous", "io_uring"]),
            ("--engine psync --memory device", ["--memory", "bounce"]),
            ("--engine null --verify", "--verify"),
            ("--engine psync --direct on --bs 1000", r"(?i)align|multiple"),
        ])

    def test_one_bad_value_in_a_sweep_stops_it_before_the_first_point(self):
        self.assert_refuses([("--engine psync --bs 4k,64k,1q", "1q")])

    def test_limits_are_stated(self):
        many = ",".join(map(str, range(1, 101)))
        self.assert_refuses([
            ("--threads 1000000", ["--threads", "4096"]),
            ("--depth 1000000000", ["--depth", "32768"]),
            ("--bs 64g", ["--bs", r"1 ?(g|GiB)"]),
            (f"--threads {many} --depth {many} --seed {many}", r"100,?000"),
        ])

    def test_an_endless_job_file(self):
        self.refused("run /dev/zero", says=r"(?i)limit|larger|not a")

    def test_buffers_larger_than_memory(self):
        self.assert_refuses([("--engine io_uring --bs 1g --depth 4096 --threads 64",
                              ["memory", "--depth"])], job="run --file new --size 1000t")

    def test_buffers_larger_than_the_gpu(self):
        self.use_gpu(memory_mib=16)
        self.assert_refuses([(f"--engine {engine} --bs 1m --depth 32", ["GPU", "16 MiB", "32 MiB"])
                             for engine in ("bounce", "gds-stream")],
                            job="run --file new --size 64m --json result.json")

    def test_targets_that_cannot_be(self):
        (self.dir / "folder").mkdir()
        (self.dir / "short").write_bytes(os.urandom(MIB))
        (self.dir / "empty").touch()
        os.mkfifo(self.dir / "pipe")
        self.assert_refuses([
            ("", ["--file", "--dir"]),
            ("--file folder", ["folder", "--dir"]),
            ("--dir short", "short"),
            ("--file pipe", "pipe"),
            ("--file nowhere/data --size 1m", "nowhere"),
            ("--file short --size 2m", ["short", "1 MiB|1048576"]),
            ("--file short --offset 1m", "short"),
            ("--file short --verify", ["short", "--verify"]),
            ("--file new folder --size 1m", "folder"),
        ], job="run --engine psync --json result.json")

    def test_outputs_that_cannot_be(self):
        self.assert_refuses([
            ("--json nowhere/result.json", "nowhere"),
            ("--csv .", "directory|folder"),
            ("--json new", "new"),
            ("--json same --csv same", "same"),
            ("--json same --csv ./same", "same"),
            ("--csv ./new", "new"),
        ], job="run --engine psync --file new --size 1m")

    def test_dry_run_touches_nothing(self):
        before = self.snapshot()
        (point,) = self.result("run --dry-run --dir nowhere --rw write --engine gds --gpu 5")["points"]
        self.assertEqual((point["status"], point["runs"]), ("planned", []))
        self.assertEqual(self.snapshot(), before)


class NotPossibleHere(Case):
    JOB = "run --file new --size 1m"

    def test_no_gpu_library(self):
        for engine in GPU_ENGINES:
            with self.subTest(engine):
                self.refused(self.JOB, "--engine", engine, code=4, says="(?i)cuda|GPU")

    def test_no_gpu(self):
        self.use_gpu(gpus=0)
        self.refused(self.JOB, "--engine bounce", code=4, says="(?i)no .*(GPU|device)")

    def test_a_driver_that_does_not_start(self):
        self.use_gpu(init_error=803)
        self.refused(self.JOB, "--engine gds", code=4, says="unsupported display driver")

    def test_a_gpu_that_is_not_there(self):
        self.use_gpu(gpus=2)
        self.refused(self.JOB, "--engine bounce --gpu 2", code=4, says="(?i)GPU 2|--gpu 2")

    def test_no_libcufile_leaves_bounce(self):
        self.use_gpu(gpus=1)
        libraries = self.scratch(None)
        (libraries / "libcuda.so.1").symlink_to(f"{self.env['LD_LIBRARY_PATH']}/libcuda.so.1")
        (libraries / "libcufile.so.0").write_text("not a library")
        self.env["LD_LIBRARY_PATH"] = str(libraries)
        self.refused(self.JOB, "--engine gds", code=4, says="libcufile")
        self.assertEqual(self.one_run("--file new --size 1m")["path"]["route"], "bounce")

    def test_without_a_gpu_the_default_is_a_host_engine_and_says_so(self):
        done = self.gpuio(self.JOB)
        self.assertRegex(done.stdout, "io_uring|psync")
        self.assertRegex(done.stdout + done.stderr, "(?i)GPU|CUDA")

    def test_a_sweep_skips_what_cannot_run(self):
        points = self.result(self.JOB, "--engine gds,psync")["points"]
        self.assertEqual([point["status"] for point in points], ["skipped", "ok"])
        self.assertRegex(points[0]["reason"], "(?i)cuda|GPU")
