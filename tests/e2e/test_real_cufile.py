"""NVIDIA's own libcufile, on the stand-in GPU and with a stand-in for the nvidia-fs module.

GPUIO_CUFILES lists the libraries, with colons between. By default it is the one in .deps.
"""

import json
import os
import pathlib

from harness import BUILD, MIB, ROOT, Case, has_sanitizer

DEFAULT = ROOT / ".deps" / "cuda" / "lib" / "libcufile.so.0"
LIBRARIES = [path for path in map(pathlib.Path, os.environ.get("GPUIO_CUFILES", str(DEFAULT)).split(":"))
             if path.exists()]
JOB = "run --file data --size 8m --engine gds,gds-batch"


class RealCuFile(Case):
    def setUp(self):
        super().setUp()
        self.use_gpu(gpu_name="NVIDIA H100")
        if not LIBRARIES:
            self.skipTest("no real libcufile; set GPUIO_CUFILES")
        if has_sanitizer():
            self.skipTest("a sanitizer must be the first library")
        self.root = self.scratch(None)
        self.env.update(GPUIO_SYSROOT=str(self.root), LD_PRELOAD=str(BUILD / "standin" / "nvidia-fs.so"))
        self.put("proc/modules")  # without one, the library never returns from opening
        self.put("etc/cufile.json", "{}")

    def put(self, path, text=""):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_text(text)

    def load_module(self):
        hooks = "".join(f"{name}: lustre_v1_register_nvfs_dma_ops\n" for name in ("lustre", "lnet"))
        for name, text in dict(devcount="1\n", version="version: 2.26\n", modules=hooks, bridges="",
                               peer_distance="").items():
            self.put(f"proc/driver/nvidia-fs/{name}", text)
        self.put("sys/bus/pci/devices/0000:07:00.0/resource",
                 "0x90000000 0x90ffffff 0x40200\n0x20000000000 0x21fffffffff 0x14220c\n0x0 0x0 0x0\n"
                 "0x22000000000 0x22001ffffff 0x14220c\n")

    def each_library(self):
        for library in LIBRARIES:
            folder = self.scratch(None)
            (folder / "libcufile.so.0").symlink_to(library.resolve())
            self.env["LD_LIBRARY_PATH"] = f"{folder}:{BUILD / 'standin'}"
            yield self.subTest(library.resolve().name)

    def routes(self, *words):
        return {point["runs"][0]["path"]["route"] for point in self.result(*words)["points"]}

    def test_without_the_module_all_is_compat(self):
        for library in self.each_library():
            with library:
                self.assertEqual(self.routes(JOB, "--rw read,write --bs 64k --depth 1"), {"compat"})

    def test_with_it_all_is_peer_to_peer_and_the_data_arrives(self):
        self.load_module()
        for library in self.each_library():
            with library:
                for rw in ("write", "read"):
                    self.assertEqual(
                        self.routes(JOB, f"--rw {rw} --verify --bs 64k,2m --register on,off --depth 1"),
                        {"p2p"})

    def test_auto_takes_batches(self):
        self.load_module()
        for library in self.each_library():
            with library:
                (point,) = self.result("run --file data --size 8m --rw randrw --depth 4 --require p2p")["points"]
                self.assertEqual(point["jobs"][0]["options"]["engine"], "gds-batch")

    def test_a_model_larger_than_the_sites_limit_on_pinned_memory(self):
        self.load_module()
        self.put("etc/cufile.json", json.dumps({"properties": {"max_device_pinned_mem_size_kb": 16384}}))
        for library in self.each_library():
            with library:
                run = self.one_run("model-load --dir models --size 64m --threads 2 --engine gds")
                self.assertEqual(run["read"]["bytes"], 64 * MIB)
