"""The path that cuFile's bytes really took, --require, and cuFile's settings."""

import json

import pattern
from harness import CUFILE_ENGINES, MIB, Case, warning_codes


class CuFileCase(Case):
    def setUp(self):
        super().setUp()
        (self.dir / "data").write_bytes(pattern.data(MIB))

    def path(self, words="--engine gds", **standin):
        self.use_gpu(**standin)
        return self.one_run("--file data --bs 4k", words)["path"]


class ObservedPath(CuFileCase):
    def test_each_engine_reports_each_route_in_both_directions(self):
        for route, word in (("compat", "compat"), ("nvfs", "p2p"), ("p2pdma", "p2p")):
            self.use_gpu(route=route)
            sweep = "run --file data --bs 64k --rw read,write --engine " + ",".join(CUFILE_ENGINES)
            done = self.gpuio(sweep, "--json result.json")
            points = self.saved()["points"]
            self.assertEqual(len(points), 6)
            self.assertGreaterEqual(done.stdout.count(word), 6, done.stdout)
            for point in points:
                with self.subTest(route=route, point=point["name"]):
                    path = point["runs"][0]["path"]
                    self.assertEqual((path["route"], path["shares"][route]), (word, 1))

    def test_unaligned_and_rerouted_shares(self):
        shares = self.path(route="nvfs", unaligned_percent=25, rerouted_percent=10)["shares"]
        self.assertAlmostEqual(shares["unaligned"], 0.25, delta=0.01)
        self.assertAlmostEqual(shares["rerouted"], 0.10, delta=0.01)

    def test_a_batch_does_not_claim_shares_that_it_cannot_count(self):
        shares = self.path("--engine gds-batch --bs 5000", route="nvfs")["shares"]
        self.assertIsNone(shares["unaligned"])

    def test_batch_entries_that_the_library_calls_mixed_io_are_not_a_mixed_route(self):
        self.assertEqual(self.path("--engine gds-batch --bs 1m", route="compat")["route"], "compat")

    def test_batch_entries_without_a_counted_path_are_unknown_beside_p2pdma(self):
        path = self.path("--engine gds-batch --register off --cufile use_pci_p2pdma=true",
                         route="p2pdma")
        self.assertEqual(path["route"], "unknown")
        self.assertIn("P2PDMA", path["reason"])

    def test_the_longer_layout_of_newer_libraries(self):
        for engine in ("gds", "gds-batch"):
            with self.subTest(engine):
                path = self.path(f"--engine {engine}", route="p2pdma", cufile_version=1190)
                self.assertEqual((path["route"], path["shares"]["p2pdma"]), ("p2p", 1))

    def test_only_the_measured_window_counts(self):
        self.use_gpu(route="nvfs", compat_after_ms=30, transfer_us=100)
        run = self.timed_run("--file data --bs 4k --engine gds --warmup 400ms", over_bytes=MIB // 4)
        self.assertEqual(run["path"]["route"], "compat")

    def test_the_counters_of_the_gpu_in_use_are_found(self):
        for gpu in (0, 2):
            self.assertEqual(self.path(f"--engine gds --gpu {gpu}", route="nvfs", gpus=3)["route"],
                             "p2p")

    def test_configuration_is_no_evidence(self):
        path = self.path("--engine gds --cufile use_pci_p2pdma=true", route="compat")
        self.assertEqual(path["route"], "compat")

    def test_host_memory_is_never_peer_to_peer(self):
        for engine in CUFILE_ENGINES:
            with self.subTest(engine):
                path = self.path(f"--engine {engine} --memory pinned", route="nvfs")
                self.assertNotEqual(path["route"], "p2p")

    def test_the_default_engine_follows_the_route(self):
        for route, engine in (("nvfs", "gds"), ("compat", "bounce")):
            self.use_gpu(route=route)
            (job,) = self.result("run --file data")["points"][0]["jobs"]
            self.assertEqual(job["options"]["engine"], engine)
            self.assertRegex(" ".join(job["notes"]), engine)


class Require(CuFileCase):
    JOB = "run --file data --bs 4k --require p2p"

    def test_passes_peer_to_peer(self):
        self.use_gpu(route="nvfs")
        for point in self.result(self.JOB, "--engine", ",".join(CUFILE_ENGINES))["points"]:
            self.assertEqual([gate["passed"] for gate in point["gates"]], [True])

    def test_stops_a_long_run_at_once(self):
        self.use_gpu(route="mixed", compat_percent=10, transfer_us=100)
        for words in ("--runtime 1000s", "--warmup 1000s --runtime 1s"):
            (point,) = self.result(self.JOB, "--engine gds --repeat 3", words, code=1)["points"]
            self.assertEqual([gate["passed"] for gate in point["gates"]], [False])
            self.assertLessEqual(len(point["runs"]), 1)

    def test_fails_when_the_route_changes_later(self):
        self.use_gpu(route="nvfs", compat_after_ms=1100, transfer_us=500)
        self.assertIn("mixed", self.gpuio(self.JOB, "--engine gds --runtime 1000s", code=1).stderr)

    def test_unknown_is_not_enough(self):
        self.use_gpu(route="p2pdma", cufile_version=1130)
        words = "--engine gds-batch --cufile use_pci_p2pdma=true"
        self.assertIn("unknown", self.gpuio(self.JOB, words, code=1).stderr)

    def test_an_engine_that_is_never_peer_to_peer(self):
        self.use_gpu(route="nvfs")
        for engine in ("bounce", "psync"):
            self.assertIn("p2p", self.gpuio(self.JOB, "--engine", engine, code=1).stderr)


class Settings(CuFileCase):
    def test_a_sweep_of_a_setting_reaches_the_library_and_the_result(self):
        self.use_gpu(route="nvfs")
        points = self.result("run --engine gds --file data --cufile force_compat_mode=true,false")
        runs = [point["runs"][0] for point in points["points"]]
        self.assertEqual([run["path"]["route"] for run in runs], ["compat", "p2p"])
        self.assertEqual([run["cufile"]["properties.force_compat_mode"] for run in runs],
                         [True, False])
        self.assertEqual(["compat" in warning_codes(run) for run in runs], [True, False])

    def test_the_sites_file_is_the_base_and_is_not_touched(self):
        self.use_gpu(route="compat")
        site = {"properties": {"max_direct_io_size_kb": 2048, "io_batchsize": 64}}
        (self.dir / "site.json").write_text("// a comment\r\n" + json.dumps(site))
        self.env["CUFILE_ENV_PATH_JSON"] = "site.json"
        before = self.snapshot()
        settings = self.one_run("--engine gds --file data --cufile io_batchsize=32")["cufile"]
        self.assertEqual(settings["properties.max_direct_io_size_kb"], 2048)
        self.assertEqual(settings["properties.io_batchsize"], 32)
        self.assertEqual(self.snapshot(), before)

    def test_forbidding_compatibility_mode_names_the_missing_module(self):
        self.use_gpu(route="compat")
        done = self.gpuio("run --engine gds --file data --cufile allow_compat_mode=false", code=None)
        self.assertIn(done.returncode, (3, 4))
        self.assertIn("nvidia-fs", done.stderr)

    def test_no_log_is_left_behind(self):
        temporary = self.scratch(None)
        self.env["TMPDIR"] = str(temporary)
        for code, standin in ((0, {"route": "compat"}), (3, {"fail_at": 1}), (3, {"crash_at": 1})):
            self.use_gpu(**standin)
            self.refused("run --engine gds --file data", code=code)
            self.assertEqual(list(temporary.iterdir()), [])

    def test_versions_are_recorded(self):
        self.use_gpu(cufile_version=1150, driver_version="575.51.03")
        self.env["SLURM_JOB_ID"] = "4242"
        result = self.result("run --engine gds --file data")
        system = result["system"]
        self.assertEqual((system["driver"], system["cuda"]), ("575.51.03", "13.0"))
        self.assertRegex(system["cufile"], r"^1\.15")
        self.assertIn("4242", json.dumps(system["slurm"]))
        self.assertTrue(system["kernel"])
        self.assertIn("rw", result["points"][0]["jobs"][0]["storage"]["mount_options"])
