"""`export`, against ground truth, protoc and genhtml."""
import ast
import collections
import dataclasses
import decimal
import json
import re
import shutil
import subprocess
import unittest

from analysis_support import TICKS_PER_NS, recording
from support import TESTS, compile_program, corpus, index, record, rows, scratch, tracedb, truth
from views_support import (call_range, hostile_store, repeats, threads, timeless, with_gap,
                           written)


@dataclasses.dataclass
class Mark:
    tid: int
    name: str
    category: str
    begin: int  # nanoseconds
    end: int
    arguments: dict
    parent: "Mark" = dataclasses.field(default=None, compare=False, repr=False)

    @property
    def index(self):
        return int(self.arguments["position"].split(":")[1])

    @property
    def end_index(self):
        return self.index + self.arguments.get("instructions", 0)


def export(store, form, *options):
    return written("export", store, "--format", form, *options)


class Chrome:
    """Fails unless the marks nest strictly, callers first, by time and by position alike."""

    def __init__(self, store, *options):
        path, self.messages = export(store, "chrome", *options)
        self.file = json.loads(path.read_bytes().decode(), parse_float=decimal.Decimal)
        self.marks = [Mark(event["tid"], event["name"], event["cat"], int(event["ts"] * 1000),
                           int((event["ts"] + event.get("dur", 0)) * 1000), event["args"])
                      for event in self.file["traceEvents"] if event["ph"] != "M"]
        stacks = collections.defaultdict(list)
        for mark in self.marks:
            stack = stacks[mark.tid]
            while stack and stack[-1].end_index <= mark.index:
                assert stack.pop().end <= mark.begin, mark
            if stack:
                mark.parent = outer = stack[-1]
                assert outer.begin <= mark.begin <= mark.end <= outer.end, (outer, mark)
                assert outer.index <= mark.index <= mark.end_index <= outer.end_index, (outer, mark)
                assert (mark.index < mark.end_index if mark.category == "call"
                        else "--whole-calls" in options and outer.index < mark.index), mark
            stack.append(mark)

    def named(self, name):
        return [mark for mark in self.marks if mark.name == name]

    def of_category(self, category):
        return [mark for mark in self.marks if mark.category == category]

    def instructions(self):
        return sum(mark.end_index - mark.index for mark in self.marks if not mark.parent)


def protoc_packets(path):
    """Each message is a dictionary of lists."""
    text = subprocess.run(["protoc", "--decode=Trace", "perfetto.proto"], cwd=TESTS / "e2e",
                          input=path.read_bytes(), capture_output=True, check=True).stdout.decode()
    stack = [collections.defaultdict(list)]
    for line in map(str.strip, text.splitlines()):
        key, _, value = line.partition(" ")
        assert not key[0].isdigit(), f"unknown field {line}"
        if line == "}":
            stack.pop()
        elif value == "{":
            stack.append(collections.defaultdict(list))
            stack[-2][key].append(stack[-1])
        else:
            stack[-1][key[:-1]].append(
                ast.literal_eval("b" + value).decode() if value[0] == '"'
                else int(value) if value.isdigit() else {"false": False}.get(value, value))
    return stack[0]["packet"]


def perfetto_marks(packets):
    texts, tids, marks, stack = {}, {}, [], []
    for packet in packets:
        for interned in packet["interned_data"]:
            texts.update({(table, entry["iid"][0]): entry["name"][0]
                          for table, entries in interned.items() for entry in entries})
        for track in packet["track_descriptor"]:
            tids[track["uuid"][0]] = track["thread"][0]["tid"][0]
        for event in packet["track_event"]:
            (kind,), (time,) = event["type"], packet["timestamp"]
            if kind == "TYPE_SLICE_END":
                stack.pop().end = time
                continue
            arguments = {texts["debug_annotation_names", pair.pop("name_iid")[0]]:
                         pair.popitem()[1][0] for pair in event["debug_annotations"]}
            marks.append(Mark(tids[event["track_uuid"][0]],
                              texts["event_names", event["name_iid"][0]],
                              texts["event_categories", event["category_iids"][0]],
                              time, time, arguments))
            if kind == "TYPE_SLICE_BEGIN":
                stack.append(marks[-1])
    assert not stack
    return marks


def instruction_count(trace):
    return sum(thread["instructions"] for thread in truth(trace.folder)["threads"])


