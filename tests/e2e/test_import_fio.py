"""What fio's JSON leaves to be worked out: groups, clients, jobs in turn and syncs."""

import csv
import json
import shutil
import subprocess
import unittest

from harness import KIB, MIB
from made_up import FilesCase
from test_import import fio_json, fio_record

needs_fio = unittest.skipUnless(shutil.which("fio"), "fio is not installed")


class FioCase(FilesCase):
    def real(self, job, kind="json"):
        """Runs the job file, whose lines are given with spaces between them."""
        self.save("job.fio", job.replace(" ", "\n"))
        return subprocess.check_output(["fio", f"--output-format={kind}", "job.fio"], cwd=self.dir, text=True)

    def point(self, text):
        (only,) = self.result("import", self.save("fio.json", text))["points"]
        return only

    def one(self, text):
        (run,) = self.point(text)["runs"]
        return run


def group(read_rate, **options):
    """A reader and a writer under group_reporting, which has the options of the last."""
    record = fio_record(rate=read_rate)
    return fio_json({**record, "job options": {"rw": "write", **options},
                     "write": fio_record(rate=8 * MIB)["read"]})


class ReadBack(FioCase):
    def test_a_drop_in_the_reads_of_a_group_regresses(self):
        for options in {}, {"verify": "0"}, {"verify": "md5", "runtime": "1"}:
            for name, rate in ("base", 32 * MIB), ("new", 4 * MIB):
                self.save(name, "".join(group(rate + i, **options) for i in range(6)))
            (only,) = self.result("compare base new", code=1)["points"]
            self.assertEqual((only["metrics"][0]["name"], only["verdict"]), ("read.bw", "regressed"))

    @needs_fio
    def test_real_readers_count_and_real_read_backs_do_not(self):
        sections = "[r] rw=read size=2m [w] rw=write size=1m"
        for job, read in ((f"[global] group_reporting {sections}", 2 * MIB),
                          (f"[global] group_reporting {sections} verify=md5", 3 * MIB),
                          (f"{sections} verify=md5", 2 * MIB)):
            figures = self.one(self.real(job))["read"]
            self.assertEqual((figures["bytes"], figures.get("readback")), (read, None), job)
        for more in "norandommap", "numjobs=2 group_reporting", "verify_backlog=16 time_based runtime=100ms":
            self.assertIs(self.one(self.real(f"[w] rw=randwrite size=1m verify=md5 {more}"))["read"]["readback"], True)

    def test_the_read_back_of_gpuios_own_fio_json_is_one(self):
        text = self.gpuio("run --file f --size 1m --rw write --verify --format fio-json").stdout
        self.assertIs(self.one(text)["read"]["readback"], True)


def clients(*sizes, starts=None):
    records = [fio_record(rate=MIB, hostname=f"h{i}", port=8765, job_start=starts and starts[i])
               for i in range(len(sizes))]
    shared = [{"hostname": f"h{i}", "port": 8765, "bs": size, "direct": "1"} for i, size in enumerate(sizes)]
    return json.dumps({"fio version": "fio-3.41", "global options": shared, "client_stats": records})


class Globals(FioCase):
    def test_each_client_has_its_own(self):
        (job,) = self.point(clients("64k", "64k"))["jobs"]
        self.assertEqual((job["options"]["bs"], job["options"]["direct"], job["fio_options"]),
                         (64 * KIB, "on", {"clients": "2"}))
        self.assertEqual([job["options"]["bs"] for job in self.point(clients("64k", "1m"))["jobs"]], [64 * KIB, MIB])

    def test_clients_add_up_whatever_their_clocks_say(self):
        run = self.one(clients("4k", "4k", starts=(10**12, 10**12 + 3_600_000)))
        self.assertEqual(run["read"]["bytes_per_second"], 2 * MIB)

    @needs_fio
    def test_a_value_that_sections_disagree_on_is_not_guessed(self):
        text = self.real("[global] ioengine=null size=1m bs=64k direct=0 [a] [global] size=1m bs=4k direct=1 [b]")
        options = self.point(text)["jobs"][0]["options"]
        self.assertEqual((options["bs"], options["direct"], options["size"]), ("64k or 4k", "0 or 1", MIB))


