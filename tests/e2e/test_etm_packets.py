"""What each kind of CoreSight packet leaves in a store. trc_pkt_lister vouches for the packets."""
import struct
import unittest

from arm_program import A64, cortex_a
from etm_support import (BARRIER, BASE, CALL, E, ETE, ETM3, ETM4, EXCEPTION_RETURN, IRQ, N,
                         OVERFLOW, PTM, SYNC, TRACE_ON, address, at, code, context, dstream,
                         events, exception, frames, gaps, index_both_ways, lap, lap_addresses,
                         lister_ranges, paths, program, run, snapshot, stack, start, stored,
                         straight_runs, timestamp)
from support import SANITIZED, index, instructions, rows

IN_LEAF = [("leaf", "call"), ("_start", "root")]


class Case(unittest.TestCase):
    def check(self, trace, path, expected_gaps=(), lister_agrees=True, **description):
        folder = snapshot(trace, **description)
        store = index_both_ways(folder, *([] if "dumps" in description else ["--elf", program()]))
        self.assertEqual(paths(store), {"cpu0": path})
        self.assertEqual(gaps(store), list(expected_gaps))
        listed = straight_runs(lister_ranges(folder).get(0x10, []))
        self.assertEqual(straight_runs(stored(store, "cpu0")) == listed, lister_agrees, listed)
        return store

    def complete(self, store, function):
        return [call["complete"] for call in rows("calls", store, function)]


class Flow(Case):
    def test_calls_and_returns_without_time(self):
        store = self.check(start() + lap() * 2, lap_addresses() * 2)
        self.assertEqual([(row["class"], row["tsc"]) for row in instructions(store)[:6]],
                         [(name, None) for name in
                          ("other", "call", "other", "other", "return", "cond_jump")])
        self.assertEqual(stack(store, "9"), IN_LEAF)
        self.assertEqual(self.complete(store, "leaf"), [True, True])

    def test_interrupt_in_the_middle_of_a_block(self):
        trace = (start(level=1) + E + exception(IRQ, "in_leaf") + address("handler") + E
                 + EXCEPTION_RETURN + address("in_leaf") + E + address("after_leaf") + N)
        store = self.check(trace, run("_start", 2) + run("leaf", 1) + run("handler", 2)
                           + run("in_leaf", 2) + run("after_leaf", 1))
        self.assertEqual(events(store, "interrupt"), [(3, IRQ)])
        self.assertEqual(events(store, "exception_return"), [(5, None)])
        self.assertEqual(stack(store, "3"), [("handler", "interrupt"), *IN_LEAF])
        self.assertEqual(stack(store, "5"), IN_LEAF)

    def test_system_call_into_a_traced_kernel_opens_one_frame(self):
        trace = (start(at("after_leaf") + 4) + E + exception(CALL, "after_svc") + context(level=1)
                 + address("handler") + E + EXCEPTION_RETURN + context() + address("after_svc") + E)
        store = self.check(trace, run(at("after_leaf") + 4, 1) + run("system_call", 1)
                           + run("handler", 2) + run("after_svc", 1))
        self.assertEqual([name for name, _ in stack(store, "2")],
                         ["handler", "system_call", "_start"])
        self.assertEqual([name for name, _ in stack(store, "4")], ["system_call", "_start"])
        self.assertEqual(events(store, "exception_level"), [(0, 0), (2, 1), (4, 0)])

    def test_branches_newer_than_opencsd(self):
        trace = start("after_system_call") + E + E + E + address("after_newest") + E
        store = self.check(trace, [at("after_system_call"), at("newest"), at("newest") + 8,
                                   at("after_newest")], lister_agrees=False)
        self.assertEqual([row["class"] for row in instructions(store)],
                         ["call", "cond_jump", "return", "jump"])

    def test_time_cycles_contexts_and_markers(self):
        counting = bytes(11) + b"\x80\x01\x09\x01\x10"  # counts are above a threshold of 16
        trace = (counting + TRACE_ON + context(context_id=7) + address("_start") + timestamp(500)
                 + lap() + b"\x0e\x05" + timestamp(900) + context(context_id=8) + b"\x72" + lap())
        store = self.check(trace, lap_addresses() * 2, registers={**ETM4, "TRCCONFIGR": 0x851})
        self.assertEqual([row["tsc"] for row in instructions(store)], [500] * 6 + [900] * 6)
        for kind, expected in {"timestamp": [(0, 500), (6, 900)], "context": [(0, 7), (6, 8)],
                               "cycles": [(6, 21)], "marker": [(6, 2)]}.items():
            self.assertEqual(events(store, kind), expected)

    def test_aborted_transaction_restores_the_stack(self):
        begin, commit, abort = b"\x0a", b"\x0b", b"\x06\x31\x70"
        trace = (start() + lap() + begin + lap() + commit + begin + E + E + address("after_leaf")
                 + E + E + abort + address("after_leaf") + N)
        store = self.check(trace, lap_addresses() * 3 + run("_start", 2) + run("after_leaf", 1),
                           registers=ETE, kind="ETE")
        self.assertEqual([[index for index, _ in events(store, kind)]
                          for kind in ("tx_begin", "tx_commit", "tx_abort")],
                         [[6, 12], [12], [20]])
        self.assertEqual(stack(store, "end"), [("_start", "root")])


