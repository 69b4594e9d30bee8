"""CUDA's numbers of the GPUs, which fio's gpu_dev_ids are, and nvidia-smi's."""

import pattern
from harness import MIB, Case


class CudaOrdinals(Case):
    def setUp(self):
        super().setUp()
        (self.dir / "data").write_bytes(pattern.data(MIB))
        self.use_gpu(gpus=3)

    def job(self, words):
        lines = f"[j] ioengine=libcufile filename=data size=1m {words}".split()
        (self.dir / "job.fio").write_text("\n".join(lines))
        return "run job.fio"

    def gpus_of(self, words):
        (job,) = self.result(words)["points"][0]["jobs"]
        return job["options"]["gpu"], [worker["gpu"] for worker in job["workers"]]

    def test_a_fio_job_runs_on_the_one_visible_gpu(self):
        self.env.update(CUDA_DEVICE_ORDER="PCI_BUS_ID", CUDA_VISIBLE_DEVICES="2")
        for words in ("", "gpu_dev_ids=0"):
            self.assertEqual(self.gpus_of(self.job(words)), (2, [2]))

    def test_cuda_may_order_them_otherwise_than_nvidia_smi(self):
        self.assertEqual(self.gpus_of(self.job("numjobs=2 gpu_dev_ids=0:1")), ("2+1", [2, 1]))
        self.assertEqual(self.gpus_of("run --engine gds --file data --gpu cuda:2"), (0, [0]))

    def test_a_device_that_cuda_does_not_offer(self):
        self.env.update(CUDA_DEVICE_ORDER="PCI_BUS_ID", CUDA_VISIBLE_DEVICES="2")
        self.refused(self.job("gpu_dev_ids=2"), code=4, says="CUDA offers this process no device 2")
