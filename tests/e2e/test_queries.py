"""Each query against the recorder's truth, objdump and addr2line."""
import collections
import random
import unittest

from oracles import ARM, positions
from sample import FLAGS, SOURCE, Sample, gap_sample, sample, source_line
from support import compile_program, instructions, rows, tracedb

TICKS_APART = 2000  # the most that a decoder's time differs from the true one


def seconds(ns):
    return f"{ns // 10**9}.{ns % 10**9:09}s"


def indexes(found):
    return [row["index"] for row in found if "event" not in row]


class QueryTest(unittest.TestCase):
    def setUp(self):
        self.sample = sample()
        self.store, self.tid = self.sample.store, self.sample.main
        self.addresses = self.sample.addresses[self.tid]
        self.random = random.Random(1)

    def between(self, first, last):
        return "--from", f"{self.tid}:{first}", "--to", last

    def some_ranges(self, count):
        return [sorted(self.random.sample(range(len(self.addresses)), 2)) for _ in range(count)]


class Summaries(QueryTest):
    def test_info(self):
        (info,) = rows("info", self.store)
        self.assertEqual(info["instructions"], sum(map(len, self.sample.addresses.values())))
        expected = {"format_version": 2, "finished": True, "threads": 2, "errors": 0,
                    "errors_by_kind": {}, "missing_modules": [], "unmatched_returns": 0,
                    "has_code": True, "fast_path_share": 1}
        self.assertEqual({key: info[key] for key in expected}, expected)
        self.assertTrue(info["input_name"].endswith("perf.data"))
        probe = self.sample.truth["threads"][0]["probes"][-1]
        converted = info["time_zero"] + (probe["tsc"] * info["time_mult"] >> info["time_shift"])
        self.assertEqual(converted % 2**64, probe["ns"])

    def test_threads(self):
        self.assertEqual(
            {(row["thread"], row["pid"], row["tid"], row["instructions"])
             for row in rows("threads", self.store)},
            {(str(tid), self.tid, tid, len(ips)) for tid, ips in self.sample.addresses.items()})

    def costs(self, *arguments):
        return {row["function"]: row for row in rows("functions", self.store, *arguments)
                if row["module"] == self.sample.module}

    def check_costs(self, first, last, costs):
        executed = collections.Counter(self.addresses[first:last + 1])
        for name in "leaf", "work", "fibonacci":
            own = sum(count for ip, count in executed.items() if self.sample.holds(name, ip))
            total, reached = 0, first
            for start, end in self.sample.calls(name, self.tid):
                total += max(0, min(end, last) + 1 - max(start, reached))
                reached = max(reached, end + 1)
            row = costs.get(name, collections.Counter())
            self.assertEqual((row["entries"], row["self_instructions"], row["total_instructions"]),
                             (executed[self.sample.names[name].address], own, total), name)

    def test_functions_of_a_thread(self):
        self.check_costs(0, len(self.addresses), self.costs("--thread", self.tid))

    def test_functions_of_a_range(self):
        recursion = self.sample.calls("fibonacci", self.tid)
        for first, last in self.some_ranges(2) + [recursion[1], (recursion[5][0] + 1, 10**6)]:
            self.check_costs(first, last, self.costs(*self.between(first, last)))

    def test_replayed_parts_add_up_to_the_index(self):
        keys = "entries", "self_instructions", "total_instructions", "self_ns", "total_ns"

        def totals(*ranges):
            found = collections.Counter()
            for arguments in ranges:
                for row in rows("functions", self.store, *arguments):
                    found.update({(row["function"], row["module"], key): row[key] for key in keys})
            return +found

        ((a, b),) = self.some_ranges(1)
        self.assertEqual(totals(self.between(0, a), self.between(a + 1, b),
                                self.between(b + 1, "end")), totals(("--thread", self.tid)))

    def test_functions_are_ranked(self):
        for choice, key in ("self", "self_instructions"), ("total-time", "total_ns"):
            costs = [row[key] for row in rows("functions", self.store, "--sort", choice)]
            self.assertEqual(costs, sorted(costs, reverse=True))
        self.assertEqual([row["function"] for row in
                          rows("functions", self.store, "--sort", "entries", "--count", 2)],
                         ["leaf", "work"])