class InTurn(FioCase):
    CHAIN = "ioengine=null bs=64k size=2m rate=32m [a] [b] wait_for=a [c] wait_for=b"

    def test_the_starts_of_jobs_decide_what_adds_up(self):
        for starts, seconds in ((0, 0, 0), 2), ((0, 2, 4), 6), ((0, 1, 60), 5):
            records = [fio_record(f"j{i}", rate=MIB, seconds=2, job_start=10**12 + 1000 * start)
                       for i, start in enumerate(starts)]
            run = self.one(fio_json(*records))
            self.assertEqual(run["seconds"], seconds)
            self.assertAlmostEqual(run["read"]["bytes_per_second"], 6 * MIB / seconds, delta=1)
            self.assertAlmostEqual(run["read"]["iops"], 6 * 256 / seconds)

    @needs_fio
    def test_real_jobs_in_turn_are_no_faster_than_the_fastest(self):
        text = self.real("[global] " + self.CHAIN)
        fastest = max(job["read"]["bw_bytes"] for job in json.loads(text)["jobs"])
        self.assertLessEqual(self.one(text)["read"]["bytes_per_second"], fastest + 1)

    def test_a_late_start_counts_where_fio_records_no_starts(self):
        late = {**fio_record("b", rate=MIB, seconds=2), "job options": {"startdelay": "5"}}
        run = self.one(fio_json(fio_record("a", rate=MIB, seconds=2), late))
        self.assertEqual(run["read"]["bytes_per_second"], MIB)

    @needs_fio
    def test_a_group_that_fio_added_up_in_turn_gives_no_figure(self):
        only = self.point(self.real("[global] group_reporting " + self.CHAIN))
        self.assertEqual((only["status"], only["runs"]), ("skipped", []))
        self.assertIn("wait_for", only["reason"])


class Syncs(FioCase):
    WAL = "[wal] rw=write ioengine=sync fdatasync=1 size=46000 bs=2300"

    @needs_fio
    def test_real_sync_latency_is_imported(self):
        text = self.real(self.WAL)
        theirs, ours = json.loads(text)["jobs"][0]["sync"]["lat_ns"], self.one(text)["fsync"]
        self.assertEqual((ours["ops"], ours["latency_ns"]["p99"]), (theirs["N"], theirs["percentile"]["99.000000"]))
        self.assertRegex(self.gpuio("import fio.json --csv c").stdout, r"fsync +- ")
        with open(self.dir / "c", newline="") as table:
            self.assertEqual(int(next(csv.DictReader(table))["fsync_p99_ns"]), ours["latency_ns"]["p99"])
        clones = self.one(self.real(self.WAL + " numjobs=2", "json+"))["fsync"]
        self.assertEqual(clones["ops"], 2 * theirs["N"])
        self.assertGreater(clones["latency_ns"]["p99"], 0)

    def test_slower_syncs_regress(self):
        for name, p99 in ("base", 10**6), ("new", 7 * 10**6):
            sync = {"total_ios": 204, "lat_ns": {"min": 1, "max": 10**7, "mean": 10**6, "N": 204,
                                                 "percentile": {"99.000000": p99}}}
            self.save(name, fio_json(fio_record(sync=sync)) * 6)
        (only,) = self.result("compare base new", code=1)["points"]
        self.assertEqual([each["name"] for each in only["metrics"] if each["verdict"] == "regressed"], ["fsync.p99"])

    def test_fio_json_has_each_jobs_sync_latency(self):
        self.save("job.fio", f"{self.WAL} {self.WAL.replace('wal', 'other')}".replace(" ", "\n"))
        text = self.gpuio("run job.fio --format fio-json --json result.json").stdout
        for record, job in zip(json.loads(text)["jobs"], self.saved()["points"][0]["runs"][0]["jobs"], strict=True):
            self.assertEqual((record["sync"]["total_ios"], record["sync"]["lat_ns"]["percentile"]["99.000000"]),
                             (job["fsync"]["ops"], job["fsync"]["latency_ns"]["p99"]))
