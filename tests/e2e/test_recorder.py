"""The recorder's traces decode, in perf and in OpenCSD, to what it says was executed."""
import functools
import signal
import subprocess
import unittest

from binaries import tool
from oracles import (ARM, X86, assert_same_addresses, lister_addresses, perf_addresses, perf_script,
                     positions, symbols, true_addresses)
from support import (TESTS, compile_program, index, instructions, record, rows, scratch,
                     truth)


@functools.cache
def program(name, cross):
    return compile_program(name, "-O1", "-fno-inline", "-static", cross=cross)


def decoded(folder):
    if (folder / "snapshot").exists():
        return lister_addresses(folder / "snapshot")
    return perf_addresses(folder / "perf.data")


class Recorder(unittest.TestCase):
    def check(self, name, cross, *options, decode=decoded):
        folder = record(program(name, cross), options=["--addresses", *options])
        expected = true_addresses(folder)
        assert_same_addresses(decode(folder), expected)
        for thread in truth(folder)["threads"]:
            addresses = expected[thread["tid"]]
            self.assertEqual(thread["instructions"], len(addresses))
            for probe in thread["probes"]:
                self.assertEqual(probe["ip"], hex(addresses[probe["index"]]))
        return folder

    def test_threads(self):
        for cross, *options in ([X86, "--cyc"], [X86, "--noretcomp"], [ARM]):
            with self.subTest(cross=cross, options=options):
                folder = self.check("busy_threads.c", cross, *options)
                self.assertEqual(len(truth(folder)["threads"]), 3)

    def test_signals_lose_no_instruction(self):
        for cross in X86, ARM:
            with self.subTest(cross=cross):
                folder = self.check("signal_storm.c", cross, "--probe-every", 1000)
                (addresses,) = true_addresses(folder).values()
                names = symbols(program("signal_storm.c", cross))
                handler, direct, leaf, mark = (positions(addresses, names[name].address)
                                               for name in ("handler", "direct", "leaf", "mark"))
                self.assertEqual((len(handler), len(leaf), len(mark)), (40, 2 * len(direct), 2))
                self.assertEqual(truth(folder)["called"][hex(names["leaf"].address)], len(leaf))

    def test_probes_hold_the_return_addresses(self):
        for cross in X86, ARM:
            with self.subTest(cross=cross):
                folder = record(program("late_start.c", cross), options=["--probe-every", 1])
                names = symbols(program("late_start.c", cross))
                probe = next(probe for probe in truth(folder)["threads"][0]["probes"]
                             if probe["ip"] == hex(names["mark"].address))
                for address, caller in zip(probe["returns"], ("inner", "outer", "main")):
                    self.assertIn(int(address, 16) - names[caller].address,
                                  range(names[caller].size))

    def test_late_start(self):
        for cross in X86, ARM:
            with self.subTest(cross=cross):
                start = symbols(program("late_start.c", cross))["trace_starts"].address
                folder = self.check("late_start.c", cross, "--start", start)
                self.assertEqual(truth(folder)["threads"][0]["probes"][0]["ip"], hex(start))

    def test_gaps(self):
        for cross, report, *options in ([X86, "Lost trace data"], [ARM, None],
                                        [X86, "Overflow", "--overflow"], [ARM, None, "--overflow"]):
            with self.subTest(cross=cross, options=options):
                names = symbols(program("gap.c", cross))
                folder = self.check("gap.c", cross, *options, "--gap", names["gap_starts"].address,
                                    names["gap_ends"].address)
                (addresses,) = true_addresses(folder).values()
                self.assertEqual(len(positions(addresses, names["after"].address)), 1)
                if report:
                    (error,) = perf_script(folder / "perf.data", "--itrace=e")
                    self.assertIn(report, error)

    def test_a_crash_ends_the_trace_at_the_faulting_instruction(self):
        for cross in X86, ARM:
            with self.subTest(cross=cross):
                binary = compile_program("crash.c", "-O1", "-g", "-fno-inline", "-static",
                                         cross=cross)
                folder = record(binary, options=["--addresses"])
                assert_same_addresses(decoded(folder), true_addresses(folder))
                crash = truth(folder)["crash"]
                self.assertEqual(crash["signal"], signal.SIGSEGV)
                self.assertIn("crash.c:10", tool(cross + "addr2line", "-e", binary, crash["ip"]))
                last = instructions(index(folder / "perf.data"), "--from", "end")[-1]
                self.assertEqual(int(last["ip"], 16) + last["size"], int(crash["ip"], 16))

    def test_abort(self):
        folder = record(program("crash.c", X86), "abort", options=["--addresses"])
        assert_same_addresses(decoded(folder), true_addresses(folder))
        self.assertEqual(truth(folder)["crash"]["signal"], signal.SIGABRT)

    def test_no_thread_wakes_before_its_waker_calls(self):
        for cross in X86, ARM:
            with self.subTest(cross=cross):
                store = index(record(program("wakeups.c", cross)) / "perf.data")
                waking, woken = ([row["ns"] for row in rows("find", store, name)]
                                 for name in ("waking", "woken"))
                self.assertEqual([call < wake for call, wake in zip(waking, woken)], [True, True])

    def test_cs_etm_in_perf(self):
        """perf 6.1 reads header versions 0 and 1."""
        for options in ([0], [1, "--unformatted"], [1, "--per-thread", "--no-timestamps"]):
            with self.subTest(options=options):
                self.check("signals.c", ARM, "--header-version", *options,
                           decode=lambda folder: perf_addresses(folder / "perf.data"))

    def test_unformatted_snapshot(self):
        self.check("late_start.c", ARM, "--unformatted",
                   decode=lambda folder: lister_addresses(folder / "snapshot", "trbe0"))

    def test_refuses_a_script(self):
        done = subprocess.run([TESTS / "ptrec/ptrec", "-o", scratch(), TESTS / "ptrec/workloads"],
                              capture_output=True, text=True)
        self.assertEqual(done.returncode, 1)
        self.assertIn("not an x86-64 or AArch64 ELF file", done.stderr)
