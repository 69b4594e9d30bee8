"""Lists and ranges, the table that ends them, and --resume."""

import csv
import json
import re
import signal
import statistics

from harness import KIB, MIB, Case

SMALL = "run --file data --size 1m"
UNITS = {"B/s": 1, "KiB/s": KIB, "MiB/s": MIB, "GiB/s": 1 << 30, "TiB/s": 1 << 40}


def rates(point):
    return [run["read"]["bytes_per_second"] for run in point["runs"]]


def run_names(stdout):
    """The first column of the lines above the table."""
    return [re.split(r"  +", line)[0] for line in stdout.split("\n\n")[0].splitlines()]


class Values(Case):
    def swept(self, words):
        points = self.result("run --file data --dry-run", words)["points"]
        return [" ".join(point["swept"].values()) for point in points]

    def test_lists_and_ranges(self):
        for words, values in {
            "--bs 4k,64k,1m": "4k|64k|1m",
            "--bs 4k..20k": "4k|8k|16k",
            "--bs 512,4k..8k": "512|4k|8k",
            "--rw rw --read-percent 0..100:50": "0|50|100",
            "--gpu 1..3": "1|2|3",
            "--runtime 500ms..2s": "500ms|1s|2s",
            "--warmup 0,1s": "0|1s",
            "--verify on,off": "on|off",
            "--depth auto,4": "auto|4",
            "--rw read,write --threads 1,2": "read 1|read 2|write 1|write 2",
        }.items():
            with self.subTest(words):
                self.assertEqual(self.swept(words), values.split("|"))

    def test_a_path_is_not_split(self):
        (point,) = self.result("run --file a,b..c --dry-run")["points"]
        self.assertEqual(point["jobs"][0]["options"]["file"], "a,b..c")

    def test_a_bad_list_is_refused_before_any_point_runs(self):
        for words, says in {
            "--bs 4k,64q": "--bs: '64q'",
            "--bs 4k,": "empty",
            "--bs 1m..4k": "backwards",
            "--bs 4k...16k": "not a range",
            "--bs 4k..": "not a range",
            "--offset 0..1m": "needs a step",
            "--threads 1,000": "a comma starts another value",
            "--engine gds..bounce": "only numbers make a range",
            "--repeat 1,2": "cannot be swept",
            "--seed 1..1000 --threads 1..1000:1": "1000000 points",
        }.items():
            with self.subTest(words):
                self.refused(SMALL, words, says=says)

    def test_each_cufile_setting_reaches_the_library_of_its_point(self):
        self.use_gpu(gpus=1)
        points = self.result(SMALL, "--engine gds --cufile max_io_threads=2..4",
                             "--cufile max_direct_io_size_kb=1024,2048")["points"]
        seen = [{key.split(".")[-1]: value for key, value in point["runs"][0]["cufile"].items()}
                for point in points]
        self.assertEqual([(each["max_io_threads"], each["max_direct_io_size_kb"]) for each in seen],
                         [(2, 1024), (2, 2048), (4, 1024), (4, 2048)])

    def test_an_option_that_changes_nothing_is_named(self):
        for idle, working in {
            "--read-percent 70": "--rw read,randrw",
            "--align 4k": "--rw randread",
            "--fsync 1": "--rw write",
            "--end-fsync off": "--rw write",
            "--fill once": "--rw rw",
            "--data-format gdsio": "--verify",
            "--arrival poisson": "--rate-iops 10",
            "--host-engine psync": "--engine bounce",
            "--group 4k": "--engine psync,bounce",
            "--cufile max_io_threads=2": "--engine gds",
            "--observe-path off": "--engine auto",
            "--register off": "--engine io_uring",
        }.items():
            with self.subTest(idle):
                words = [SMALL, "--dry-run --engine psync", idle]
                self.assertIn(f"{idle.split()[0]} has no effect", self.gpuio(*words).stderr)
                self.assertNotIn("no effect", self.gpuio(*words, working).stderr)
        self.assertIn("--split has no", self.gpuio("run --dry-run --split off --dir d").stderr)
        self.assertNotIn("no effect", self.gpuio("run --dry-run --split off --file f").stderr)