class BeyondOpenCsd(unittest.TestCase):
    """What OpenCSD 1.3.3 gets wrong."""

    def test_instrumentation(self):
        values = [0x04f7f6f7_9d0600f7, 2**64 - 1]
        store = index(snapshot(start() + b"".join(
            E + b"\x09\x00" + struct.pack("<Q", value) + lap()[1:] for value in values),
            {**ETE, "TRCDEVARCH": 0x47735a13}, "ETE"))
        self.assertEqual((paths(store), gaps(store)), ({"cpu0": lap_addresses() * 2}, []))
        self.assertEqual(events(store, "instrumentation"), list(zip([2, 8], values)))

    def test_return_stack_across_a_sync_point(self):
        code = A64(main="bl outer; cbz x0, main; nop; b main", outer="bl inner; ret", inner="ret")
        for before in 3, 4:  # the sync point comes before one of the returns or after both
            store = code.index(code.start(code.main[0]) + E * before + SYNC + E * (4 - before) + N
                               + code.context + code.address(code.main[2]) + E,
                               *cortex_a(TRCCONFIGR=0x1001))
            self.assertEqual((gaps(store), code.path(store)),
                             ([], "main[0:1] outer[0:1] inner[0:1] outer[1:2] main[1:4]"))

    def test_return_stack_is_unknown_after_missing_code(self):
        code = A64(main="bl outer; b main", outer="blr x0; nop; ret")
        store = code.index(code.start(code.main[0]) + E + E + code.address(0x900000) + E * 3
                           + code.address(code.outer[1]) + E + E + code.address(code.main[1]) + E,
                           *cortex_a(TRCCONFIGR=0x1001))
        self.assertEqual((gaps(store), code.path(store)),
                         ([(2, "missing_code"), (4, "missing_code")],
                          "main[0:1] outer[0:3] main[1:2]"))

    def test_starting_while_elements_are_speculative(self):
        two_unseen, commit = bytes(11) + b"\x80\x01\x05\x00\x02", b"\x2d\x05"
        store = index(snapshot(two_unseen + context() + address("_start") + lap() + commit + E,
                               {**ETM4, "TRCIDR8": 9}))
        self.assertEqual((paths(store), gaps(store)), ({"cpu0": lap_addresses()}, []))


