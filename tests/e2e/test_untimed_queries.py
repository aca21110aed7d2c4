"""Queries on hand-built CoreSight traces, which have no clock in seconds and many gaps."""
import unittest

from etm_support import (E, SYNC, TRACE_ON, address, at, code, frames, lap, snapshot, start,
                         timestamp)
from support import index, instructions, rows, tracedb

NOWHERE = 0x900000


class Gaps(unittest.TestCase):
    def test_the_position_of_a_jump_into_nowhere_can_be_pasted_back(self):
        store = index(snapshot(start() + E + E + address(NOWHERE) + E))
        gap = rows("errors", store)[-1]
        self.assertEqual((gap["kind"], gap["index"]), ("missing_code", 5))
        innermost = rows("stack", store, f"{gap['thread']}:5")[0]
        self.assertEqual((innermost["index"], innermost["return_address"]),
                         (4, hex(at("after_leaf"))))
        self.assertIn("0 to 4", tracedb("stack", store, 6, status=1).stderr)

    def test_a_tree_has_a_line_for_each_error_row(self):
        astray = TRACE_ON + address(NOWHERE) + E
        store = index(snapshot(start() + lap() + 3 * astray + TRACE_ON + address("_start") + lap()))
        gaps = [(row["index"], row["kind"]) for row in rows("errors", store)]
        self.assertEqual(gaps[-2:], [(6, "trace_on"), (6, "missing_code")])
        self.assertEqual([(row["index"], row["event"]) for row in rows("tree", store)
                          if row.get("event") not in (None, "stack_switch")], gaps)


class Time(unittest.TestCase):
    def test_the_counter_orders_threads(self):
        def laps(*times):
            return start() + b"".join(timestamp(time) + lap() for time in times) + SYNC

        trace = frames([(0x10, laps(100, 300, 500)), (0x11, laps(200, 400))])
        store = index(snapshot(trace, form="coresight", dumps=[code(), code()]))
        found = [(row["thread"], row["tsc"]) for row in rows("find", store, hex(at("leaf")))
                 if "event" not in row]
        self.assertEqual(found, [("cpu0", 100), ("cpu1", 200), ("cpu0", 300), ("cpu1", 400),
                                 ("cpu0", 500)])
        self.assertEqual([row["value"] for row in rows("events", store, "--reverse")
                          if row["event"] == "timestamp"], [500, 400, 300, 200, 100])
        self.assertEqual(instructions(store, "--reverse", "-n", 1)[0]["thread"], "cpu0")

    def test_functions_cannot_be_ranked_by_a_time_that_is_absent(self):
        store = index(snapshot(start() + lap()))
        self.assertIn("no times", tracedb("functions", store, "--sort", "self-time",
                                          status=1).stderr)
