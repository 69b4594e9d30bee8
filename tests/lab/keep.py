"""Keeps a guest running, for writing tests: `keep.py KERNEL` boots it, and prints how to use it.

With GPUIO_LAB_GUEST set, it runs the script on its standard input in that guest instead.
"""

import os
import pathlib
import signal
import sys

from guest import Guest, booted
from image import KERNEL_PACKAGES, cached_image

if folder_name := os.environ.get("GPUIO_LAB_GUEST"):
    done = Guest(pathlib.Path(folder_name)).run(sys.stdin.read())
    print(done.stdout)
    print(done.stderr, file=sys.stderr)
    sys.exit(done.returncode)
if len(sys.argv) != 2 or sys.argv[1] not in KERNEL_PACKAGES:
    sys.exit(f"usage: keep.py {'|'.join(KERNEL_PACKAGES)}")
with booted(cached_image(), sys.argv[1]) as folder:
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT, signal.SIGTERM])
    print(f"export GPUIO_LAB_GUEST={folder}", flush=True)
    signal.sigwait([signal.SIGINT, signal.SIGTERM])