class Discontinuities(Case):
    def test_branches_without_their_address(self):
        self.check(start("leaf") + E + E + E + address("_start") + lap(),
                   run("leaf", 3) + lap_addresses(), [(3, "mismatch")])

    def test_address_that_the_code_does_not_lead_to(self):
        self.check(start() + E + address("_start") + lap(), run("_start", 2) + lap_addresses(),
                   [(2, "mismatch")])

    def test_bad_packet_at_the_end_keeps_the_time_before_it(self):
        store = self.check(start() + timestamp(5) + lap() + timestamp(9) + b"\x08", lap_addresses(),
                           [(6, "bad_packet")], registers={**ETM4, "TRCCONFIGR": 0x801})
        self.assertEqual(events(store, "timestamp"), [(0, 5), (6, 9)])

    def test_sync_packet_after_a_cut_packet(self):
        self.check(start() + lap() + E + E + address("after_leaf")[:4] + start() + lap(),
                   lap_addresses() + lap_addresses()[:5] + lap_addresses(),
                   [(11, "bad_packet"), (11, "trace_on")], lister_agrees=False)

    def test_resuming_at_the_return_address_is_no_gap(self):
        trace = (start() + E + exception(IRQ, "in_leaf") + TRACE_ON + address("in_leaf") + E
                 + address("after_leaf") + N + E + exception(CALL, "after_svc") + TRACE_ON
                 + address("after_svc") + E + address("after_system_call") + E)
        store = self.check(trace, lap_addresses() + run(at("after_leaf") + 4, 1)
                           + run("system_call", 2) + run("after_system_call", 1))
        self.assertEqual(events(store, "enabled"), [(0, 0), (3, 0), (8, 0)])
        self.assertEqual(events(store, "disabled"), [(3, None), (8, None)])
        self.assertEqual(self.complete(store, "leaf") + self.complete(store, "system_call"),
                         [True, True])

    def test_resuming_elsewhere_is_a_gap(self):
        self.check(start() + E + exception(IRQ, "in_leaf") + TRACE_ON + address("_start") + lap(),
                   run("_start", 2) + run("leaf", 1) + lap_addresses(), [(3, "trace_on")])

    def test_no_call_is_made_up_across_a_filter(self):
        store = self.check(start() + E + TRACE_ON + address("leaf") + E,
                           run("_start", 2) + run("leaf", 3), [(2, "trace_on")])
        self.assertEqual(stack(store, "end")[0], ("leaf", "root"))

    def test_overflow(self):
        store = self.check(start() + lap() + OVERFLOW + start() + lap(), lap_addresses() * 2,
                           [(6, "overflow"), (6, "trace_on")])
        self.assertEqual(events(store, "trace_on"), [(6, 1)])

    def test_wrapped_buffer(self):
        store = self.check(lap() + SYNC + context() + address("_start") + lap(), lap_addresses(),
                           [(0, "no_sync")])
        self.assertEqual(events(store, "no_sync"), [(0, len(lap()))])

    def test_buffer_without_a_sync_point(self):
        self.check(lap() * 9, [], [(0, "no_sync")])

    def test_barrier_without_trace_on(self):
        trace = (frames([(0x10, start() + E)]) + BARRIER
                 + frames([(0x10, N + SYNC + context() + address("leaf") + E)]))
        store = index(snapshot(trace, form="coresight"), "--elf", program())
        self.assertEqual(paths(store), {"cpu0": run("_start", 2) + run("leaf", 3)})
        self.assertEqual(gaps(store), [(2, "no_sync")])
        self.assertIn("barrier", rows("errors", store)[0]["message"])
        self.assertEqual(stack(store, "end")[0], ("leaf", "root"))

    def test_bad_packet(self):
        self.check(start() + lap() + b"\x08" + lap() + SYNC + context() + address("_start") + lap(),
                   lap_addresses() * 2, [(6, "bad_packet")])

    def test_mispredict_from_a_core_that_does_not_speculate(self):
        store = index(snapshot(start("leaf") + E + address("_start") + b"\x30" + start() + lap()))
        self.assertEqual(paths(store), {"cpu0": run("leaf", 3) + lap_addresses()})
        self.assertEqual(gaps(store), [(3, "bad_packet"), (3, "trace_on")])

    def test_unreadable_code(self):
        trace = start("leaf") + E + address(0x900000) + E + E + address("_start") + lap()
        store = self.check(trace, run("leaf", 3) + lap_addresses(), [(3, "missing_code")])
        self.assertEqual(rows("errors", store)[0]["ip"], "0x900000")

    def test_q_element_takes_no_index(self):
        store = self.check(start() + lap() + b"\xac\x2a" + address("_start") + lap(),
                           lap_addresses() * 2, [(6, "unknown_path")], registers=ETE, kind="ETE")
        self.assertEqual(events(store, "unknown_path"), [(6, 42)])

    def test_invented_ranges_are_rejected(self):
        for return_label in "_start", "after_svc":  # behind the last address, and past a return
            with self.subTest(return_label):
                self.check(start() + E + exception(IRQ, return_label) + address("handler") + E,
                           run("_start", 2) + run("handler", 2), [(2, "mismatch")],
                           lister_agrees=False)

    def test_unconditional_branch_not_taken(self):
        self.check(start() + N + N, run("_start", 3), [(2, "mismatch")])


