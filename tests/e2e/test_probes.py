"""The bpftrace recipes, run for real on private copies of gpuio and of libcufile."""

import contextlib
import functools
import os
import re
import shutil
import subprocess
import tempfile

from harness import BUILD, GPUIO, KIB, PATIENCE_SECONDS, ROOT, Case, end_group

PROBE = ROOT / "scripts" / "probes" / "probe"
ATTACHED = "__BPFTRACE_NOTIFY_PROBES_ATTACHED"
MIXED = "--file data --size 4m --rw randrw --bs 64k --ops 300"


@functools.cache
def refusal():
    """Why bpftrace cannot attach here, or None. It uses no recipe, so a broken one fails."""
    if not shutil.which("bpftrace"):
        return "no bpftrace"
    with tempfile.TemporaryDirectory() as folder:
        program = f"uprobe:{shutil.copy(GPUIO, folder)}:main {{}} interval:ms:1 {{ exit(); }}"
        done = subprocess.run(["bpftrace", "-e", program], text=True, capture_output=True,
                              timeout=PATIENCE_SECONDS)
    return f"bpftrace cannot attach: {done.stderr.strip()}" if done.returncode else None


def ended(process):
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(timeout=1)
    return process.poll() is not None


def maps(text):
    """{"name[key]": count}, and for a histogram {"name[key]": {first bound: count}}."""
    found = {}
    for line in text.splitlines():
        if head := re.fullmatch(r"@(.*): *(\d*)", line):
            name = re.sub(r"(?<=\[)\d+, ur?e?t?probe:.*:", "", head[1])
            found[name] = int(head[2]) if head[2] else {}
        elif (bucket := re.match(r"\[(\w+).*?[\])] +(\d+) \|", line)) and bucket[2] != "0":
            found[name][bucket[1]] = int(bucket[2])
    return found


