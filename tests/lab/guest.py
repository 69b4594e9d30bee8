"""Boots a guest under QEMU and runs shell scripts in it."""

import contextlib
import pathlib
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Iterator

from hardware import hardware_arguments
from image import HERE, Image

# Only a hang takes this long, even on a loaded host.
TIMEOUT_SECONDS = 300


class GuestLost(Exception):
    """The guest has crashed or does not answer."""


class Guest:
    """The connection to the guest that runs in `folder`."""

    def __init__(self, folder: pathlib.Path) -> None:
        self.folder = folder
        self.lost = False
        self.port = socket.socket(socket.AF_UNIX)
        self.port.settimeout(TIMEOUT_SECONDS)
        self.port.connect(str(folder / "port"))

    def run(self, script: str) -> "subprocess.CompletedProcess[str]":
        """Runs the script in bash, as root, with `set -e -o pipefail`."""
        if self.lost:
            raise GuestLost("the guest was lost earlier")
        answer = b""
        try:
            self.port.sendall(script.encode() + b"\0")
            while answer.count(b"\0") < 3:
                if not (more := self.port.recv(1 << 20)):
                    raise ConnectionResetError("QEMU has exited")
                answer += more
        except OSError as error:
            self.lost = True
            console = (self.folder / "console").read_text(errors="replace")
            raise GuestLost(f"{error}: {script}\n{console[-4000:]}") from None
        code, stdout, stderr, _ = answer.decode(errors="replace").split("\0")
        return subprocess.CompletedProcess(script, int(code), stdout, stderr)

    def install(self, build: pathlib.Path) -> None:
        """Puts gpuio and the stand-ins at the path that they have on the host."""
        with tempfile.TemporaryDirectory(dir=self.folder / "share") as name:
            staged = pathlib.Path(name)
            (staged / "standin").mkdir()
            for file in build / "gpuio", *build.glob("standin/*.so.*"):
                shutil.copy(file, staged / file.relative_to(build))
            self.run(f"""mkdir -p '{build}'; cp -r /share/{staged.name}/* '{build}'
                         ln -sf '{build}/gpuio' /usr/bin/gpuio""").check_returncode()


def qemu_arguments(image: Image, kernel: str, listener: socket.socket) -> list[str]:
    return [
        "qemu-system-x86_64", "-accel", "tcg,thread=single", "-cpu", "max", "-nodefaults",
        "-nic", "none", "-display", "none", "-no-reboot", "-serial", "file:console",
        "-kernel", str(image.kernel(kernel)), "-initrd", str(image.initramfs(kernel)),
        # A loaded host stalls the emulated CPUs, which the kernel must not take for a fault.
        # With fixed addresses, QEMU keeps its translations of a program from one run to the next.
        "-append", "console=ttyS0 quiet panic=-1 mitigations=off no_timer_check nowatchdog "
                   "tsc=reliable rcupdate.rcu_cpu_stall_suppress=1 cryptomgr.notests "
                   f"norandmaps init_on_alloc=0 nvme_core.io_timeout={TIMEOUT_SECONDS}",
        "-drive", f"if=none,id=root,file={image.root},format=raw,readonly=on",
        "-device", "virtio-blk-pci,drive=root,bus=pcie.0",
        "-fsdev", "local,id=share,path=share,security_model=none,readonly=on",
        "-device", "virtio-9p-pci,fsdev=share,mount_tag=share,bus=pcie.0",
        "-chardev", f"socket,id=port,fd={listener.fileno()},server=on,wait=off",
        "-device", "virtio-serial-pci,bus=pcie.0", "-device", "virtserialport,chardev=port,nr=1",
    ]


@contextlib.contextmanager
def booted(image: Image, kernel: str) -> Iterator[pathlib.Path]:
    """Starts a guest, and gives its folder. A script that is sent early waits for the boot."""
    with tempfile.TemporaryDirectory(prefix="gpuio-lab-") as name:
        folder = pathlib.Path(name)
        (folder / "share").mkdir()
        (folder / "console").touch()
        shutil.copy(HERE / "guest" / "init", folder / "share")
        with socket.create_server(str(folder / "port"), family=socket.AF_UNIX) as listener:
            # With setpriv, QEMU ends even if this process is killed.
            qemu = subprocess.Popen(
                ["setpriv", "--pdeathsig", "KILL", *qemu_arguments(image, kernel, listener),
                 *hardware_arguments(folder)], cwd=folder, pass_fds=[listener.fileno()])
        with qemu:
            try:
                yield folder
            finally:
                qemu.kill()
