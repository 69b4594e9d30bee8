"""What a run shows: the line, the JSON and the CSV agree, and say what was done."""

import csv
import io
import json
import os
import pty
import re
import shlex

import pattern
from harness import GPU_ENGINES, HOST_ENGINES, MIB, Case, in_memory

UNITS = {"ns": 1, "us": 1e3, "ms": 1e6, "s": 1e9, "B/s": 1, "KiB/s": 2**10, "MiB/s": 2**20,
         "GiB/s": 2**30}


class Output(Case):
    def setUp(self):
        super().setUp()
        (self.dir / "data").write_bytes(pattern.data(MIB))

    def assert_shows(self, line, expression, value):
        number, unit = re.search(expression, line).groups()
        self.assertAlmostEqual(float(number) * UNITS[unit] / value, 1, delta=0.01, msg=line)

    def test_json_to_dev_stdout_is_not_mixed_with_text(self):
        self.assertIsInstance(json.loads(self.gpuio("topo --json /dev/stdout").stdout)["gpus"], list)

    def test_the_line_the_json_and_the_csv_agree(self):
        done = self.gpuio("run --file data --bs 4k --engine io_uring --depth 8 --json result.json",
                          "--csv result.csv")
        (line,) = done.stdout.splitlines()
        read = self.saved()["points"][0]["runs"][0]["read"]
        (row,) = csv.DictReader(io.StringIO((self.dir / "result.csv").read_text()))
        self.assert_shows(line, r"([\d.]+) (\w+/s)", read["bytes_per_second"])
        for key in ("mean", "p50", "p99", "p99.9", "max"):
            self.assert_shows(line, rf"{re.escape(key)} +([\d.]+) (\w+)", read["latency_ns"][key])
            self.assertAlmostEqual(float(row[f"{key}_ns"]) / read["latency_ns"][key], 1)
        self.assertRegex(line, r"IOPS.*depth [\d.]+/8.*cpu [\d.]+.*path host")
        self.assertEqual((int(row["bytes"]), int(row["ops"])), (MIB, 256))

    @in_memory
    def test_the_histogram_and_the_series_add_up_to_the_totals(self):
        run = self.one_run("--file data --bs 4k --threads 2 --runtime 200ms --interval 50ms",
                           "--warmup 50ms")
        read = run["read"]
        counts = [int(bucket.split(":")[1]) for bucket in read["histogram"].split()]
        self.assertEqual(sum(counts), read["latency_ns"]["samples"])
        self.assertEqual(sum(step["read"]["ops"] for step in run["series"]), read["ops"])
        self.assertAlmostEqual(run["seconds"], 0.2)

    def test_each_gpu_has_its_figures(self):
        self.use_gpu(gpus=3)
        for engine in GPU_ENGINES:
            with self.subTest(engine):
                done = self.gpuio("run --file data --bs 64k --gpu 0+2 --threads 4 --verify",
                                  "--json result.json --engine", engine)
                gpus = self.saved()["points"][0]["runs"][0]["gpus"]
                self.assertEqual([(gpu["index"], gpu["read"]["bytes"]) for gpu in gpus],
                                 [(0, MIB // 2), (2, MIB // 2)])
                self.assertRegex(done.stdout, r"(?is)gpu ?0.*B/s.*gpu ?2.*B/s")

    def test_a_name_stays_one_cell(self):
        name = 'a,"b"\nc'
        text = self.gpuio("run --file data --csv - --name", [name]).stdout
        (row,) = csv.DictReader(io.StringIO(text))
        self.assertEqual(row["point"], name)

    def test_repeats(self):
        (point,) = self.result("run --file data --repeat 3")["points"]
        self.assertEqual([run["read"]["bytes"] for run in point["runs"]], [MIB] * 3)

    def test_progress_and_colour_only_on_a_terminal(self):
        job = "run --file data --runtime 300ms"
        done = self.gpuio(job)
        self.assertNotRegex(done.stdout + done.stderr, "[\x1b\r]")
        self.env.update(TERM="xterm", NO_COLOR="1")
        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        self.addCleanup(os.close, theirs)
        self.finish(self.start(job, stderr=theirs), 0)
        shown = os.read(ours, MIB).decode()
        self.assertIn("\r", shown.replace("\r\n", "\n"))
        self.assertNotRegex(shown, r"\x1b\[[\d;]+m")

    def test_engines_says_why_one_cannot_run(self):
        lines = {line.split()[0]: line for line in self.gpuio("engines").stdout.splitlines()
                 if line.strip()}
        for engine in HOST_ENGINES:
            self.assertIn("ready", lines[engine])
        for engine in GPU_ENGINES:
            self.assertNotIn("ready", lines[engine])

    def test_the_examples_of_the_help_are_valid(self):
        examples = re.findall(r"^ +gpuio (run --.*)", self.gpuio("run --help").stdout, re.M)
        self.assertGreater(len(examples), 1)
        for example in examples:
            with self.subTest(example):
                self.gpuio(shlex.split(example, comments=True), "--dry-run")
