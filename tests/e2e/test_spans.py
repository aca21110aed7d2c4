"""Spans from a start to a stop, --under, the tail, and waits, on a program with planted causes."""
import collections
import functools
import unittest

from sample import FLAGS, Sample, gap_sample, sample
from support import TESTS, compile_program, rows, tracedb

SOURCE = TESTS / "programs/requests.c"
SPAN = ["--start", "receive", "--stop", "reply"]
REQUESTS = 600
PARTS = "running_ns", "kernel_ns", "switched_out_ns"


@functools.cache
def server():
    return Sample(compile_program(SOURCE.name, *FLAGS))


def line_of(comment):
    return next(number for number, text in enumerate(SOURCE.read_text().splitlines(), 1)
                if f"/* {comment} */" in text)


def true_spans():
    source = server()
    return list(zip(source.entries("receive", source.main),
                    source.entries("reply", source.main)[1:]))


class Spans(unittest.TestCase):
    def test_each_start_pairs_with_the_next_stop(self):
        lengths = sorted(stop - start for start, stop in true_spans())
        (row,) = rows("latency", server().store, *SPAN, "--measure", "instructions")
        self.assertEqual([row[key] for key in ("count", "unpaired_starts", "unpaired_stops",
                                               "min_instructions", "p99_instructions",
                                               "p999_instructions")],
                         [REQUESTS, 1, 1, lengths[0], lengths[593], lengths[599]])
        self.assertIn((row["slowest"][0]["index"], row["slowest"][0]["index"] + lengths[-1]),
                      true_spans())
        self.assertIn("Unpaired: 1 start and 1 stop",
                      tracedb("latency", server().store, *SPAN).stdout)

    def test_a_line_starts_once_and_a_target_can_end_itself(self):
        line = f"requests.c:{line_of('the start')}"
        self.assertEqual(rows("latency", server().store, "--start", line, "--stop",
                              "reply")[0]["count"], REQUESTS)
        (row,) = rows("latency", server().store, "--start", "update", "--stop", "update")
        self.assertEqual((row["count"], row["unpaired_starts"]), (REQUESTS - 1, 1))

    def test_a_span_with_a_gap_is_left_out(self):
        (row,) = rows("latency", gap_sample().store, "--start", "main", "--stop", "exit")
        self.assertEqual((row["count"], row["incomplete"]), (0, 1))

    def test_wrong_usage(self):
        for words in [], ["--start", "reply"]:
            for command in "latency", "explain":
                tracedb(command, server().store, *words, status=2)
        tracedb("explain", server().store, "reply", *SPAN, status=2)

    def test_a_span_is_explained(self):
        start, stop = true_spans()[250]
        (row,) = rows("explain", server().store, f"{server().main}:{start + 100}", *SPAN)
        self.assertEqual((row["index"], row["instructions"], row["other_calls"]),
                         (start, stop - start, REQUESTS - 1))
        self.assertEqual((row["causes"][0]["cause"], row["causes"][0]["function"]),
                         ("only_here", "rehash"))
        self.assertEqual(row["first_branch"]["function"], "main")

    def test_the_tail_is_grouped_by_cause(self):
        found = rows("explain", server().store, *SPAN, "--tail")
        self.assertEqual([(row["calls"], row["cause"]) for row in found],
                         [(3, "only_here"), (2, "only_here"), (1, "switched_out")])
        self.assertEqual([row["function"] for row in found[:2]], ["rehash", "compact"])
        self.assertEqual({row["tail_calls"] for row in found}, {REQUESTS // 100})
        self.assertIn("rehash ran only here", tracedb("explain", server().store, *SPAN,
                                                      "--tail").stdout)


class Filters(unittest.TestCase):
    def test_under(self):
        source = server()
        for under, count in ("update", REQUESTS), ("rehash", 4), ("hold", 1), ("spin", 0):
            found = rows("calls", source.store, "spin", "--under", under)
            self.assertEqual(len(found), count, under)
            self.assertEqual(rows("latency", source.store, "spin", "--under", under)[0]["count"],
                             count)
        slowest = rows("calls", source.store, "spin", "--under", "compact", "--slowest", 5)
        self.assertEqual([row["caller"] for row in slowest], ["compact"] * 2)
        (row,) = rows("explain", source.store, "spin", "--under", "update")
        self.assertEqual(row["other_calls"], REQUESTS - 1)

    def test_under_a_recursion_and_an_inlined_function(self):
        source = sample()
        entries = {name: sum(len(source.entries(name, tid)) for tid in source.addresses)
                   for name in ("fibonacci", "leaf")}
        for function, under, count in [("fibonacci", "fibonacci", entries["fibonacci"] - 1),
                                       ("leaf", "outer", entries["leaf"]),
                                       ("fibonacci", "outer", 0)]:
            self.assertEqual(rows("latency", source.store, function, "--under", under)[0]["count"],
                             count)

    def test_least_length(self):
        every = rows("calls", server().store, "spin")
        for option, value, key, least in [("--min-duration", "20us", "duration_ns", 20000),
                                          ("--min-instructions", 9000, "instructions", 9000)]:
            wanted = [row for row in every if row[key] >= least]
            self.assertEqual(rows("calls", server().store, "spin", option, value), wanted)
            self.assertCountEqual(rows("calls", server().store, "spin", option, value,
                                       "--slowest", 9), wanted)


class Waits(unittest.TestCase):
    def blocked(self):
        """The call that waited for the lock, and its time between the switch records."""
        source = server()
        (call,) = rows("calls", source.store, "update", "--slowest", 1)
        times = [row["ns"] for row in rows("events", source.store, "--thread", source.main,
                                           "--from", call["index"], "--to", call["end_index"])
                 if row["event"].startswith("switch_")]
        return call, sum(times[1::2]) - sum(times[::2])

    def test_time_is_split(self):
        source, (call, switched_out) = server(), self.blocked()
        self.assertGreater(switched_out, call["duration_ns"] / 2)
        window = ["--from", f"{source.main}:{call['index']}", "--to", call["end_index"]]
        for words in (["latency", "update", *window], ["tree", "update"],
                      ["tree", "update", "--merge"]):
            row = rows(words[0], source.store, *words[1:])[0]
            self.assertEqual(row["switched_out_ns"], switched_out, words)
            self.assertEqual(sum(row[key] for key in PARTS), call["duration_ns"], words)
            self.assertGreater(row["kernel_ns"], 0)

    def test_explain_names_the_waker(self):
        source = server()
        holder = str(next(tid for tid in source.addresses if tid != source.main))
        for words in ["update"], SPAN:
            wait = rows("explain", source.store, *words)[0]["causes"][0]["wait"]
            self.assertEqual([(row["thread"], row["mostly_in"]) for row in wait["meanwhile"]],
                             [(holder, "spin")])
            waker = wait["waker"]
            self.assertEqual([waker[key] for key in ("thread", "caller", "line", "inferred")],
                             [holder, "hold", line_of("the wake-up"), True])
            self.assertIn("unlock", waker["function"])
            self.assertLessEqual(waker["ns"], wait["to_ns"])
        self.assertIn("probably woken (an inference)",
                      tracedb("explain", source.store, "update").stdout)

    def test_an_inverted_tree_starts_from_the_cost(self):
        source = server()
        wanted = collections.Counter()
        for tid in source.addresses:
            for first, last in source.calls("spin", tid):
                wanted[next(name for name in ("update", "rehash", "compact", "receive", "reply")
                            if source.holds(name, source.addresses[tid][first - 1]))
                       ] += last - first + 1
        found = rows("tree", source.store, "--merge", "--inverted", "--depth", 2)
        start = next(at for at, row in enumerate(found)
                     if (row["function"], row["depth"]) == ("spin", 0))
        self.assertEqual(found[start]["total_instructions"], wanted.total())
        self.assertEqual({row["function"]: row["total_instructions"]
                          for row in found[start + 1:start + 6]}, wanted)
