"""What gpuio plans and refuses, word for word: see golden.py."""

import errno
import json

import machine
from golden import GoldenCase
from harness import GPU_ENGINES, HOST_ENGINES, ROOT

ENGINES = ["auto", *GPU_ENGINES, "mapped", *HOST_ENGINES, "null"]
DGX = "--xml dgx-a100.xml"
DISK = f"run {DGX} --file f --size 64m"
TMPFS = "run --file tmpfs/f --size 32m --split off"
BOUNCE_SWEEPS = [
    "--threads 1,8 --bs 4k,64k,256k,512k,1m,4m,16m,32m",
    "--threads 7,8 --kernel on,off,persistent --bs 4k,4m",
    "--threads 1,8 --depth 1,16 --bs 64k,4m",
    "--threads 1,8 --group 64k,2m --bs 4k,4m",
    "--threads 1,8 --rw randread --scatter --bs 4k,64k,1m",
    "--threads 1,8 --rw write,randrw --bs 4k,4m",
    "--threads 1,8 --rw randread --bs-mix 4k:80+1m:20",
    "--threads 1,8 --host-engine io_uring,psync --bs 4k,1m,16m",
]
ENGINE_CHOICES = [
    "--depth 4", "--verify", "--rw write", "--open each", "--direct on", "--model synthetic",
    "--memory device", "--memory vmm", "--memory pinned",
    "--poll io", "--poll sq", "--poll io --direct off", "--poll sq --host-engine psync",
    "--host-engine psync", "--host-engine gds", "--kernel on", "--group 2m", "--register off",
    "--cufile io_batchsize=64", "--observe-path off", "--require p2p", "--scatter",
]
BROKEN_RULES = [
    "", "--file f --files 2", "--dir d --files 2 --file-name x", "--dir d --files 65536 --threads 1024",
    *(f"--dir d --model synthetic {option}" for option in [
        "--offset 1m", "--offset-step 1m", "--files 2", "--file-name x", "--size-spread 5", "--open each",
        "--file-order random", "--rw write", "--bs-mix 4k:1+8k:1", "--zipf 1", "--shift",
        "--data-format gdsio", "--scatter", "--replay run.trace"]),
    "--model synthetic --file f", "--model synthetic", "--model m --size 1m", "--model m --dir d",
    "--replay run.trace", "--replay run.trace --file f", "--replay run.trace --dir d --engine null",
    "--replay run.trace --dir d --rate-iops 10", "--file f --open each", "--dir d --size-spread 5",
    "--dir d --zipf 1", "--file f --ranges strided --bs-mix 4k:1+8k:1", "--dir d --think 1ms --rate-iops 10",
    "--dir a --dir b --engine psync --depth 2", "--dir a --dir b --dir c --dir d --dir e --threads 1024",
    "--dir d --require p2p --observe-path off",
]
IDLE_OPTIONS = [
    "--split off", "--ranges strided", "--replay run.trace --bs 4k", "--speed 2",
    "--replay run.trace --flat-out --speed 2", "--flat-out", "--layer POSIX", "--read-percent 70",
    "--align 4k", "--fsync 4", "--fdatasync", "--end-fsync off", "--fill once", "--data-format gdsio",
    "--arrival poisson", "--rw read,write --fsync 4", "--engine psync,bounce --kernel on",
]


