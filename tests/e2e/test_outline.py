"""`outline`, against the recorder's list of addresses and the counts in repeats.c."""
import collections
import itertools
import re
import unittest

from analysis_support import recording
from oracles import ARM, assert_same_addresses, true_addresses
from support import compile_program, index, instructions, record, rows, tracedb
from views_support import call_range, hostile_store, repeats, threads, timeless, with_gap


class Outline:
    """Reads --json as another tool would."""

    def __init__(self, store, *options):
        self.records = rows("outline", store, *options)
        self.units, self.blocks = {}, {}
        for unit in self.of_kind("unit"):
            assert unit["unit"] not in self.units
            self.units[unit["unit"]] = unit
            self.blocks[unit["unit"]] = (
                [unit["unit"]] if unit["kind"] == "block" else
                [block for part in unit["parts"]
                 for block in self.blocks[part["unit"]] * part["repeat"]])

    def of_kind(self, record):
        return [row for row in self.records if row["record"] == record]

    def block_addresses(self, block):
        unit = self.units[block]
        return tuple(itertools.accumulate(unit["sizes"][:-1], initial=int(unit["ip"], 16)))

    def expand(self, item):
        return [self.block_addresses(block) for block in self.blocks[item["unit"]]] * item["repeat"]

    def sequences(self):
        """The blocks of each thread."""
        found = collections.defaultdict(list)
        for item in self.of_kind("item"):
            if not item["open"]:
                found[int(item["thread"])] += self.expand(item)
        return found


def flattened(sequences):
    return {tid: [ip for block in blocks for ip in block] for tid, blocks in sequences.items()}


def text(*arguments):
    """The lines of the table, without their positions."""
    lines = tracedb("outline", *arguments).stdout.splitlines()[1:]
    return [line.split(None, 1)[1] for line in lines]


class Expansion(unittest.TestCase):
    def check_items(self, outline, addresses):
        for item in outline.of_kind("item"):
            first = item["index"]
            self.assertEqual([ip for block in outline.expand(item) for ip in block],
                             addresses[int(item["thread"])][first:first + item["instructions"]])

    def check(self, folder, store):
        blocks = Outline(store, "--layer", "blocks").sequences()
        assert_same_addresses(flattened(blocks), true_addresses(folder))
        self.assertTrue(Outline(store).sequences() == blocks)

    def test_every_layer_gives_back_the_instructions(self):
        for trace in (repeats(), threads(), timeless(), recording("swapcontext.c"),
                      recording("longjmp.c", cross=ARM)):
            with self.subTest(trace.source):
                self.check(trace.folder, trace.store)

    def test_stubs_tail_calls_and_signals(self):
        for source in "tail_calls.c", "signals.c":
            with self.subTest(source):
                folder = record(compile_program(source, "-O2"), options=["--addresses"])
                self.check(folder, index(folder / "perf.data"))

    def test_each_item_is_at_its_position(self):
        trace = repeats()
        for layer in "patterns", "calls":
            outline = Outline(trace.store, "--layer", layer, *call_range(trace, "iterations"))
            self.assertGreater(len(outline.of_kind("item")), 4)
            self.check_items(outline, true_addresses(trace.folder))
        self.assertEqual([(item["kind"], item["depth"]) for item in outline.of_kind("item")],
                         [("call", 0), ("loop", 1), ("call", 1), ("call", 1), ("loop", 1)])

    def test_a_range_may_cut_blocks(self):
        trace = repeats()
        ((tid, addresses),) = true_addresses(trace.folder).items()
        start = trace.calls_of("usual")[5].index
        for first, last in (start + 2, start + 2), (start + 1, start + 4), (start + 3, start + 903):
            outline = Outline(trace.store, "--from", first, "--to", last)
            assert_same_addresses(flattened(outline.sequences()), {tid: addresses[first:last + 1]})

    def test_units_are_distinct_and_keep_to_their_functions(self):
        outline = Outline(repeats().store)
        contents = [repr([unit.get(key) for key in ("kind", "function", "ip", "sizes", "parts")])
                    for unit in outline.units.values()]
        self.assertEqual(len(contents), len(set(contents)))
        patterns = [unit for unit in outline.units.values() if unit["kind"] == "pattern"]
        self.assertTrue(any(len(unit["parts"]) > 1 for unit in patterns))
        for unit in patterns:
            parts = [outline.units[part["unit"]] for part in unit["parts"]]
            self.assertEqual({(part["kind"], part["function"]) for part in parts},
                             {("block", unit["function"])})

    def test_a_call_too_long_to_hold_is_streamed_and_still_exact(self):
        trace = recording("irregular.c")
        (call,) = trace.calls_of("wander")
        outline = Outline(trace.store, *call_range(trace, "wander"))
        self.assertEqual([(row["record"], row["index"], row["instructions"])
                          for row in outline.records if row["record"] in ("enter", "return")],
                         [("enter", call.index, None),
                          ("return", call.end_index, call.instructions)])
        ((tid, addresses),) = true_addresses(trace.folder).items()
        assert_same_addresses(flattened(outline.sequences()),
                              {tid: addresses[call.index:call.end_index + 1]})


