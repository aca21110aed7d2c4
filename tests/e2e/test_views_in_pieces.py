"""Trees, timelines and the report: over windows of time, and on traces long enough to be cut into
pieces for several workers."""
import functools
import unittest

from analysis_support import TICKS_PER_NS, recording
from puppet import Puppet, USER
from support import index, rows, tracedb, truth, workload
from test_export import Chrome, export
from test_moments import TICKS_IN_MS, at, sleepers
from test_report import report_data
from views_support import call_range


def window(first, last):
    return "--from", at(first), "--to", at(last)


def folded(store, *options):
    lines = export(store, "folded", *options)[0].read_text().splitlines()
    return {stack: int(weight) for stack, weight in (line.rsplit(" ", 1) for line in lines)}


class Windows(unittest.TestCase):
    def setUp(self):
        self.store = sleepers()[0]

    def test_folded_stacks_have_all_of_a_window_and_no_more(self):
        found = folded(self.store, "--weight", "time", *window(2, 6))
        self.assertEqual(set(found), {"sleeper;nap", "stuck;hang", "worker"})
        for ns in found.values():
            self.assertAlmostEqual(ns, 4_000_000, delta=1)

    def test_a_blocked_thread_adds_no_instruction_and_no_call(self):
        (hang,) = (row for row in rows("tree", self.store, "--merge", *window(2, 6))
                   if row["function"] == "hang")
        self.assertEqual((hang["total_instructions"], hang["calls"], hang["depth"]), (0, 0, 1))
        self.assertEqual(set(folded(self.store, *window(2, 6))), {"worker"})

    def test_the_merged_tree_agrees_with_functions(self):
        for ends in (0, 3), (2.5, 2.6), (3, 11), (9.5, 12):
            tree = rows("tree", self.store, "--merge", *window(*ends))
            self.assertEqual({row["function"]: row["self_ns"] for row in tree},
                             {row["function"]: row["self_ns"]
                              for row in rows("functions", self.store, *window(*ends))})

    def test_the_call_tree_shows_where_blocked_threads_are(self):
        self.assertEqual([(row["thread"], row["function"], row["continued"])
                          for row in rows("tree", self.store, *window(2.4, 2.6))],
                         [("100", "sleeper", True), ("100", "nap", True), ("200", "stuck", True),
                          ("200", "hang", True), ("500", "worker", True)])

    def test_the_report_has_the_window(self):
        data = report_data(self.store, *window(2, 6))
        outermost = [node[5] for node in data["flame"]["nodes"] if node[0] == 0]
        self.assertEqual(len(outermost), 3)
        self.assertAlmostEqual(sum(outermost), 12_000_000, delta=3)
        self.assertEqual(sum(outermost), sum(row[4] for row in data["functions"]))

    def test_the_report_has_a_clock_while_all_threads_wait(self):
        data = report_data(self.store, *window(2.4, 2.6))
        self.assertEqual((data["timed"], data["instructions"]), (1, 0))
        self.assertAlmostEqual(data["duration"], 200_000, delta=1)

    def test_a_gaps_time_is_in_no_stack(self):
        script = Puppet([100], USER)
        script.call("f")
        script.sync()
        script.jump(script.inside("f"))
        script.machine.tsc += 50 * TICKS_IN_MS
        script.overflow(script.inside("g"), timed=True)
        script.jump(script.inside("g"))
        self.assertLess(sum(folded(script.index(), "--weight", "time").values()), 10**6)


class WholeCalls(unittest.TestCase):
    def test_the_wait_is_nested_in_its_call(self):
        trace = recording("repeats.c", "--delay", "preempt", "--delay-at", "odd", 1, 240000)
        (call,) = trace.calls_of("iterations")
        options = *call_range(trace, "iterations"), "--whole-calls"
        chrome = Chrome(trace.store, *options)
        (pause,), (mark,) = chrome.named("switched out"), chrome.named("iterations")
        self.assertEqual((mark.index, mark.end_index), (call.index, call.end_index + 1))
        self.assertNotIn("complete", mark.arguments)
        self.assertTrue(mark.begin < pause.begin < pause.end < mark.end)
        self.assertIn(pause.parent.name, ("iterations", "odd"))
        alone = Chrome(trace.store, *options, "--min-instructions", 10**9)
        self.assertEqual([mark.name for mark in alone.marks], ["switched out"])


