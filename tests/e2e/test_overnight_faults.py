"""Kills, failing disks and power cuts, at every step. Each must end in an unbroken run's store."""
import errno
import itertools
import os
import resource
import signal
import unittest

from overnight_support import EAGER, PARTIAL, STORE, OvernightTest, kill, tiny_job
from support import SANITIZED, rows, scratch, tracedb

OLD_STORE = b"what an earlier run left"


def sample(steps, stride):
    """Every stride-th write, and all other steps."""
    stride *= 8 if SANITIZED else 1
    return [step for step in steps if step.operation != "write" or step.number % stride == 0]


class Disk:
    """Follows a run, to tell what a power cut could leave in its folder."""

    def __init__(self, folder):
        self.folder, self.files = folder, {}  # held open, so that no inode number is reused
        self.synced_names = self.names()
        self.synced = {inode: self.read(inode) for inode in self.files}

    def close(self):
        for descriptor in self.files.values():
            os.close(descriptor)

    def names(self):
        names = {path.name: path.stat().st_ino for path in self.folder.iterdir()}
        for name, inode in names.items():
            if inode not in self.files:
                self.files[inode] = os.open(self.folder / name, os.O_RDONLY)
        return names

    def read(self, inode):
        return os.pread(self.files[inode], os.fstat(self.files[inode]).st_size, 0)

    def sync(self, path):
        names = self.names()
        if path.is_dir():
            self.synced_names = names
        else:
            self.synced[names[path.name]] = self.read(names[path.name])

    def remains(self):
        """With the old or the new names: what was synced, alone, padded with zeros to the new
        size, or with the later writes to one file."""
        for names in (self.synced_names, self.names()):
            names = {name: inode for name, inode in names.items() if not name.endswith("-shm")}
            old = {inode: self.synced.get(inode, b"") for inode in names.values()}
            padded = {inode: data.ljust(len(self.read(inode)), b"\0")
                      for inode, data in old.items()}
            for files in (old, padded, *(old | {inode: self.read(inode)} for inode in old)):
                yield frozenset((tuple(name for name in sorted(names) if names[name] == inode),
                                 data) for inode, data in files.items())


def folder_with(files):
    folder = scratch()
    for (name, *links), data in files:
        (folder / name).write_bytes(data)
        for link in links:
            (folder / link).hardlink_to(folder / name)
    return folder


def resumed_share(said):
    return int(said.split(", at ")[1].split("%")[0]) if "going on" in said else 0


class Faults(OvernightTest):
    @classmethod
    def setUpClass(cls):
        cls.job = tiny_job()
        cls.steps = cls.job.steps()

    def test_run_has_checkpoints_and_every_kind_of_step(self):
        self.assertGreaterEqual(sum(step.ends_checkpoint for step in self.steps), 4)
        self.assertLessEqual({"write", "sync", "name", "remove"},
                             {step.operation for step in self.steps})

    def test_kill_never_sets_the_work_back(self):
        shares = []
        for chosen in sample(self.steps, 9):
            with self.subTest(chosen[:3]):
                folder = scratch()
                done = self.job.steer(folder, lambda step: step.number == chosen.number
                                      and kill(step))
                self.assertEqual(done.returncode, -signal.SIGKILL)
                said = self.finish(self.job, folder)
                shares += [resumed_share(said)] if "going on" in said else []
        self.assertEqual(shares, sorted(shares))
        self.assertEqual(len(set(shares)), sum(step.ends_checkpoint for step in self.steps) - 1)

    def check_failure(self, fails, cause):
        folder = scratch()
        done = self.job.steer(folder, lambda step: fails(step) and step.operation != "remove"
                              and cause)
        self.assertIn(done.returncode, (0, 1), done.stderr)
        if done.returncode:
            self.assertIn(str(folder), done.stderr)
        self.finish(self.job, folder)
        return done

    def test_each_step_fails_in_turn(self):
        for chosen in sample(self.steps, 1):
            with self.subTest(chosen[:3]):
                done = self.check_failure(lambda step: step.number == chosen.number, errno.EIO)
                if chosen.operation in ("write", "sync"):
                    self.assertEqual(done.returncode, 1)

    def test_disk_fills_up(self):
        for chosen in sample(self.steps, 17):
            if chosen.operation in ("write", "name"):
                with self.subTest(chosen[:3]):
                    done = self.check_failure(lambda step: step.number >= chosen.number,
                                              errno.ENOSPC)
                    self.assertRegex(done.stderr, "disk is full|No space left")

    def test_file_size_limit(self):
        folder, limit = scratch(), (1 << 16, 1 << 16)
        done = tracedb(*self.job.arguments(folder), status=1, env=EAGER,
                       preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, limit))
        self.assertIn("File too large", done.stderr)
        self.finish(self.job, folder)

    def test_force_keeps_the_old_store_until_the_new_one_is_whole(self):
        (naming,) = (step.number for step in self.steps if step.operation == "name")
        chosen_steps = [step for step in sample(self.steps, 60) if step.number <= naming]
        for chosen, fault in zip(reversed(chosen_steps), itertools.cycle((lambda step: errno.EIO,
                                                                          kill))):
            if chosen.operation in ("write", "sync", "name"):
                with self.subTest(chosen[:3]):
                    folder = folder_with([([STORE], OLD_STORE)])
                    done = self.job.steer(
                        folder, lambda step: step.number == chosen.number and fault(step), "-f")
                    self.assertNotEqual(done.returncode, 0)
                    self.assertEqual((folder / STORE).read_bytes(), OLD_STORE)
                    self.finish(self.job, folder, "-f")

    def power_cuts(self, folder, *options):
        """Each state that a cut can leave, with the checkpoints that had been made by then."""
        disk, states, checkpoints = Disk(folder), {}, []
        self.addCleanup(disk.close)

        def follow(step):
            if sample([step], 50) and (step.operation == "name" or not options):
                states.update(dict.fromkeys(disk.remains(), len(checkpoints)))
            if step.operation == "sync":
                disk.sync(step.path)
            checkpoints.extend([step] * step.ends_checkpoint)
        self.job.steer(folder, follow, *options).check_returncode()
        for files in disk.remains():
            self.assertIn((folder / STORE).read_bytes(),
                          [data for names, data in files if STORE in names])
        return states

    def test_power_cut_keeps_the_checkpoints(self):
        for number, (files, checkpoints) in enumerate(self.power_cuts(scratch()).items()):
            with self.subTest(number, files=[(names, len(data)) for names, data in files]):
                folder = folder_with(files)
                if checkpoints and not (folder / STORE).exists():
                    (info,) = rows("info", folder / PARTIAL)
                    self.assertGreater(info["decoded_bytes"], 0)
                self.finish(self.job, folder)

    def test_power_cut_leaves_the_old_store_or_the_new(self):
        for files in self.power_cuts(folder_with([([STORE], OLD_STORE)]), "-f"):
            folder = folder_with(files)
            self.assertEqual((folder / STORE).read_bytes(), OLD_STORE)
            self.finish(self.job, folder, "-f")


if __name__ == "__main__":
    unittest.main()
