"""cs_etm in perf.data: recorded programs in every layout, and hand-built special cases."""
import collections
import functools
import struct
import unittest

from etm_support import (BASE, CALL, E, ETE, ETM4, IRQ, PTM, TRACE_ON, address, at, context,
                         exception, frames, gaps, index_both_ways, lap, lap_addresses, paths,
                         program, run, start, timestamp)
from oracles import ARM, assert_same_addresses, true_addresses
from support import compile_program, index, instructions, record, rows, scratch, tracedb, truth

import perf_file  # from the recorder, which etm_support puts on the path
import perf_records as records

PID, OTHER, NOW = 100, 101, 10**12
RAW = records.AUX_RAW


@functools.cache
def recording(*options):
    return record(threads_program(), options=["--addresses", "--probe-every", 20000, *options])


@functools.cache
def threads_program():
    return compile_program("busy_threads.c", "-O1", "-fno-inline", "-static", cross=ARM)


class Recorded(unittest.TestCase):
    def test_every_layout_gives_the_true_instructions(self):
        for options in [
            (), ("--header-version", 0, "--no-timestamps"), ("--hardware-ids", "per-sink"),
            ("--header-version", 1, "--pipe", "--unformatted"), ("--hardware-ids", "global", "-z"),
            ("--per-thread", "--no-context-ids", "--no-timestamps"),
        ]:
            with self.subTest(options):
                store = index_both_ways(recording(*options) / "perf.data")
                assert_same_addresses({int(tid): path for tid, path in paths(store).items()},
                                      true_addresses(recording(*options)))
                self.assertEqual(gaps(store), [])

    def test_stacks_and_times(self):
        store = index(recording() / "perf.data")
        for thread in truth(recording())["threads"]:
            for probe in thread["probes"]:
                position = f"{thread['tid']}:{probe['index']}"
                frames_found = rows("stack", store, position)
                self.assertEqual([frame["return_address"] for frame in frames_found
                                  if frame["return_address"]], probe["returns"])
                found, = instructions(store, "--from", position, "--count", 1)
                self.assertAlmostEqual(found["ns"], probe["ns"], delta=20000)

    def test_containers_and_indirect_calls_over_many_sections(self):
        ledger = compile_program("../ptrec/ledger.cpp", "-O2", "-DORDERS=3000", cross=ARM)
        folder = record(ledger)
        info, = rows("info", index_both_ways(folder / "perf.data"))
        self.assertEqual((info["instructions"], info["errors"], info["fast_path_share"]),
                         (truth(folder)["threads"][0]["instructions"], 0, 1))
        self.assertGreater(info["instructions"], 2 * 2**21)

    def test_snapshot_of_the_same_run(self):
        found = collections.Counter(sum(paths(index(recording() / "snapshot")).values(), []))
        self.assertEqual(found, collections.Counter(sum(true_addresses(recording()).values(), [])))


def stamp(cpu, tid=PID, later=0):
    return records.Stamp(PID, tid, NOW + later, cpu)


def etm4_block(cpu, config=0x41):
    registers = [config, 0x10 + 2 * cpu, ETM4["TRCIDR0"], 0x4100f403, ETM4["TRCIDR2"], 0, 0]
    return [0x4040404040404040, cpu, len(registers), *registers]


def written(when, data, flags=RAW, offset=0):
    return [records.aux(when, offset, len(data), flags),
            records.auxtrace(when, when.cpu, offset, data)]


def perf_data(body, blocks=(etm4_block(0), etm4_block(1)), version=1, snapshots=0, kernel=False):
    folder, first = scratch(), records.Stamp(PID, PID, 0, 0)
    info = [version, perf_file.PMU_TYPE << 32 | len(blocks), snapshots, *sum(blocks, [])]
    perf_file.write_file(folder / "perf.data", perf_file.Header("cs_etm", 0, 2, kernel=kernel), [
        records.time_conversion(), records.auxtrace_info(3, info), records.comm(first, "flow"),
        records.mmap(first, BASE, BASE + 0x1000, BASE, str(program())),
        records.fork(first._replace(tid=OTHER), PID), *body])
    return folder / "perf.data"


def one_lap(tid=PID):
    return start(context_id=tid) + lap()


