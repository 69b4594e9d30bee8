"""Compares `--dry-run` plans with those in tests/fixtures/golden. `make golden` rewrites them."""

import difflib
import json
import os
import re
import shutil

import machine
from harness import FIXTURES, ROOT, Case

FOLDER = FIXTURES / "golden"
# What an engine decides. A table has one column for each.
ENGINE_OPTIONS = ["engine", "host_engine", "depth", "group", "kernel", "memory", "register"]
# Of a worker, those that the text of a plan does not show, each with the value that is left out.
WORKER_KEYS = {"distance": "null", "part": "0", "parts": "1"}


def word(value):
    return value if isinstance(value, str) else json.dumps(value)


def pairs(mapping):
    return " ".join(f"{key}={word(value)}" for key, value in mapping.items())


def changes(before, after):
    return {key: after.get(key, "(absent)") for key in {**before, **after}
            if key not in before or key not in after or word(before[key]) != word(after[key])}


def aligned(rows):
    widths = [max(map(len, column)) for column in zip(*rows)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def by_worker(job, key):
    values = [word(worker[key]) for worker in job["workers"]]
    return values[0] if len(set(values)) == 1 else ",".join(values)


class GoldenCase(Case):
    """Plans are made for a recorded machine, whose paths count as disks, or with the stand-ins."""

    def setUp(self):
        super().setUp()
        self.use_gpu(gpus=1)
        self.env = {key: value for key, value in self.env.items()
                    if key in ("PATH", "LD_LIBRARY_PATH") or re.match(r"STANDIN_|HWLOC_PLUGINS|.SAN_", key)}
        for source in [FIXTURES / "topology", FIXTURES / "jobs", FIXTURES / "traces-0.1"]:
            shutil.copytree(source, self.dir, dirs_exist_ok=True)
        if not re.search(r"(?m)^io_uring +ready", self.gpuio("engines").stdout):
            self.skipTest("needs io_uring")
        self.lines = []

    def link_tmpfs(self):
        """From here on, `tmpfs` in the test's folder is one."""
        if machine.tool(self, "stat", "--file-system", "--format=%T", "/dev/shm") != "tmpfs":
            self.skipTest("needs a tmpfs at /dev/shm")
        (self.dir / "tmpfs").symlink_to(self.scratch("/dev/shm"))

    def points(self, command, **popen):
        return self.result(command, "--dry-run", **popen)["points"]

    def add(self, command, lines):
        self.lines += [f"$ gpuio {command}", *lines, ""]

    def add_plan(self, command, text=True):
        """The text, and how each job's JSON differs from the job before; the first's, from the default."""
        done = self.gpuio(command, "--dry-run", code=None)
        lines = (done.stdout if text else "").splitlines() + done.stderr.splitlines()
        if done.returncode:
            return self.add(command, [*lines, f"exit {done.returncode}"])
        before = self.points("run --dir d --xml dgx-a100.xml")[0]["jobs"][0]
        for point in self.points(command):
            facts = [pairs(point["swept"]), point["reason"], *(each["code"] for each in point["warnings"])]
            lines.append(" ".join(filter(None, [f"json {point['name']}: {point['status']}", *facts])))
            for job in point["jobs"]:
                auto = [f"+{key}" for key in job["auto"] if key not in before["auto"]]
                auto += [f"-{key}" for key in before["auto"] if key not in job["auto"]]
                workers = {key: by_worker(job, key) for key in WORKER_KEYS if text and job["workers"]}
                parts = {"options": pairs(changes(before["options"], job["options"])), "auto": " ".join(auto),
                         "workers": pairs(changes(WORKER_KEYS, {**WORKER_KEYS, **workers}))}
                lines.append(f"  {job['name']}: " + "; ".join(f"{k} {v}" for k, v in parts.items() if v))
                before = job
        self.add(command, [line for line in lines if line])

    def add_table(self, command, **popen):
        """A row for each point of a sweep, with nothing that depends on this machine's CPUs."""
        points = self.points(command, **popen)
        swept = list(points[0]["swept"])
        rows = [[*(f"--{key}" for key in swept), *ENGINE_OPTIONS, ""]]
        for point in points:
            options = point["jobs"][0]["options"]
            rows.append([*point["swept"].values(),
                         *("-" if point["reason"] else word(options[key]) for key in ENGINE_OPTIONS),
                         point["reason"] or ""])
        self.add(command, aligned(rows))

    def verdict(self, command):
        """The exit code of a plan, and what it says on stderr."""
        done = self.gpuio(command, "--dry-run", code=None)
        self.assertGreaterEqual(done.returncode, 0, f"gpuio {command} was killed")
        return " | ".join([f"exit {done.returncode}", *done.stderr.splitlines()])

    def assert_golden(self, name):
        path, text = FOLDER / f"{name}.txt", "\n".join(self.lines).replace(str(self.dir), "$PWD")
        if os.environ.get("GPUIO_REWRITE_GOLDEN") == "1":
            path.write_text(text)
        difference = "\n".join(difflib.unified_diff(path.read_text().splitlines(), text.splitlines(),
                                                    str(path.relative_to(ROOT)), "this build", lineterm=""))
        if difference:
            self.fail(f"if this change is meant, run `make golden`:\n{difference}")
