"""compare and report do work in proportion to the points, however those are told apart."""

import json
import os
import subprocess

from harness import KIB
from made_up import FilesCase, gdsio_line, point, result, runs

FEW, MANY = 200, 4000
SOME_RUNS = runs(count=1)


def sweep(count, name, **options):
    return json.dumps(result(*(
        point(name.format(i), SOME_RUNS, **{key: value(i) for key, value in options.items()})
        for i in range(count))))


def by_path(count):
    return sweep(count, "read", dir=lambda i: f"/d{i}")


def by_other_path(count):
    return sweep(count, "r{}", dir=lambda i: f"/e{i}")


def by_threads(count):
    """Only the first is in the log."""
    return sweep(count, "p", threads=lambda i: count + i if i else 1, engine=lambda i: "gds",
                 rw=lambda i: "read", bs=lambda i: 16 * KIB, depth=lambda i: 1, direct=lambda i: "on")


def log(count):
    return "".join(gdsio_line(1, threads=i + 1) for i in range(count))


class Linear(FilesCase):
    def cpu_per_point(self, command, sides, count):
        """The process's own CPU seconds, which waiting for a loaded machine does not add to."""
        names = [self.save(f"{i}-{count}", side(count)) for i, side in enumerate(sides)]
        process = subprocess.Popen(self.command(command, *names), cwd=self.dir, env=self.env,
                                   stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        self.assertIn(process.returncode, (0, 1))
        return (usage.ru_utime + usage.ru_stime) / count

    def check(self, command, *sides):
        ratios = []
        while len(ratios) < 3 and min(ratios, default=2) >= 2:
            ratios.append(self.cpu_per_point(command, sides, MANY)
                          / self.cpu_per_point(command, sides, FEW))
        self.assertLess(min(ratios), 2)

    def test_namesakes_that_differ_only_in_a_path(self):
        self.check("compare --markdown m --junit j --csv c", by_path, by_other_path)

    def test_points_of_two_tools(self):
        self.check("compare", log, by_threads)

    def test_a_report_of_namesakes(self):
        self.check("report --html page", by_path, by_other_path)
