"""Traces that are large in one way each."""
import unittest

from overnight_support import scale
from support import index, instructions, rows, scratch

packets = scale.packets

NOPS, TNT_BITS = 3998, 47
ROUND = NOPS + 1
ROUNDS = (2**32 // ROUND // TNT_BITS + 100) * TNT_BITS + 1
SPIN = ROUNDS * ROUND + 1


class PastFourBillion(unittest.TestCase):
    """main calls spin, which takes over 2^32 instructions, and then last."""

    @classmethod
    def setUpClass(cls):
        cls.code = code = scale.Code(scratch() / "spin.so", scale.BASE, f"""function main
 call spin
at_spun:
 call last
at_end:
 syscall
function spin
 .rept {NOPS}; nop; .endr
 jnz spin
 ret
function last
 nop
 ret""", shared=True)
        cls.end_tsc = scale.FIRST_TSC + 2**33
        trace = (packets.MODE_64_BIT + packets.ip(packets.TIP_PGE, code["main"])
                 + packets.long_tnt(*[True] * TNT_BITS) * (ROUNDS // TNT_BITS) + packets.tnt(False)
                 + packets.tsc(cls.end_tsc) + packets.ip(packets.TIP, code["at_spun"])
                 + packets.ip(packets.TIP, code["at_end"]) + packets.DISABLED)
        recording, cls.total = scale.write(
            code, 1, [scale.Turn(0, scale.PID, scale.Work(trace, SPIN + 5))])
        cls.store = index(recording)

    def test_counts(self):
        self.assertGreater(SPIN, 2**32)
        self.assertEqual(rows("info", self.store)[0]["instructions"], self.total)
        self.assertEqual({row["function"]: (row["self_instructions"], row["total_instructions"])
                          for row in rows("functions", self.store)},
                         {"main": (3, self.total), "spin": (SPIN, SPIN), "last": (2, 2)})

    def test_instructions_around_the_limit(self):
        found = instructions(self.store, "--from", 2**32 - 2, "--count", 4)
        self.assertEqual([(row["index"], int(row["ip"], 16)) for row in found],
                         [(at, self.code["spin"] + (at - 1) % ROUND)
                          for at in range(2**32 - 2, 2**32 + 2)])

    def test_calls(self):
        for function, first, count in (("spin", 1, SPIN), ("last", SPIN + 2, 2)):
            for options in ([], ["--slowest", 1]):
                (call,) = rows("calls", self.store, function, *options)
                self.assertEqual((call["index"], call["instructions"]), (first, count))

    def test_far_end(self):
        self.assertEqual([(frame["function"], frame["entry_index"])
                          for frame in rows("stack", self.store, SPIN + 3)],
                         [("last", SPIN + 2), ("main", 0)])
        self.assertEqual(rows("find", self.store, "last")[0]["index"], SPIN + 2)
        (timed,) = instructions(self.store, "--from", f"{self.end_tsc}tsc", "--count", 1)
        self.assertIn(timed["index"], (SPIN, SPIN + 1))  # the return, or what follows it
        self.assertEqual(rows("sql", self.store, "SELECT count(*) AS n FROM instructions WHERE "
                              f"thread_id = 1 AND insn_index >= {SPIN}"), [{"n": 5}])


class MoreModulesThanStayLoaded(unittest.TestCase):
    """Each plugin runs `handle` when it is mapped, and `again` after all the others have run."""
    PLUGINS = 300
    SOURCE = """.file 1 "plugin.c"
function serve
 call *%rax
at_handled:
 jnz serve
 syscall
at_woken:
 jmp serve
function handle
 .loc 1 10
 nop
 ret
function again
 .loc 1 20
 nop
 .loc 1 21
 ret"""

    def test_names_and_lines(self):
        code = scale.Code(scratch() / "server.so", scale.BASE, self.SOURCE, shared=True)
        turns = []
        for function in ("handle", "again"):
            for number in range(1, self.PLUGINS + 1):
                address, path = scale.BASE + 2 * scale.PAGE * number, None
                if function == "handle":
                    path = code.path.with_name(f"plugin{number}.so")
                    path.hardlink_to(code.path)
                work = scale.requests(code, 1, address, (function,))
                turns.append(scale.Turn(0, scale.PID, work, path and (address, path)))
        recording, _ = scale.write(code, 1, turns)
        found = rows("sql", index(recording),
                     "SELECT function, line, count(*), count(DISTINCT module) FROM instructions "
                     "WHERE function != 'serve' GROUP BY 1, 2 ORDER BY 2")
        self.assertEqual([tuple(row.values()) for row in found],
                         [("handle", 10, 2 * self.PLUGINS, self.PLUGINS),
                          ("again", 20, self.PLUGINS, self.PLUGINS),
                          ("again", 21, self.PLUGINS, self.PLUGINS)])


class BenchmarkCases(unittest.TestCase):
    def test_counts_are_true(self):
        for write, size, threads in ((scale.many_threads, 30, 30), (scale.many_cpus, 2, 5),
                                     (scale.many_switches, 5000, 17),
                                     (scale.many_mappings, 100, 1)):
            with self.subTest(write.__name__):
                recording, count = write(scratch(), size)
                (info,) = rows("info", index(recording))
                self.assertEqual((info["instructions"], info["threads"], info["errors"]),
                                 (count, threads, 0))


if __name__ == "__main__":
    unittest.main()