class Timeline(unittest.TestCase):
    def test_slices_nest_and_cover_every_instruction(self):
        for trace in repeats(), threads(), timeless(), recording("swapcontext.c"):
            for axis in (), ("--axis", "instructions"):
                with self.subTest(trace.source, axis=axis):
                    chrome = Chrome(trace.store, *axis)
                    self.assertEqual(chrome.instructions(), instruction_count(trace))
                    self.assertEqual(sorted(event["tid"] for event in chrome.file["traceEvents"]
                                            if event["ph"] == "M"), trace.tids)

    def test_slices_are_the_true_calls(self):
        trace = repeats()
        chrome = Chrome(trace.store, "--axis", "instructions", "--depth", 1000)
        self.assertEqual([(mark.name, mark.index, mark.end_index, mark.begin, mark.end)
                          for mark in chrome.marks if mark.name in trace.own_functions],
                         [(call.function, call.index, call.end_index + 1, call.index * 1000,
                           (call.end_index + 1) * 1000) for call in trace.calls()])

    def test_times_are_interpolated_near_the_truth_and_it_says_so(self):
        trace = recording("repeats.c", "--probe-every", 1)
        chrome = Chrome(trace.store)
        (thread,) = truth(trace.folder)["threads"]
        true_ns = {probe["index"]: probe["ns"] for probe in thread["probes"]}
        calls = chrome.named("usual")
        self.assertEqual(len({mark.begin for mark in calls}), 1000)
        self.assertGreater(min(mark.end - mark.begin for mark in calls), 0)
        self.assertLess(max(abs(mark.begin - true_ns[mark.index]) for mark in calls),
                        2000 / TICKS_PER_NS)
        self.assertIn("interpolated", chrome.messages)
        self.assertIn("interpolated", chrome.file["otherData"]["note"])

    def test_a_switch_splits_calls_and_is_marked(self):
        ticks = 240000
        trace = recording("repeats.c", "--delay", "preempt", "--delay-at", "odd", 1, ticks)
        (call,) = trace.calls_of("iterations")
        chrome = Chrome(trace.store, *call_range(trace, "iterations"))
        (pause,), (before, after) = chrome.named("switched out"), chrome.named("iterations")
        self.assertAlmostEqual(pause.end - pause.begin, ticks / TICKS_PER_NS, delta=2000)
        self.assertEqual((before.index, before.end_index, after.index, after.end_index),
                         (call.index, pause.index, pause.index, call.end_index + 1))
        self.assertEqual(after.arguments["call"], before.arguments["position"])
        self.assertEqual([mark.arguments["complete"] for mark in (before, after)], [False, False])

    def test_a_coroutine_has_a_slice_for_each_turn(self):
        chrome = Chrome(recording("swapcontext.c").store, "--axis", "instructions")
        self.assertEqual([len(chrome.named(name)) for name in ("producer", "consumer")], [2, 3])

    def test_no_limit_hides_a_gap(self):
        store = with_gap().store
        (gap,) = rows("errors", store)
        for limits in (), ("--depth", 1), ("--min-duration", "1s"), ("--max-events", 1):
            chrome = Chrome(store, *limits)
            (mark,) = chrome.of_category("gap")
            self.assertEqual((mark.name, mark.index, mark.arguments["message"], mark.parent),
                             ("gap: overflow", gap["index"], gap["message"], None))
            self.assertIn("1 overflow", chrome.messages)

    def test_real_traces_have_a_mark_for_each_gap(self):
        for name in "arm/juno_r1_1", "perf/pt-kernel-user.data":
            store = index(corpus(name))
            chrome = Chrome(store)
            self.assertEqual(
                [(mark.arguments["position"], mark.name) for mark in chrome.of_category("gap")],
                [(f"{gap['thread']}:{gap['index']}", f"gap: {gap['kind']}")
                 for gap in rows("errors", store)])
            self.assertEqual(chrome.instructions(), rows("info", store)[0]["instructions"])

    def test_too_many_gaps_share_marks_and_all_are_counted(self):
        trace = recording("irregular.c", "--gap", "tick", "tick", "--overflow")
        gaps = rows("info", trace.store)[0]["errors"]
        chrome = Chrome(trace.store, "--max-events", 4000)
        self.assertGreater(gaps, 4000)
        self.assertLessEqual(len(chrome.marks), 4000)
        self.assertEqual(sum(mark.arguments["gaps"] for mark in chrome.of_category("gap")), gaps)
        self.assertIn("each gap mark stands for", chrome.messages)

    def test_the_budget_keeps_the_longest_and_says_how_to_get_the_rest(self):
        store = threads().store
        everything, some = Chrome(store), Chrome(store, "--max-events", 500)
        self.assertTrue(400 < len(some.marks) <= 500)
        shortest = min(mark.end - mark.begin for mark in some.marks)
        self.assertEqual(some.marks,
                         [mark for mark in everything.marks if mark.end - mark.begin >= shortest])
        left_out = len(everything.of_category("call")) - len(some.of_category("call"))
        self.assertIn(f"left out {left_out:,} calls", some.messages)
        self.assertIn(f"--max-events {len(everything.marks)}\n", some.messages)
        self.assertNotIn("left out", Chrome(store, "--max-events", len(everything.marks)).messages)

    def test_limits_by_hand(self):
        store = repeats().store
        everything = Chrome(store).of_category("call")
        for options, keep in [
                (("--depth", 2), lambda mark: not (mark.parent and mark.parent.parent)),
                (("--min-duration", "1us"), lambda mark: mark.end - mark.begin >= 1000),
                (("--min-instructions", 9000), lambda mark: mark.end_index - mark.index >= 9000)]:
            chrome = Chrome(store, *options)
            self.assertEqual([mark.arguments for mark in chrome.of_category("call")],
                             [mark.arguments for mark in everything if keep(mark)])
            self.assertIn("deeper than 2;" if "--depth" in options else "below", chrome.messages)
        self.assertIn("deeper than 250", Chrome(store).messages)

    def test_more_slices_than_fit_in_memory_stay_in_order(self):
        trace = recording("irregular.c")
        chrome = Chrome(trace.store, "--axis", "instructions")
        ticks = chrome.named("tick")
        self.assertGreater(len(ticks), 1 << 16)
        self.assertEqual({mark.parent.name for mark in ticks}, {"wander"})
        self.assertEqual(chrome.instructions(), instruction_count(trace))

    def test_the_third_push_back_is_the_longest(self):
        program = compile_program("push_back.cpp", "-O0", "-g")
        chrome = Chrome(index(record(program, options=["--cyc"]) / "perf.data"))
        first, second, third = (mark for mark in chrome.marks if "::push_back(" in mark.name)
        for other in first, second:
            self.assertGreater(third.end - third.begin, 3 * (other.end - other.begin))
        (moved,) = (mark for mark in chrome.marks if "::_M_realloc_insert<" in mark.name)
        self.assertIs(moved.parent.parent, third)

    def test_protoc_reads_the_same_slices(self):
        for store in threads().store, with_gap().store, timeless().store, hostile_store():
            packets = protoc_packets(export(store, "perfetto")[0])
            self.assertEqual(packets[0]["sequence_flags"], [1])
            self.assertEqual(perfetto_marks(packets), Chrome(store).marks)

    def test_long_and_odd_names_are_made_safe(self):
        names = {mark.name for mark in Chrome(hostile_store()).marks}
        self.assertIn(r"line\x0abreak\x1b[31m\xff", names)
        (long,) = (name for name in names if "é" in name)
        self.assertRegex(long, r"^é{500}\.\.\.#[0-9a-f]{8}$")