class Listings(QueryTest):
    def test_addresses_in_both_directions(self):
        for first, _ in self.some_ranges(4) + [(0, 0), (len(self.addresses) - 5000, 0)]:
            arguments = "insns", self.store, *self.between(first, first + 4999)
            forward = rows(*arguments)
            self.assertEqual([int(row["ip"], 16) for row in forward if "event" not in row],
                             self.addresses[first:first + 5000])
            self.assertEqual(rows(*arguments, "--reverse"), forward[::-1])

    def test_the_far_end_is_in_the_thread_that_ran_last(self):
        (last,) = instructions(self.store, "--reverse", "--count", 1)
        self.assertEqual((last["thread"], last["index"]), (str(self.tid), len(self.addresses) - 1))

    def test_count_counts_instructions(self):
        end = len(self.addresses)
        self.assertEqual(indexes(rows("insns", self.store, "--thread", self.tid, "--count", 3)),
                         [0, 1, 2])
        last = rows("insns", self.store, "--thread", self.tid, "--count", 2, "--reverse")
        self.assertEqual(indexes(last), [end - 1, end - 2])
        self.assertIn(("disabled", end), [(row.get("event"), row["index"]) for row in last])

    def test_a_time_is_the_first_instruction_at_or_after_it(self):
        probes = next(thread["probes"] for thread in self.sample.truth["threads"]
                      if thread["tid"] == self.tid)
        for probe in self.random.sample(probes[1:], 4):
            (at,) = instructions(self.store, *self.between(probe["index"], probe["index"]))
            self.assertAlmostEqual(at["tsc"], probe["tsc"], delta=TICKS_APART)
            for key, spell in ("tsc", "{}tsc".format), ("ns", seconds):
                time = f"{self.tid}:{spell(at[key])}"
                same = instructions(self.store, "--from", time, "--to", time)
                first, last = same[0]["index"], same[-1]["index"]
                self.assertEqual({row[key] for row in same}, {at[key]})
                wider = instructions(self.store, *self.between(first - 1, last + 1))
                self.assertLess(wider[0][key], at[key])
                self.assertGreater(wider[-1][key], at[key])
                later = instructions(self.store, "--from", f"{self.tid}:{spell(at[key] + 1)}",
                                     "--count", 1)
                self.assertEqual(indexes(later), [last + 1])

    def own_code(self, source):
        start = source.entries("work", source.main)[1]
        return instructions(source.store, "--from", f"{source.main}:{start - 10}", "--count", 200)

    def test_disassembly(self):
        spellings = {"jz": "je", "jnz": "jne", "jnbe": "ja", "jnb": "jae", "b.lo": "b.cc",
                     "b.hs": "b.cs", "movz": "mov", "orr": "mov"}
        for source, listing in (self.sample, self.sample.disassembly()), (
                sample(ARM), sample(ARM).disassembly(ARM)):
            for row in self.own_code(source):
                mnemonic = row["disassembly"].split()[0]
                size, expected = listing[int(row["ip"], 16)]
                self.assertEqual(row["size"], size)
                self.assertIn(expected, (mnemonic, spellings.get(mnemonic)))
                self.assertEqual(row["class"] == "call", mnemonic in ("call", "bl"))
                self.assertEqual(row["class"] == "return", mnemonic == "ret")
                self.assertEqual(row["module"], source.module)
                self.assertTrue(source.holds(row["function"], int(row["ip"], 16)))

    def test_source_lines(self):
        listed = self.own_code(self.sample)
        expected = self.sample.lines({int(row["ip"], 16) for row in listed})
        for row in listed:
            names = [inlined["function"] for inlined in row["inlined"]] + [row["function"]]
            lines = [row["line"]] + [inlined["call_line"] for inlined in row["inlined"]]
            self.assertEqual(list(zip(names, lines)), expected[int(row["ip"], 16)])
            self.assertEqual(row["file"], str(SOURCE))
        self.assertEqual(max(len(row["inlined"]) for row in listed), 2)

    def test_without_code_or_lines(self):
        bare = Sample(compile_program(SOURCE.name, *FLAGS),
                      index_options=["--no-code", "--no-lines"])
        self.assertEqual({(row["disassembly"], row["line"]) for row in self.own_code(bare)},
                         {(None, None)})
        self.assertIn("no source lines", tracedb("find", bare.store, "a.c:1", status=1).stderr)

    def test_events_are_those_between_instructions(self):
        listed = rows("events", self.store, *self.between(0, 99999))
        keys = "index", "event", "ip", "value", "tsc"
        self.assertEqual([[row[key] for key in keys] for row in listed],
                         [[row[key] for key in keys] for row
                          in rows("insns", self.store, *self.between(0, 99999)) if "event" in row])
        stops = [row["index"] for row in listed if row["event"] == "disabled" and not row["ip"]]
        calls = [row["index"] + 1 for row in instructions(self.store, *self.between(0, 99998))
                 if row["disassembly"] == "syscall"]
        self.assertGreater(len(calls), 10)
        self.assertLessEqual(set(calls), set(stops))

    def test_events_of_all_threads_are_in_order_of_time(self):
        listed = rows("events", self.store)
        self.assertEqual(len({row["thread"] for row in listed}), 2)
        self.assertEqual([row["ns"] for row in listed], sorted(row["ns"] for row in listed))
        self.assertEqual(rows("events", self.store, "--reverse"), listed[::-1])