class Probes(Case):
    """Each run has one worker, since bpftrace may lose a count when two share a CPU."""

    def setUp(self):
        super().setUp()
        if refusal():
            self.skipTest(refusal())
        # A probe is on a file, and the other tests run the originals.
        self.copies = self.scratch(None)
        self.binary = shutil.copy(GPUIO, self.copies)

    def command(self, *words):
        return [self.binary, *super().command(*words)[1:]]

    def use_cufile(self, **standin):
        self.use_gpu(route="compat", **standin)
        self.library = self.copies / "libcufile.so.0"
        if not self.library.exists():
            # Stripped like the real one: bpftrace 0.17 aborts on the debugging information.
            subprocess.run(["strip", "-o", self.library, BUILD / "standin" / "libcufile.so.0"],
                           check=True)
        self.env["LD_LIBRARY_PATH"] = f"{self.copies}:{BUILD / 'standin'}"

    @contextlib.contextmanager
    def recipes(self, target, *names):
        """Afterwards, self.text is all that they printed, and self.maps its maps."""
        tracers = {}
        for index, name in enumerate(names):
            recipe, *rest = name.split()
            log = self.copies / f"{index}.txt"
            with log.open("w") as out:
                tracers[log] = subprocess.Popen([PROBE, recipe, target, *rest], stdout=out,
                                                stderr=out, env={**self.env, ATTACHED: "1"},
                                                start_new_session=True)
            self.addCleanup(end_group, tracers[log])
        for log, tracer in tracers.items():
            self.wait_until(lambda: ATTACHED in log.read_text() or tracer.poll() is not None,
                            "bpftrace had attached")
            self.assertIsNone(tracer.poll(), log.read_text())
        yield
        for tracer in tracers.values():
            tracer.terminate()
        for tracer in tracers.values():
            # bpftrace misses a signal that comes just before it waits.
            self.wait_until(lambda: ended(tracer) or tracer.terminate(), "bpftrace had ended")
        self.text = "".join(log.read_text() for log in tracers)
        self.maps = maps(self.text)

    def lay_out(self):
        self.gpuio("run --engine psync --file data --size 4m --rw write")

    def test_counts_of_gpuio_equal_the_result(self):
        self.lay_out()
        with self.recipes(self.binary, "gpuio/calls", "gpuio/sizes", "gpuio/gpus", "gpuio/latency",
                          "gpuio/unaligned", "gpuio/slow 0"):
            (point,) = self.result("run --engine psync --repeat 2", MIXED)["points"]
        for way in "read", "write":
            ops = sum(run[way]["ops"] for run in point["runs"])
            self.assertGreater(ops, 0)
            for name in f"{way}s_submitted", f"{way}s_completed":
                self.assertEqual(self.maps[name], ops, name)
            self.assertEqual(self.maps[f"total_{way}_bytes[-1]"],
                             sum(run[way]["bytes"] for run in point["runs"]))
            self.assertEqual(self.maps[f"{way}_bytes"], {"64K": ops})
            self.assertEqual(sum(self.maps[f"{way}_us"].values()), ops)
        self.assertEqual([self.maps[name] for name in ("slow", "requests", "unaligned")],
                         [600, 600, 0])
        self.assertRegex(self.text, r"GPU -1: read of 65536 bytes at \d+ took \d+ us in .*data")

    def test_short_transfers_count_once_and_on_their_gpu(self):
        self.lay_out()
        self.use_cufile(gpus=2, short=1)
        with self.recipes(self.binary, "gpuio/calls", "gpuio/gpus", "gpuio/slow 60000000"):
            self.gpuio("run --engine gds --gpu 1 --file data --bs 64k")
        self.assertEqual([self.maps[name] for name in
                          ("reads_submitted", "reads_completed", "total_read_bytes[1]")],
                         [64, 64, 4096 * KIB])
        self.assertNotIn("took", self.text)

    def test_a_failure_shows_its_code(self):
        self.lay_out()
        self.use_cufile(fail_at=3, fail_code=5030)
        with self.recipes(self.binary, "gpuio/failures"):
            self.gpuio("run --engine gds --file data --bs 64k", code=3)
        self.assertEqual(self.maps, {"failures[5030]": 1})
        self.assertIn(f"read of 65536 bytes at {128 * KIB} failed with 5030", self.text)
        with self.recipes(self.library, "cufile/failures"):
            self.gpuio("run --engine gds --file data --bs 64k", code=3)
            self.gpuio("run --engine gds-batch --file data --bs 64k", code=3)
        self.assertRegex(self.text, r"@failed_entries\[\d+, 5030\]: 1\n")
        self.assertEqual(self.maps["failed_calls[cuFileRead, 5030]"], 1)

    def test_counts_of_libcufile_equal_the_result(self):
        self.lay_out()
        self.use_cufile()
        with self.recipes(self.library, "cufile/calls", "cufile/sizes", "cufile/unaligned",
                          "cufile/latency", "cufile/slow 0"):
            runs = [self.one_run(MIXED, "--engine", engine)
                    for engine in ("gds", "gds-stream", "gds-batch")]
        for way in "read", "write":
            sync, stream, batch = (run[way]["ops"] for run in runs)
            self.assertEqual(self.maps[f"calls[cuFile{way.title()}]"], sync)
            self.assertEqual(self.maps[f"calls[cuFile{way.title()}Async]"], stream)
            self.assertEqual(self.maps[f"{way}_bytes"], {"64K": sync + stream + batch})
            self.assertEqual(sum(self.maps[f"{way}_us"].values()), sync)
        for name in "sync_requests", "stream_requests", "batch_requests", "slow":
            self.assertEqual(self.maps[name], 300, name)
        self.assertNotRegex(self.text, r"_unaligned: [1-9]")

    def test_unaligned_requests(self):
        self.lay_out()
        self.use_cufile()
        with self.recipes(self.library, "cufile/unaligned"):
            for engine in "gds", "gds-stream", "gds-batch":
                self.gpuio("run --file data --bs 1000 --ops 20 --engine", engine)
        self.assertEqual([self.maps[f"{kind}_unaligned"] for kind in ("sync", "stream", "batch")],
                         [20, 20, 20])
        with self.recipes(self.binary, "gpuio/unaligned"):
            self.gpuio("run --file data --bs 1000 --ops 20 --engine psync")
        self.assertEqual(self.maps, {"requests": 20, "unaligned": 20})

    def test_registration_in_a_loop(self):
        source = self.dir / "loop.c"
        source.write_text("int cuFileBufRegister(void *at) { return !at; }\n"
                          "int cuFileBufDeregister(void *at) { return !at; }\n"
                          "int main(void) { char two[2]; for (int i = 0; i < 10; i++) {\n"
                          "cuFileBufRegister(two + i % 2); cuFileBufDeregister(two + i % 2); } }\n")
        subprocess.run(["cc", source, "-o", self.dir / "loop"], check=True)
        with self.recipes(self.dir / "loop", "cufile/registration"):
            subprocess.run([self.dir / "loop"], check=True)
        counts = {name.split("[")[0]: count for name, count in self.maps.items()}
        self.assertGreater(counts.pop("spent_ns"), 0)
        self.assertEqual(counts, {"registered": 10, "deregistered": 10, "registered_again": 8})

    def test_the_probes_inside_the_real_libcufile_attach(self):
        real = next(ROOT.glob(".deps/cuda/targets/*/lib/libcufile.so.1.17.*"), None)
        if not real:
            self.skipTest("no libcufile 1.17 in .deps")
        with self.recipes(shutil.copy(real, self.copies), "cufile/gpus", "cufile/bounce"):
            pass
        self.assertEqual(len(re.findall(r"Attaching \d+ probes", self.text)), 2, self.text)


class Launcher(Case):
    def test_bad_input_is_explained(self):
        for words, message in [([], "cufile/registration +Buffer"),
                               (["gpuio/calls", "absent"], "no file absent"),
                               (["gpuio/slow", GPUIO, "1ms"], "whole number of microseconds"),
                               (["cufile/calls", str(os.getpid())], "has not loaded libcufile")]:
            done = subprocess.run([PROBE, *words], cwd=self.dir, text=True, capture_output=True)
            self.assertRegex(self.checked(done, 2).stderr, message)
