"""Keeps the results that gpuio makes in the tests, for one check against the schema at the end."""

import json
import os
import pathlib
import subprocess
import tempfile

HERE = pathlib.Path(__file__).resolve().parent
SCHEMA = HERE.parents[1] / "docs" / "result.schema.json"
# The system's own Python, which sees the packages that scripts/setup installs.
PYTHON = "/usr/bin/python3"
FOLDER_VARIABLE = "GPUIO_TEST_RESULTS"


def is_installed(module):
    return os.path.exists(PYTHON) and not subprocess.run([PYTHON, "-c", f"import {module}"],
                                                         capture_output=True).returncode


def is_result(text):
    try:
        document = json.loads(text)
    except ValueError:
        return False
    return isinstance(document, dict) and {"tool", "points"} <= document.keys()


def outputs(done, folder):
    """What a command printed, and what is in the files that it was given with --json."""
    yield done.stdout or ""
    words = [part for word in map(str, done.args)
             for part in (word.split("=", 1) if word.startswith("--json=") else [word])]
    for flag, name in zip(words, words[1:]):
        if flag == "--json" and os.path.isfile(folder / name) and os.access(folder / name, os.R_OK):
            yield (folder / name).read_text(errors="replace")


def keep(test_name, done, folder):
    if FOLDER_VARIABLE not in os.environ:
        return
    for text in filter(is_result, outputs(done, folder)):
        with tempfile.NamedTemporaryFile("w", dir=os.environ[FOLDER_VARIABLE], delete=False,
                                         prefix=f"{test_name}.", suffix=".json") as file:
            file.write(text)


def faults(*paths):
    """A line for each way in which those results, or folders of them, break the schema."""
    done = subprocess.run([PYTHON, "-B", HERE / "validate_results.py", *paths], text=True,
                          capture_output=True)
    return (done.stdout + done.stderr or "the validator died") if done.returncode else ""