class Stacks(QueryTest):
    def test_return_addresses(self):
        for thread in self.sample.truth["threads"]:
            for probe in self.random.sample(thread["probes"], 10):
                frames = rows("stack", self.store, f"{thread['tid']}:{probe['index']}")
                self.assertEqual([frame["return_address"] for frame in frames
                                  if frame["return_address"]], probe["returns"])

    def test_inline_frames_and_the_lines_of_callers(self):
        at = self.sample.entries("leaf", self.tid)[0]
        frames = rows("stack", self.store, f"{self.tid}:{at}")
        self.assertEqual((frames[0]["function"], frames[0]["entry_index"]), ("leaf", at))
        self.assertEqual([(frame["function"], frame["kind"], frame["line"])
                          for frame in frames[1:5]],
                         [("inner", "inline", source_line("the inlined call")),
                          ("outer", "inline", source_line("the call of inner")),
                          ("work", "call", source_line("the call of outer")),
                          ("main", "call", source_line("the call of work"))])
        self.assertEqual(frames[-1]["kind"], "root")

    def test_at_the_end_every_thread_has_exited(self):
        self.assertEqual([row["state"] for row in rows("threads", self.store, "--at", "end")],
                         ["ended"] * len(self.sample.addresses))

    def test_a_time_gives_every_thread(self):
        start = max(row["first_ns"] for row in rows("threads", self.store))
        self.assertEqual({int(row["thread"]) for row in rows("stack", self.store, seconds(start))},
                         set(self.sample.addresses))


