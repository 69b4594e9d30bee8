"""`gpuio check`."""

import signal

from harness import MIB, Case

QUICK = "--runtime 20ms --size 16m"
WORKLOADS = ["read-1m", "randread-4k", "write-1m", "randwrite-4k"]


def routes(result):
    return {point["name"]: point["runs"][0]["path"]["route"] for point in result["points"]}


class Check(Case):
    def setUp(self):
        super().setUp()
        self.folder = self.dir / "my, ${data} "
        self.folder.mkdir()
        (self.folder / "gpuio.0").write_text("the user's own")
        self.before = self.snapshot()

    def check(self, *words, **options):
        result = self.result("check", self.folder, *words, QUICK, **options)
        self.assertEqual(self.snapshot(), self.before)
        return result

    def test_without_a_gpu_it_does_the_host_part(self):
        result = self.check()
        self.assertEqual(routes(result), {f"{name} host{single}": "host"
                                          for name in WORKLOADS for single in ("", " single")})
        (path,) = result["check"]["paths"]
        self.assertIs(path["gpudirect"], False)
        self.assertIn("driver", [finding["name"] for finding in path["checks"]])
        self.assertEqual([limit["workload"] for limit in path["limits"]], WORKLOADS)
        for point in result["points"]:
            options = point["jobs"][0]["options"]
            self.assertLessEqual(options["size"] * options["threads"], 16 * MIB)

    def test_each_throughput_has_the_latency_of_a_single_request_beside_it(self):
        self.use_gpu()
        text = self.gpuio("check", self.folder, QUICK, "--json result.json").stdout
        result = self.saved()
        points = {point["name"]: point for point in result["points"]}
        for limit in result["check"]["paths"][0]["limits"]:
            single = points[f"{limit['workload']} {limit['way']} single"]
            options = single["jobs"][0]["options"]
            self.assertEqual((options["threads"], options["depth"]), (1, 1))
            figures = single["runs"][0]["read"] or single["runs"][0]["write"]
            self.assertEqual(limit["latency_ns"], figures and figures["latency_ns"]["p50"])
        self.assertRegex(text, r"throughput +IOPS +latency +loaded p99")
        self.assertRegex(text, r"randread-4k +host +\S+ \S+/s +\S+ +[\d.]+ .?s +[\d.]+ .?s ")
        self.assertRegex(text, r"can do\n +read-1m .* IOPS +latency ")

    def test_the_text_of_two_paths(self):
        text = self.refused("check .", self.folder, QUICK, code=0).stdout
        self.assertRegex(text, r"(?s)NUMA 0.*problem +driver.*Measuring \.:.*all paths together.*"
                               r"write-1m +together.*What \. can do\n +read-1m .* limit: ")
        self.assertEqual(text.count(" driver  "), 1)

    def test_gds_against_bounce_and_one_gpu_against_all(self):
        self.use_gpu(gpus=2, route="nvfs")
        result = self.check()
        points = {point["name"]: point["runs"][0] for point in result["points"]}
        self.assertEqual(len(points), 4 * 3 * 2 + 2)
        self.assertEqual((routes(result)["read-1m gds"], routes(result)["write-1m bounce"]),
                         ("p2p", "bounce"))
        self.assertEqual([len(points[f"read-1m {way}"]["gpus"]) for way in ("gds", "all GPUs")], [1, 2])
        self.assertIs(result["check"]["paths"][0]["gpudirect"], True)

    def test_a_refusal_by_cufile_is_a_finding(self):
        self.use_gpu(no_udev=1)
        result = self.check()
        self.assertEqual([point["name"] for point in result["points"] if point["status"] != "ok"],
                         ["read-1m gds"])
        self.assertEqual({limit["way"] for limit in result["check"]["paths"][0]["limits"]}, {"bounce"})

    def test_a_crash_is_a_failure_and_leaves_nothing(self):
        self.use_gpu(crash_at=1)
        self.assertIn("randwrite-4k host", routes(self.check(code=3)))

    def test_ctrl_c_leaves_nothing(self):
        process = self.start("check", self.folder, "--runtime 60s --size 16m")
        self.wait_until(lambda: any(self.folder.glob("gpuio-check-*/gpuio.*")), "it has made a file")
        process.send_signal(signal.SIGINT)
        self.finish(process, 130)
        self.assertEqual(self.snapshot(), self.before)

    def test_bad_input_is_refused_before_anything_is_made(self):
        self.refused("check . none", says="none: No such file")
        self.refused("check", self.folder / "gpuio.0", says="gpuio run --file")
        self.refused("check . --size 1m", says="--size: .*16m or more")
        self.refused("check . --size 900t", says="not enough space")
        self.refused("check . --runtime soon", says="--runtime")
        self.refused("check . --near nothing0", says="no device")
        self.refused("check . --json none/r.json", says="cannot write")