class GoldenPlans(GoldenCase):
    def test_default_plan_in_full(self):
        command = f"run --dir d {DGX}"
        self.add(f"{command} --json -", [json.dumps(self.points(command), indent=1)])
        self.assert_golden("default")

    def add_engine_tables(self, target):
        engines = f"--engine {','.join(ENGINES)}"
        self.add_table(f"{target} {engines} --threads 1,8 --bs 4k,64k,1m,16m")
        self.add_table(f"{target} {engines} --rw write")
        for memory in ["pinned", "vmm"]:
            self.add_table(f"{target} --memory {memory} --depth auto,1,8 --poll off,sq")

    def test_engines_on_a_disk(self):
        self.add_engine_tables(DISK)
        moving = f"--engine {','.join(ENGINES[:-1])}"
        self.add_table(f"run {DGX} --dir d --model synthetic --size 64m {moving}")
        self.add_table(f"run {DGX} --dir d --replay run.trace {moving}")
        self.assert_golden("engines-disk")

    def test_engines_on_tmpfs(self):
        self.link_tmpfs()
        self.add_engine_tables(TMPFS)
        self.assert_golden("engines-tmpfs")

    def test_engines_where_io_uring_is_forbidden(self):
        forbid = machine.deny_system_call(machine.IO_URING_SETUP, errno.EPERM)
        for options in ["--engine auto,bounce,psync", "--memory pinned"]:
            self.add_table(f"{DISK} {options} --bs 4k,1m", preexec_fn=forbid)
        self.assert_golden("engines-without-io_uring")

    def test_bounce_on_a_disk(self):
        for sweep in BOUNCE_SWEEPS:
            self.add_table(f"{DISK} --engine bounce {sweep}")
        self.assert_golden("bounce-disk")

    def test_bounce_on_tmpfs(self):
        self.link_tmpfs()
        for sweep in BOUNCE_SWEEPS:
            self.add_table(f"{TMPFS} --engine bounce {sweep}")
        self.add_table("run --dir tmpfs --engine bounce --model synthetic --size 32m --threads 1,8")
        self.assert_golden("bounce-tmpfs")

    def test_shipped_jobs(self):
        for job in sorted((ROOT / "jobs").glob("*.ini")):
            self.add_plan(f"run {job.stem} --dir d {DGX}", text=job.stem not in ("bs-sweep", "engines"))
        self.assert_golden("shipped-jobs")

    def test_job_files(self):
        for name in ["phases.ini", "mixed.fio", "two-jobs.gdsio"]:
            self.add_plan(f"run {name} {DGX}")
        for mode in range(8):
            command = f"gdsio -D d -d 0 -w 4 -s 64M -i 64K -x {mode} -I {mode % 4} -T 5"
            self.add(command, self.gpuio(command, "--dry-run").stdout.splitlines())
        self.assert_golden("job-files")

    def test_workloads_and_sweeps(self):
        for options in [
            "--file f --size 10m --threads 3", "--file f --size 8m --threads 2 --ranges strided",
            "--file f --size 8m --threads 2 --offset 1m --offset-step 16m --rw write --verify",
            "--file f --size 8m --threads 2 --rw randrw --bs-mix 4k:80+1m:20 --rate-iops 1k --runtime 5s",
            "--dir d --size 1m --files 4 --open each --size-spread 20 --ops 100 --loops 2",
            "--dir d --model synthetic --size 64m --threads 2", "--dir d --replay run.trace",
            "--dir d --bs 4k..16k --repeat 3", "--dir d --rw rw --read-percent 0..100:50",
            "--dir d --engine psync,io_uring --depth 1,4", "--dir d --engine gds --cufile io_batchsize=64,128",
            "--dir d --rw randread --bs 64k --tune",
        ]:
            self.add_plan(f"run {DGX} {options}")
        self.assert_golden("workloads")

    def test_placement(self):
        for options in [
            f"{DGX} --near nvme2n1 --threads 4", f"{DGX} --near mlx5_0 --gpu 7", f"{DGX} --gpu all --threads 8",
            f"{DGX} --near nvme0n1 --engine io_uring --threads 2", f"{DGX} --numa 5 --threads 2",
            f"{DGX} --cpus 4-5 --gpu 0+1 --threads 3", "--xml xl270d.xml --near ib0 --threads 4",
            "--xml xl270d.xml --near ib0 --engine gds --gpu 0,2,4", "--xml xl270d.xml --near ib0 --matrix",
        ]:
            self.add_plan(f"run --dir d {options}")
        self.assert_golden("placement")

    def test_each_engine_with_each_option(self):
        for choice in ENGINE_CHOICES:
            command, engines_of = f"run {DGX} --dir d --near nvme0n1 {choice} --engine", {}
            for engine in ENGINES:
                engines_of.setdefault(self.verdict(f"{command} {engine}"), []).append(engine)
            self.add(f"{command} ...", [f"{' '.join(names)}: {said}" for said, names in engines_of.items()])
        self.assert_golden("engine-rules")

    def test_rules_and_options_without_effect(self):
        for options in [*BROKEN_RULES, *(f"--dir d {option}" for option in IDLE_OPTIONS)]:
            command = f"run {DGX} {options}".strip()
            self.add(command, [self.verdict(command)])
        self.assert_golden("rules")