class Calls(QueryTest):
    def test_in_order_of_entry(self):
        for name, callers in ("work", {"main"}), ("fibonacci", {"main", "fibonacci"}):
            found = rows("calls", self.store, name, "--thread", self.tid)
            self.assertEqual([(row["index"], row["end_index"]) for row in found],
                             self.sample.calls(name, self.tid))
            self.assertEqual({row["caller"] for row in found}, callers)
            self.assertEqual({(row["kind"], row["complete"],
                               row["end_index"] + 1 - row["index"] - row["instructions"])
                              for row in found}, {("call", True, 0)})

    def test_threads_are_merged_by_time(self):
        found = rows("calls", self.store, "work")
        self.assertEqual(collections.Counter(row["caller"] for row in found),
                         {"main": 1500, "helper": 200})
        self.assertEqual([row["ns"] for row in found], sorted(row["ns"] for row in found))
        self.assertEqual(rows("calls", self.store, "work", "--count", 7), found[:7])

    def test_a_range_holds_the_calls_that_start_in_it(self):
        expected = self.sample.calls("work", self.tid)
        found = rows("calls", self.store, "work", *self.between(expected[9][0], expected[900][0]))
        self.assertEqual([(row["index"], row["end_index"]) for row in found], expected[9:901])

    def test_duration_is_the_time_from_first_instruction_to_the_next_after(self):
        (call,) = rows("calls", self.store, "main")
        first, after = (instructions(self.store, *self.between(at, at))[0]["ns"]
                        for at in (call["index"], call["end_index"] + 1))
        self.assertEqual((call["ns"], call["duration_ns"]), (first, after - first))

    def test_slowest(self):
        def cost(row):
            return row["duration_ns"], row["instructions"]

        ranges = [(), ("--thread", self.tid), self.between(*self.some_ranges(1)[0])]
        for name, arguments in [("work", each) for each in ranges] + [("fibonacci", ())]:
            every = rows("calls", self.store, name, *arguments)
            for count in 1, 10, 25:
                found = rows("calls", self.store, name, "--slowest", count, *arguments)
                self.assertEqual(list(map(cost, found)), sorted(map(cost, every))[::-1][:count])
                self.assertTrue(all(row in every for row in found))

    def test_names(self):
        store = Sample(compile_program("overloads.cpp", "-no-pie")).store
        for given, meant in [("size", "size"), ("extent", "size"),
                             ("shapes::size", "shapes::size()"),
                             ("shapes::area(int)", "shapes::area(int)"),
                             ("twice", "int shapes::twice<int>(int)"),
                             ("area(int,int)", "shapes::area(int, int)"),
                             ("area(int)", "shapes::area(int)"),
                             ("twice<int>", "int shapes::twice<int>(int)"),
                             ("main()", "main"),
                             ("box<int>::grow", "shapes::box<int>::grow(int) const"),
                             ("shapes::box<…>::grow(…) const", "shapes::box<int>::grow(int) const"),
                             ("box::grow", "shapes::box<int>::grow(int) const")]:
            (call,) = rows("calls", store, given)
            self.assertIn(call["function"], {meant, "extent"} if meant == "size" else {meant})
        self.assertIn("\n  shapes::area(int)\n  shapes::area(int, int)",
                      tracedb("calls", store, "area", status=1).stderr)
        for other in "area()", "area(long)", "twice<long>", "box<char>::grow", "main(int)":
            self.assertIn("no function named", tracedb("calls", store, other, status=1).stderr)
        self.assertIn("is empty", tracedb("calls", store, "", status=1).stderr)
        self.assertIn("near names:\n  fibonacci",
                      tracedb("calls", self.store, "fibonaci", status=1).stderr)

    def test_operators_that_are_templates(self):
        store = Sample(compile_program("operators.cpp", "-no-pie")).store
        money, table = "accounts::amount_of_money<long>", tracedb("functions", store).stdout
        for result, symbol in ("long", "-"), ("bool", "< "), ("long", "<< "), ("long", "+"):
            name = f"{result} accounts::operator{symbol}"
            self.assertIn(f" {name}<…>(…)\n", table)
            alone = [] if symbol == "+" else [f"operator{symbol.strip()}"]
            for given in f"{name}<…>(…)", f"operator{symbol}<long>", *alone:
                (call,) = rows("calls", store, given)
                self.assertEqual(call["function"], f"{name}<long>({money}, {money})")
        (call,) = rows("calls", store, "operator+")  # as in release 1
        self.assertEqual(call["function"], f"accounts::operator+({money}, long)")


