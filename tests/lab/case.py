"""The base of the lab's tests: the end-to-end harness, with gpuio running in the guest."""

import pathlib
import shlex
import subprocess

from guest import Guest
from harness import Case


class LabCase(Case):
    """`gpuio`, `result`, `one_run` and `use_gpu` work as in tests/e2e. Paths are the guest's."""

    guest: Guest  # set by main.py
    dir = None  # until setUp has made it

    def setUp(self):
        self.env = {"CUDA_VISIBLE_DEVICES": ""}
        self.kernel = self.sh("uname -r")
        self.dir = self.folder()

    def sh(self, script):
        """The output of a bash script that must succeed."""
        return self.checked(self.guest.run(script), 0).stdout

    def undo(self, script):
        """Runs the script after the test, before those that were registered earlier."""
        self.addCleanup(self.sh, script)

    def folder(self):
        """An empty folder in memory."""
        path = pathlib.PurePosixPath(self.sh("mktemp -d"))
        self.undo(f"rm -rf {path}")
        return path

    def shell_command(self, *words):
        variables = [f"{key}={value}" for key, value in self.env.items()]
        return f"cd {self.dir}; " + shlex.join(["env", *variables, *self.command(*words)])

    def gpuio(self, *words, code=0) -> subprocess.CompletedProcess:
        return self.checked(self.guest.run(self.shell_command(*words)), code)

    def wait_for(self, condition):
        """Until a shell command succeeds. The guest's own timeout bounds the wait."""
        self.sh(f"until {condition}; do sleep 0.1; done")

    def use_gpus(self, **standin):
        """Puts the stand-in GPUs at the placeholders' addresses, and returns those in order."""
        addresses = self.sh("cd /sys/bus/pci/devices; grep -l ^0x03 */class | cut -d/ -f1").split()
        self.use_gpu(gpus=",".join(addresses), **standin)
        return addresses

    def site(self, path):
        """What `gpuio topo` says of a path."""
        (site,) = self.result("topo", [path])["paths"]
        return site

    def findings(self, path):
        """The doctor's checks by name."""
        return {check["name"]: check for check in self.result("doctor", [path])["checks"]}
