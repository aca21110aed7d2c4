"""Index runs that a test steers, one change to the disk at a time, and recordings for them."""
import functools
import os
import socket
import struct
import subprocess
import sys
import unittest
from pathlib import Path
from typing import NamedTuple

from oracles import X86, symbols
from stores import contents
from support import BUILD, TESTS, TRACEDB, compile_program, record, scratch, tracedb

sys.path.insert(0, str(TESTS / "bench"))
import scale  # noqa: E402

STORE, PARTIAL = "store", "store.partial"
SMALL_PIECES = os.environ | {"TRACEDB_PIECE_BYTES": "4096", "TRACEDB_SUMMARY_INSTRUCTIONS": "50000"}
EAGER = SMALL_PIECES | {"TRACEDB_CHECKPOINT_SECONDS": "0"}


class Step(NamedTuple):
    """A change that is about to happen: write, truncate, sync, name or remove."""
    number: int
    operation: str
    path: Path
    process: subprocess.Popen

    @property
    def ends_checkpoint(self):
        return self.operation == "sync" and self.path.is_dir()


class Job:
    """An index command, whose store goes to whichever folder it is given."""

    def __init__(self, recording, *options):
        self.recording, self.options = recording, options

    def arguments(self, folder, *more):
        return ["index", self.recording, "-o", folder / STORE, *self.options, *more]

    def run(self, folder, *more, status=0):
        """Small recordings finish before a checkpoint is due."""
        return tracedb(*self.arguments(folder, *more), status=status, env=SMALL_PIECES).stderr

    @functools.cached_property
    def unbroken(self):
        folder = scratch()
        self.run(folder)
        return folder / STORE

    @functools.cached_property
    def expected(self):
        return contents(self.unbroken)

    def steer(self, folder, on_step, *more):
        """Runs with a checkpoint after every piece. `on_step` may return an errno to fail with."""
        ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        environment = EAGER | {
            "LD_PRELOAD": str(BUILD / "tests/faults/libdisk_shim.so"),
            "DISK_SHIM": str(theirs.fileno()),
            "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"}
        with subprocess.Popen([TRACEDB, *self.arguments(folder, *more)], env=environment,
                              pass_fds=[theirs.fileno()], stderr=subprocess.PIPE, text=True,
                              start_new_session=True) as process, ours:
            theirs.close()
            ours.settimeout(120)
            for number, message in enumerate(iter(lambda: ours.recv(8192), b"")):
                operation, path = message.decode().split(" ", 1)
                verdict = on_step(Step(number, operation, Path(path), process))
                if process.returncode is None:
                    ours.send(struct.pack("i", verdict or 0))
            ours.close()
            errors = process.communicate()[1]
        return subprocess.CompletedProcess(process.args, process.returncode, None, errors)

    def steps(self, *more):
        found = []
        self.steer(scratch(), found.append, *more).check_returncode()
        return found

    def kill_after(self, folder, checkpoints, *more):
        seen = []

        def count(step):
            if step.ends_checkpoint:
                seen.append(step)
                if len(seen) == checkpoints:
                    kill(step)
        return self.steer(folder, count, *more)


def kill(step):
    """Only the process that the user started; its child has to follow by itself."""
    step.process.kill()
    step.process.wait()


def few_pieces(folder):
    """Three threads on two CPUs, in four pieces. Indexing it takes a few milliseconds."""
    return Job(scale.take_turns(folder, cpus=2, threads=3, turns=28, rounds=67)[0])


@functools.cache
def tiny_job():
    return few_pieces(scratch())


@functools.cache
def real_job(cross=X86, *record_options):
    """Threads that migrate, coroutines and gaps."""
    program = compile_program("long_night.c", "-static", "-pthread", cross=cross)
    names = symbols(program)
    gap = [hex(names[name].address) for name in ("gap_starts", "gap_ends")]
    return Job(record(program, options=["--gap", *gap, *record_options]) / "perf.data",
               "--no-lines")


class OvernightTest(unittest.TestCase):
    def assert_finished(self, job, folder):
        self.assertEqual(os.listdir(folder), [STORE])
        self.assertEqual(contents(folder / STORE), job.expected)

    def finish(self, job, folder, *more):
        """Repeats the command, unless the store got its name, and returns what it said."""
        named = (folder / STORE).exists() and not more
        said = job.run(folder, *more, status=int(named))
        self.assert_finished(job, folder)
        return said