class Reading(unittest.TestCase):
    def test_a_thousand_iterations_take_a_few_lines_and_the_odd_one_stands_out(self):
        trace = repeats()
        lines = text(trace.store, *call_range(trace, "iterations"))
        self.assertLess(len(lines), 25)
        usual = trace.calls_of("usual")
        each = usual[1].index - usual[0].index
        story = [line for line in lines if line.startswith(("loop", "call odd"))]
        self.assertEqual([re.sub(r"(instructions).*", r"\1", line) for line in story],
                         [f"loop, 600 times, {600 * each:,} instructions",
                          f"call odd, {trace.calls_of('odd')[0].instructions} instructions",
                          f"loop, 399 times, {399 * each:,} instructions"])
        self.assertRegex(story[0], r", [\d.]+ µs$")
        self.assertRegex(story[2], r", as at \d+:\d+$")

    def test_nested_loops_have_their_source_counts(self):
        for trace in repeats(), timeless():
            (call,) = rows("calls", trace.store, "nested")
            lines = text(trace.store, "--from", call["index"], "--to", call["end_index"])
            self.assertLess(len(lines), 12)
            self.assertEqual(re.findall(r"loop, (\d+) times", "\n".join(lines)), ["64", "48"])

    def test_a_context_switch_does_not_break_a_loop(self):
        trace = recording("repeats.c", "--delay", "preempt", "--delay-at", "usual", 300, 100000)
        lines = text(trace.store, *call_range(trace, "iterations"))
        self.assertEqual(re.findall(r"loop, (\d+) times", "\n".join(lines)), ["600", "399"])

    def test_hot_patterns_add_up_and_the_inner_loop_leads(self):
        trace = repeats()
        hot = Outline(trace.store, "--hot").of_kind("item")
        costs = [item["instructions"] for item in hot]
        self.assertEqual(costs, sorted(costs, reverse=True))
        self.assertEqual(sum(costs), len(trace.addresses()) // 8)
        self.assertEqual((hot[0]["function"], hot[0]["repeat"]), ("nested", 64 * 48))
        (first,) = instructions(trace.store, "--from", hot[0]["index"], "--count", 1)
        self.assertEqual(first["line"], trace.line_with("/* inner */"))
        table = tracedb("outline", trace.store, "--hot")
        self.assertEqual(len(table.stdout.splitlines()), 21)
        self.assertIn(f"{len(hot) - 20:,} more", table.stderr)

    def test_every_layer_shows_a_gap(self):
        store = with_gap().store
        (gap,) = rows("errors", store)
        for layer in "blocks", "patterns", "calls":
            self.assertEqual([(row["event"], row["index"])
                              for row in Outline(store, "--layer", layer).of_kind("gap")],
                             [("overflow", gap["index"])])
            self.assertIn("*** gap: overflow", text(store, "--layer", layer))
        self.assertIn("1 gap", tracedb("outline", store, "--hot").stderr)

    def test_lines_stay_short_and_printable(self):
        self.assertLess(max(map(len, tracedb("outline", repeats().store).stdout.splitlines())), 200)
        table = tracedb("outline", hostile_store(), "--layer", "calls", "--count", 400).stdout
        self.assertIn(r"line\x0abreak\x1b[31m\xff", table)
        self.assertEqual(len(table.splitlines()), 401)

    def test_hot_calls_are_left_to_functions(self):
        refusal = tracedb("outline", repeats().store, "--hot", "--layer", "calls", status=2)
        self.assertIn("tracedb functions", refusal.stderr)
