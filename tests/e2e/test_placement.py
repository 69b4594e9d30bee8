"""Placement as `gpuio run` carries it out: affinity, GPUs, warnings, --dry-run and --matrix."""

import os
import pathlib
import signal

from harness import Case, warning_codes, warning_text
from machines import DGX_A100, XL270D, gpu, host_bridge, machine, nvme

CPUS = sorted(os.sched_getaffinity(0))
XL270D_GPUS = ",".join(f"{bus}:00.0" for bus in "05 08 0d 13 83 89 8e 91".split())
READ = "--engine bounce --file f --size 2m"


def workers(point):
    return [worker for job in point["jobs"] for worker in job["workers"]]


def worker_affinities(pid):
    """Those of the worker threads of a supervisor's runner."""
    try:
        runners = pathlib.Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        return sorted(sorted(os.sched_getaffinity(int(task.name)))
                      for runner in runners for task in pathlib.Path(f"/proc/{runner}/task").iterdir()
                      if (task / "comm").read_text() == "gpuio-worker\n")
    except OSError:
        return []


class Affinity(Case):
    def pinned(self, options, cpus=CPUS):
        """Asserts that running workers are where the dry run said, and returns those CPUs."""
        if not os.path.exists(f"/proc/self/task/{os.getpid()}/children"):
            self.skipTest("the kernel does not list children")
        words = "run --engine null --rate-iops 100 --runtime 60s", options
        taskset = dict(preexec_fn=lambda: os.sched_setaffinity(0, cpus))
        (point,) = self.result(*words, "--dry-run", **taskset)["points"]
        planned = sorted([worker["cpu"]] for worker in workers(point))
        process = self.start(*words, **taskset)
        self.wait_until(lambda: worker_affinities(process.pid) == planned, f"workers are on {planned}")
        process.send_signal(signal.SIGINT)
        self.finish(process, 130)
        return [cpu for (cpu,) in planned]

    def test_workers_have_cpus_of_their_own(self):
        count = min(len(CPUS), 4)
        self.assertEqual(len(set(self.pinned(f"--threads {count}"))), count)

    def test_under_taskset(self):
        for cpu in CPUS[0], CPUS[-1]:
            self.assertEqual(self.pinned("--threads 3", cpus=[cpu]), [cpu] * 3)

    def test_cpus_overrides(self):
        self.assertEqual(self.pinned(f"--threads 2 --cpus {CPUS[0]}"), [CPUS[0]] * 2)

    def test_what_may_not_be_used_is_refused(self):
        self.refused("run --file f --engine psync --cpus 8000", says=f"may use {CPUS[0]}")
        self.refused("run --file f --engine psync --numa 999", code=4, says="--numa can be")
        self.refused("run --file f --engine psync --near nothing0", says="no device nothing0")
        if len(CPUS) > 1:
            self.refused(f"run --file f --engine psync --cpus {CPUS[1]}", says="outside its cpuset",
                         preexec_fn=lambda: os.sched_setaffinity(0, CPUS[:1]))

    def test_buffers_lie_on_the_planned_node(self):
        (point,) = self.result("run --engine psync --file f --size 2m")["points"]
        (run,) = point["runs"]
        if not run["jobs"][0]["buffer_numa"]:
            self.skipTest("the kernel does not tell where pages lie")
        self.assertEqual(run["jobs"][0]["buffer_numa"], [workers(point)[0]["numa"]])
        self.assertFalse(warning_codes(run) & {"remote-memory", "far-placement"})


class DryRun(Case):
    def test_it_plans_for_an_export_and_says_why(self):
        text = self.refused("run --dry-run --near mlx5_6 --file /none/f --size 2m --threads 2 --xml",
                            DGX_A100, code=0).stdout
        self.assertRegex(text, r"1 +113 +7 +4 +/none/f +1048576..2097152 +GPU 4 .*PXB to mlx5_6")

    def test_each_drive_gets_its_own_gpu(self):
        drives = [f"/dev/nvme{number}n1" for number in range(4)]
        (point,) = self.result("run --dry-run --file", drives, "--xml", DGX_A100)["points"]
        self.assertEqual([job["options"]["gpu"] for job in point["jobs"]], [0, 2, 4, 6])

    def test_gpu_7_of_the_xl270d_is_warned_of(self):
        done = self.gpuio("run --dry-run --dir d --near mlx5_0 --gpu 7 --xml", XL270D)
        self.assertRegex(done.stderr, "far-placement: GPU 7 .*0000:0d:00.0.*--gpu 2")

    def test_a_host_engine_under_a_gpu_load_sends_nothing_to_that_gpu(self):
        (point,) = self.result("run --dry-run --dir d --near mlx5_0 --gpu 7 --engine psync --gpu-load compute",
                               "--xml", XL270D)["points"]
        self.assertEqual((workers(point)[0]["gpu"], point["warnings"]), (7, []))

    def test_a_virtual_machine_gets_no_false_warning(self):
        bridges = [host_bridge("00", nvme("00:04.0", "nvme0n1"), gpu("00:05.0"), flat=True),
                   host_bridge("40", gpu("40:05.0"), flat=True)]
        for xml in machine("one node", [bridges], 2), machine("no node", [[], []], 2, homeless=bridges):
            (self.dir / "m.xml").write_text(xml)
            points = self.result("run --dry-run --xml m.xml --file /dev/nvme0n1 --gpu 0,1")["points"]
            self.assertEqual([point["warnings"] for point in points], [[], []])

    def test_an_export_cannot_be_run_on(self):
        self.refused("run --dir d --xml", XL270D, says="--dry-run")