# 0x10000: add r0, r0, #1; blx 0x10020; blne 0x10018; b .      0x10018: bx lr
# 0x10020, in Thumb: push {r4, lr}; add.w r0, r0, #1; it eq; popeq {r4, pc}; pop {r4, pc}
MIXED = (struct.pack("<4I8xI4x", 0xe2800001, 0xfa000005, 0x1b000002, 0xeafffffe, 0xe12fff1e)
         + struct.pack("<6H", 0xb510, 0xf100, 0x0001, 0xbf08, 0xbd10, 0xbd10))
MIXED_PATH = [BASE + offset for offset in (0, 4, 0x20, 0x22, 0x26, 0x28, 0x2a, 8, 12)]
V3_SYNC = bytes(5) + b"\x80"


def branch(target, exception_number=None):
    """The five-byte branch packet of ETMv3 and PTM, to A32 code."""
    body = [1 | target >> 1 & 0x7e, *(target >> shift & 0x7f for shift in (8, 15, 22))]
    end = [8] if exception_number is None else [0x48, exception_number << 1]
    return bytes([byte | 0x80 for byte in body] + end)


class AArch32(Case):
    PTM_START = V3_SYNC + b"\x08" + struct.pack("<I", BASE) + b"\x21"
    TAKEN, SKIPPED = b"\x84", b"\x86"
    PTM_TRACE = PTM_START + TAKEN + SKIPPED + branch(BASE + 8) + SKIPPED + TAKEN

    def check_mixed(self, trace, dump=MIXED + bytes(4), **options):
        store = self.check(trace, MIXED_PATH, dumps=[dump], **options)
        self.assertEqual([(row["size"], row["class"]) for row in instructions(store)], [
            (4, "other"), (4, "call"), (2, "other"), (4, "other"), (2, "other"), (2, "return"),
            (2, "return"), (4, "call"), (4, "jump")])
        # Neither the return in the IT block nor the conditional call is taken.
        self.assertEqual([len(stack(store, position)) for position in range(9)],
                         [1, 1, 2, 2, 2, 2, 2, 1, 1])

    def test_ptm(self):
        self.check_mixed(self.PTM_TRACE, registers=PTM, kind="PTM1.1")

    def test_thumb_instruction_at_the_very_end_of_a_dump(self):
        self.check_mixed(self.PTM_TRACE, MIXED, registers=PTM, kind="PFT1.1", lister_agrees=False)

    def test_etmv3(self):
        def atoms(executed, failed=0):
            return bytes([0x80 | executed << 2 | failed << 6])
        to_thumb = bytes([0xa1, 0x80, 0x84, 0x80, 0x10])
        trace = (V3_SYNC + b"\x08\x21" + struct.pack("<I", BASE) + atoms(2) + to_thumb
                 + atoms(3, 1) + atoms(1) + branch(BASE + 8) + atoms(0, 1) + atoms(1))
        self.check_mixed(trace, registers=ETM3, kind="ETM3.5")

    def test_etmv3_cycles_add_up_to_one_count_an_instruction(self):
        eight_cycles, cycle_and_instruction = b"\xbc", b"\x84"
        trace = (V3_SYNC + b"\x08\x21" + struct.pack("<I", BASE) + eight_cycles * 2
                 + cycle_and_instruction * 2 + eight_cycles)
        store = self.check(trace, MIXED_PATH[:2], registers={**ETM3, "ETMCR": 0x1000},
                           kind="ETM3.5", dumps=[MIXED])
        self.assertEqual(events(store, "cycles"), [(1, 17), (2, 1), (2, 8)])

    def test_etmv4(self):
        trace = (SYNC + TRACE_ON + b"\x81\x20" + address(BASE) + E + N + E + address(BASE + 8)
                 + N + E)
        self.check_mixed(trace)

    def test_ptm_exception_and_overflow(self):
        after_overflow = b"\x08" + struct.pack("<I", BASE + 12) + b"\x41"
        trace = (self.PTM_START + b"\x72" + branch(BASE) + branch(BASE + 0x18, IRQ)
                 + branch(BASE + 4) + after_overflow + self.TAKEN)
        store = self.check(trace, [BASE, BASE + 0x18, BASE + 12],
                           [(2, "overflow"), (2, "trace_on")], registers=PTM, kind="PTM1.0",
                           dumps=[MIXED])
        self.assertEqual(events(store, "interrupt"), [(1, IRQ)])
        self.assertEqual(stack(store, "1")[0][1], "interrupt")