class Waits(unittest.TestCase):
    def test_each_command_finds_a_planted_preemption(self):
        ticks = 240000
        trace = recording("repeats.c", "--delay", "preempt", "--delay-at", "odd", 1, ticks)
        for command in (["tree", "iterations", "--depth", 1], ["latency", "iterations"],
                        ["tree", "iterations", "--depth", 1, "--merge"]):
            (row,) = rows(command[0], trace.store, *command[1:])
            self.assertAlmostEqual(row["switched_out_ns"], ticks / TICKS_PER_NS, delta=2000)
            self.assertTrue(0 < row["kernel_ns"] < 10000)
            self.assertLess(row["running_ns"], 10000)

    def test_a_blocked_thread_is_switched_out_throughout(self):
        (hang,) = (row for row in rows("tree", sleepers()[0], "--merge", *window(2, 6))
                   if row["function"] == "hang")
        self.assertEqual((hang["switched_out_ns"], hang["running_ns"]), (hang["total_ns"], 0))


@functools.cache
def long_store():
    return index(workload("threads") / "perf.data")


class Pieces(unittest.TestCase):
    def test_the_number_of_workers_changes_nothing(self):
        timeline = "export", "--format", "chrome", "--max-events", 5000, "-o", "-"
        for command, *options in ("tree", "--merge"), ("report", "-o", "-"), timeline:
            alone, together = (tracedb(command, long_store(), *options, "-j", jobs).stdout
                               for jobs in (1, 3))
            self.assertEqual(alone, together)

    def test_stacks_and_lanes_add_up_to_the_truth(self):
        counts = [thread["instructions"] for thread in truth(workload("threads"))["threads"]]
        self.assertEqual(sum(folded(long_store()).values()), sum(counts))
        self.assertEqual([sum(lane["instructions"]) for lane in report_data(long_store())["lanes"]],
                         sorted(counts, reverse=True))

    def test_the_reports_latencies_are_the_commands(self):
        top = sorted(report_data(long_store())["top"], key=lambda row: -row["measured"])
        for row in top[0], top[9]:
            (latency,) = rows("latency", long_store(), row["function"]["name"])
            self.assertEqual(
                (row["measured"], row["instructions"]["p99"], row["time"]["max"],
                 [call["ns"] for call in row["slowest"]]),
                (latency["count"], latency["p99_instructions"], latency["max_ns"],
                 [call["duration_ns"] for call in latency["slowest"]]))

    def test_a_timeline_has_no_seam(self):
        least = 5_000_000
        chrome = Chrome(long_store(), "--whole-calls", "--min-instructions", least)
        marks = chrome.of_category("call")
        calls = rows("tree", long_store(), "--min-instructions", least)
        self.assertGreater(max(call["instructions"] for call in calls), 1 << 25)
        self.assertEqual([(mark.name, mark.index, mark.end_index - 1) for mark in marks],
                         [(call["function"], call["index"], call["end_index"]) for call in calls])

    def test_the_first_lines_of_an_outline_are_true(self):
        lines = rows("outline", long_store(), "--layer", "calls", "--count", 40)
        calls = [row for row in lines if row["record"] == "item" and row["kind"] == "call"]
        self.assertGreater(len(calls), 3)
        for row in calls[:4]:
            (call,) = rows("tree", long_store(), f"{row['thread']}:{row['index']}", "--depth", 1)
            self.assertEqual((row["function"], row["instructions"]),
                             (call["function"], call["instructions"]))
