"""The path, `auto` and the limits of batches and buffers, on each version of libcufile."""

import json
import pathlib

import pattern
from harness import CUFILE_ENGINES, KIB, MIB, Case
from ranks import RanksCase

VERSIONS = (1070, 1110, 1130, 1140, 1150, 1170)
P2PDMA = "--cufile use_pci_p2pdma=true"


class VersionCase(Case):
    def setUp(self):
        super().setUp()
        self.gpuio("run --engine psync --file data --size 8m --rw write")
        self.root = self.scratch(None)

    def put(self, path, text=""):
        self.env["GPUIO_SYSROOT"] = str(self.root)
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_text(text)

    def mount_weka(self):
        self.put("proc/self/mountinfo", "1 0 0:50 / / rw - wekafs store rw\n")

    def run_with(self, words, **standin):
        self.use_gpu(**standin)
        return self.one_run("--file data", words)

    def routes(self, words, **standin):
        self.use_gpu(**standin)
        points = self.result("run --file data --size 1m --bs 64k", words)["points"]
        return [point["runs"][0]["path"]["route"] for point in points]


class EveryVersion(VersionCase):
    ALL = "--rw read,write --engine " + ",".join(CUFILE_ENGINES)

    def test_each_engine_and_direction_has_a_path(self):
        for version in VERSIONS:
            for route, word in (("compat", "compat"), ("nvfs", "p2p"), ("mixed", "mixed")):
                with self.subTest(version=version, route=route):
                    self.assertEqual(self.routes(self.ALL, route=route, cufile_version=version),
                                     [word] * 6)

    def test_auto_the_gate_and_the_doctor_rest_on_it(self):
        for route, engine, code in (("nvfs", "gds", 0), ("compat", "bounce", 1)):
            self.use_gpu(route=route, cufile_version=1110)
            (job,) = self.result("run --file data")["points"][0]["jobs"]
            self.assertEqual(job["options"]["engine"], engine)
            self.gpuio("run --file data --require p2p --engine gds,gds-batch", code=code)
            self.assertIs(self.result("doctor data")["gpudirect"], code == 0)

    def test_the_gate_stops_a_long_run_before_the_library_closes(self):
        self.use_gpu(route="mixed", compat_percent=10, cufile_version=1110, transfer_us=100)
        done = self.gpuio("run --file data --bs 4k --engine gds --runtime 1000s --require p2p", code=1)
        self.assertIn("the path was mixed", done.stderr)

    def test_the_warm_up_is_left_out(self):
        self.use_gpu(route="nvfs", compat_after_ms=30, cufile_version=1140)
        for engine in ("gds", "gds-batch"):
            run = self.timed_run("--file data --size 1m --bs 64k --warmup 600ms --engine", engine, over_bytes=8 * MIB)
            self.assertEqual(run["path"]["route"], "compat")

    def test_the_read_back_does_not_speak_for_the_writes(self):
        self.assertEqual(self.routes("--rw write --verify --engine gds,gds-batch", route="nvfs",
                                     compat_writes=1, cufile_version=1140), ["compat"] * 2)

    def test_another_process_on_nvidia_fs_is_no_evidence(self):
        self.put("proc/driver/nvidia-fs/stats", "Reads : n=9 readMiB=900\nWrites : writeMiB=0\n")
        self.use_gpu(route="nvfs", cufile_version=1110)
        other = self.start("run --file data --engine gds --runtime 1000s")
        self.assertEqual(self.routes("--engine gds,gds-batch --cufile force_compat_mode=true",
                                     route="nvfs", cufile_version=1110), ["compat"] * 2)
        self.assertIsNone(other.poll())

    def test_without_the_closing_report_the_bytes_tell(self):
        for route, word in (("nvfs", "p2p"), ("compat", "compat")):
            path = self.run_with("--engine gds", route=route, no_segment=1,
                                 cufile_version=1110)["path"]
            self.assertEqual(path["route"], word)
            self.assertIn("moved 8 MiB through cuFile", path["reason"])

    def test_requests_that_the_module_refuses_are_not_peer_to_peer(self):
        self.assertEqual(self.routes("--engine gds,gds-batch", route="nvfs", module_refuses=1,
                                     cufile_version=1110), ["compat"] * 2)

    def test_batch_entries_that_the_librarys_threads_take(self):
        for words in ("--bs 2m", "--bs 64k --register off"):
            run = self.run_with(f"--engine gds-batch {words}", route="nvfs")
            self.assertEqual(run["path"]["route"], "p2p")

    def test_a_job_in_host_memory_is_not_hidden_by_one_on_the_gpu(self):
        (self.dir / "job.ini").write_text("[global]\nfile=data\nengine=gds\n[a]\n[b]\nmemory=pinned\n")
        self.use_gpu(route="nvfs")
        self.assertEqual(self.one_run("job.ini")["path"]["route"], "mixed")

    def test_a_crash_leaves_no_shared_memory(self):
        self.use_gpu(cufile_version=1110, transfer_us=100)
        process = self.start("run --file data --engine gds --runtime 1000s")
        children = pathlib.Path(f"/proc/{process.pid}/task/{process.pid}/children")

        def segments():
            rows = [row.split() for row in open("/proc/sysvipc/shm").read().splitlines()[1:]]
            return {row[1]: row[0] for row in rows if row[4] in children.read_text().split()}

        self.wait_until(lambda: "0" in segments().values(), "the segment is marked for removal")
        (segment,) = segments()
        process.kill()
        self.wait_until(lambda: segment not in [row.split()[1] for row in open("/proc/sysvipc/shm")],
                        "it is gone")


