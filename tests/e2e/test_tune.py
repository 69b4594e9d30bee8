"""--tune with real runs. tests/unit/procedure_test.c tests the search itself."""

import csv
import shlex
import signal
import statistics

from harness import GPU_ENGINES, HOST_ENGINES, MIB, Case

TUNE = "run --tune --file data --size 1m --bs 64k --loops 1"
NARROW = "--threads 1,2 --depth 1,2"


def setting(point):
    options = point["jobs"][0]["options"]
    return options["engine"], options["threads"], options["depth"]


def steps(result):
    return [point for point in result["points"] if not point["name"].endswith(" again")]


def engines(result):
    return {setting(point)[0] for point in result["points"]}


class Search(Case):
    def test_the_winner_is_measured_again_and_its_command_repeats_it(self):
        done = self.gpuio(TUNE, NARROW, "--json result.json --csv result.csv")
        result = self.saved()
        (search,) = result["tune"]
        self.assertEqual(search["points"], list(range(len(result["points"]))))
        winner = result["points"][search["winner"]["point"]]
        self.assertEqual(len(winner["runs"]), 3)
        self.assertIn(setting(winner), map(setting, steps(result)))
        self.assertEqual(search["winner"]["bytes_per_second"], statistics.median(
            run["read"]["bytes_per_second"] for run in winner["runs"]))
        command = done.stdout.splitlines()[-1]
        self.assertEqual(command, search["winner"]["command"])
        (again,) = self.result(shlex.split(command)[1:])["points"]
        self.assertEqual(again["jobs"][0]["options"], {**winner["jobs"][0]["options"], "repeat": 1})
        with open(self.dir / "result.csv", newline="") as rows:
            self.assertEqual(len(list(csv.DictReader(rows))),
                             sum(len(point["runs"]) for point in result["points"]))

    def test_a_section_keeps_what_it_fixes(self):
        (self.dir / "job.ini").write_text("size=1m\nloops=1\nengine=psync\nthreads=1,2\n"
                                          "[fixed]\nfile=a\nthreads=3\n[open]\nfile=b\n")
        result = self.result("run job.ini --tune")
        self.assertEqual([[job["options"]["threads"] for job in point["jobs"]]
                          for point in steps(result)], [[3, 1], [3, 2]])

    def test_engines_with_different_destinations_never_compete(self):
        one = "--threads 1 --depth 1"
        self.assertEqual(engines(self.result(TUNE, one)), set(HOST_ENGINES))
        self.use_gpu(gpus=1)
        self.assertEqual(engines(self.result(TUNE, one)), set(GPU_ENGINES))
        self.assertEqual(engines(self.result(TUNE, one, "--engine psync,gds,bounce")),
                         {"gds", "bounce"})
        self.assertEqual(engines(self.result(TUNE, one, "--memory mmap")), set(HOST_ENGINES))

    def test_a_point_that_cannot_run_is_skipped(self):
        self.use_gpu(gpus=1)
        result = self.result(TUNE, "--engine gds-batch --threads 1 --depth 1,512")
        self.assertIn("a cuFile batch holds", result["points"][1]["reason"])
        self.assertIn("--depth 1 ", result["tune"][0]["winner"]["command"])

    def test_an_interrupt_keeps_the_points_and_names_no_winner(self):
        process = self.start(TUNE, "--loops 1000000 --runtime 200ms --json result.json")
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        self.assertNotIn("winner", self.finish(process, 130).stdout)
        self.assertEqual(self.saved()["points"][0]["status"], "ok")
        self.assertIsNone(self.saved()["tune"][0]["winner"])


class Files(Case):
    def test_each_file_is_laid_out_once_and_in_full_also_for_writes(self):
        done = self.gpuio("run --tune --dir d --size 1m --rw write --bs 4k --ops 1 --threads 1,2",
                          "--depth 1")
        self.assertEqual([line.split()[3] for line in done.stderr.splitlines()
                          if "laying out" in line], ["d/gpuio.0,", "d/gpuio.1,"])
        self.assertEqual(self.one_run("--dir d --threads 2")["read"]["bytes"], 2 * MIB)

    def test_every_point_keeps_to_the_size_of_the_first(self):
        self.gpuio("run --dir d --size 2m")
        result = self.result("run --tune --dir d --loops 1 --engine psync --threads 1,2")
        self.assertEqual({point["jobs"][0]["options"]["size"] for point in result["points"]},
                         {2 * MIB})
        self.assertIn("--size 2m", result["tune"][0]["winner"]["command"])

    def test_the_data_of_others_is_never_written(self):
        (self.dir / "d").mkdir()
        (self.dir / "d" / "gpuio.1").write_text("mine")
        write = "run --tune --size 1m --rw write --loops 1 --engine psync"
        self.refused(write, "--file d/gpuio.1 --json result.json", says="--overwrite")
        self.assertIn("--overwrite", self.result(write, "--dir d")["points"][1]["reason"])
        self.assertEqual((self.dir / "d" / "gpuio.1").read_text(), "mine")

    def test_a_dry_run_shows_the_space_and_where_the_search_starts(self):
        done = self.refused("run --tune --dir d --dry-run", code=0,
                            says="tuning engine io_uring, libaio, psync; threads 1 to 128; depth 1 to 1024")
        self.assertIn("io_uring, read of 1 MiB, 1 thread at depth 1, 1.00 s over 1 GiB", done.stdout)

    def test_refusals(self):
        for words, says in {
            "--engine psync,null": "null engine",
            "--engine psync --threads 1 --depth 1": "nothing to search",
            "--engine psync --depth 4": "synchronous",
            "--resume old.json": "cannot --resume",
            "--matrix": "tune first",
            "quick": "several phases",
        }.items():
            with self.subTest(words):
                self.refused(TUNE, "--json result.json", words, says=says)
        self.refused(TUNE, "--json result.json --engine gds,bounce", code=4, says="needs a GPU")
