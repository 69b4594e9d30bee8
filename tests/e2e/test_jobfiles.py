"""Native job files, and the shipped jobs."""

from harness import FIXTURES, KIB, MIB, ROOT, Case

PHASES = FIXTURES / "jobs" / "phases.ini"


class JobFiles(Case):
    def write(self, text, name="job.ini"):
        (self.dir / name).write_bytes(text.encode())
        return name

    def plan(self, *words, **popen):
        points = self.result("run", *words, "--dry-run", **popen)["points"]
        return [(point["name"], [(job["name"], job["options"]) for job in point["jobs"]])
                for point in points]

    def options(self, text, *flags):
        ((_, ((_, options),)),) = self.plan(self.write(text), *flags)
        return options

    def test_phases_write_and_then_read_back(self):
        for folder in "ab":
            (self.dir / folder).mkdir()
        result = self.result("run", PHASES)
        self.assertEqual(result["labels"], {"site": "rack #4"})
        fill, *checks = [point["runs"][0] for point in result["points"]]
        self.assertEqual(fill["write"]["bytes"], 4 * MIB)
        self.assertEqual([(run["read"]["ops"], run["verified_bytes"]) for run in checks],
                         [(1024, 4 * MIB), (512, 4 * MIB)])

    def test_the_way_a_file_is_saved_does_not_matter(self):
        clean = PHASES.read_text()
        plain = [line for line in clean.splitlines() if '"' not in line]
        variants = {
            "crlf": clean.replace("\n", "\r\n"),
            "cr": clean.replace("\n", "\r"),
            "bom": "\ufeff" + clean,
            "no final newline": clean.rstrip(),
            "tabs": "\n".join(f"\t{line} \t" for line in clean.replace(" = ", "\t=\t").split("\n")),
            "from a web page": clean.replace(" = ", "\xa0=\xa0").replace("\n", "\n\xa0\xa0"),
            "tight": clean.replace(" = ", "="),
            "comments": clean.replace("\n", "  # why = not\n"),
            "case": "\n".join(line.upper() if line.startswith(("[global", "engine", "rw", "size", "bs",
                                                              "verify")) else line for line in plain)
                    .replace("[GLOBAL]", '[GLOBAL]\nLabel = "site=rack #4"'),
        }
        expected = self.plan(PHASES)
        for name, text in variants.items():
            with self.subTest(name):
                self.assertEqual(self.plan(self.write(text)), expected)

    def test_variables_and_quotes(self):
        self.env.update(DATA="/mnt/a b", EMPTY="", HOME="/home/me")
        for typed, value in {
            "${DATA}/x": "/mnt/a b/x", "$DATA/x": "/mnt/a b/x", "${NOPE:-/d}": "/d", "~/x": "/home/me/x",
            "${EMPTY:-${DATA}}": "/mnt/a b", "'$DATA # x'": "$DATA # x", r'"\$a \"b\" "': '$a "b" ',
            "a#1,b": "a#1,b",
        }.items():
            with self.subTest(typed):
                self.assertEqual(self.options(f"[j]\nfile = {typed}\n")["file"], value)

    def test_flags_override_sections_and_sections_the_global(self):
        options = self.options("bs = 4k\nthreads = 2\nsize = 8m\n[j]\ndir = a\nbs = 8k\nthreads = 3\n",
                               "--threads 5 --file f")
        self.assertEqual([options[key] for key in ("size", "bs", "threads", "file", "dir")],
                         [8 * MIB, 8 * KIB, 5, "f", None])

    def test_errors_give_the_file_the_line_and_the_remedy(self):
        for line, says in {
            "thraeds = 4": "job.ini:3: thraeds: .*'threads'",
            "numjobs = 4": "job.ini:3: numjobs: .*'threads'",
            "bs = 4q": "job.ini:3: bs: '4q'",
            "bs": "job.ini:3: bs: .*needs a value",
            "bs 4k": "job.ini:3: expected KEY = VALUE",
            "size = ${NOPE}": "job.ini:3: size: .*NOPE is not set",
            "size = ${NOPE": "job.ini:3: size: write a variable",
            'phase = "a': 'job.ini:3: phase: the closing "',
            "[k": r"job.ini:3: .*\[NAME\]",
            "[j]": "job.ini:3: .*also at job.ini:1",
            "json = x": r"job.ini:3: json: .*\[global\]",
            "include job.ini": "job.ini:3: include: .*itself",
            "include nope": "job.ini:3: include: cannot read nope",
        }.items():
            with self.subTest(line):
                self.refused("run", self.write(f"[j]\ndir = .\n{line}\n"), says=says)

    def test_what_is_no_job_file_is_refused(self):
        (self.dir / "wide.ini").write_text("[j]\ndir = .\n", encoding="utf-16")
        self.refused("run wide.ini", says="save it as UTF-8")
        self.refused("run", self.write("# nothing\n"), says="describes no job")
        self.refused("run quik", says="neither a job file nor a shipped job.*quick")
        self.refused("run", self.dir, says="neither a job file.*a target follows --file or --dir")

    def test_any_dialect_converts_to_a_native_file_with_the_same_plan(self):
        for name in "phases.ini", "mixed.fio", "two-jobs.gdsio":
            with self.subTest(name):
                words = [FIXTURES / "jobs" / name, "--seed 7"]
                text = self.gpuio("run", *words, "--format job-file").stdout
                self.assertEqual(self.snapshot(), {})
                self.assertEqual(self.plan("-", input=text), self.plan(*words))

    def test_a_dialect_is_known_by_its_keys(self):
        for name in "mixed.fio", "two-jobs.gdsio":
            with self.subTest(name):
                path = FIXTURES / "jobs" / name
                self.assertEqual(self.plan(self.write(path.read_text(), "job.txt")), self.plan(path))


