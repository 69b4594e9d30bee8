"""Runs the lab's tests whose names hold one of the arguments, or all of them, on each kernel."""

import concurrent.futures
import contextlib
import multiprocessing
import os
import pathlib
import sys
import time
import unittest
from collections.abc import Iterator

from guest import Guest, booted
from image import HERE, KERNEL_PACKAGES, Image, cached_image

E2E = HERE.parent / "e2e"


def each_test(suite: unittest.TestSuite) -> Iterator[unittest.TestCase]:
    for item in suite:
        yield from each_test(item) if isinstance(item, unittest.TestSuite) else [item]


def find_tests() -> list[unittest.TestCase]:
    loader = unittest.TestLoader()
    loader.testNamePatterns = [f"*{part}*" for part in sys.argv[1:]] or None
    return list(each_test(loader.discover(str(HERE))))


def run_test(test: unittest.TestCase, label: str) -> str:
    """Prints the outcome, and returns it."""
    result, started = unittest.TestResult(), time.monotonic()
    test.run(result)
    traces = [f"{part}\n{trace}" for part, trace in result.failures + result.errors]
    outcome = "failed" if traces else "skipped" if result.skipped else "passed"
    print(f"{outcome:7} {label:4} {time.monotonic() - started:4.0f} s  {test.id()}",
          *traces, *(f"        {reason}" for _, reason in result.skipped), sep="\n", flush=True)
    return outcome


def run_tests(folder: pathlib.Path, label: str) -> list[str]:
    from case import LabCase
    from harness import BUILD

    LabCase.guest = Guest(folder)
    LabCase.guest.install(BUILD.resolve())
    return [run_test(test, label) for test in find_tests()]


def run_on_kernel(image: Image, kernel: str) -> list[str]:
    with booted(image, kernel) as folder:
        return run_tests(folder, kernel)


def main() -> int:
    sys.path.append(str(E2E))
    if not find_tests():
        sys.exit(f"lab: no test's name holds {' or '.join(sys.argv[1:])}")
    if kept := os.environ.get("GPUIO_LAB_GUEST"):
        outcomes = run_tests(pathlib.Path(kept), "kept")
    else:
        image, kernels = cached_image(), list(KERNEL_PACKAGES)
        context = multiprocessing.get_context("fork")
        with concurrent.futures.ProcessPoolExecutor(len(kernels), context) as pool:
            outcomes = sum(pool.map(run_on_kernel, [image] * len(kernels), kernels), [])
    print(f"{outcomes.count('passed')} passed, {outcomes.count('failed')} failed")
    return 1 if "failed" in outcomes else 0


if __name__ == "__main__":
    with contextlib.suppress(KeyboardInterrupt):
        sys.exit(main())
    sys.exit(130)