class Pieces(unittest.TestCase):
    LAPS, SYNCS = 300, 330  # 1.2 MB, so two pieces

    def long_trace(self):
        """After a sync packet, two branches come before the address, as on real cores. A decoder
        that starts there loses them."""
        period = lap() * (self.LAPS - 1) + SYNC + E + E + context() + address("after_leaf") + E
        return start() + period * self.SYNCS

    def check(self, folder, threads):
        laps, listings = self.LAPS * self.SYNCS, []
        for jobs in 1, 2:
            store = index(folder, "--elf", program(), "-j", jobs)
            listings.append([rows("sql", store, f"select * from {table}")
                             for table in ("chunks", "functions", "events")])
        self.assertEqual(listings[0], listings[1])
        self.assertEqual([row["instructions"] for row in rows("threads", store)],
                         [6 * laps] * threads)
        self.assertEqual(gaps(store), [])
        self.assertEqual(rows("sql", store, "select count(*) as calls from calls where function = "
                              "'leaf' and complete and instructions = 3 and caller = '_start'"),
                         [{"calls": laps * threads}])

    def test_bare(self):
        self.check(snapshot(self.long_trace()), 1)

    def test_interleaved_sources(self):
        trace = self.long_trace()
        formatted = frames((source, trace[offset:offset + 9001])
                           for offset in range(0, len(trace), 9001) for source in (0x10, 0x11))
        self.check(snapshot(formatted, form="coresight", dumps=[code()] * 2), 2)

    def test_trace_port(self):
        formatted = frames([(0x10, self.long_trace())])
        self.check(snapshot(dstream(formatted), form="dstream_coresight"), 1)

    @unittest.skipIf(SANITIZED, "left to the run without sanitizers")
    def test_buffer_past_4_gib(self):
        folder = snapshot(frames([(0x10, start() + lap() + E)]), form="coresight")
        with open(folder / "trace.bin", "r+b") as sparse:
            sparse.seek(2**32 + 4096)
            sparse.write(frames([(0x10, lap()[1:] + self.long_trace()[len(start()):])]))
        store = index(folder)
        self.assertEqual(rows("info", store)[0]["instructions"], 6 * (2 + self.LAPS * self.SYNCS))
        self.assertEqual(gaps(store), [])
