"""scripts/benchmark and the results that it keeps. Nothing here judges a speed."""

import json
import re
import shutil
import subprocess
import sys

from harness import GPUIO, PATIENCE_SECONDS, ROOT, Case

MANUAL = ROOT / "docs" / "performance.md"


class Benchmark(Case):
    def benchmark(self, *words, code=0):
        argv = [sys.executable, ROOT / "scripts" / "benchmark", *words, "--gpuio", GPUIO,
                "--memory", self.dir, "--disk", self.dir, "--manual", self.dir / "manual.md"]
        return self.checked(subprocess.run(argv, env=self.env, text=True, capture_output=True,
                                           timeout=PATIENCE_SECONDS), code)

    def test_the_manual_has_the_tables_of_the_kept_results(self):
        bare = re.sub(r"(?s)(<!-- (?!end)\w+ -->\n).*?(<!-- end -->)", r"\1\2", MANUAL.read_text())
        self.assertLess(len(bare), len(MANUAL.read_text()) / 2)
        (self.dir / "manual.md").write_text(bare)
        self.benchmark()
        self.assertEqual((self.dir / "manual.md").read_text(), MANUAL.read_text())
        self.assertEqual((self.dir / "latency.svg").read_text(), MANUAL.with_name("latency.svg").read_text())

    def test_the_kept_results_open_whole(self):
        for path in (ROOT / "results").glob("*.json"):
            with self.subTest(path.name):
                kept, opened = (sum(len(point["runs"]) for point in result["points"]) for result in
                                (json.loads(path.read_text()), self.result("import", path)))
                self.assertEqual(opened, kept)

    def test_a_quick_row_is_the_ratio_of_its_two_lines_and_leaves_nothing(self):
        if not shutil.which("fio"):
            self.skipTest("fio is not installed")
        lines = self.benchmark("host", "--quick", "--only", "null").stdout.splitlines()
        ours, peer = (dict(zip(lines[0].split("|"), line.split("|"))) for line in lines[2:4])
        ours_rate, peer_rate = (float(row[" GiB/s "].split()[0]) for row in (ours, peer))
        ratio = float(ours[" Ratio "].strip("* "))
        self.assertAlmostEqual(ratio, ours_rate / peer_rate, delta=0.011 * (ratio + 1))
        self.assertEqual(self.snapshot(), {})

    def test_a_peer_that_fails_ends_it(self):
        done = self.benchmark("host", "--quick", "--only", "null", "--fio", "false", code=1)
        self.assertRegex(done.stderr, r"benchmark: false .*: exit 1")
        self.assertEqual(done.stdout, "")
