"""Builds the guest's root file system and an initramfs for each kernel, from Debian's packages.

It needs no root. The image is cached under a hash of its recipe.
"""

import dataclasses
import fcntl
import hashlib
import os
import pathlib
import platform
import shutil
import subprocess
import sys
import tempfile

HERE = pathlib.Path(__file__).resolve().parent
INITRAMFS_INIT = HERE / "guest" / "initramfs-init"

# 6.1 counts multipath IO only on the hidden paths, and 6.12 on the namespace too.
KERNEL_PACKAGES = {"6.1": "linux-image-amd64", "6.12": "linux-image-6.12-amd64"}
PACKAGES = """bash btrfs-progs bubblewrap busybox-static coreutils dmsetup e2fsprogs fdisk grep
    hwloc-nox iproute2 kmod libjansson4 libnuma1 liburing2 lvm2 mdadm mount netbase
    nfs-kernel-server numactl nvme-cli sed udev util-linux xfsprogs""".split()
# Dependencies that only the packages' installation and side tools use. apt takes them as present.
OMITTED_PACKAGES = "adduser debconf dpkg init-system-helpers perl perl-base python3 ucf".split()
MODULE_FOLDERS = """arch block crypto drivers/block drivers/char drivers/dax drivers/md drivers/nvme
    drivers/scsi drivers/target drivers/virtio fs lib net/9p net/dns_resolver net/sunrpc net/tls""".split()
INITRAMFS_MODULES = "virtio_pci virtio_blk crc32c_generic ext4 overlay 9pnet_virtio 9p".split()
FILES = {
    "etc/passwd": "root:x:0:0::/root:/bin/bash\n_rpc:x:100:65534::/:/bin/false\n"
                  "nobody:x:65534:65534::/:/bin/false\n",
    "etc/group": "root:x:0:\ndisk:x:6:\nnogroup:x:65534:\n",
    "etc/hosts": "127.0.0.1 localhost\n",
    "etc/exports": "",
    "var/lib/nfs/etab": "",
}

Word = str | pathlib.Path


@dataclasses.dataclass(frozen=True)
class Image:
    folder: pathlib.Path

    @property
    def root(self) -> pathlib.Path:
        return self.folder / "root.img"

    def kernel(self, name: str) -> pathlib.Path:
        return self.folder / f"vmlinuz-{name}"

    def initramfs(self, name: str) -> pathlib.Path:
        return self.folder / f"initramfs-{name}"


def run(*argv: Word, cwd: pathlib.Path | None = None) -> str:
    env = {**os.environ, "LC_ALL": "C", "PATH": os.environ["PATH"] + ":/usr/sbin:/sbin"}
    done = subprocess.run(argv, cwd=cwd, env=env, text=True, capture_output=True)
    if done.returncode != 0:
        sys.exit(f"lab: {' '.join(map(str, argv))} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def download(folder: pathlib.Path) -> dict[str, pathlib.Path]:
    """Fetches from the host's apt sources, with a state of its own. Returns each kernel's package,
    and leaves the others in `folder`/archives."""
    for name in "lists/partial", "archives/partial", "kernels":
        (folder / name).mkdir(parents=True)
    (folder / "status").write_text("".join(
        f"Package: {name}\nStatus: install ok installed\nVersion: 99:0\nArchitecture: amd64\n"
        "Multi-Arch: allowed\n\n" for name in OMITTED_PACKAGES))
    options = ["-qq", f"-oDir::State={folder}", f"-oDir::State::status={folder}/status",
               f"-oDir::Cache={folder}", "-oDebug::NoLocking=1", "-oAcquire::Retries=5"]
    run("apt-get", *options, "update", "--error-on=any")
    run("apt-get", *options, "install", "--download-only", "--no-install-recommends", *PACKAGES)
    kernels = {}
    for name, metapackage in KERNEL_PACKAGES.items():
        words = run("apt-cache", *options[1:], "depends", metapackage).split()
        package = words[words.index("Depends:") + 1]
        run("apt-get", *options, "download", package, cwd=folder / "kernels")
        (kernels[name],) = (folder / "kernels").glob(f"{package}_*.deb")
    return kernels


def unpack(package: pathlib.Path, root: pathlib.Path, *tar_words: str) -> None:
    run("bash", "-o", "pipefail", "-c", 'dpkg-deb --fsys-tarfile "$0" | tar -x "$@"', package,
        "-C", root, "--keep-directory-symlink", "--wildcards", *tar_words)


def unpack_programs(packages: pathlib.Path, root: pathlib.Path) -> None:
    for name in "bin", "sbin", "lib", "lib64":
        (root / "usr" / name).mkdir(parents=True)
        (root / name).symlink_to(f"usr/{name}")
    for name in "dev", "proc", "sys", "run", "tmp", "mnt", "root", "share", "var/tmp":
        (root / name).mkdir(parents=True)
    (root / "var/run").symlink_to("/run")
    for package in sorted(packages.glob("*.deb")):
        unpack(package, root, *(f"--exclude=./usr/share/{name}" for name in ("doc", "locale", "man")))
    (root / "usr/bin/sh").symlink_to("bash")
    for path, text in FILES.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)


