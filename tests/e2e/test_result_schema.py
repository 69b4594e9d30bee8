"""docs/result.schema.json accepts what was released, and the check against it can fail."""

import gzip
import json
import os
import subprocess
import unittest.mock

import result_schema
from harness import FIXTURES, ROOT, Case

RELEASED = FIXTURES / "results-0.1"
RUN = ("points", 0, "runs", 0)
DROPPED = object()
LATER = {"new-key": ((*RUN, "read", "byte_per_second"), 1.0),
         "new-option": (("points", 0, "jobs", 0, "options", "colour"), "red"),
         "new-warning": ((*RUN, "warnings"), [{"code": "too-long", "message": ""}])}
BROKEN = {"dropped-figure": ((*RUN, "read", "iops"), DROPPED),
          "dropped-option": (("points", 0, "jobs", 0, "options", "depth"), DROPPED),
          "dropped-evidence": ((*RUN, "path", "source_reason"), DROPPED),
          "text-for-number": ((*RUN, "seconds"), "1"),
          "fraction-for-count": ((*RUN, "read", "bytes"), 0.5),
          "unknown-route": ((*RUN, "path", "route"), "direct"),
          "higher-schema": (("schema",), 2)}


class ResultSchema(Case):
    def setUp(self):
        super().setUp()
        if not os.environ.get("CI") and not result_schema.is_installed("jsonschema, fastjsonschema"):
            self.skipTest("needs python3-jsonschema and python3-fastjsonschema")

    def as_published(self, *paths):
        """The names of those that a validator of draft 2020-12 refuses. It checks the schema too."""
        done = subprocess.run([result_schema.PYTHON, "-W", "ignore", "-m", "jsonschema", "--output", "pretty",
                               *(f"--instance={path}" for path in paths), result_schema.SCHEMA],
                              text=True, capture_output=True)
        return {path.stem for path in paths if f"[SUCCESS]===({path})" not in done.stdout}

    def altered(self, changes):
        """A file for each change to a real result."""
        text = self.gpuio("run --engine null --size 1m --json -").stdout
        for name, ((*parents, key), value) in changes.items():
            member = result = json.loads(text)
            for parent in parents:
                member = member[parent]
            if value is DROPPED:
                del member[key]
            else:
                member[key] = value
            (self.dir / f"{name}.json").write_text(json.dumps(result))
        return [self.dir / f"{name}.json" for name in changes]

    def test_released_results_fit(self):
        killed = self.dir / "killed.json"
        killed.write_bytes(gzip.decompress((RELEASED / "killed.json.gz").read_bytes()))
        self.assertEqual(result_schema.faults(ROOT / "results", killed, *RELEASED.glob("*.json")), "")
        self.assertEqual(self.as_published(*RELEASED.glob("*.json")), set())

    def test_the_check_finds_each_fault(self):
        faults = result_schema.faults(*self.altered({**BROKEN, **LATER}))
        self.assertEqual({line.split(".json: ")[0] for line in faults.splitlines()}, {*BROKEN, *LATER})

    def test_the_published_schema_allows_only_what_a_later_version_may_add(self):
        self.assertEqual(self.as_published(*self.altered({**BROKEN, **LATER})), set(BROKEN))

    def test_results_on_stdout_and_in_files_are_kept_for_the_check(self):
        kept = self.scratch(None)
        with unittest.mock.patch.dict(os.environ, {result_schema.FOLDER_VARIABLE: str(kept)}):
            self.gpuio("run --engine null --size 1m --name printed --json -")
            self.gpuio("run --engine null --size 1m --name saved --json a.json")
            self.finish(self.start("run --engine null --size 1m --name started --json=b.json"), 0)
            self.gpuio("topo --json -")
        self.assertEqual(sorted(json.loads(path.read_text())["points"][0]["name"] for path in kept.iterdir()),
                         ["printed", "saved", "started"])
