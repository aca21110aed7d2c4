"""Captures of a trace port or SWO, and what a run says when its description is wrong."""
import random
import struct
import unittest

from arm_program import A64, Thumb, cortex_a, cortex_m, cortex_m4, laps, looping
from etm_support import ETM4, SYNC, frames, gaps, paths, snapshot
from support import index, rows, scratch, tracedb

FRAME_SYNC, HALF_SYNC = b"\xff\xff\xff\x7f", b"\xff\x7f"
M7 = cortex_m("M7", TRCTRACEIDR=0x10)


def split(data, size):
    return [data[at:at + size] for at in range(0, len(data), size)]


def formatted(trace, source=0x10):
    """A formatter repeats the ID now and then."""
    return frames((source, part) for part in split(trace, 40))


def with_syncs(data, dice, frame_syncs=True):
    port = b""
    for frame in split(data, 16):
        cut = 2 * dice.randrange(9)
        port += FRAME_SYNC * (dice.choice([0, 0, 1, 4]) if frame_syncs else 0)
        port += frame[:cut] + HALF_SYNC * dice.randrange(3) + frame[cut:]
    return port


class Port(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        code, lap = cls.code, cls.lap = looping(Thumb)
        cls.frames = formatted(lap * 12 + SYNC + code.context + code.address(code.main[0])
                               + lap * 100)

    def check(self, port, *options):
        store = self.code.index(port, "--etm-tpiu", *(options or M7))
        self.assertEqual((gaps(store), self.code.path(store)), ([(0, "no_sync")], laps(100)))

    def test_from_any_byte_with_any_sync_words(self):
        dice = random.Random(1)
        for name, port in {"both": with_syncs(self.frames, dice), "none": self.frames,
                           "half": with_syncs(self.frames, dice, frame_syncs=False),
                           "only at the end": self.frames + FRAME_SYNC}.items():
            for start in range(17):
                with self.subTest(name, start=start):
                    self.check(port[start:])

    def test_without_a_trace_id(self):
        self.check(self.frames[7:], *cortex_m("M7"))

    def test_dropped_bytes_are_a_gap(self):
        code, port = self.code, b"".join(FRAME_SYNC + part for part in split(self.frames, 64))
        store = code.index(port[:300] + port[303:] + port, "--etm-tpiu", *M7)
        self.assertEqual([kind for _, kind in gaps(store)], ["no_sync"] * 2)
        self.assertTrue(code.path(store).endswith(laps(100)))

    def test_many_pieces(self):
        code, lap = self.code, self.lap
        port = with_syncs(formatted(code.start(code.main[0]) + (
            lap * 300 + SYNC + code.context + code.address(code.main[0])) * 40), random.Random(2))
        store = scratch() / "store"
        tracedb("index", *code.arguments(FRAME_SYNC[1:] + port), "--etm-tpiu", *M7, "-o", store,
                env={"TRACEDB_PIECE_BYTES": "9000"})
        self.assertEqual((gaps(store), rows("info", store)[0]["instructions"]), ([], 5 * 12000))

    def test_cortex_m4_with_itm_output(self):
        code = self.code
        start = bytes(5) + b"\x80\x08\x21" + struct.pack("<I", code.main[0] | 1)
        lap = b"\x90" + bytes([code.main[2] & 0x7e | 1]) + b"\x84"
        data = frames([(1, b"\x01." * 9), (2, start), *[(2, lap * 4), (1, b"\x01o\x01k")] * 25])
        for port in data[3:], b"\xff" * 7 + b"".join(FRAME_SYNC + part for part in split(data, 48)):
            store = code.index(port, "--etm-tpiu", *cortex_m4(ETMTRACEIDR=2))
            self.assertEqual((gaps(store), code.path(store)), ([], laps(100)))

    def test_in_a_snapshot(self):
        code, lap = looping(A64)
        port = with_syncs(formatted(code.start(code.main[0]) + lap * 9), random.Random(3))
        folder = snapshot(port, form="coresight", dumps=[b""])
        refused = tracedb("index", folder, "-o", scratch() / "s", status=1)
        self.assertIn("--etm-tpiu", refused.stderr)
        self.assertEqual(code.path(index(folder, "--etm-tpiu", "--elf", code.file)), laps(9))


class Advice(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        code, lap = cls.code, cls.lap = looping(A64)
        with_id = SYNC + b"\x81\xb0\x08\x08\x08\x08" + code.address(code.main[0])
        cls.trace = (with_id + lap * 20) * 10

    def said(self, trace, *options, status=0, elf=True):
        arguments = self.code.arguments(trace)[:4 if elf else 2]
        lines = tracedb("index", *arguments, *options, "-o", scratch() / "store",
                        status=status).stderr.splitlines()
        self.assertLessEqual(len(lines), 7, lines)
        return " ".join(lines)

    def test_a_right_run_gets_none(self):
        self.assertRegex(self.said(self.trace, *cortex_a()), r"^tracedb: wrote [^;]*$")

    def test_no_code_at_these_addresses(self):
        self.assertRegex(self.said(self.trace, *cortex_a(), elf=False), "no code was given.*--elf")
        self.assertRegex(
            self.said(self.trace, *cortex_a(), "--elf", f"{self.code.file}:0x800000", elf=False),
            "nothing is mapped at 0x10000.*lies between 0x8")

    def test_another_build(self):
        other = A64(main="nop; br x0; nop; b main; b main")
        self.assertIn("another build", self.said(self.trace, *cortex_a(), "--elf", other.file,
                                                 elf=False))

    def test_wrong_registers_or_protocol(self):
        self.assertRegex(self.said(self.trace, *cortex_a(TRCIDR2=0x408)), "registers.*TRCIDR2")
        self.assertIn("another protocol", self.said(self.lap * 99, *cortex_a()))

    def test_wrong_framing(self):
        port = FRAME_SYNC + formatted(self.trace)
        self.assertIn("--etm-tpiu", self.said(port, "--etm-formatted", *cortex_a(), status=1))
        self.assertIn("--etm-tpiu", self.said(formatted(self.trace)[6:], "--etm-formatted",
                                              *cortex_a(TRCTRACEIDR=0x10)))
        self.assertIn("--etm-formatted", self.said(formatted(self.trace), *cortex_a()))

    def test_no_such_trace_id(self):
        data = frames([(3, b"ab"), (0x12, self.trace)])
        self.assertRegex(self.said(data, "--etm-formatted", *cortex_a(TRCTRACEIDR=0x10), status=1),
                         "no frame has trace ID 0x10; .* most trace is 0x12")

    def test_many_foreign_ids_take_one_line(self):
        others = [(source, b"\x12\x34") for source in range(0x11, 0x70)]
        data = frames([*others, (0x10, self.trace)])
        self.assertIn("skipped 190 bytes with 95 trace IDs",
                      self.said(data, "--etm-formatted", *cortex_a(TRCTRACEIDR=0x10)))

    def test_elf_file_as_raw_memory(self):
        image = self.code.file.read_bytes()
        self.assertIn("it is an ELF file", self.said(
            self.trace, *cortex_a(), "--bin", f"{self.code.file}:0:999:0x10000", elf=False))
        for base, warns in (0x10000, True), (0, False):  # the second is a process's own image
            folder = snapshot(self.trace, {**ETM4, "TRCCONFIGR": 0x41}, dumps=[image], base=base)
            done = tracedb("index", folder, "-o", folder / "store")
            self.assertEqual("it is an ELF file" in done.stderr, warns)
        self.assertEqual(len(paths(folder / "store")["cpu0"]), 1000)
