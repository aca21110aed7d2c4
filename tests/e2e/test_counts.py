"""The index's counts of blocks and call sites, against the recorder's truth and against replay."""
import contextlib
import functools
import os
import random
import shutil
import sqlite3
import unittest

import format_reader
import support
from oracles import X86
from overnight_support import PARTIAL, Job, real_job
from scripts import PID, PROGRAM, Code, Machine, start
from stores import changed_copy, query
from support import compile_program, record, rows, scratch, tracedb, truth

ARM = "aarch64-linux-gnu-"
BLOCKS, JUMPS, SITES = range(3)
MANY_ROWS = os.environ | {"TRACEDB_PIECE_BYTES": "4096", "TRACEDB_SUMMARY_INSTRUCTIONS": "3000"}
index = functools.partial(support.index, env=MANY_ROWS)


@functools.cache
def recording(cross):
    """Threads that migrate, and coroutines."""
    return record(compile_program("long_night.c", "-g", "-static", "-pthread", cross=cross))


@functools.cache
def store_of(cross):
    return index(recording(cross) / "perf.data")


def items(blob, kind):
    """The third number of each item's key, and its first value, by docs/format.md."""
    columns = [iter(column) for column in format_reader.columns(blob)]

    def wide(column):
        first = next(columns[column])
        return first % 128 + (first >= 128 and 128 * format_reader.number(columns[column + 1]))

    detail = not_taken = 0
    for _ in columns[3] if kind == SITES else ():
        detail += format_reader.signed(wide(5))
        yield detail, wide(7)
    for flags in columns[2]:
        runs = wide(7) if flags & 1 else not_taken
        rarer, undecided = (wide(9) if flags & 8 else 0), (wide(11) if flags & 16 else 0)
        not_taken = rarer + undecided if flags & 4 else runs - rarer
        yield wide(5), runs


def last_rows(store, kind):
    return {tid: items(blob, kind) for tid, blob, _ in query(store, f"""
        SELECT tid, counts, max(ordinal) FROM running_counts JOIN threads ON id = thread_id
        WHERE kind = {kind} GROUP BY tid""")}


def lcov(store, *options):
    return tracedb("export", store, "--format", "lcov", "-o", "-", *options).stdout


def without_counts(store):
    return changed_copy(store, "DELETE FROM running_counts")


class Counts(unittest.TestCase):
    def test_whole_threads_have_the_true_instructions_and_calls(self):
        for cross in X86, ARM:
            store, true = store_of(cross), truth(recording(cross))["threads"]
            stubs = {id for id, in query(store, "SELECT id FROM function_names WHERE role = 1")}
            self.assertEqual(
                {tid: sum((part % 256 - part // 256 % 256) * runs for part, runs in row)
                 for tid, row in last_rows(store, BLOCKS).items()},
                {thread["tid"]: thread["instructions"] for thread in true})
            self.assertEqual(
                {tid: sum(calls for callee, calls in row
                          if callee % 4 == 0 and callee // 4 not in stubs)
                 for tid, row in last_rows(store, SITES).items()},
                {thread["tid"]: thread["calls"] for thread in true})

    def test_ranges_have_the_coverage_that_a_replay_finds(self):
        chance = random.Random(3)
        for store in store_of(X86), store_of(ARM):
            tracedb("verify", store, "--deep")
            plain = without_counts(store)
            self.assertEqual(lcov(store), lcov(plain))
            for thread in rows("threads", store):
                third = thread["instructions"] // 3
                part = ["--thread", thread["thread"], "--from", chance.randrange(third),
                        "--to", 2 * third + chance.randrange(third)]
                self.assertEqual(lcov(store, *part), lcov(plain, *part))

    def test_a_slice_has_the_coverage_of_its_range(self):
        store = store_of(X86)
        thread = max(rows("threads", store), key=lambda row: row["instructions"])
        span = thread["last_ns"] - thread["first_ns"]
        part = ["--from", f"{thread['first_ns'] + span // 10}ns",
                "--to", f"{thread['last_ns'] - span // 10}ns"]
        piece = index(store, *part)
        tracedb("verify", piece, "--deep")
        self.assertTrue(query(piece, "SELECT 1 FROM running_counts WHERE ordinal > 1"))
        self.assertEqual(lcov(piece), lcov(without_counts(store), *part))

    def test_a_thread_that_keeps_changing_cpus_gets_rows_on_its_way(self):
        """Each CPU has one piece, and keeps the counts while the thread is on the other."""
        folder, machine = scratch(), Machine(cpus=2)
        code = Code(folder / "app", PROGRAM, "function main\n.fill 999, 1, 0x90\njz main\nsyscall")
        start(machine, code)
        for cpu in machine.cpus * 50:
            cpu.switch_to(PID)
            cpu.run(code["main"], [code], 1, 1, 1, 0)
            cpu.switch_to(0)
        store = folder / "store"
        tracedb("index", machine.write(folder / "perf.data"), "-o", store,
                env=os.environ | {"TRACEDB_SUMMARY_INSTRUCTIONS": "100000"})
        tracedb("verify", store, "--deep")
        self.assertGreaterEqual(
            len(query(store, f"SELECT 1 FROM running_counts WHERE kind = {BLOCKS}")), 3)

    def test_gaps_do_not_upset_them(self):
        tracedb("verify", index(real_job().recording), "--deep")

    def test_a_partial_store_has_the_coverage_that_a_replay_finds(self):
        folder, job = scratch(), Job(recording(X86) / "perf.data")
        job.kill_after(folder, sum(step.ends_checkpoint for step in job.steps()) * 3 // 4)
        partial = scratch() / "partial"
        with contextlib.closing(sqlite3.connect(folder / PARTIAL)) as database:
            database.execute(f"VACUUM INTO '{partial}'")
        self.assertTrue(query(partial, "SELECT 1 FROM running_counts"))
        self.assertEqual(lcov(partial), lcov(without_counts(partial)))

    def test_damage_to_them_is_an_error(self):
        for change in ("ordinal = ordinal + 1000000", "insn_index = insn_index - 1",
                       "kind = kind - 10 * (kind = 0) - (kind = 1)",
                       "counts = substr(counts, 1, length(counts) - 1) || x'ff00'"):
            store = changed_copy(store_of(X86), f"UPDATE running_counts SET {change}")
            refused = tracedb("export", store, "--format", "lcov", "-o", "-", status=1)
            self.assertIn("running_counts", refused.stderr)

    def test_only_a_deep_check_finds_summaries_that_are_wrong_but_undamaged(self):
        """Those of a run that is as long, and calls other functions."""
        program = compile_program("counted.c", "-O1", "-static", "-nostdlib", "-Wl,-e,start")
        store, other = (index(record(program, *more) / "perf.data") for more in ([], ["x"]))
        for table, what in (("running_counts", "counts"), ("function_stretches", "stretches"),
                            ("slowest_calls", "slowest calls")):
            mixed = shutil.copy(store, scratch())
            with contextlib.closing(sqlite3.connect(mixed)) as database, database:
                database.executescript(f"""
                    ATTACH '{other}' AS other; DELETE FROM {table};
                    INSERT INTO {table} SELECT * FROM other.{table};
                    REPLACE INTO digests SELECT * FROM other.digests WHERE name = '{table}'""")
            tracedb("verify", mixed)
            self.assertRegex(tracedb("verify", mixed, "--deep", status=1).stdout,
                             f"the {what} of .* not what a replay finds")