class ShippedJobs(Case):
    def test_each_is_built_in_and_needs_only_a_folder(self):
        self.use_gpu(gpus=1)
        listed = self.gpuio("run --help").stdout
        paths = sorted((ROOT / "jobs").glob("*.ini"))
        self.assertGreaterEqual(len(paths), 4)
        for path in paths:
            with self.subTest(path.stem):
                self.assertRegex(listed, rf"(?m)^  {path.stem}  ")
                points = self.result("run", path.stem, "--dir . --dry-run")["points"]
                self.assertEqual({point["status"] for point in points}, {"planned"})
                self.assertEqual(points, self.result("run", path, "--dir . --dry-run")["points"])

    def test_each_runs_on_the_host_and_on_a_gpu(self):
        """One request a worker, so a write ends long before its file does."""
        for on_gpu in False, True:
            if on_gpu:
                self.use_gpu(gpus=1)
            self.env.update(GPUIO_MIN_BW="1", GPUIO_MIN_IOPS="0", GPUIO_MAX_P99="1h")
            for name in "quick", "bs-sweep", "engines", "ci-gate":
                with self.subTest(name, on_gpu=on_gpu):
                    points = self.result("run", name, "--dir d --size 16m --threads 1 --ops 1",
                                         "--warmup 0 --repeat 1 --cleanup")["points"]
                    skips = name == "engines" and not on_gpu
                    self.assertEqual({point["status"] for point in points},
                                     {"ok", "skipped"} if skips else {"ok"})

    def test_the_gate_passes_and_fails_by_its_bounds(self):
        brief = "run ci-gate --dir . --size 2m --threads 1 --ops 8 --warmup 0 --repeat 1"
        self.env.update(GPUIO_MIN_BW="1", GPUIO_MIN_IOPS="1", GPUIO_MAX_P99="1h")
        self.gpuio(brief)
        self.env["GPUIO_MIN_BW"] = "1p"
        self.assertIn("read.bw", self.gpuio(brief, code=1).stderr)
