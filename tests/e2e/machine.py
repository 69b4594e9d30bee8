"""Real faults for a test: small file systems, loop devices, limits. Each skips where it cannot."""

import ctypes
import mmap
import os
import pathlib
import resource
import struct
import subprocess

LIBC = ctypes.CDLL(None, use_errno=True)
# The same on every architecture.
IO_URING_SETUP, IO_URING_REGISTER = 425, 427


def tool(case, *argv):
    """The output of a system tool. The test is skipped if the tool is absent or refuses."""
    try:
        done = subprocess.run([str(word) for word in argv], text=True, capture_output=True)
    except FileNotFoundError:
        case.skipTest(f"needs {argv[0]}")
    if done.returncode != 0:
        case.skipTest(f"{argv[0]} is not allowed here: {done.stderr.strip()}")
    return done.stdout.strip()


def mount(case, *argv):
    folder = case.scratch(None)
    tool(case, "mount", *argv, folder)
    case.addCleanup(subprocess.run, ["umount", "--lazy", folder], check=True)
    return folder


def enter_chroot(case):
    """From now on gpuio starts in a root that is no mount, and so is not in the mount table.
    It holds this machine's folders, and an empty /scratch of its own."""
    root = case.scratch(case.dir)
    (root / "scratch").mkdir()
    script = """for each in /*; do
                    [ "$each" = /scratch ] || [ ! -d "$each" ] ||
                        { mkdir -p "$0$each" && mount --rbind "$each" "$0$each"; }
                done
                exec unshare --root "$0" "$@" """
    # Private, so that the removal of the root never finds those folders in it.
    words = ["unshare", "--mount", "--propagation=private", "sh", "-c", script, str(root)]
    tool(case, *words, "true")
    case.launcher = words


def small_tmpfs(case, size_bytes):
    return mount(case, "-t", "tmpfs", "-o", f"size={size_bytes}", "gpuio-test")


def loop_device(case, size_bytes, folder=None, options=()):
    """A device, and the sparse file of its own that backs it."""
    backing = (folder or case.scratch(None)) / "backing"
    with open(backing, "wb") as file:
        file.truncate(size_bytes)
    device = pathlib.Path(tool(case, "losetup", "--find", "--show", *options, backing))
    case.addCleanup(subprocess.run, ["losetup", "--detach", device], check=True)
    return device, backing


def private_disk(case, size_bytes):
    """An ext4 that nothing else uses, so that its device's counters are the test's alone."""
    folder = case.scratch("/var/tmp")
    if tool(case, "stat", "--file-system", "--format=%T", folder) in ("tmpfs", "overlayfs"):
        case.skipTest("/var/tmp is not directly on a disk")
    device, _ = loop_device(case, size_bytes, folder, ["--direct-io=on"])
    tool(case, "mkfs.ext4", "-q", "-b", "4096", "-E", "lazy_itable_init=0,lazy_journal_init=0",
         device)
    return mount(case, device), device


def keep_cached(case, path):
    """Locks the file in the page cache. Some kernels evict idle pages though memory is free."""
    with open(path, "r+b") as file:
        pages = mmap.mmap(file.fileno(), 0)
    case.addCleanup(pages.close)
    if LIBC.mlock(ctypes.byref(ctypes.c_char.from_buffer(pages)), ctypes.c_size_t(len(pages))) != 0:
        case.skipTest(f"cannot lock memory: {os.strerror(ctypes.get_errno())}")


def limit(which, value):
    """For preexec_fn. Root loses CAP_IPC_LOCK too, which would lift the limit on locked memory."""
    pr_capbset_drop, cap_ipc_lock = 24, 14

    def apply():
        resource.setrlimit(which, (value, value))
        LIBC.prctl(pr_capbset_drop, cap_ipc_lock, 0, 0, 0)

    return apply


LOAD, JUMP_IF_EQUAL, GIVE = 0x20, 0x15, 0x06
FAIL_WITH, ASK_LISTENER, ALLOW = 0x00050000, 0x7FC00000, 0x7FFF0000
SYSTEM_CALLS = {
    "x86_64": {"seccomp": 317, "fcntl": 72, "pwrite64": 18, "fsync": 74, "fallocate": 285,
               "io_setup": 206, "io_submit": 209},
    "aarch64": {"seccomp": 277, "fcntl": 25, "pwrite64": 68, "fsync": 82, "fallocate": 47,
                "io_setup": 0, "io_submit": 2},
}[os.uname().machine]


def seccomp_program(steps):
    return b"".join(struct.pack("HBBI", *step) for step in steps)


def seccomp_filter(steps, flags=0):
    """A function that installs the filter, and returns what seccomp(2) does."""
    pr_set_no_new_privs, set_mode_filter = 38, 1
    program = ctypes.create_string_buffer(seccomp_program(steps))

    def apply():
        header = struct.pack("HP", len(steps), ctypes.addressof(program))
        LIBC.prctl(pr_set_no_new_privs, 1, 0, 0, 0)
        result = LIBC.syscall(SYSTEM_CALLS["seccomp"], set_mode_filter, flags, header)
        if result < 0:
            raise OSError(ctypes.get_errno(), "seccomp")
        return result

    return apply


def denial_steps(number, errno):
    """A seccomp filter, as a container has, under which one call fails."""
    return [(LOAD, 0, 0, 0), (JUMP_IF_EQUAL, 0, 1, number),
            (GIVE, 0, 0, FAIL_WITH | errno), (GIVE, 0, 0, ALLOW)]


def deny_system_call(number, errno):
    """For preexec_fn."""
    return seccomp_filter(denial_steps(number, errno))


def fail_fcntl(commands, errno):
    """For preexec_fn: those commands of fcntl fail."""
    second_argument = 24
    tests = [(JUMP_IF_EQUAL, len(commands) - i, 0, command) for i, command in enumerate(commands)]
    return seccomp_filter([(LOAD, 0, 0, 0), (JUMP_IF_EQUAL, 0, len(tests) + 1, SYSTEM_CALLS["fcntl"]),
                           (LOAD, 0, 0, second_argument), *tests,
                           (GIVE, 0, 0, ALLOW), (GIVE, 0, 0, FAIL_WITH | errno)])


def hang_system_call(case, name):
    """For preexec_fn, with close_fds=False: the call waits for a listener that never answers."""
    new_listener = 8
    install = seccomp_filter([(LOAD, 0, 0, 0), (JUMP_IF_EQUAL, 0, 1, SYSTEM_CALLS[name]),
                              (GIVE, 0, 0, ASK_LISTENER), (GIVE, 0, 0, ALLOW)], new_listener)
    try:
        subprocess.run(["true"], preexec_fn=install, check=True)
    except subprocess.SubprocessError:
        case.skipTest("seccomp has no listeners here")
    return lambda: os.set_inheritable(install(), True)


def processes_in(folder):
    """The live processes that work in the folder: gpuio and its runners."""
    found = []
    for entry in pathlib.Path("/proc").glob("[0-9]*"):
        try:
            if os.readlink(entry / "cwd") == str(folder.resolve()):
                found.append(int(entry.name))
        except OSError:
            pass
    return found


def process_figure(pid, file, key):
    """A number from /proc/PID/FILE, or 0 once the process is gone."""
    try:
        lines = pathlib.Path(f"/proc/{pid}/{file}").read_text().splitlines()
    except OSError:
        return 0
    return next((int(line.split()[1]) for line in lines if line.startswith(f"{key}:")), 0)