def folded(store, *options):
    lines = export(store, "folded", *options)[0].read_text().splitlines()
    return [(tuple(stack.split(";")), int(weight))
            for stack, weight in (line.rsplit(" ", 1) for line in lines)]


class Folded(unittest.TestCase):
    def test_weights_add_up_to_the_instructions(self):
        for trace in repeats(), threads(), timeless(), recording("swapcontext.c"):
            for options in (), ("--depth", 2):
                self.assertEqual(sum(weight for _, weight in folded(trace.store, *options)),
                                 instruction_count(trace))
        self.assertEqual(sum(weight for _, weight in
                             folded(repeats().store, "--from", 1003, "--to", 9002)), 8000)

    def test_a_stack_weighs_its_own_instructions(self):
        trace = repeats()
        weights = {stack[-2:]: weight for stack, weight in folded(trace.store)}
        for callee in "usual", "odd":
            self.assertEqual(weights["iterations", callee],
                             sum(call.instructions for call in trace.calls_of(callee)))

    def test_time_weights_add_up_to_the_duration(self):
        store = repeats().store
        total = sum(weight for _, weight in folded(store, "--weight", "time"))
        self.assertAlmostEqual(total, rows("info", store)[0]["duration_ns"], delta=1000)

    def test_a_name_stays_one_frame(self):
        leaves = {stack[-1] for stack, _ in folded(hostile_store(), "--depth", 12)}
        self.assertLessEqual({"-a:b,c 'd' \"e\" $(f) \\", r"line\x0abreak\x1b[31m\xff"}, leaves)


