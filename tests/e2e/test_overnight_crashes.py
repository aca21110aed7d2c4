"""A decoding library that crashes on a piece costs that piece, and nothing else."""
import os
import struct
import subprocess
import unittest

from etm_support import BASE, PTM, snapshot
from oracles import ARM
from overnight_support import EAGER, SMALL_PIECES, STORE, real_job, scale
from stores import contents
from support import BUILD, instructions, rows, scratch, tracedb

TURNS, TURN_INSTRUCTIONS = 6, 1000 * 17 + 2


def index_with_crashes(recording, how, *pieces, jobs=1, env=EAGER, folder=None, status=0):
    folder = folder or scratch()
    done = subprocess.run([BUILD / "tests/faults/crashing_index", recording, folder / STORE,
                           str(jobs), how, *map(str, pieces)], env=env, capture_output=True,
                          text=True, timeout=120)
    assert done.returncode == status, done.stderr
    assert status or os.listdir(folder) == [STORE]
    return folder / STORE


def counts(store):
    return {row["tid"]: row["instructions"] for row in rows("threads", store)}


def crashed_threads(store):
    return [int(row["thread"]) for row in rows("errors", store) if row["kind"] == "decoder_crash"]


class Libipt(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        """Piece n is the one turn of thread PID + n."""
        cls.recording, _ = scale.take_turns(scratch(), cpus=2, threads=TURNS, turns=TURNS,
                                            rounds=1000)
        cls.whole = index_with_crashes(cls.recording, "segv")

    def check_lost(self, store, *pieces):
        lost = [scale.PID + piece for piece in pieces]
        self.assertLessEqual(set(lost), set(crashed_threads(store)))
        self.assertEqual(counts(store), {tid: 0 if tid in lost else TURN_INSTRUCTIONS
                                         for tid in range(scale.PID, scale.PID + TURNS)})
        for tid in counts(store).keys() - lost:
            self.assertEqual(instructions(store, "--thread", tid, "--count", 50),
                             instructions(self.whole, "--thread", tid, "--count", 50))
        tracedb("verify", store)

    def test_each_kind_of_crash(self):
        for how, jobs in (("segv", 1), ("abort", 3), ("overflow", 1), ("overflow", 2)):
            with self.subTest(how, jobs=jobs):
                self.check_lost(index_with_crashes(self.recording, how, 2, jobs=jobs), 2)

    def test_a_decoder_that_hangs(self):
        for how, seconds, jobs in ("spin", "1", 2), ("wait", "0.1", 1):
            with self.subTest(how):
                env = EAGER | {"TRACEDB_HANG_SECONDS": seconds}
                self.check_lost(index_with_crashes(self.recording, how, 2, jobs=jobs, env=env), 2)

    def test_several_pieces_and_no_checkpoint_due(self):
        store = index_with_crashes(self.recording, "segv", 0, 3, 5, jobs=3, env=SMALL_PIECES)
        self.check_lost(store, 0, 3, 5)

    def test_every_piece(self):
        self.check_lost(index_with_crashes(self.recording, "segv", *range(TURNS)), *range(TURNS))

    def test_crash_that_does_not_repeat_loses_nothing(self):
        self.assertEqual(contents(index_with_crashes(self.recording, "once", 1, 4, jobs=2)),
                         contents(self.whole))


class OpenPieces(unittest.TestCase):
    """Short turns on three CPUs. Pieces 3 to 5 run side by side, so a checkpoint between them
    finds the earlier ones half stitched."""

    @classmethod
    def setUpClass(cls):
        cls.recording, _ = scale.take_turns(scratch(), cpus=3, threads=4, turns=90, rounds=67)

    def test_piece_that_was_given_up_stays_a_gap(self):
        folder = index_with_crashes(self.recording, "stop", 3, status=1).parent
        resumed = index_with_crashes(self.recording, "segv", folder=folder)
        self.assertEqual(contents(resumed), contents(index_with_crashes(self.recording, "segv", 3)))
        self.assertEqual(set(crashed_threads(resumed)), counts(resumed).keys())

    def test_piece_that_crashes_only_on_resuming(self):
        one_lost = index_with_crashes(self.recording, "segv", 4)
        folder = index_with_crashes(self.recording, "stop", 4, status=1).parent
        store = index_with_crashes(self.recording, "segv", 3, folder=folder)
        self.assertLess(sum(counts(store).values()), sum(counts(one_lost).values()))
        self.assertGreater(len(crashed_threads(store)), len(crashed_threads(one_lost)))
        tracedb("verify", store)


class OpenCsd(unittest.TestCase):
    ENVIRONMENT = SMALL_PIECES | {"CRASH_OPENCSD": "1"}

    def check(self, recording, how):
        whole = sum(counts(index_with_crashes(recording, "segv", env=self.ENVIRONMENT)).values())
        store = index_with_crashes(recording, how, 3, env=self.ENVIRONMENT)
        self.assertIn("decoder_crash", [row["kind"] for row in rows("errors", store)])
        self.assertIn(sum(counts(store).values()), range(whole * 3 // 4, whole))
        tracedb("verify", store)

    def test_crash_in_decoding(self):
        self.check(real_job(ARM).recording, "segv")

    def test_crash_in_planning(self):
        """Only trace before ETMv4 needs OpenCSD to find its pieces' times."""
        endless_loop, taken, timestamps = struct.pack("<I", 0xeafffffe), b"\x84", 1 << 28
        sync = bytes(5) + b"\x80\x08" + struct.pack("<IB", BASE, 0x01)
        self.check(snapshot((sync + taken * 2000) * 300, {**PTM, "ETMCR": timestamps}, "PTM1.1",
                            dumps=[endless_loop]), "plan")


if __name__ == "__main__":
    unittest.main()
