"""`gpuio analyze` on a cufile.log and on the output of gds_stats."""

import re

from harness import BUILD, FIXTURES, MIB, Case

# Lines of a real log of libcufile 1.17: four unaligned reads of 1 MiB in compatibility mode.
LOG = (FIXTURES / "cufile" / "compat-1.17.log").read_text()
REPORT = LOG[LOG.index("cuFile STATS VERSION"):LOG.rindex("\n\n") + 1]
P2P_REPORT = REPORT.replace("nvfs=0 posix=4 unalign=4", "nvfs=4 posix=0 unalign=0")
OLD_REPORT = (FIXTURES / "cufile" / "rdma-version-3.txt").read_text()
UUID = "11112222333344445555666677778888"
STARTED = "running in compatible mode"


def line(text, level="ERROR", pid=7):
    return f" 01-02-2026 10:00:00:5 [pid={pid} tid={pid}] {level}  cufio:12 {text}\n"


def logged(report, pid=7):
    return line(report, "INFO", pid)


def calls(report, **counts):
    for name, count in counts.items():
        report = re.sub(f"(?m)^{name}: ok = \\d+", f"{name}: ok = {count}", report)
    return report


class CufileText(Case):
    def read(self, text):
        (self.dir / "input").write_bytes(text if isinstance(text, bytes) else text.encode())
        return self.result("analyze input")

    def test_a_real_log(self):
        found = self.read(LOG)
        self.assertEqual((found["format"], found["cufile_version"], found["path"]["route"]),
                         ("cufile.log", "1.17.0.44", "compat"))
        self.assertEqual(found["read"], {"ops": 4, "bytes": 4 * MIB})
        self.assertEqual(found["write"], {"ops": 0, "bytes": 0})
        self.assertIsNone(found["counters"]["read"]["recent_bytes_per_second"])
        self.assertEqual(found["counters"]["gpus"][UUID]["read"]["compat"], 4)
        self.assertEqual([each["code"] for each in found["findings"]], ["unaligned"])
        self.assertEqual([(each["harmless"], each["count"]) for each in found["errors"]],
                         [(False, 2), (False, 1), (True, 2), (True, 4)])
        text = self.gpuio("analyze input").stdout
        for expected in ["path: compat", r"remedy: .*modprobe nvidia_fs", r"read +4 +4 MiB",
                         r"and 3 more: WARN checkIfHostMem"]:
            self.assertRegex(text, expected)

    def test_real_logs_of_cuda_12(self):
        batches, streams = (self.read((FIXTURES / "cufile" / name).read_text())
                            for name in ("batch-1.11.log", "stream-1.14.log"))
        self.assertEqual([each["path"]["route"] for each in (batches, streams)], ["compat"] * 2)
        written = streams["counters"]["gpus"][UUID]["write"]
        self.assertEqual((written["compat"], written["p2pdma"], written["p2p"]), (3, 0, 0))

    def test_compatibility_mode_however_a_version_words_it(self):
        for text, route in (
                ((FIXTURES / "cufile" / "new-wording.log").read_text(), "compat"),
                (line("cuFile Running in compatibility mode", "NOTICE"), "compat"),
                (line("nvidia_fs not loaded, operating on compatible mode. libcufile version: "
                      "2.12", "INFO"), "compat"),
                (line("cuFile using P2PDMA and compatible mode", "NOTICE"), "unknown"),
                (line("nvidia-fs driver is not loaded. Set allow_compat_mode to true in "
                      "cufile.json file to enable compatible mode"), "unknown")):
            with self.subTest(text):
                self.assertEqual(self.read(text)["path"]["route"], route)

    def test_an_old_report_with_pools_and_rdma(self):
        found = self.read(OLD_REPORT)
        self.assertEqual((found["format"], found["path"]["route"], found["path"]["p2p_share"]),
                         ("gds_stats", "mixed", 0.75))
        self.assertEqual(found["read"], {"ops": 900, "bytes": 900 * MIB})
        counters = found["counters"]
        self.assertEqual(counters["read"]["recent_latency_ns"], 700_000)
        self.assertEqual(counters["gpus"]["1"]["pool"],
                         {"buffers": 4, "used": 3, "bytes": 4 * MIB, "used_bytes": 3 * MIB})
        self.assertEqual(counters["gpus"]["1"]["host_pools"]["1024"], {"buffers": 5, "used": 2})
        self.assertEqual({nic: flow["bytes"] for nic, flow in
                          counters["rdma"]["0000:0f:00.0"].items()},
                         {"mlx5_1": 70 * MIB, "mlx5_0": 5 * MIB})
        self.assertEqual(counters["rdma_memory"], {"mlx5_0": {"regions": 2, "bytes": 8 * MIB}})
        self.assertEqual([each["code"] for each in found["findings"]],
                         ["failures", "unaligned", "registration-loop", "bounce-buffers"])
        self.assertRegex(self.gpuio("analyze input").stdout, r"0000:07:00.0 mlx5_0 .* 600 MiB")

    def test_rdma_by_direction(self):
        flows = "mlx5_0(3:48):Reads: 9 Writes: 2  mlx5_1(7:48):Reads: 1 Writes: 0  "
        rdma = self.read(REPORT.replace(f"{UUID}) : ", f"{UUID}) : {flows}"))["counters"]["rdma"]
        self.assertEqual([(flow["affinity"], flow["read_bytes"], flow["write_bytes"])
                          for flow in rdma["0000:00:06.0"].values()],
                         [("3:48", 9 * MIB, 2 * MIB), ("7:48", MIB, 0)])

    def test_the_path_is_claimed_only_on_evidence(self):
        level_1 = P2P_REPORT[:P2P_REPORT.index("READ-WRITE")]
        batches = calls(P2P_REPORT, BatchSubmit=2, TotalBatchNumEntriesSubmitted=16)
        for route, text in [
            ("p2p", P2P_REPORT),
            ("p2p", P2P_REPORT.replace("p2pdma=0 nvfs=4", "p2pdma=4 nvfs=0")),
            ("p2p", calls(batches, NvfsBatchNumEntriesSubmitted=16)),
            ("p2p", line("gds path taken with ODIRECT fd: 3", "DEBUG")),
            ("mixed", calls(batches, AioBatchNumEntriesSubmitted=16)),
            ("mixed", logged(P2P_REPORT) + line(STARTED, "NOTICE", pid=8)),
            ("mixed", logged(P2P_REPORT) + line(STARTED, "NOTICE")),
            ("compat", line(STARTED, "NOTICE") + logged(level_1)),
            ("unknown", batches),
            ("unknown", level_1),
            ("unknown", P2P_REPORT.replace("Read Size (MiB): 4", "Read Size (MiB): 400")),
            ("unknown", logged(P2P_REPORT) + line("map failed", pid=8)),
            ("unknown", line("cuFile using P2PDMA and compatible mode", "NOTICE")),
            ("unknown", line("properties.use_compat_mode : true", "INFO")),
        ]:
            with self.subTest(route=route, text=text[-200:]):
                self.assertEqual(self.read(text)["path"]["route"], route)

    def test_what_is_not_told_is_null(self):
        found = self.read(line(STARTED, "NOTICE"))
        self.assertEqual((found["read"], found["counters"]), ({"ops": None, "bytes": None}, None))
        self.assertIsNone(self.read(calls(REPORT, BatchSubmit=3))["read"]["ops"])

    def test_processes_are_added_and_snapshots_are_not(self):
        torn = REPORT.replace("PER_GPU STATS", line("map failed", pid=9) + "PER_GPU STATS")
        found = self.read(logged(torn, pid=8) + logged(P2P_REPORT, pid=9))
        self.assertEqual((found["processes"], found["read"]["ops"], found["path"]["p2p_share"]),
                         (2, 8, 0.5))
        self.assertEqual(found["counters"]["gpus"][UUID]["read"]["bytes"], 8 * MIB)
        found = self.read(REPORT + calls(REPORT, Read=6))
        self.assertEqual(found["read"]["ops"], 6)
        self.assertIn("last of 2 reports", found["notes"][0])

    def test_a_report_that_is_cut_off_is_left_out(self):
        cut = calls(REPORT, Read=600)[:REPORT.index("Read BandWidth")]
        found = self.read(REPORT + cut)
        self.assertEqual(found["read"]["ops"], 4)
        self.assertIn("cut off", found["notes"][0])
        (self.dir / "input").write_text(cut)
        self.refused("analyze input", says="cut off.*gds_stats -p PID")

    def test_repeats_are_grouped_and_codes_kept_apart(self):
        text = "".join(line(f"IOCTL failed io-type 0 ret {code} expected {size} at 0x7f{size:x}")
                       for size in range(5000) for code in (-5, -22))
        text += line("Inc-bar-usage failed: size 9 remaining bytes 1") + line("odd, error: 5030")
        bar, transfer, other = self.read(text)["errors"]
        self.assertIn("BAR1", bar["cause"])
        self.assertEqual([(each["count"], each["first_line"], each["code_text"])
                          for each in transfer["messages"]],
                         [(5000, 1, "Input/output error"), (5000, 2, "Invalid argument")])
        self.assertEqual(other["messages"][0]["code"], 5030)
        if (BUILD / "standin").exists():
            self.assertEqual(other["messages"][0]["code_text"], "internal error")

    def test_endless_kinds_of_message_are_counted_in_bounded_room(self):
        (other,) = self.read("".join(line(f"kind{i}") for i in range(3000)))["errors"]
        self.assertEqual((other["count"], len(other["messages"])), (3000, 1001))

    def test_files_as_they_are_really_saved(self):
        def essence(text):
            found = self.read(text)
            return found["counters"], found["path"]["route"], len(found["errors"])

        for clean in LOG, OLD_REPORT:
            for text in ["\ufeff" + clean.replace("\n", "\r\n"), clean.rstrip(), "\0" * 999 + clean,
                         clean.replace("\n", "\n\n    "), clean + "x" * MIB, clean.replace(" ", "\xa0"),
                         clean.replace("\n", "\r"), (clean + "x\n" * MIB).replace("\n", "\r"),
                         re.sub(r"(STATS|pid|\d+)", "\x1b[01;31m\x1b[K\\1\x1b[m\x1b[K", clean)]:
                self.assertEqual(essence(text), essence(clean))

    def test_a_pipe(self):
        for text in LOG, OLD_REPORT:
            self.assertEqual(self.result("analyze -", input=text), {**self.read(text), "file": "-"})

    def test_a_message_cannot_steer_the_terminal(self):
        self.read(line("bad \x1b[2J name ").encode().replace(b"name", b"\xff"))
        self.assertIn("bad ?[2J ?", self.gpuio("analyze input").stdout)
