"""latency: percentiles, histograms and slowest calls, against calls taken from ground truth."""
import csv
import io
import json
import math
import os
import unittest

from analysis_support import ODD_ROUND, ROUNDS, TICKS_PER_NS, recording, store_of_many_chunks
from oracles import ARM
from support import rows, tracedb, workload_store

PERCENTILES = {"min": 0, "median": 50, "p90": 90, "p99": 99, "max": 100}


def latency(*arguments):
    (row,) = rows("latency", *arguments)
    return row


class Latency(unittest.TestCase):
    def check(self, row, values, unit="instructions"):
        values = sorted(values)
        self.assertEqual(row["count"], len(values))
        for name, percent in PERCENTILES.items():
            rank = max(math.ceil(len(values) * percent / 100), 1)
            self.assertEqual(row[f"{name}_{unit}"], values[rank - 1], name)
        self.assertAlmostEqual(row[f"mean_{unit}"], sum(values) / len(values), delta=0.5)
        if (unit == "ns") == (row["measure"] == "time"):
            self.assertEqual(sum(bucket["count"] for bucket in row["histogram"]), len(values))
            for bucket in row["histogram"]:
                inside = [value for value in values if bucket["from"] <= value < bucket["below"]]
                self.assertEqual(bucket["count"], len(inside), bucket)

    def test_percentiles_and_slowest_calls_are_exact(self):
        trace = recording("hash_set.c")
        for function in "insert", "place", "grow", "main":
            with self.subTest(function):
                calls = trace.calls_of(function)
                row = latency(trace.store, function, "--measure", "instructions", "--slowest", 7)
                self.check(row, [call.instructions for call in calls])
                slowest = sorted(calls, key=lambda call: -call.instructions)[:7]
                self.assertEqual([(call["index"], call["instructions"]) for call in row["slowest"]],
                                 [(call.index, call.instructions) for call in slowest])
                self.assertEqual((row["incomplete"], row["gaps"]), (0, 0))

    def test_a_planted_delay_is_the_maximum(self):
        ticks = 240000
        trace = recording("planted.c", "--delay-at", "delayed", ODD_ROUND + 1, ticks)
        row = latency(trace.store, "load")
        self.assertEqual((row["count"], row["measure"]), (ROUNDS, "time"))
        self.assertAlmostEqual(row["resolution_ns"], 800 / TICKS_PER_NS, delta=1)  # between MTCs
        self.assertAlmostEqual(row["max_ns"], ticks / TICKS_PER_NS, delta=1000)
        self.assertLess(row["p90_ns"], 1000)
        self.assertEqual(row["slowest"][0]["index"], trace.entries("load")[ODD_ROUND])
        (stack, *_) = rows("stack", trace.store, row["slowest"][0]["position"])
        self.assertEqual(stack["function"], "load")

    def test_by_caller(self):
        trace = recording("hash_set.c")
        groups = rows("latency", trace.store, "place", "--by", "caller")
        self.assertEqual([group["caller"] for group in groups], ["insert", "grow"])
        for group in groups:
            self.check(group, [call.instructions for call in trace.calls_of("place")
                               if call.path[-1] == group["caller"]])

    def test_by_thread(self):
        trace = recording("busy_threads.c")
        groups = rows("latency", trace.store, "compare", "--by", "thread")
        self.assertCountEqual([int(group["thread"]) for group in groups], trace.tids)
        for group in groups:
            calls = trace.calls_of("compare", int(group["thread"]))
            self.check(group, [call.instructions for call in calls])
            self.assertEqual({call["thread"] for call in group["slowest"]}, {group["thread"]})

    def test_a_call_is_in_the_range_if_it_starts_there(self):
        trace = recording("hash_set.c")
        calls = trace.calls_of("insert")[100:600]
        row = latency(trace.store, "insert", "--from", calls[0].index, "--to", calls[-1].index)
        self.check(row, [call.instructions for call in calls])
        row = latency(trace.store, "insert", "--to", 10)
        self.assertEqual((row["count"], row["max_ns"], row["histogram"]), (0, None, []))

    def test_each_level_of_a_recursion_is_a_call(self):
        trace = recording("recursion.c")
        self.check(latency(trace.store, "descend"),
                   [call.instructions for call in trace.calls_of("descend")])

    def test_calls_that_a_gap_cuts_are_counted_and_left_out(self):
        trace = recording("gap.c", "--gap", "gap_starts", "gap_ends")
        row = latency(trace.store, "after")
        self.assertEqual((row["count"], row["incomplete"], row["gaps"]), (1, 1, 1))
        self.assertEqual(row["slowest"][0]["index"], trace.entries("after")[-1])
        row = latency(trace.store, "before")
        self.assertEqual((row["count"], row["incomplete"], row["median_ns"]), (0, 1, None))
        done = tracedb("latency", trace.store, "before")
        self.assertIn("Left out: 1 call", done.stdout)
        self.assertIn("overlaps 1 gap", done.stderr)

    def test_instructions_stand_in_for_time(self):
        trace = recording("planted.c", "--no-timestamps", cross=ARM)
        row = latency(trace.store, "case_longer")
        self.assertEqual((row["measure"], row["resolution_ns"], row["max_ns"]),
                         ("instructions", None, None))
        self.assertEqual(row["slowest"][0]["index"], trace.entries("case_longer")[ODD_ROUND])
        self.assertIn("has no time", tracedb("latency", trace.store, "case_longer").stdout)

    def test_the_table_and_csv_show_the_same_answer(self):
        trace = recording("hash_set.c")
        row = latency(trace.store, "insert")
        table = tracedb("latency", trace.store, "insert").stdout
        self.assertIn("insert: 2,000 complete calls", table)
        self.assertIn("time resolution is 333 ns", table)
        self.assertIn("█" * 40, table)
        self.assertIn(row["slowest"][0]["position"], table)
        (line,) = csv.DictReader(io.StringIO(tracedb("latency", trace.store, "insert",
                                                     "--csv").stdout))
        self.assertEqual(list(line), list(row))
        self.assertEqual(json.loads(line["histogram"]), row["histogram"])

    def test_several_workers_give_the_answer_of_one(self):
        arguments = "latency", store_of_many_chunks(), "up", "--by", "caller", "--json"
        one_cpu = {min(os.sched_getaffinity(0))}
        answer = tracedb(*arguments).stdout
        self.assertEqual(answer, tracedb(
            *arguments, preexec_fn=lambda: os.sched_setaffinity(0, one_cpu)).stdout)
        self.assertEqual(sum(json.loads(line)["count"] for line in answer.splitlines()),
                         2 * sum(2**level for level in range(0, 19, 2)))

    def test_durations_are_those_of_the_list_of_calls(self):
        store = workload_store("small")
        calls = [call for call in rows("calls", store, "malloc") if call["complete"]]
        self.check(latency(store, "malloc"), [call["duration_ns"] for call in calls], "ns")