class Coverage(unittest.TestCase):
    def counts(self, store, *options):
        path, _ = export(store, "lcov", "--source", TESTS / "programs", *options)
        text, branches = path.read_text(), collections.defaultdict(list)
        for line, taken in re.findall(r"(?m)^BRDA:(\d+),\d+,\d+,(\d+)$", text):
            branches[int(line)].append(int(taken))
        return ({int(line): int(runs) for line, runs in re.findall(r"(?m)^DA:(\d+),(\d+)$", text)},
                {name: int(calls) for calls, name in re.findall(r"(?m)^FNDA:(\d+),(.*)$", text)},
                branches)

    def test_counts_fit_the_source(self):
        for trace in repeats(), timeless():
            lines, functions, branches = self.counts(trace.store)
            runs = {"usual": 1000, "odd": 1, "loop": 1001, "test": 1000, "inner": 64 * 48,
                    "inlined": 2, "never": 1}
            line = {word: trace.line_with(f"/* {word} */") for word in runs}
            self.assertEqual({word: lines[line[word]] for word in runs}, runs)
            self.assertNotIn(line["never"] + 1, lines)
            self.assertEqual(functions, {"main": 1, "iterations": 1, "usual": 1000, "odd": 1,
                                         "nested": 1, "descend": 701})
            self.assertEqual([sorted(branches[line[word]]) for word in ("loop", "test", "never")],
                             [[1, 1000], [1, 999], [0, 1]])

    def test_a_range_counts_only_itself(self):
        trace = repeats()
        calls = trace.calls_of("usual")
        lines, functions, _ = self.counts(trace.store, "--from", calls[10].index,
                                          "--to", calls[20].index + 1)
        self.assertEqual((functions, lines[trace.line_with("/* usual */")]), ({"usual": 11}, 10))

    def test_genhtml_accepts_it(self):
        vector = index(record(compile_program("push_back.cpp", "-O0", "-g", "-static"))
                       / "perf.data")
        for store, source in (vector, "push_back.cpp"), (hostile_store(), "repeats.c"):
            path, _ = export(store, "lcov", "--from", rows("calls", store, "main")[0]["index"])
            pages = scratch()
            done = subprocess.run(["genhtml", "--branch-coverage", "-o", pages, path],
                                  capture_output=True, text=True, check=True)
            self.assertEqual(done.stderr, "")
            functions = path.read_text().count("\nFN:")
            self.assertIn(f"({functions} of {functions} functions)", done.stdout)
            self.assertTrue(list(pages.rglob(f"{source}.gcov.html")))


class Refusals(unittest.TestCase):
    def test_a_failure_says_why_and_leaves_the_old_file(self):
        folder = scratch()
        (folder / "old").write_text("old")
        for store, options, status, message in [
                (timeless().store, "chrome --axis time", 1, "--axis instructions"),
                (timeless().store, "chrome --min-duration 1us", 2, "--min-instructions"),
                (timeless().store, "folded --weight time", 1, "--weight instructions"),
                (repeats().store, "folded --axis time", 2, "does not apply"),
                (repeats().store, "chrome --depth 0", 2, "at least 1"),
                (repeats().store, "lcov --source /nowhere", 1, "under /nowhere"),
                (repeats().store, "lcov --to 5", 1, "debug information")]:
            done = tracedb("export", store, "--format", *options.split(), "-o", folder / "old",
                           status=status)
            self.assertIn(message, done.stderr)
            self.assertEqual([path.read_text() for path in folder.iterdir()], ["old"])

    def test_a_store_or_recording_is_never_overwritten(self):
        trace = repeats()
        for original in trace.store, trace.folder / "perf.data":
            copy = shutil.copy(original, scratch() / "copy")
            self.assertIn("not replaced",
                          tracedb("report", trace.store, "-o", copy, status=1).stderr)
            self.assertEqual(copy.read_bytes(), original.read_bytes())

    def test_standard_output_and_a_full_disk(self):
        command = "export", repeats().store, "--format", "folded", "-o"
        self.assertEqual(tracedb(*command, "-").stdout,
                         export(repeats().store, "folded")[0].read_text())
        self.assertIn("No space left", tracedb(*command, "/dev/full", status=1).stderr)
