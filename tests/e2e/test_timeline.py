"""`timeline` and `estimate`, from which the viewer draws."""
import collections
import functools
import unittest

from support import rows, tracedb, workload_store
from views_support import repeats, timeless, with_gap


def of_kind(answer, kind):
    return [row for row in answer if row["kind"] == kind]


def bars(answer):
    return {(row["thread"], row["depth"], row["index"]): row for row in of_kind(answer, "call")}


def places(waits):
    return {(wait["thread"], wait["index"]) for wait in waits}


class Exact(unittest.TestCase):
    def test_each_true_call_is_a_bar_or_is_counted(self):
        trace = repeats()
        (outer,) = trace.calls_of("iterations")
        inner = trace.calls_of("usual") + trace.calls_of("odd")
        for bins in 1, 7, 300, 4000:
            answer = rows("timeline", trace.store, "--axis", "instructions", "--bins", bins,
                          "--from", outer.index, "--to", outer.end_index)
            (depth,) = (row["depth"] + 1 for row in of_kind(answer, "call")
                        if row["function"] == "iterations")
            wide = [call for call in inner if call.instructions >= outer.instructions / bins]
            self.assertEqual(
                {(row["function"], row["from"], row["to"])
                 for row in of_kind(answer, "call") if row["depth"] == depth},
                {(call.function, call.index - outer.index, call.end_index + 1 - outer.index)
                 for call in wide})
            crowds = of_kind(answer, "short_calls")
            self.assertEqual(sum(row["count"] for row in crowds), len(inner) - len(wide))
            if not wide:
                density = [share for row in crowds for share in row["density"]]
                self.assertEqual(len(density), bins)
                self.assertAlmostEqual(
                    sum(density) / bins,
                    100 * sum(call.instructions for call in inner) / outer.instructions, delta=1.5)

    def test_a_call_lies_within_a_step_of_its_times(self):
        store = repeats().store
        (info,), (call,) = rows("info", store), rows("calls", store, "nested")
        head, *answer = rows("timeline", store, "--bins", 1000)
        (bar,) = (row for row in answer if row.get("function") == "nested")
        for place, ns in (bar["from"], call["ns"]), (bar["to"], call["ns"] + call["duration_ns"]):
            self.assertAlmostEqual(head["ns"] + place, ns, delta=info["time_resolution_ns"] + 1)

    def test_every_instruction_can_be_magnified(self):
        for trace in repeats(), timeless():
            last = len(trace.addresses()) // 8 - 1
            for first in 0, trace.entries("odd")[0], last - 9:
                options = "--from", first, "--to", first + 9
                shown = [row for row in of_kind(rows("timeline", trace.store, *options, "--bins",
                                                     200), "instruction")
                         if first <= row["index"] <= first + 9]
                listed = [row for row in rows("insns", trace.store, *options) if "event" not in row]
                self.assertEqual([(row["index"], row["text"]) for row in shown],
                                 [(row["index"], row["disassembly"]) for row in listed])
                self.assertTrue(all(row["from"] < row["to"] for row in shown))

    def test_a_gap_shows_at_any_zoom(self):
        store = with_gap().store
        (gap,) = rows("errors", store)
        near = "--from", gap["index"] - 3, "--to", gap["index"] + 3
        for options in (), ("--estimate-above", 0), near, (*near, "--axis", "instructions"):
            (found,) = of_kind(rows("timeline", store, *options), "gap")
            self.assertEqual((found["index"], found["text"]), (gap["index"], "overflow"))

    def test_wrong_options(self):
        for options in ("--bins", 0), ("--bins", 10**6), ("--depth", 0):
            tracedb("timeline", repeats().store, *options, status=2)
        self.assertIn("no time",
                      tracedb("timeline", timeless().store, "--axis", "time", status=1).stderr)