class EachRank(RanksCase):
    ranks = 2

    def test_one_ranks_peer_to_peer_does_not_speak_for_its_neighbour(self):
        self.use_gpu(route="nvfs", cufile_version=1110)
        self.before_each_rank("[ $RANK = 0 ] || export STANDIN_ROUTE=compat")
        for engine in ("gds", "gds-batch"):
            run = self.one_run(f"--dir d --size 8m --engine {engine}")
            self.assertEqual((run["path"]["route"], run["path"]["shares"]["nvfs"]), ("mixed", 0.5))


class BesideNvidiaFs(VersionCase):
    def test_p2pdma_is_told_by_the_closing_report(self):
        for version in (1130, 1140):
            self.use_gpu(route="p2pdma", cufile_version=version)
            path = self.one_run("--file data --engine gds --runtime 1s --require p2p", P2PDMA)["path"]
            self.assertEqual((path["route"], path["shares"]["p2pdma"]), ("p2p", 1))

    def test_batches_of_1_13_may_have_gone_by_p2pdma(self):
        for version, word in ((1130, "unknown"), (1140, "p2p")):
            self.assertEqual(self.routes(f"--engine gds-batch {P2PDMA}", route="p2pdma",
                                         cufile_version=version), [word])

    def test_weka_is_not_compat_for_passing_nvidia_fs_by(self):
        self.mount_weka()
        for version in (1110, 1170):
            self.assertEqual(self.routes("--engine gds,gds-batch", route="rdma",
                                         cufile_version=version), ["p2p", "compat"])
            self.gpuio("run --file data --engine gds --runtime 1s --require p2p")

    def test_weka_without_a_report_is_unknown(self):
        self.mount_weka()
        self.assertEqual(self.routes("--engine gds", route="rdma", no_segment=1,
                                     cufile_version=1110), ["unknown"])

    def test_dynamic_routing_sees_the_other_gpus(self):
        for setting, count in (("false", 1), ("true", 3)):
            log = self.scratch(None) / "gpus"
            self.run_with(f"--engine gds --gpu 0 --cufile rdma_dynamic_routing={setting}",
                          route="nvfs", gpus=3, cufile_gpus_log=log)
            self.assertEqual(int(log.read_text()), count)


class Auto(VersionCase):
    def choice(self, words, **standin):
        self.use_gpu(route="nvfs", **standin)
        (point,) = self.result("run --file data --bs 64k", words)["points"]
        self.assertEqual([path.name for path in self.dir.iterdir()], ["data"])
        (job,) = point["jobs"]
        return job["options"]["engine"], " ".join(job["notes"])

    def test_it_tries_batches_if_batches_will_run(self):
        self.assertEqual(self.choice("--depth 8")[0], "gds-batch")
        self.assertEqual(self.choice("", compat_batches=1)[0], "gds")
        engine, note = self.choice("--depth 8", compat_batches=1)
        self.assertEqual(engine, "bounce")
        self.assertIn("read through gds-batch was compat", note)

    def test_it_tries_writes_if_the_job_writes(self):
        self.assertEqual(self.choice("--rw write"), ("gds", "engine gds: a trial write went peer to peer"))
        for rw in ("write", "randrw"):
            engine, note = self.choice(f"--rw {rw}", compat_writes=1)
            self.assertEqual(engine, "bounce")
            self.assertIn("write through gds was compat", note)

    def test_a_trial_write_leaves_the_jobs_file_alone(self):
        content = pattern.data(8 * MIB)
        (self.dir / "data").write_bytes(content)
        self.choice("--rw write --overwrite --ops 1")
        self.assertTrue((self.dir / "data").read_bytes()[64 * KIB:] == content[64 * KIB:])


class Limits(VersionCase):
    def setUp(self):
        super().setUp()
        self.put("proc/driver/nvidia-fs/version", "version: 2.26\n")

    def test_large_batch_entries_stay_peer_to_peer(self):
        for version in VERSIONS:
            with self.subTest(version):
                self.assertEqual(self.routes("--engine gds-batch --size 8m --bs 1m,4m --register on,off",
                                             route="nvfs", cufile_version=version), ["p2p"] * 4)

    def test_a_model_is_loaded_in_batches(self):
        self.use_gpu(route="nvfs", cufile_version=1140)
        run = self.one_run("model-load --dir models --size 64m --bs 4m --depth 8")
        self.assertEqual(run["path"]["route"], "p2p")
        self.assertGreater(run["cufile"]["properties.per_buffer_cache_size_kb"], 1024)

    def test_the_users_own_buffer_size_stands(self):
        words = "--engine gds-batch --bs 4m --cufile per_buffer_cache_size_kb=1024"
        self.assertEqual(self.run_with(words, route="nvfs", cufile_version=1150)["path"]["route"],
                         "compat")
        self.refused("run --file data --register off", words, says="4 MiB.*per_buffer_cache_size_kb")

    def test_entries_over_16_mib_need_1_16(self):
        words = "run --engine gds-batch --file large --size 32m --bs 32m"
        self.use_gpu(route="nvfs", cufile_version=1150)
        self.refused(words, says="before 1.16")
        for version in (1170, 1180):
            self.use_gpu(route="nvfs", cufile_version=version)
            self.gpuio(words, "--require p2p")

    def test_a_model_larger_than_the_sites_limit_on_pinned_memory(self):
        self.put("etc/cufile.json", json.dumps({"properties": {"max_device_pinned_mem_size_kb": 16384}}))
        self.use_gpu(route="nvfs")
        run = self.one_run("model-load --dir models --size 64m --engine gds --depth 1")
        self.assertEqual((run["read"]["bytes"], run["path"]["route"]), (64 * MIB, "p2p"))
