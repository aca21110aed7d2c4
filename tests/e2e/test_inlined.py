"""Inlined functions: their calls against the programs' source, their costs against addr2line."""
import collections
import functools
import json
import lzma
import re
import unittest

from binaries import tool
from oracles import symbols, true_addresses
from support import BUILD, SANITIZED, TESTS, index, instructions, record, rows, scratch, tracedb

PROGRAMS = TESTS / "programs"
LONG = 3_000_000  # iterations, which take many chunks and more than one piece of a parallel scan


@functools.cache
def program(source, *compiler):
    binary = scratch() / "inlined"
    tool(*compiler, "-g", PROGRAMS / source, "-o", binary)
    return binary


def c_program():
    return program("inlined.c", "gcc", "-O2", "-static")


@functools.cache
def recording():
    return record(c_program(), options=["--addresses"])


@functools.cache
def store():
    return index(recording() / "perf.data")


@functools.cache
def long_store():
    return index(record(c_program(), LONG) / "perf.data")


def calls_in_source(source):
    text = (PROGRAMS / source).read_text()
    found = re.findall(r"(~?\w+)\(.*(?:/\*|//) (\d+) calls", text)
    return {name: int(count) for name, count in found}


def ranked(*arguments):
    return {(row["function"], row["inlined"]): row
            for row in rows("functions", *arguments, "--inline")}


def own_name(function):
    return function.split("(")[0].split("::")[-1]


def exported(source, *options):
    return tracedb("export", source, "--inline", "-o", "-", "--format", *options).stdout


class Calls(unittest.TestCase):
    def check(self, source, *compiler):
        expected = calls_in_source(source)
        self.assertGreater(len(expected), 1)
        made = index(record(program(source, *compiler)) / "perf.data")
        by_counts, by_replay = collections.Counter(), collections.Counter()
        for row in rows("functions", made, "--inline"):
            by_counts[own_name(row["function"])] += row["entries"] * row["inlined"]
        for row in rows("tree", made, "inlined::main" if "rustc" in compiler else "main",
                        "--inline"):
            by_replay[own_name(row["function"])] += row["kind"] == "inline"
        self.assertEqual({name: by_counts[name] for name in expected}, expected)
        self.assertEqual({name: by_replay[name] for name in expected}, expected)

    def test_c(self):
        for compiler in "gcc", "clang", "aarch64-linux-gnu-gcc":
            with self.subTest(compiler):
                self.check("inlined.c", compiler, "-O2", "-static")

    def test_cpp(self):
        for compiler in "g++", "clang++":
            with self.subTest(compiler):
                self.check("inlined.cpp", compiler, "-O2")

    def test_rust(self):
        self.check("inlined.rs", "rustc", "-O")

    def test_questions_take_a_function_that_was_only_inlined(self):
        calls = rows("calls", store(), "inner")
        self.assertEqual(len(calls), 250)
        self.assertEqual({(call["kind"], call["caller"], call["complete"]) for call in calls},
                         {("inline", "outer", True)})
        self.assertEqual(rows("latency", store(), "inner")[0]["count"], 250)
        starts = [call["index"] for call in calls]
        self.assertEqual([hit["index"] for hit in rows("find", store(), "inner")], starts)
        self.assertEqual([hit["index"] for hit in rows("find", store(), "inner", "--reverse",
                                                       "--from", starts[3], "--to", starts[5])],
                         starts[5:2:-1])
        self.assertEqual([row["function"] for row in rows("tree", store(), "inner")],
                         ["inner", "real_leaf"])
        self.assertEqual(rows("stack", store(), starts[0])[0]["function"], "inner")

    def test_callers(self):
        groups = rows("latency", store(), "mix", "--by", "caller")
        self.assertEqual({group["caller"]: group["count"] for group in groups},
                         {"interleaved": 2000, "outer": 1000})

    def test_copies_of_a_real_function_are_mentioned(self):
        for command in "calls", "find", "latency":
            done = tracedb(command, store(), "both_ways")
            self.assertIn("also ran inlined", done.stderr)
            self.assertEqual(tracedb(command, store(), "both_ways", "--inline").stderr, "")
            self.assertEqual(tracedb(command, store(), "real_leaf").stderr, "")
        self.assertEqual([call["kind"] for call in rows("calls", store(), "both_ways")], ["call"])
        self.assertEqual([call["kind"] for call in rows("calls", store(), "both_ways", "--inline")],
                         ["inline", "call", "inline"])
        self.assertEqual(len(rows("find", store(), "both_ways", "--inline")), 3)

    def test_unknown_names(self):
        self.assertIn("descend", tracedb("calls", store(), "decend", status=1).stderr)
        self.assertIn("only inlined", tracedb("find", store(), "descend+0x4", status=1).stderr)

    def test_a_timeline_has_a_slice_for_each_call(self):
        events = json.loads(exported(store(), "chrome"))["traceEvents"]
        slices = collections.Counter(event["name"] for event in events
                                     if event.get("args", {}).get("kind") == "inline")
        expected = calls_in_source("inlined.c")
        self.assertEqual({name: slices[name] for name in expected}, expected)

    def test_a_gap_leaves_calls_incomplete(self):
        leaf = symbols(c_program())["real_leaf"]
        caller = symbols(c_program())["loop_condition"]
        made = index(record(c_program(), options=["--gap", leaf.address, caller.address])
                     / "perf.data")
        (call,) = rows("calls", made, "inner")
        self.assertEqual((call["complete"], call["why_incomplete"]), (False, "gap"))