class Running(Case):
    def test_repeats_are_interleaved(self):
        done = self.gpuio(SMALL, "--bs 64k,128k,256k --repeat 2")
        self.assertEqual(run_names(done.stdout), ["read-64k", "read-128k", "read-256k"] * 2)

    def test_a_file_is_laid_out_once_at_the_largest_size(self):
        done = self.gpuio("run --dir d --size 1m,3m,2m --threads 2,1 --json result.json")
        self.assertEqual(done.stderr.count("laying out"), 1)
        self.assertEqual([path.stat().st_size for path in (self.dir / "d").iterdir()],
                         [3 * MIB] * 2)
        self.assertEqual([point["runs"][0]["read"]["bytes"] // MIB
                          for point in self.saved()["points"]], [2, 1, 6, 3, 4, 2])

    def test_a_write_that_stops_early_leaves_no_holes_for_a_later_read(self):
        points = self.result(SMALL, "--bs 4k --ops 8 --rw write,randread")["points"]
        self.assertEqual([point["status"] for point in points], ["ok", "ok"])
        (self.dir / "data").unlink()
        self.assertNotIn("laying out", self.gpuio(SMALL, "--rw write,read").stderr)

    def test_what_cannot_run_is_skipped_with_the_reason(self):
        done = self.gpuio(SMALL, "--engine psync,gds --depth 1,4 --json result.json --csv r.csv")
        ran, deep, no_gpu, _ = self.saved()["points"]
        self.assertEqual([each["status"] for each in (ran, deep, no_gpu)],
                         ["ok", "skipped", "skipped"])
        self.assertIn("psync is synchronous", deep["reason"])
        self.assertIn("needs a GPU", no_gpu["reason"])
        for point in deep, no_gpu:
            self.assertIn(f"skipped: {point['name']}: {point['reason']}", done.stderr)
            self.assertRegex(done.stdout, rf"(?m)^{point['name']} .* skipped$")

    def test_a_sweep_of_which_nothing_can_run(self):
        self.refused(SMALL, "--engine gds,bounce", code=4, says="none of the 2 points")
        self.refused(SMALL, "--engine psync --depth 2,4", says="none of the 2 points")

    def test_a_gate_judges_each_point(self):
        done = self.gpuio(SMALL, "--bs 64k,1m --expect read.ops>1", code=1)
        self.assertRegex(done.stdout, r"(?m)^read-1m .*fails '--expect read.ops>1'")
        self.assertRegex(done.stdout, r"(?m)^best +read-64k:")
        self.assertNotIn("read-64k: --expect", done.stderr)


class Table(Case):
    def test_the_median_and_the_spread_are_those_of_the_runs(self):
        done = self.gpuio(SMALL, "--bs 4k,1m --repeat 3 --json result.json")
        heading, *rows = done.stdout.split("\n\n")[1].splitlines()
        for row, point in zip(rows, self.saved()["points"], strict=True):
            name, runs, number, unit, spread = row.split()[:5]
            middle = statistics.median(rates(point))
            self.assertEqual((name, runs), (point["name"], "3"))
            self.assertAlmostEqual(float(number) * UNITS[unit] / middle, 1, delta=0.01)
            self.assertAlmostEqual(float(spread.strip("±%")),
                                   (max(rates(point)) - min(rates(point))) / middle * 50, delta=0.06)
            self.assertEqual(row.index("%"), heading.index("spread") + len("sprea"))

    def rank(self, words, figures):
        """The table of a finished sweep whose points are given these rates and cores."""
        self.gpuio(SMALL, words, "--json result.json")
        result = self.saved()
        for point, (rate, cores) in zip(result["points"], figures, strict=True):
            point["runs"][0]["read"]["bytes_per_second"] = rate
            point["runs"][0]["cpu"]["cores"] = cores
        (self.dir / "result.json").write_text(json.dumps(result))
        return self.gpuio(SMALL, words, "--resume result.json").stdout

    def test_the_best_and_the_cheapest_near_it(self):
        text = self.rank("--threads 1,2,4,8", [(940, 0.5), (960, 2), (990, 3), (1000, 8)])
        self.assertRegex(text, r"(?m)^best +read-1m threads=8:")
        self.assertRegex(text, r"(?m)^cheapest within 5% +read-1m threads=2:")

    def test_only_points_with_one_destination_compete(self):
        self.use_gpu(gpus=1)
        text = self.rank("--bs 64k,1m --engine gds,bounce,psync,null",
                         [(rate, 1) for rate in (100, 150, 700, 8000, 400, 200, 800, 9000)])
        self.assertRegex(text, r"(?m)^best \(GPU\) +read-1m engine=gds:")
        self.assertRegex(text, r"(?m)^best \(host\) +read-1m engine=psync:")
        self.assertRegex(text, r"(?m)^fastest engine.*\nread-64k engine=bounce +\+50% +gds\n"
                               r"read-1m engine=gds +\+100% +bounce\n\n")


