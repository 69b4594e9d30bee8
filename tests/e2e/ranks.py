"""Real ranks of gpuio-mpi under Open MPI, on this machine alone."""

import os
import pathlib
import shlex
import shutil
import subprocess

from harness import BUILD, Case

GPUIO_MPI = BUILD / "gpuio-mpi"
MPIRUN = ("mpirun --oversubscribe --host localhost:64 --mca btl self,vader --mca pml ob1 "
          "--mca oob_tcp_if_include lo --mca btl_vader_single_copy_mechanism none").split()
# Open MPI does not free all that it allocates, in modules that it unloads.
LEAKS = "".join(f"leak:{name}\n" for name in
                ["libmpi.so", "libopen-pal.so", "libopen-rte.so", "libpmix.so", "libevent"])


class RanksCase(Case):
    """`gpuio`, `result` and the rest start `self.ranks` ranks."""

    ranks = 4

    def setUp(self):
        super().setUp()
        version = shutil.which("mpirun") and subprocess.run(
            ["mpirun", "--version"], capture_output=True, text=True).stdout
        if not (version and "Open MPI" in version and GPUIO_MPI.exists()):
            if os.environ.get("CI"):
                self.fail("CI needs Open MPI and gpuio-mpi")
            self.skipTest("needs Open MPI")
        self.launch = ["--bind-to", "none"]
        self.shell = ""
        session = self.scratch(None)
        self.env.update(
            OMPI_ALLOW_RUN_AS_ROOT="1", OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1",
            OMPI_MCA_orte_tmpdir_base=str(session),
            OMPI_MCA_btl_vader_backing_directory=str(session), LSAN_OPTIONS="detect_leaks=0")

    def look_for_leaks(self):
        """Under AddressSanitizer. Telling ours from Open MPI's takes seconds at each start."""
        leaks = self.scratch(None) / "leaks"
        leaks.write_text(LEAKS)
        self.env["LSAN_OPTIONS"] = f"suppressions={leaks}:print_suppressions=0:fast_unwind_on_malloc=0"

    def before_each_rank(self, shell):
        """Runs that shell text in each rank first, with its number in $RANK."""
        self.shell = f"RANK=$OMPI_COMM_WORLD_RANK; {shell}; "

    def on_two_hosts(self, then=":"):
        """Even ranks are on the host `even`, and odd ones on `odd`, by their names alone."""
        if subprocess.run(["unshare", "--uts", "true"], capture_output=True).returncode:
            self.skipTest("cannot make a UTS namespace")
        inner = 'hostname $HOST; exec "$0" "$@"'
        self.before_each_rank('export HOST=even; [ $((RANK % 2)) = 0 ] || HOST=odd; '
                              f'{then}; exec unshare --uts sh -c {shlex.quote(inner)} "$0" "$@"')

    def command(self, *words):
        _, *arguments = super().command(*words)
        if not self.ranks:
            return super().command(*words)
        return [*MPIRUN, *self.launch, "-np", str(self.ranks),
                "sh", "-c", self.shell + 'exec "$0" "$@"', str(GPUIO_MPI), *arguments]

    def note_pids(self):
        self.before_each_rank("echo $$ >pid.$RANK")

    def pid_of(self, rank):
        return int((self.dir / f"pid.{rank}").read_text())

    def runner_of(self, rank):
        """Its pid once it has workers, or None."""
        try:
            pid = self.pid_of(rank)
            (runner,) = pathlib.Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
            return int(runner) if len(os.listdir(f"/proc/{runner}/task")) > 1 else None
        except (OSError, ValueError):
            return None