def unpack_kernel(package: pathlib.Path, root: pathlib.Path, kernel: pathlib.Path) -> str:
    """Returns the kernel's release."""
    unpack(package, root, "./boot/vmlinuz-*", "*/modules.*",
           *(f"*/kernel/{folder}" for folder in MODULE_FOLDERS))
    (unpacked,) = root.glob("boot/vmlinuz-*")
    unpacked.rename(kernel)
    release = unpacked.name.removeprefix("vmlinuz-")
    # The emulated CPU is slow to decompress.
    run("find", root / "lib/modules" / release, "-name", "*.ko.xz", "-exec", "unxz", "{}", "+")
    run("depmod", "--basedir", root, release)
    return release


def make_initramfs(root: pathlib.Path, release: str, initramfs: pathlib.Path) -> None:
    lines = run("modprobe", "--dirname", root, "--set-version", release, "--config", os.devnull,
                "--show-depends", "--all", *INITRAMFS_MODULES).splitlines()
    modules = dict.fromkeys(line.split()[1] for line in lines if line.startswith("insmod"))
    with tempfile.TemporaryDirectory() as name:
        folder = pathlib.Path(name)
        shutil.copy(root / "bin/busybox", folder)
        shutil.copy(INITRAMFS_INIT, folder / "init")
        for order, module in enumerate(modules):
            shutil.copy(module, folder / f"{order:02}.ko")
        run("sh", "-c", 'ls | cpio --quiet -o -H newc >"$0"', initramfs, cwd=folder)


def build(image: Image, scratch: pathlib.Path) -> None:
    root = scratch / "root"
    kernels = download(scratch / "apt")
    unpack_programs(scratch / "apt/archives", root)
    image.folder.mkdir()
    for name, package in kernels.items():
        make_initramfs(root, unpack_kernel(package, root, image.kernel(name)), image.initramfs(name))
    run("mke2fs", "-q", "-t", "ext4", "-O", "^has_journal", "-d", root, image.root, "2G")


def cached_image() -> Image:
    """Builds the image unless the cache has it. An older recipe's image is removed after a week."""
    release = platform.freedesktop_os_release()
    recipe = pathlib.Path(__file__).read_bytes() + INITRAMFS_INIT.read_bytes()
    key = hashlib.sha256(recipe + release["PRETTY_NAME"].encode()).hexdigest()[:16]
    cache = pathlib.Path(os.environ.get("XDG_CACHE_HOME") or pathlib.Path.home() / ".cache")
    image = Image(cache / "gpuio-lab" / key)
    image.folder.parent.mkdir(parents=True, exist_ok=True)
    with open(image.folder.parent / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not image.folder.exists():
            print(f"lab: building the guest's image in {image.folder}", flush=True)
            run("find", image.folder.parent, "-mindepth", "1", "-maxdepth", "1", "-type", "d",
                "-mtime", "+7", "-exec", "rm", "-r", "{}", "+")
            with tempfile.TemporaryDirectory(dir=image.folder.parent) as scratch:
                partial = Image(pathlib.Path(scratch) / "image")
                build(partial, pathlib.Path(scratch))
                partial.folder.rename(image.folder)
        image.folder.touch()
    return image
