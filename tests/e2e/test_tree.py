"""tree, in time order and merged, against calls taken from ground truth."""
import collections
import json
import re
import unittest

from analysis_support import ODD_ROUND, recording, store_of_many_chunks
from oracles import ARM
from support import compile_program, index, record, rows, tracedb, truth


def own(trace, lines):
    """The lines of the program's own functions, with depths that count only those."""
    found, depths = [], []
    for line in lines:
        while depths and depths[-1] >= line["depth"]:
            depths.pop()
        if line.get("function") in trace.own_functions:
            found.append((line["function"], len(depths), line["index"], line["instructions"]))
            depths.append(line["depth"])
    return found


def expected(calls, base=0):
    return [(call.function, len(call.path) - base, call.index, call.instructions) for call in calls]


def by_path(lines):
    nodes, path = {}, []
    for line in lines:
        path[line["depth"]:] = [line["function"]]
        nodes[tuple(path)] = line
    return nodes


class TimeOrder(unittest.TestCase):
    def test_every_call_is_under_its_caller(self):
        for source in "hash_set.c", "recursion.c":
            with self.subTest(source):
                trace = recording(source)
                self.assertEqual(own(trace, rows("tree", trace.store)), expected(trace.calls()))

    def test_one_call_by_any_position_in_it_or_as_the_slowest(self):
        trace = recording("hash_set.c")
        top = max(trace.calls_of("insert"), key=lambda call: call.instructions)
        inside = [call for call in trace.calls() if top.index <= call.index <= top.end_index]
        for wanted in "insert", top.index, top.end_index:
            self.assertEqual(own(trace, rows("tree", trace.store, wanted)), expected(inside, 1))

    def test_limits(self):
        trace = recording("hash_set.c")
        calls = trace.calls()
        self.assertEqual(own(trace, rows("tree", trace.store, "main", "--depth", 3)),
                         expected(call for call in calls if len(call.path) < 3))
        self.assertEqual(own(trace, rows("tree", trace.store, "--min-instructions", 5000)),
                         expected(call for call in calls if call.instructions >= 5000))
        everything = rows("tree", trace.store)
        self.assertEqual(rows("tree", trace.store, "--min-duration", "20us"),
                         [line for line in everything if line["duration_ns"] >= 20000])

    def test_limits_longer_than_a_chunk_lose_no_call_and_no_gap(self):
        store = store_of_many_chunks()
        shallow = rows("tree", store, "--depth", 8)
        for option, least, key in (("--min-instructions", "2000000", "instructions"),
                                   ("--min-duration", "1000000ns", "duration_ns")):
            lines = rows("tree", store, option, least)
            self.assertIn("overflow", [line.get("event") for line in lines])
            self.assertEqual(lines, [line for line in shallow if "event" in line
                                     or line[key] >= int(least.rstrip("ns"))])

    def test_a_range_starts_with_the_calls_that_it_is_in(self):
        trace = recording("hash_set.c")
        first, last = trace.calls_of("hash")[700].index + 5, trace.calls_of("place")[2000].index
        lines = rows("tree", trace.store, "--from", first, "--to", last)
        self.assertEqual(own(trace, lines), expected(
            call for call in trace.calls() if call.index <= last and call.end_index >= first))
        for line in lines:
            self.assertEqual(line["continued"], line["index"] < first)

    def test_a_resumed_stack_shows_its_frames_again(self):
        trace = recording("swapcontext.c")
        lines = rows("tree", trace.store)
        stacks, path = [], []
        for line in lines:
            if "function" in line:
                path[line["depth"]:] = [line["function"]]
                if line["function"] == "mark":
                    stacks.append([name for name in path[:-1] if name in trace.own_functions])
        resume = ["main", "resume"]
        self.assertEqual(stacks, [
            ["producer", "produce"], resume, ["consumer", "consume"], resume,
            ["consumer", "consume"], resume, ["producer", "produce"], ["producer"], resume,
            ["consumer"], resume, ["main"]])
        self.assertIn("stack_switch", [line.get("event") for line in lines])

    def test_one_call_leaves_out_other_stacks(self):
        trace = recording("planted.c")
        top, *lines = rows("tree", trace.store, "case_other_stacks")
        self.assertEqual(top["index"], trace.entries("case_other_stacks")[ODD_ROUND])
        self.assertNotIn("spin", [line.get("function") for line in lines])
        (away,) = (line for line in lines if line.get("event") == "other_stacks")
        self.assertEqual(top["instructions"] + away["instructions"],
                         top["end_index"] + 1 - top["index"])

    def test_no_limit_hides_a_gap(self):
        trace = recording("gap.c", "--gap", "gap_starts", "gap_ends", "--overflow")
        (gap,) = rows("errors", trace.store)
        for limits in (), ("--depth", 1), ("--min-duration", "1s"):
            events = [line for line in rows("tree", trace.store, *limits) if "event" in line]
            self.assertEqual([(line["event"], line["index"], line["gaps"]) for line in events],
                             [("overflow", gap["index"], 1)])
        cut = rows("tree", trace.store, trace.entries("before")[0])
        self.assertEqual((cut[0]["complete"], cut[-1]["event"]), (False, "overflow"))

    def test_frames_older_than_the_trace_are_told_apart(self):
        trace = recording("recursion.c", "--start", "mark")
        outer, inner = [line for line in rows("tree", trace.store, "--min-instructions", 20)
                        if line["function"] == "descend"][-2:]
        self.assertEqual(outer["index"], inner["index"])
        self.assertEqual(rows("tree", trace.store, inner["end_index"])[0], inner | {"depth": 0})
        (merged, *_) = rows("tree", trace.store, inner["end_index"], "--merge")
        self.assertEqual(merged["total_instructions"], inner["instructions"])

    def test_deep_recursion_keeps_lines_short(self):
        table = tracedb("tree", recording("recursion.c").store).stdout
        self.assertLess(max(map(len, table.splitlines())), 250)
        self.assertRegex(table, r"\[depth 50\d\d\] mark")

    def test_the_third_push_back_is_the_longest(self):
        program = compile_program("push_back.cpp", "-O0", "-g")
        store = index(record(program, options=["--cyc"]) / "perf.data")
        lines = rows("tree", store, "main")
        pushes = [line for line in lines if "::push_back(" in line["function"]]
        self.assertEqual([line["depth"] for line in pushes], [1, 1, 1])
        for measure in "instructions", "duration_ns":
            self.assertGreater(pushes[2][measure], 3 * max(line[measure] for line in pushes[:2]))
        (moved,) = (line for line in lines if "::_M_realloc_insert<" in line["function"])
        self.assertTrue(pushes[2]["index"] < moved["index"] < pushes[2]["end_index"])
        self.assertFalse([line for line in lines if re.search(r"[@.]plt", line["function"])])
        (why,) = rows("explain", store, pushes[2]["index"])
        self.assertEqual((why["causes"][0]["cause"], why["causes"][0]["function"]),
                         ("only_here", moved["function"]))

    def test_requests_that_cannot_be_met(self):
        store = recording("planted.c", "--no-timestamps", cross=ARM).store
        self.assertIn("--min-instructions",
                      tracedb("tree", store, "--min-duration", "1us", status=1).stderr)
        self.assertIn("at least 1", tracedb("tree", store, "--depth", 0, status=2).stderr)
        self.assertIn("not both", tracedb("tree", store, 5, "--from", 3, status=2).stderr)