class Long(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.store = workload_store("threads")
        cls.exact = rows("timeline", cls.store, "--bins", 50)
        cls.estimated = rows("timeline", cls.store, "--bins", 50, "--estimate-above", 10**6)

    def test_waits_are_what_threads_says(self):
        # How long a thread waits depends on how the host ran QEMU's, so short waits must show too.
        exact, estimated = (rows("timeline", self.store, "--bins", 4000, *options)
                            for options in ((), ("--estimate-above", 10**6)))
        origin, waits = exact[0]["ns"], of_kind(exact, "wait")
        self.assertGreater(len(waits), 3)
        for wait in waits:
            middle = origin + round(wait["from"] + wait["to"]) // 2
            states = {row["thread"]: row["state"]
                      for row in rows("threads", self.store, "--at", f"{middle}ns")}
            self.assertEqual(states[wait["thread"]], wait["text"].replace("untraced", "kernel"))
        long = [wait for wait in waits if wait["to"] - wait["from"] > exact[0]["to"] / 40]
        self.assertTrue(long)
        self.assertLessEqual(places(long), places(of_kind(estimated, "wait")))
        self.assertLessEqual(places(of_kind(estimated, "wait")), places(waits))

    def test_a_window_inside_a_wait_has_the_stack(self):
        wait = max(of_kind(self.exact, "wait"), key=lambda row: row["to"] - row["from"])
        start = self.exact[0]["ns"] + round(wait["from"] + wait["to"]) // 2
        answer = rows("timeline", self.store, "--thread", wait["thread"], "--from", f"{start}ns",
                      "--to", f"{start + 99}ns")
        stack = rows("stack", self.store, f"{wait['thread']}:{wait['index'] - 1}")
        self.assertEqual([row["function"] for row in of_kind(answer, "call")],
                         [row["function"] for row in stack[::-1] if row["kind"] != "inline"])
        self.assertEqual({(row["from"], row["to"]) for row in answer}, {(0, 100)})

    @functools.cache
    def lasting_calls(self):
        return rows("sql", self.store, "SELECT thread, frames.first_index FROM frames "
                    "JOIN threads ON threads.id = thread_id WHERE duration_ns > 1e6")

    def test_the_index_gives_the_long_calls(self):
        self.assertTrue(any(row["estimated"] for row in of_kind(self.estimated, "thread")))
        exact, estimated, length = bars(self.exact), bars(self.estimated), self.exact[0]["to"]
        long = {key for key, bar in exact.items() if bar["to"] - bar["from"] > length / 10}
        # A call that is long only by a wait can lie within one chunk, where the index has no row.
        long &= {(row["thread"], depth, row["first_index"]) for _, depth, _ in long for row in
                 self.lasting_calls()}
        self.assertGreater(len(long), 25)
        for key in long:
            self.assertEqual(estimated[key]["function"], exact[key]["function"])
        # The exact picture spreads one long step of the clock over the instructions in it, and the
        # recorder makes such a step where it brings its threads' clocks level.
        near = [abs(estimated[key][end] - exact[key][end]) <= length / 100
                for key in long for end in ("from", "to")]
        self.assertGreater(sum(near), 0.8 * len(near))

    def test_the_estimated_tree_is_near_the_exact_costs(self):
        functions = rows("functions", self.store)
        everything = sum(row["self_instructions"] for row in functions)
        own = collections.Counter()
        for row in rows("estimate", self.store):
            own[row["function"]] += row["self_instructions"]
        for row in functions[:3]:
            self.assertAlmostEqual(own[row["function"]] / everything,
                                   row["self_instructions"] / everything, delta=0.15)

    def test_with_stubs_a_tree_has_the_own_costs_of_functions(self):
        options = "--to", f"{self.exact[0]['ns'] + 10**6}ns"
        own = collections.Counter()
        for row in rows("tree", self.store, "--merge", "--stubs", *options):
            own[row["function"], row["module"]] += row["self_instructions"]
        expected = collections.Counter()
        for row in rows("functions", self.store, *options):
            expected[row["function"], row["module"]] += row["self_instructions"]
        self.assertTrue(any(name.endswith("@plt") for name, _ in own))
        self.assertEqual(+own, +expected)