class HandBuilt(unittest.TestCase):
    def check(self, body, expected_paths, expected_gaps=(), **options):
        store = index_both_ways(perf_data(body, **options))
        self.assertEqual(paths(store), {str(tid): path for tid, path in expected_paths.items()})
        self.assertEqual(gaps(store), list(expected_gaps))
        return store

    def test_one_cpu_writes_a_shared_sink(self):
        data = frames([(0x12, one_lap(OTHER)), (0x10, one_lap()), (0x12, lap())])
        self.check(written(stamp(0), data, 0), {PID: lap_addresses(), OTHER: lap_addresses() * 2})

    def test_raw_and_formatted_fragments_in_one_copy(self):
        raw, formatted = one_lap() + E, frames([(0x10, one_lap(OTHER))])
        self.check([records.aux(stamp(0), 0, len(raw), RAW),
                    records.aux(stamp(0, OTHER, 9), len(raw), len(formatted)),
                    records.auxtrace(stamp(0), 0, 0, raw + formatted)],
                   {PID: lap_addresses() + run("_start", 2), OTHER: lap_addresses()})

    def test_threads_take_turns_on_a_cpu(self):
        def turn(tid, label):
            return TRACE_ON + context(context_id=tid) + address(label)
        data = (start(context_id=PID) + E + exception(IRQ, "in_leaf") + turn(OTHER, "system_call")
                + exception(CALL, "after_svc") + turn(PID, "in_leaf") + lap()[1:])
        store = self.check(written(stamp(0), data),
                           {PID: lap_addresses(), OTHER: run("system_call", 1)})
        self.assertEqual(len(rows("stack", store, f"{PID}:4")), 2)

    def test_migration_is_ordered_by_records_or_timestamps(self):
        first = start(context_id=PID) + timestamp(1000) + E + exception(IRQ, "in_leaf")
        second = start("in_leaf", context_id=PID) + timestamp(2000) + lap()[1:]
        for config, delay in (0x41, 5000), (0x841, -5000):
            with self.subTest(config=config):
                body = written(stamp(0, later=delay), second) + written(stamp(1), first)
                store = self.check(body, {PID: lap_addresses()},
                                   blocks=[etm4_block(cpu, config) for cpu in (0, 1)])
                self.assertIsNone(instructions(store)[0]["ns"])

    def test_switch_records_date_a_pause(self):
        data = (start(context_id=PID) + timestamp(NOW - 900) + E + exception(IRQ, "in_leaf")
                + TRACE_ON + timestamp(NOW - 100) + address("in_leaf") + lap()[1:])
        switches = [records.switch(stamp(0, later=later), out)
                    for later, out in ((-1000, False), (-720, True), (-200, False))]
        magic, cpu, count, *registers = etm4_block(0, 0x841)
        store = self.check(switches + written(stamp(0), data), {PID: lap_addresses()}, version=2,
                           blocks=[[magic, cpu, count + 1, *registers, 1]])
        found = [row for row in rows("events", store) if row["event"].startswith("switch")]
        self.assertEqual([(row["event"], row["index"]) for row in found],
                         [("switch_in", 0), ("switch_out", 3), ("switch_in", 3)])
        self.assertEqual(found[1]["ns"], records.nanoseconds(NOW - 720))

    def test_ete_has_the_thread_in_its_vmid(self):
        registers = [0x8081, 0x10, ETE["TRCIDR0"], 0x4100fff0, ETE["TRCIDR2"], 0, 0, 0x47705a13]
        self.check(written(stamp(0), start(vmid=OTHER) + lap()), {OTHER: lap_addresses()},
                   blocks=[[0x5050505050505050, 0, 10, *registers, 0, 77]], version=2)

    def test_ptm_in_a_version_0_header(self):
        sync = bytes(5) + b"\x80\x08" + struct.pack("<IBI", at("a32"), 0x21, OTHER << 8 | 5)
        self.check(written(stamp(0), frames([(0x10, sync + b"\x84")]), 0), {OTHER: run("a32", 2)},
                   blocks=[[0x3030303030303030, 0, 0xc000, 0x10, PTM["ETMCCER"], PTM["ETMIDR"]]],
                   version=0)

    def test_kernel_trace_has_a_gap_between_records(self):
        self.check(written(stamp(0), one_lap())
                   + written(stamp(0, later=9), one_lap(), offset=len(one_lap())),
                   {PID: lap_addresses() * 2}, [(6, "trace_on")], kernel=True)

    def test_losses(self):
        size = len(one_lap())
        lost = records.stamped(2, struct.pack("<QQ", 0, 3), stamp(0, later=5))
        for kind, between, offset in [
            ("lost_data", records.aux(stamp(0, later=5), size, 0, records.AUX_TRUNCATED), size),
            ("lost_data", records.aux(stamp(0, later=5), 64, 64, RAW), 128),
            ("lost_data", records.aux(stamp(0, later=5), size, 0, records.AUX_COLLISION), size),
            ("lost_records", lost, size),
        ]:
            with self.subTest(kind, offset=offset):
                self.check([*written(stamp(0), one_lap()), between,
                            *written(stamp(0, later=9), one_lap(), offset=offset)],
                           {PID: lap_addresses() * 2}, [(6, kind)])

    def test_trace_whose_record_is_missing(self):
        self.check(written(stamp(0), frames([(0x10, one_lap())]), 0)[1:], {PID: lap_addresses()})

    def test_snapshot_mode_keeps_the_end_of_a_run(self):
        data = frames([(0x10, lap() + one_lap())])
        self.check([records.aux(stamp(0), 4096, 4096, records.AUX_OVERWRITE),
                    records.auxtrace(stamp(0), 0, 4096 - len(data), data)], {PID: lap_addresses()},
                   [(0, "lost_data"), (0, "no_sync"), (0, "trace_on")], snapshots=1)

    def test_refusals(self):
        body = written(stamp(0), one_lap())
        for expected, extra, options in [
            ("header version 3", [], {"version": 3}),
            ("unknown kind 0x60", [], {"blocks": [[0x60, 0, 0]]}),
            ("cut short", [], {"blocks": [etm4_block(0)[:-2]]}),
            ("CPU 0: TRCCONFIGR", [], {"blocks": [etm4_block(0, 0x47)]}),
            ("AUX_OUTPUT_HW_ID", [records.aux_hardware_id(stamp(0), 1 << 60 | 1)], {}),
        ]:
            with self.subTest(expected):
                done = tracedb("index", perf_data(extra + body, **options), "-o",
                               scratch() / "store", status=1)
                self.assertIn(expected, done.stderr)