class Merged(unittest.TestCase):
    def check_sums(self, lines, instructions):
        nodes = by_path(lines)
        self.assertEqual(len(nodes), len(lines))
        self.assertEqual(sum(line["self_instructions"] for line in lines), instructions)
        for unit in "instructions", "ns":
            callees = collections.Counter()
            for path, node in nodes.items():
                callees[path[:-1]] += node[f"total_{unit}"]
            for path, node in nodes.items():
                self.assertEqual(node[f"total_{unit}"], node[f"self_{unit}"] + callees[path], path)

    def test_paths_have_their_true_calls_and_totals(self):
        trace = recording("hash_set.c")
        counts, totals = collections.Counter(), collections.Counter()
        for call in trace.calls():
            counts[*call.path, call.function] += 1
            totals[*call.path, call.function] += call.instructions
        lines = rows("tree", trace.store, "main", "--merge")
        nodes = by_path(lines)
        for path in counts:
            self.assertEqual((nodes[path]["calls"], nodes[path]["total_instructions"]),
                             (counts[path], totals[path]), path)
        self.check_sums(lines, totals["main",])
        self.assertEqual(lines[0]["total_ns"], rows("calls", trace.store, "main")[0]["duration_ns"])
        self.assertEqual(rows("tree", trace.store, "main", "--merge", "--depth", 3),
                         [line for line in lines if line["depth"] < 3])
        self.assertEqual(rows("tree", trace.store, "main", "--merge", "--min-duration", "50us"),
                         [line for line in lines if line["total_ns"] >= 50000])

    def test_each_instruction_counts_once(self):
        for source, *options in (("busy_threads.c",), ("swapcontext.c",), ("signals.c",),
                                 ("longjmp.c",), ("recursion.c",),
                                 ("gap.c", "--gap", "gap_starts", "gap_ends")):
            with self.subTest(source):
                trace = recording(source, *options)
                self.check_sums(rows("tree", trace.store, "--merge"), sum(
                    thread["instructions"] for thread in truth(trace.folder)["threads"]))

    def test_only_the_range_counts(self):
        store = recording("hash_set.c").store
        self.check_sums(rows("tree", store, "--merge", "--from", 100003, "--to", 3000002), 2900000)

    def test_recursion_is_not_counted_twice(self):
        trace = recording("recursion.c")
        calls = trace.calls_of("descend")
        (line,) = (line for line in rows("tree", trace.store, "--merge")
                   if line["function"] == "descend")
        self.assertEqual((line["calls"], line["total_instructions"]),
                         (len(calls), calls[0].instructions))

    def test_a_tree_with_too_many_paths_keeps_the_costly_ones(self):
        store = store_of_many_chunks()
        done = tracedb("tree", store, "--merge", "--min-instructions", 100000, "--json")
        self.assertIn("cheap ones count only in their callers' totals", done.stderr)
        nodes = by_path(map(json.loads, done.stdout.splitlines()))
        totals = {path[-1]: node["total_instructions"] for path, node in nodes.items()
                  if path[-2:-1] == ("main",)}
        self.assertEqual(totals.keys(), {"left", "right"})
        self.assertEqual(totals["left"], totals["right"])
        self.assertEqual(totals["left"],
                         rows("calls", store, "left", "--count", 1)[0]["instructions"])