class OnTheXl270d(Case):
    def setUp(self):
        super().setUp()
        self.use_gpu(gpus=XL270D_GPUS, context_log=self.dir / "contexts")
        self.env["HWLOC_XMLFILE"] = str(XL270D)

    def touched(self):
        return {line.split()[0][-7:] for line in (self.dir / "contexts").read_text().splitlines()}

    def test_auto_touches_only_the_nearest_gpu(self):
        run = self.one_run(READ, "--near mlx5_0")
        self.assertEqual([(used["index"], used["pci"]) for used in run["gpus"]], [(2, "0000:0d:00.0")])
        self.assertEqual({address.lower() for address in self.touched()}, {"0d:00.0"})
        self.assertNotIn("far-placement", warning_codes(run))
        self.assertEqual(run["link"]["name"], "the PCIe link of mlx5_0")
        self.assertAlmostEqual(run["link"]["share"], run["read"]["bytes_per_second"] / 15.753846e9, 5)

    def test_a_far_gpu_is_warned_of_and_can_fail_a_gate(self):
        run = self.one_run(READ, "--near mlx5_0 --gpu 7 --fail-on far-placement", code=1)
        self.assertIn("--gpu 2", warning_text(run, "far-placement"))

    def test_numbers_hold_under_cuda_visible_devices(self):
        self.env.update(CUDA_DEVICE_ORDER="PCI_BUS_ID", CUDA_VISIBLE_DEVICES="7,3")
        self.assertEqual([used["index"] for used in self.one_run(READ, "--near ib0")["gpus"]], [3])
        self.assertEqual(self.touched(), {"13:00.0"})
        self.assertIn("hidden", self.gpuio("run", READ, "--gpu 0", code=4).stderr)
        self.assertEqual([found["index"] for found in self.result("topo")["gpus"] if found["visible"]],
                         [3, 7])

    def test_matrix_measures_each_pair_alone(self):
        words = "run --matrix --engine bounce --dir a b --size 2m --gpu 0+2+7 --near mlx5_0"
        text = self.gpuio(words, "--json result.json").stdout
        result = self.saved()
        self.assertEqual([(pair["target"], pair["gpu"], pair["class"]) for pair in result["matrix"]],
                         [(target, *each) for target in "ab"
                          for each in ((0, "PHB"), (2, "PIX"), (7, "SYS"))])
        for pair, point in zip(result["matrix"], result["points"]):
            (run,) = point["runs"]
            self.assertEqual([used["index"] for used in run["gpus"]], [pair["gpu"]])
            self.assertEqual(pair["bytes_per_second"], run["read"]["bytes_per_second"])
            self.assertEqual(pair["p99_ns"], run["read"]["latency_ns"]["p99"])
        self.assertRegex(text, r"read-1m b\n.*class.*\n +0 +PHB +bounce +[\d.]+ .iB/s")


class Matrix(Case):
    def test_dry_run_with_a_sweep(self):
        result = self.result("run --matrix --dry-run --file /dev/nvme0n1 /dev/nvme2n1 --bs 4k,1m --xml",
                             DGX_A100)
        self.assertEqual(len({point["name"] for point in result["points"]}), 2 * 2 * 8)
        self.assertEqual([pair["gpu"] for pair in result["matrix"] if pair["class"] == "PXB"],
                         [0, 1, 4, 5] * 2)
        self.assertEqual({pair["bytes_per_second"] for pair in result["matrix"]}, {None})

    def test_a_swept_gpu_makes_one_table(self):
        result = self.result("run --matrix --dry-run --dir d --gpu 7,0 --xml", DGX_A100)
        self.assertEqual([(pair["row"], pair["gpu"]) for pair in result["matrix"]],
                         [("read-1m d", 7), ("read-1m d", 0)])

    def test_it_needs_a_gpu(self):
        self.refused("run --matrix --dir d", code=4)
        self.refused("run --matrix --dir d --engine psync", says="--engine gds or bounce")