class Resume(Case):
    SWEEP = SMALL + " --bs 64k..256k --repeat 3 --runtime 150ms"

    def cut_short(self, number, code):
        """Returns the finished runs of each point."""
        process = self.start(self.SWEEP, "--json result.json")
        for _ in range(4):
            process.stdout.readline()
        process.send_signal(number)
        self.finish(process, code)
        return [[run for run in point["runs"] if run["status"] == "ok"]
                for point in self.saved()["points"]]

    def check_resumes(self, kept):
        count = sum(map(len, kept))
        self.assertGreaterEqual(count, 4)
        done = self.gpuio(self.SWEEP, "--resume result.json --csv all.csv")
        self.assertEqual(run_names(done.stdout),
                         (["read-64k", "read-128k", "read-256k"] * 3)[count:])
        for point, earlier in zip(self.saved()["points"], kept, strict=True):
            self.assertEqual([run["status"] for run in point["runs"]], ["ok"] * 3)
            self.assertEqual(point["runs"][:len(earlier)], earlier)
        with open(self.dir / "all.csv", newline="") as rows:
            self.assertEqual(len(list(csv.DictReader(rows))), 9)

    def test_after_a_kill(self):
        self.check_resumes(self.cut_short(signal.SIGKILL, -signal.SIGKILL))

    def test_after_an_interrupt(self):
        self.check_resumes(self.cut_short(signal.SIGINT, 130))

    def test_more_values_and_repeats_add_only_the_missing_runs(self):
        self.gpuio(SMALL, "--bs 64k --resume result.json")
        done = self.gpuio(SMALL, "--bs 1m,64k --repeat 2 --resume result.json")
        self.assertEqual(run_names(done.stdout), ["read-1m", "read-1m", "read-64k"])

    def test_runs_of_other_points_are_never_lost(self):
        self.gpuio(SMALL, "--bs 64k,1m --json result.json")
        for output in "", "--json ./result.json":
            self.refused(SMALL, "--bs 64k --resume result.json", output, says="would be lost")
        before = self.saved()
        (point,) = self.result(SMALL, "--bs 64k --resume result.json")["points"]
        self.assertEqual((point["runs"], self.saved()), (before["points"][0]["runs"], before))

    def test_a_dry_run_counts_what_is_left(self):
        self.gpuio(SMALL, "--bs 64k,1m --json result.json")
        done = self.refused(SMALL, "--bs 64k,1m --repeat 3 --resume result.json --dry-run", code=0)
        self.assertIn("2 points, 4 runs", done.stdout)

    def test_runs_from_another_host_are_refused(self):
        self.gpuio(SMALL, "--json result.json")
        result = self.saved()
        result["system"]["host"] = "elsewhere"
        (self.dir / "result.json").write_text(json.dumps(result))
        self.refused(SMALL, "--repeat 2 --resume result.json", says="another host, elsewhere")

    def test_a_trial_that_chooses_another_engine_is_refused(self):
        job = "run --file data --size 1m --bs 64k"
        for first, then, engine in ("nvfs", "compat", "gds"), ("compat", "nvfs", "bounce"):
            self.use_gpu(route=first)
            self.gpuio(job, "--json result.json")
            self.gpuio(job, "--repeat 2 --resume result.json")
            self.use_gpu(route=then)
            for _ in range(2):
                done = self.gpuio(job, "--repeat 3 --resume result.json", code=2)
                self.assertIn(f"its runs had --engine {engine},", done.stderr)
                self.assertEqual(len(self.saved()["points"][0]["runs"]), 2)

    def test_runs_with_other_defaults_are_refused(self):
        self.gpuio(SMALL, "--json result.json")
        self.gpuio(SMALL, "--repeat 2 --resume result.json")
        result = self.saved()
        result["points"][0]["jobs"][0]["options"]["depth"] += 1
        (self.dir / "result.json").write_text(json.dumps(result))
        self.refused(SMALL, "--repeat 3 --resume result.json",
                     says=r"its runs had --depth \d+, and gpuio now chooses \d+; .* start again")

    def test_what_is_no_result_is_kept(self):
        (self.dir / "notes.json").write_text('{"mine": true}')
        self.refused(SMALL, "--resume notes.json", says="not a gpuio result")
