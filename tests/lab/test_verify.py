"""--verify on a device that acknowledges writes and drops them: dm-flakey."""

import stacks
import truth
from case import LabCase
from harness import MIB

SIZE = MIB
WRITE = f"run --rw write --verify --overwrite --bs 64k --size {SIZE}"


class DroppedWrites(LabCase):
    def setUp(self):
        super().setUp()
        self.disk = stacks.namespace(self, "a")
        self.device = stacks.mapped(self, self.disk, "linear")
        self.name = truth.resolved(self, self.device).name
        self.start_dropping = stacks.remap_script(self.disk, "flakey", "0 1000 1 drop_writes")
        self.stop_dropping = stacks.remap_script(self.disk, "linear")

    def drop_writes(self):
        self.sh(f"sync; {self.start_dropping}")
        self.undo(self.stop_dropping)

    def assertLost(self, *words):
        with truth.moved(self, [self.disk.name], "write") as moved:
            self.assertIn("stale", self.gpuio(WRITE, *words, code=3).stderr)
        self.assertEqual(moved[self.disk.name], 0)

    def test_each_repeat_of_a_command_on_a_device(self):
        self.gpuio(WRITE, "--file", self.device)
        self.drop_writes()
        for _ in range(4):
            self.assertLost("--file", self.device)

    def test_each_repeat_of_a_command_on_a_file_with_each_kind_of_engine(self):
        self.use_gpus()
        folder = stacks.file_system(self, "ext4", self.device)
        self.gpuio(WRITE, "--dir", folder)
        self.drop_writes()
        for words in "--engine psync --direct off", "--engine io_uring", "--engine bounce", "--engine gds":
            self.assertLost("--dir", folder, words)

    def test_a_new_xfs_file_over_the_blocks_of_an_old_one(self):
        folder = stacks.file_system(self, "xfs", self.device)
        self.gpuio(WRITE, "--dir", folder)
        list_blocks = f"xfs_io -r -c bmap {folder}/gpuio.0"
        old_blocks = self.sh(list_blocks)
        # Unmounting makes XFS free the blocks now, and not in the background.
        self.sh(f"rm {folder}/gpuio.0; umount {folder}; mount {self.device} {folder}")
        self.drop_writes()
        self.assertLost("--dir", folder)
        self.assertEqual(self.sh(list_blocks), old_blocks)

    def run_and_drop_later(self, words, briefly):
        """Dropping begins once the drive has taken a pass. Returns None if the run ended before."""
        command = self.shell_command(WRITE, "--rate-iops 32 --file", self.device, words)
        with truth.moved(self, [self.name, self.disk.name], "write") as moved:
            done = self.guest.run(f"""
                count() {{ read -r _ _ _ _ _ _ sectors _ </sys/block/{self.name}/stat; }}
                await_bytes() {{
                    count; end=$((sectors + $1 / 512))
                    while kill -0 $! && count && ((sectors < end)); do sleep 0.02; done
                }}
                ({command}) &
                await_bytes {SIZE}; {self.start_dropping}
                {f"await_bytes 512; {self.stop_dropping}" if briefly else ""}
                wait $!""")
        self.sh(self.stop_dropping)
        self.assertGreaterEqual(moved[self.disk.name], SIZE, done.stderr)
        return done if moved[self.name] > moved[self.disk.name] else None

    def assertLostInALaterPass(self, words_for_seconds, briefly=False):
        """On a loaded host the run may end before the drop begins, so it is tried again for longer."""
        done = next(filter(None, (self.run_and_drop_later(words_for_seconds(seconds), briefly)
                                  for seconds in (4, 16, 64))))
        self.assertIn("stale", self.checked(done, 3).stderr)

    def test_a_brief_drop_whose_blocks_a_later_pass_would_write_again(self):
        self.assertLostInALaterPass(lambda seconds: f"--loops {4 * seconds}", briefly=True)

    def test_a_drop_that_begins_in_a_later_pass_of_a_looped_run(self):
        self.assertLostInALaterPass(lambda seconds: f"--loops {2 * seconds}")

    def test_a_drop_that_begins_in_a_later_pass_of_a_timed_run(self):
        self.assertLostInALaterPass(lambda seconds: f"--runtime {seconds}s")
