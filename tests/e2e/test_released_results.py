"""Results and traces that gpuio 0.1.0 wrote open whole. The fixtures must never be written anew."""

import csv
import gzip
import json
import re
import shutil
import socket
import unittest

from browser import CHROMIUM, Browser
from harness import FIXTURES, KIB, Case, warning_codes
from ranks import RanksCase

RESULTS, TRACES = FIXTURES / "results-0.1", FIXTURES / "traces-0.1"
NAMES = ["run", "write", "sweep", "tune", "mpi", "check", "import", "mixed-settings", "killed"]
RUN = "run --dir d --size 256k --bs 64k --engine psync --direct off"


class Released:
    def setUp(self):
        super().setUp()
        shutil.copytree(RESULTS, self.dir, dirs_exist_ok=True)
        (self.dir / "killed.json").write_bytes(gzip.decompress((RESULTS / "killed.json.gz").read_bytes()))

    def stored_points(self, name):
        """With the runs of the journal, if there is one."""
        points = self.saved(f"{name}.json")["points"]
        journal = self.dir / f"{name}.json.journal"
        for line in journal.read_text().splitlines() if journal.exists() else []:
            entry = json.loads(line)
            points[entry["point"]]["runs"].append(entry["run"])
        return points

    def stored_runs(self, name):
        return [run for point in self.stored_points(name) for run in point["runs"]]

    def move_to_this_host(self, name):
        """A result resumes only on its own host."""
        path = self.dir / f"{name}.json"
        path.write_text(re.sub(r'("host": *)"example"', rf'\1"{socket.gethostname()}"', path.read_text()))

    def assert_resumes(self, name, words, runs):
        self.move_to_this_host(name)
        before = self.stored_points(name)
        self.gpuio(words, f"--resume {name}.json")
        after = self.saved(f"{name}.json")["points"]
        self.assertEqual([run["status"] for point in after for run in point["runs"]], ["ok"] * runs)
        for point, old in zip(after, before, strict=True):
            self.assertEqual(point["runs"][:len(old["runs"])], old["runs"])


class Results(Released, Case):
    def test_import_keeps_every_run(self):
        for name in NAMES:
            with self.subTest(name):
                points = self.result(f"import {name}.json --csv {name}.csv")["points"]
                runs = self.stored_runs(name)
                self.assertTrue(runs)
                self.assertEqual([run for point in points for run in point["runs"]], runs)
                with open(self.dir / f"{name}.csv", newline="") as rows:
                    self.assertEqual([int(row["bytes"]) for row in csv.DictReader(rows) if row["bytes"]],
                                     [run[way]["bytes"] for run in runs for way in ("read", "write") if run[way]])

    def test_compare_counts_every_run(self):
        for name in NAMES:
            with self.subTest(name):
                done = self.gpuio(f"compare {name}.json {name}.json --json -", code=None)
                self.assertIn(done.returncode, (0, 1), done.stderr)
                counted = [point["metrics"][0]["base_runs"] for point in json.loads(done.stdout)["points"]
                           if point["metrics"]]
                self.assertEqual(sum(counted), len(self.stored_runs(name)))

    @unittest.skipUnless(CHROMIUM, "chromium is not on PATH")
    def test_the_report_shows_every_run_and_warning(self):
        browser = Browser()
        self.addCleanup(browser.close)
        for name in NAMES:
            with self.subTest(name):
                self.gpuio(f"report {name}.json --html {name}.html")
                browser.open(self.dir / f"{name}.html")
                self.assertEqual(browser.problems(), [])
                runs = self.stored_runs(name)
                self.assertEqual(sum(browser.evaluate("MEASURED.map(point => point.runs)")), len(runs))
                text = browser.evaluate("document.querySelector('#all-points').textContent")
                for code in set().union(*map(warning_codes, runs)):
                    self.assertIn(code, text)

    def test_reads_resume(self):
        self.assert_resumes("run", f"{RUN} --runtime 120ms --interval 50ms --repeat 2", runs=2)
        self.assert_resumes("sweep", f"{RUN} --rw randread --bs 4k,64k --repeat 3", runs=6)

    def test_a_sweep_that_was_killed_resumes_from_its_journal(self):
        self.assert_resumes("killed", f"{RUN} --seed 1..250 --runtime 10ms", runs=250)

    def test_a_warning_that_has_been_retired_is_still_shown(self):
        self.move_to_this_host("mixed-settings")
        done = self.gpuio(RUN, "--engine io_uring --repeat 2 --resume mixed-settings.json")
        self.assertRegex(done.stdout, r"read-64k +2 .* mixed-settings")

    def test_runs_that_were_measured_otherwise_are_not_resumed(self):
        for name, words, why in [("write-once", "--rw write", "written data repeated"),
                                 ("write-once", "--rw write --fill once --json new.json", "written data repeated"),
                                 ("write", "--rw write --verify", "written data repeated"),
                                 ("warmup", "--warmup 10ms", "after --warmup")]:
            with self.subTest(words):
                self.refused(RUN, words, f"--repeat 3 --resume {name}.json",
                             says=f"cannot resume {re.escape(name)}.json: .*{why}.*start again")


class ResultOfRanks(Released, RanksCase):
    ranks = 2

    def test_it_resumes(self):
        self.assert_resumes("mpi", f"{RUN} --repeat 2", runs=2)


class Traces(Case):
    """`program` is from `gpuio trace`, and `run` from `gpuio run --trace`."""

    def test_analyze_finds_what_it_found_then(self):
        for name in "program", "run":
            with self.subTest(name):
                then = json.loads((TRACES / f"{name}.analysis.json").read_text())
                now = self.result("analyze", TRACES / f"{name}.trace")
                for key in "complete", "dropped", "seconds", "read", "write", "apis", "slowest":
                    self.assertEqual(now[key], then[key], key)

    def test_replay_moves_every_byte(self):
        for name in "program", "run":
            with self.subTest(name):
                then = json.loads((TRACES / f"{name}.analysis.json").read_text())
                result = self.result("replay", TRACES / f"{name}.trace", f"--dir {name} --engine psync --flat-out")
                (run,) = result["points"][0]["runs"]
                moved = [run[way]["bytes"] for way in ("read", "write")]
                self.assertEqual(moved, [then[way]["bytes"] for way in ("read", "write")])
                self.assertEqual(sum(moved), 512 * KIB)