class Costs(unittest.TestCase):
    def true_self_costs(self, first, last):
        (addresses,) = true_addresses(recording()).values()
        runs = collections.Counter(addresses[first:last + 1])
        text = tool("addr2line", "-aife", c_program(), input="\n".join(map(hex, runs)))
        costs = collections.Counter()
        for answer in ("\n" + text).split("\n0x")[1:]:
            address, innermost, *rest = answer.splitlines()
            if len(rest) > 1:
                costs[innermost] += runs[int(address, 16)]
        return costs

    def test_self_costs(self):
        (main,) = rows("calls", store(), "main")
        for first, last in (main["index"], main["end_index"]), (main["index"] + 1234, 60_001):
            found = ranked(store(), "--from", first, "--to", last)
            self.assertEqual({name: row["self_instructions"] for (name, inlined), row
                              in found.items() if inlined and row["self_instructions"]},
                             self.true_self_costs(first, last))
            real = rows("functions", store(), "--from", first, "--to", last)
            for key in "self_instructions", "self_ns":
                self.assertEqual(sum(row[key] for row in found.values()),
                                 sum(row[key] for row in real))

    def test_counts_agree_with_folded_stacks(self):
        """Recursion and a tail call included."""
        for source in store(), long_store():
            own, total = collections.Counter(), collections.Counter()
            for line in exported(source, "folded").splitlines():
                stack, weight = line.rsplit(" ", 1)
                own[stack.split(";")[-1]] += int(weight)
                total.update(dict.fromkeys(stack.split(";"), int(weight)))
            found = ranked(source)
            for name in calls_in_source("inlined.c").keys() - {"both_ways"}:
                row = found[name, True]
                self.assertEqual((row["self_instructions"], row["total_instructions"]),
                                 (own[name], total[name]), name)

    def test_merged_tree(self):
        calls = collections.Counter()
        for row in rows("tree", long_store(), "--merge", "--inline"):
            calls[row["function"]] += row["calls"]
        expected = calls_in_source("inlined.c") | {"both_ways": 3}
        self.assertEqual({name: calls[name] for name in expected}, expected)

    def test_format_1(self):
        old = scratch() / "old.tracedb"
        packed = TESTS / "stores/release1/threads.tracedb.xz"
        old.write_bytes(lzma.decompress(packed.read_bytes()))
        self.assertEqual(sum(row["self_instructions"] for row in ranked(old).values()),
                         sum(row["instructions"] for row in rows("threads", old)))


class ScarceMemory(unittest.TestCase):
    def test_an_allocation_may_fail(self):
        (call,) = rows("calls", store(), "walk", "--count", 1)
        part = index(store(), "--from", call["index"], "--to", call["index"] + 150)
        for words in (["functions"], ["tree"], ["calls", "function=descend"]):
            with self.subTest(words):
                self.assertGreater(int(tool(BUILD / "tests/faults/scarce_memory", part,
                                            101 if SANITIZED else 41, *words, "inline=1")), 5)


class LongCalls(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.long, cls.short = rows("calls", long_store(), "long_run")

    def test_a_call_over_many_chunks_is_one(self):
        self.assertTrue(self.long["complete"])
        self.assertEqual(self.long["instructions"], self.long["end_index"] - self.long["index"] + 1)
        (leaves,) = rows("latency", long_store(), "real_leaf", "--from", self.long["index"], "--to",
                         self.long["end_index"])
        self.assertEqual(leaves["count"], LONG)
        first, last = (instructions(long_store(), "--from", self.long[key], "--count", 2)
                       for key in ("index", "end_index"))
        self.assertEqual(self.long["duration_ns"], last[1]["ns"] - first[0]["ns"])
        self.assertEqual(rows("calls", long_store(), "long_run", "--slowest", 1), [self.long])

    def test_a_tree_inside_it_knows_the_whole_call(self):
        middle = (self.long["index"] + self.long["end_index"]) // 2
        tree = rows("tree", long_store(), "--inline", "--from", middle, "--to", middle + 20)
        (line,) = (row for row in tree if row["function"] == "long_run")
        self.assertEqual((line["index"], line["end_index"], line["continued"]),
                         (self.long["index"], self.long["end_index"], True))

    def test_a_timeline_has_it_in_one_piece(self):
        events = json.loads(exported(long_store(), "chrome", "--min-instructions", 5000))
        self.assertEqual([event["args"]["instructions"] for event in events["traceEvents"]
                          if event["name"] == "long_run"],
                         [self.long["instructions"], self.short["instructions"]])

    def test_a_slice_cuts_it(self):
        part = index(long_store(), "--from", self.long["end_index"] - 100, "--to",
                     self.short["index"] + 100)
        self.assertEqual([(call["complete"], call["why_incomplete"])
                          for call in rows("calls", part, "long_run")],
                         [(False, "trace_start"), (False, "trace_end")])
