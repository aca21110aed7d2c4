"""Several stores at once: each row with its store, or all added up."""
import collections
import functools
import os
import resource
import shutil
import subprocess
import unittest

from sample import gap_sample, sample
from stores import changed_copy
from support import SANITIZED, TRACEDB, rows, scratch, tracedb


@functools.cache
def night():
    """Three slices of one run, each of 100 calls of work, and their calls' true lengths."""
    folder, source, lengths = scratch(), sample(), []
    calls = source.calls("work", source.main)
    for number in 1, 2, 10:
        own = calls[100 * number:100 * number + 100]
        tracedb("index", source.store, "--from", f"{source.main}:{own[0][0] - 1}", "--to",
                own[-1][1] + 1, "-o", folder / f"run{number}.tracedb")
        lengths += [last - first + 1 for first, last in own]
    (folder / "notes.txt").write_text("no store")
    shutil.copy(source.store, folder / "run11.tracedb.partial")
    return folder, [folder / f"run{number}.tracedb" for number in (1, 2, 10)], sorted(lengths)


class EachStore(unittest.TestCase):
    def test_rows_are_those_of_each_store_in_order(self):
        folder, stores, _ = night()
        for command, *words in (["info"], ["errors"], ["functions"], ["calls", "leaf"],
                                ["callers", "leaf"], ["callees", "work"], ["find", "work"],
                                ["latency", "work"], ["sql", "SELECT count(*) FROM calls"],
                                ["latency", "--start", "work", "--stop", "leaf"]):
            wanted = [{"store": str(store), **row} for store in stores
                      for row in rows(command, store, *words)]
            self.assertEqual(rows(command, folder, *words), wanted, command)
            self.assertEqual(rows(command, *stores, stores[0], *words, "-j", 3), wanted, command)

    def test_csv_has_one_header_and_tables_name_the_store(self):
        folder, stores, _ = night()
        lines = tracedb("functions", folder, "--csv", "-n", 1).stdout.splitlines()
        self.assertEqual([line.split(",")[0] for line in lines], ["store", *map(str, stores)])
        for words in ["latency", folder, "work"], ["info", folder], ["find", folder, "work"]:
            table = tracedb(*words).stdout
            self.assertEqual([table.count(str(store)) for store in stores], [1, 1, 1])

    def test_a_damaged_store_is_reported_and_skipped(self):
        _, stores, _ = night()
        folder = scratch()
        for store in stores:
            shutil.copy(store, folder)
        (folder / "run0.tracedb").write_bytes(b"junk")
        shutil.copy(changed_copy(stores[0], "UPDATE chunk_data SET payload = x'00'"),
                    folder / "run5.tracedb")
        for merge in [], ["--merge"]:
            done = tracedb("latency", folder, "work", "--csv", *merge, status=1)
            self.assertEqual(len(done.stdout.splitlines()), 2 if merge else 4)
            self.assertRegex(done.stderr, r"(?s)run0.tracedb.*run5.tracedb.*2 of the 5 stores")

    def test_a_function_need_not_be_in_every_store(self):
        stores = night()[1][0], gap_sample().store
        done = tracedb("calls", *stores, "work", "--json")
        self.assertEqual(len(done.stdout.splitlines()), 100)
        self.assertIn("1 of the 2 stores", done.stderr)
        self.assertIn("no function named", tracedb("calls", *stores, "nothing", status=1).stderr)
        self.assertIn("holds no store", tracedb("info", scratch(), status=1).stderr)
        tracedb("insns", *stores, status=2)

    def test_a_thousand_stores_need_few_files(self):
        folder, count = scratch(), 100 if SANITIZED else 1000
        for number in range(count):
            shutil.copy(night()[1][0], folder / f"{number}.tracedb")
        done = subprocess.run(
            [TRACEDB, "callers", folder, "work", "--merge", "--csv", "-j", "4"], text=True,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (16, 16)),
            capture_output=True, env={**os.environ, "ASAN_OPTIONS": "detect_leaks=0"})
        self.assertEqual(done.stdout.splitlines()[1].split(",")[0], str(100 * count), done.stderr)
        shutil.rmtree(folder)


class Merged(unittest.TestCase):
    def test_costs_add_up(self):
        folder, _, lengths = night()
        (row,) = rows("functions", folder, "--merge", "--sort", "total", "-n", 99)[-2:-1]
        self.assertEqual([row[key] for key in ("function", "entries", "total_instructions",
                                               "stores")], ["work", 300, sum(lengths), 3])
        self.assertEqual([row["function"] for row in
                          rows("functions", folder, "--merge", "--sort", "entries", "-n", 2)],
                         ["leaf", "work"])
        for words, key, wanted in [(["callers", "work"], "total_instructions", sum(lengths)),
                                   (["calls", "work"], "calls", 300),
                                   (["find", "work"], "count", 300),
                                   (["info"], "threads", 3)]:
            (row,) = rows(words[0], folder, *words[1:], "--merge")
            self.assertEqual(row[key], wanted, words)

    def test_percentiles_are_exact_over_all_stores(self):
        folder, stores, lengths = night()
        for by in [], ["--by", "caller"]:
            (row,) = rows("latency", folder, "work", "--merge", "--measure", "instructions", *by)
            self.assertEqual([row[key] for key in ("count", "median_instructions",
                                                   "p90_instructions")],
                             [300, lengths[149], lengths[269]])
            self.assertEqual([call["instructions"] for call in row["slowest"]], lengths[:-6:-1])
        call = row["slowest"][0]
        self.assertEqual(rows("tree", call["store"], call["position"])[0]["instructions"],
                         lengths[-1])

    def test_the_slowest_calls_keep_their_store(self):
        folder = night()[0]
        every = sorted(rows("calls", folder, "work"), key=lambda row: -row["duration_ns"])
        found = rows("calls", folder, "work", "--slowest", 4, "--merge")
        self.assertEqual([row["duration_ns"] for row in found],
                         [row["duration_ns"] for row in every[:4]])
        self.assertTrue(all(row in every for row in found))

    def test_sql_and_gaps(self):
        folder = night()[0]
        query = "SELECT function, count(*) AS n FROM calls WHERE complete GROUP BY 1"
        wanted = collections.Counter()
        for row in rows("sql", folder, query):
            wanted[row["function"]] += row["n"]
        self.assertEqual({row["function"]: row["n"]
                          for row in rows("sql", folder, query, "--merge")}, wanted)
        self.assertNotIn("adds up", tracedb("sql", folder, query, "--merge").stderr)
        self.assertIn("adds up every number", tracedb(
            "sql", folder, "SELECT MAX(instructions) FROM calls", "--merge").stderr)
        tracedb("sql", folder, "SELECT 1; SELECT 2", "--merge", status=2)
        twice = gap_sample().store, shutil.copy(gap_sample().store, scratch())
        self.assertEqual(rows("errors", *twice, "--merge"),
                         [{"kind": "overflow", "count": 2, "stores": 2}])
        self.assertEqual({row["gaps"] for row in rows("functions", *twice, "--merge")}, {2})