class Find(QueryTest):
    def find(self, *arguments):
        return indexes(rows("find", self.store, *arguments))

    def test_address(self):
        inside = self.addresses[self.sample.entries("work", self.tid)[0] + 1]
        expected = positions(self.addresses, inside)
        self.assertEqual(self.find(hex(inside), "--thread", self.tid), expected)
        self.assertEqual(self.find(hex(inside), *self.between(expected[3], expected[700]),
                                   "--reverse"), expected[700:2:-1])
        self.assertFalse(self.find(hex(inside), *self.between(expected[3] + 1, expected[4] - 1)))

    def test_an_offset_in_hexadecimal_or_decimal(self):
        work = self.sample.names["work"]
        last = max(at for at in self.addresses if 0 <= at - work.address < work.size)
        self.assertGreater(last - work.address, 9)
        for form in hex, str:
            self.assertEqual(self.find(f"work+{form(last - work.address)}", "--thread", self.tid),
                             positions(self.addresses, last))

    def test_an_address_that_never_ran(self):
        for address in hex(self.sample.names["leaf"].address + 1), "0xffffffff81000000":
            done = tracedb("find", self.store, address)
            self.assertEqual(done.stdout, "")
            self.assertIn("was not found", done.stderr)

    def test_function(self):
        for name in "work", "fibonacci", "main":
            self.assertEqual(self.find(name, "--thread", self.tid),
                             self.sample.entries(name, self.tid))
        self.assertEqual(len(self.find("work")), 1700)

    def test_when_did_this_last_run(self):
        entries = self.sample.entries("work", self.tid)
        for to, expected in (entries[800], entries[800]), (entries[800] - 1, entries[799]):
            self.assertEqual(self.find("work", "--reverse", "--to", f"{self.tid}:{to}", "-n", 1),
                             [expected])

    def test_source_line(self):
        line = source_line("the call of inner")
        own = self.sample.lines({ip for ip in set(self.addresses) if self.sample.holds("work", ip)})
        wanted = {ip for ip, frames in own.items() if ("outer", line) in frames}
        expected = [at for at, ip in enumerate(self.addresses[:300000]) if ip in wanted]
        self.assertTrue(expected)
        for file in "queries.c", "./programs/queries.c", SOURCE:
            self.assertEqual(self.find(f"{file}:{line}", *self.between(0, 299999)), expected)
        self.assertEqual(self.find(f"queries.c:{line}:9", *self.between(0, 299999)), expected)
        self.assertIn("'ries.c'", tracedb("find", self.store, "ries.c:1", status=1).stderr)


class Gaps(unittest.TestCase):
    def setUp(self):
        self.sample = gap_sample()
        self.store = self.sample.store
        (self.gap,) = rows("errors", self.store)

    def test_the_gap_is_where_the_trace_was_lost(self):
        addresses, at = self.sample.addresses[self.sample.main], self.gap["index"]
        self.assertEqual((self.gap["kind"], self.gap["count"]), ("overflow", 1))
        self.assertTrue(self.sample.holds("after", addresses[at]))
        self.assertEqual(rows("errors", self.store, "--to", at - 1), [])
        self.assertEqual(rows("info", self.store)[0]["errors_by_kind"], {"overflow": 1})

    def test_listings_show_it(self):
        for command in ("insns", "--from", self.gap["index"] - 5, "-n", 10), ("events",), (
                "find", "mark"), ("find", "mark", "--reverse"), ("find", "0x1"):
            listed = rows(command[0], self.store, *command[1:])
            (shown,) = [row for row in listed if row.get("event") == "overflow"]
            self.assertEqual((shown["index"], shown["message"]),
                             (self.gap["index"], self.gap["message"]))
            order = [row["index"] for row in listed]
            self.assertEqual(order, sorted(order, reverse="--reverse" in command))

    def test_a_stack_names_the_gap_before_it(self):
        at = self.gap["index"]
        self.assertEqual(tracedb("stack", self.store, at - 1).stderr, "")
        for position in at, "end":
            self.assertIn(f"gap at {self.sample.main}:{at},",
                          tracedb("stack", self.store, position).stderr)

    def test_counts_say_that_they_overlap_it(self):
        for command in ("functions",), ("calls", "mark"):
            arguments = command[0], self.store, *command[1:]
            self.assertEqual({row["gaps"] for row in rows(*arguments)}, {1})
            self.assertIn("overlaps 1 gap (1 overflow)", tracedb(*arguments).stderr)
            before = *arguments, "--to", self.gap["index"] - 1
            self.assertEqual({row["gaps"] for row in rows(*before)}, {0})
            self.assertEqual(tracedb(*before).stderr, "")

    def test_never_ran_says_so_too(self):
        (row,) = rows("calls", self.store, "main", "--from", self.gap["index"] - 1, "--to",
                      self.gap["index"] + 1)
        self.assertEqual((row["event"], row["gaps"]), ("gaps", 1))
        self.assertIn("gap", tracedb("calls", self.store, "nowhere", status=1).stderr)

    def test_a_cut_call_is_not_among_the_slowest(self):
        self.assertEqual([row["complete"] for row in rows("calls", self.store, "before")], [False])
        self.assertEqual(indexes(rows("calls", self.store, "before", "--slowest", 3)), [])
