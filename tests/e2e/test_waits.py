"""The split of a function's own time: from the index, against replay, trees and switch records."""
import collections
import contextlib
import functools
import lzma
import os
import random
import sqlite3
import unittest

import support
from sample import FLAGS
from stores import changed_copy
from support import TESTS, compile_program, record, rows, scratch, tracedb

PARTS = "running_ns", "kernel_ns", "switched_out_ns"
MANY_ROWS = os.environ | {"TRACEDB_SUMMARY_INSTRUCTIONS": "3000"}
index = functools.partial(support.index, env=MANY_ROWS)


@functools.cache
def store_of(program):
    return index(record(compile_program(program, *FLAGS)) / "perf.data")


def waits(found, key="function"):
    """Kernel and switched out, of those that have any."""
    sums = collections.Counter()
    for row in found:
        for part in PARTS[1:]:
            sums[row[key], part] += row[part]
    return +sums


def waits_in_tree(store, *words):
    sums, path = collections.Counter(), []
    for row in rows("tree", store, "--merge", *words):
        path[row["depth"]:] = [row["function"]]
        sums.update(waits([row]))
        if row["depth"]:
            sums.subtract(waits([row | {"function": path[-2]}]))
    return +sums


def switches(store):
    """The times at which a thread left a CPU and came back, and its index then."""
    for thread in rows("threads", store):
        events = [row for row in rows("events", store, "--thread", thread["thread"])
                  if row["event"].startswith("switch_")]
        yield from ((out["ns"], back["ns"], f"{thread['thread']}:{out['index'] - 1}")
                    for out, back in zip(events, events[1:]) if out["event"] == "switch_out")


def random_ranges(store, count):
    """Windows that start and end inside waits or anywhere, and parts of threads."""
    chance, threads, pauses = random.Random(5), rows("threads", store), list(switches(store))
    for _ in range(count):
        thread = chance.choice(threads)
        times = sorted(chance.randint(*chance.choice(pauses)[:2]) for _ in range(2))
        yield "--from", f"{times[0]}ns", "--to", f"{times[1]}ns"
        yield "--from", f"{chance.randint(thread['first_ns'], thread['last_ns'])}ns"
        first, last = sorted(chance.randrange(thread["instructions"]) for _ in range(2))
        yield "--from", f"{thread['thread']}:{first}", "--to", last


class Waits(unittest.TestCase):
    def test_a_function_has_the_time_between_its_switch_records(self):
        store, expected = store_of("requests.c"), collections.Counter()
        for out, back, position in switches(store):
            (last,) = (row for row in rows("insns", store, "--from", position, "--count", 1)
                       if "event" not in row)
            expected[last["function"]] += back - out
        found = rows("functions", store, "--sort", "switched-out")
        self.assertGreater(len(expected), 1)
        self.assertEqual({name: ns for (name, part), ns in waits(found).items()
                          if part == "switched_out_ns"}, expected)
        self.assertEqual(found[0]["function"], expected.most_common()[0][0])
        for row in found:
            self.assertEqual(sum(row[part] for part in PARTS), row["self_ns"])
        kernel = [row["kernel_ns"] for row in rows("functions", store, "--sort", "kernel")]
        self.assertEqual(kernel, sorted(kernel, reverse=True))
        self.assertGreater(kernel[1], 0)

    def test_the_index_gives_what_a_replay_and_a_tree_give(self):
        store = store_of("requests.c")
        plain = changed_copy(store, "DELETE FROM running_costs")
        self.assertGreater(len(rows("sql", store, "SELECT ordinal FROM running_costs")), 5)
        for words in (), *random_ranges(store, 5):
            found = rows("functions", store, *words)
            self.assertEqual(found, rows("functions", plain, *words), words)
            self.assertEqual(waits(found), waits_in_tree(store, *words), words)
            self.assertEqual(waits(rows("functions", store, "--by", "module", *words), "module"),
                             waits(found, "module"), words)

    def test_a_slice_has_its_own(self):
        store = store_of("requests.c")
        thread = rows("threads", store)[0]
        *_, last = (position for *_, position in switches(store)
                    if position.startswith(f"{thread['thread']}:"))
        words = "--from", f"{thread['thread']}:1000", "--to", last
        part = index(store, *words)
        self.assertEqual(waits(rows("functions", part)), waits(rows("functions", store, *words)))
        tracedb("verify", part, "--deep")

    def test_verify_finds_wrong_waits(self):
        store = store_of("requests.c")
        tracedb("verify", store, "--deep")
        wrong = changed_copy(store, "UPDATE function_waits SET kernel_ns = kernel_ns + 1")
        self.assertIn("function_waits", tracedb("functions", wrong, status=1).stderr)
        with contextlib.closing(sqlite3.connect(wrong)) as database, database:
            database.executescript(f"""
                ATTACH '{store_of("inlined_wait.c")}' AS other; DELETE FROM function_waits;
                INSERT INTO function_waits SELECT * FROM other.function_waits;
                REPLACE INTO digests SELECT * FROM other.digests WHERE name = 'function_waits'""")
        self.assertIn("not what a replay finds",
                      tracedb("verify", wrong, "--deep", status=1).stdout)

    def test_an_inlined_function_has_the_waits_of_its_instructions(self):
        store = store_of("inlined_wait.c")
        for words in (), *random_ranges(store, 3):
            whole, found = (rows("functions", store, *words, *more) for more in ([], ["--inline"]))
            self.assertEqual(waits(found, "module"), waits(whole, "module"), words)
            self.assertEqual(waits(row for row in found if row["function"] == "nap"),
                             waits(row | {"function": "nap"} for row in whole
                                   if row["function"] == "main"), words)
            self.assertEqual(*(sum(row["self_ns"] for row in each) for each in (found, whole)))
        found = {row["function"]: row for row in rows("functions", store, "--inline")}
        self.assertLess(found["nap"]["running_ns"], found["nap"]["switched_out_ns"] / 10)
        self.assertEqual(found["spin"]["running_ns"], found["spin"]["self_ns"])

    def test_format_1_has_them_only_by_replay(self):
        old = scratch() / "old"
        packed = TESTS / "stores/release1/threads.tracedb.xz"
        old.write_bytes(lzma.decompress(packed.read_bytes()))
        for more in [], ["--by", "module"], ["--inline"]:
            self.assertEqual({row[part] for row in rows("functions", old, *more) for part in PARTS},
                             {None})
        upgraded, replayed = index(old), rows("functions", old, "--waits")
        self.assertEqual(replayed, rows("functions", upgraded))
        self.assertEqual(waits(replayed), waits_in_tree(old))
        self.assertEqual(waits(rows("functions", old, "--sort", "kernel")), waits(replayed))
        self.assertTrue(waits(replayed))

        merged = rows("functions", old, upgraded, "--merge", "--waits", "--sort", "kernel")
        self.assertEqual(waits(merged), waits(replayed) + waits(replayed))
        self.assertEqual(merged[0]["kernel_ns"], max(row["kernel_ns"] for row in merged))
        for stores in (old, upgraded, upgraded), (upgraded, old):
            self.assertEqual({row["kernel_ns"] for row in rows("functions", *stores, "--merge")},
                             {None})
