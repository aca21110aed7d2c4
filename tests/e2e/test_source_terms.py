"""Answers in a programmer's terms, against the recorder's addresses and binutils."""
import collections
import functools
import itertools
import re
import shutil
import statistics
import unittest

from oracles import ARM, X86
from sample import SOURCE, gap_sample, sample, source_line
from support import TESTS, compile_program, index, instructions, record, rows, scratch, tracedb

FOLDER = ["--source", SOURCE.parent]


def all_addresses(source):
    return collections.Counter(itertools.chain(*source.addresses.values()))


@functools.cache
def true_lines(source):
    """For each address of the program's own functions that ran: addr2line's frames."""
    own = ("leaf", "work", "fibonacci", "helper", "main")
    return source.lines([ip for ip in all_addresses(source)
                         if any(source.holds(name, ip) for name in own)])


def offset_bias(source, rows):
    row = rows[0]
    return source.names[row["function"]].address + row["function_offset"] - int(row["offset"], 16)


class Counts(unittest.TestCase):
    def test_annotate_counts_each_instruction_and_branch(self):
        text = SOURCE.read_text().splitlines()
        for cross in X86, ARM:
            source = sample(cross)
            listing, runs = source.disassembly(cross), all_addresses(source)
            jumps = collections.Counter(a for ips in source.addresses.values()
                                        for a, b in zip(ips, ips[1:])
                                        if a in listing and b != a + listing[a][0])
            found = rows("annotate", source.store, "work", *FOLDER)
            by_ip = {int(row["offset"], 16) + offset_bias(source, found): row for row in found}
            self.assertEqual({ip: row["count"] for ip, row in by_ip.items()},
                             {ip: count for ip, count in runs.items() if source.holds("work", ip)})
            for ip, row in by_ip.items():
                conditional = re.fullmatch(r"j(?!mp).*|b\...|[ct]bn?z", listing[ip][1])
                self.assertEqual(row["taken"], jumps[ip] if conditional else None)
                self.assertEqual(row["line"], true_lines(source)[ip][0][1])
                self.assertEqual(row["text"], text[row["line"] - 1])
            hottest = max(found, key=lambda row: row["line_instructions"])
            self.assertTrue(hottest["hot"])
            self.assertRegex(tracedb("annotate", source.store, "work", *FOLDER).stdout,
                             rf"\* .*queries.c:{hottest['line']}\b")

    def test_missing_source_is_said(self):
        done = tracedb("annotate", sample().store, "leaf", "--json", cwd=scratch())
        self.assertIn('"text":null', done.stdout)
        self.assertIn("--source", done.stderr)

    def test_blocks_add_up_to_a_range(self):
        source = sample()
        found = rows("blocks", source.store, "--from", f"{source.main}:200003", "--to", 900001)
        self.assertEqual(sum(row["count"] * row["instructions"] for row in found), 699999)
        self.assertEqual(sum(row["count"] for row in found if row["function"] == "leaf"),
                         sum(200003 <= at <= 900001 for at in source.entries("leaf", source.main)))

    def test_functions_by_line_file_and_module(self):
        source, wanted = sample(), collections.Counter()
        runs = all_addresses(source)
        for ip, frames in true_lines(source).items():
            wanted[frames[0][1]] += runs[ip]
        ranked = {by: rows("functions", source.store, "--by", by)
                  for by in ("line", "file", "module")}
        self.assertEqual({row["line"]: row["self_instructions"] for row in ranked["line"]
                          if row["file"] == str(SOURCE)}, wanted)
        self.assertEqual((ranked["file"][0]["file"], ranked["file"][0]["self_instructions"]),
                         (str(SOURCE), wanted.total()))
        self.assertEqual(ranked["module"][0]["module"], source.module)
        for found in ranked.values():
            costs = [row["self_instructions"] for row in found]
            self.assertEqual((sum(costs), costs), (runs.total(), sorted(costs, reverse=True)))
        tracedb("functions", source.store, "--by", "line", "--sort", "total", status=2)

    def test_share_follows_the_sort(self):
        source = sample()
        entries = sum(row["entries"] for row in rows("functions", source.store))
        leaves = sum(len(source.entries("leaf", tid)) for tid in source.addresses)
        first = tracedb("functions", source.store, "--sort", "entries").stdout.splitlines()[1]
        self.assertEqual(first.split()[0], f"{leaves / entries:.1%}")

    def test_callers_and_callees(self):
        source = sample()
        wanted = {}
        for tid in source.addresses:
            calls = source.calls("work", tid)
            wanted["main" if tid == source.main else "helper"] = (
                len(calls), sum(last - first + 1 for first, last in calls))
        self.assertEqual({row["function"]: (row["calls"], row["total_instructions"])
                          for row in rows("callers", source.store, "work")}, wanted)
        callees = {row["function"]: row for row in rows("callees", source.store, "main")}
        self.assertEqual((callees["work"]["calls"], callees["work"]["total_instructions"]),
                         wanted["main"])
        self.assertEqual([row["calls"] for name, row in callees.items()
                          if "pthread_create" in name or "plt" in name], [1])

    def test_inlined_functions_are_functions(self):
        source = sample()
        runs = all_addresses(source)
        leaves = runs[source.names["leaf"].address]
        for command, function, wanted in [("callers", ["leaf", "--inline"], "inner"),
                                          ("callers", ["leaf"], "work"),
                                          ("callers", ["inner"], "outer"),
                                          ("callees", ["inner"], "leaf")]:
            self.assertEqual([(row["function"], row["calls"])
                              for row in rows(command, source.store, *function)],
                             [(wanted, leaves)])
        found = rows("annotate", source.store, "outer")
        self.assertEqual({int(row["offset"], 16) + offset_bias(source, found): row["count"]
                          for row in found},
                         {ip: runs[ip] for ip, frames in true_lines(source).items()
                          if "outer" in dict(frames)})


@functools.cache
def crash_store():
    return index(record(compile_program("short_list.c", "-O0", "-g")) / "perf.data")


class Lines(unittest.TestCase):
    def window(self):
        source = sample()
        first, last = source.calls("work", source.main)[7]
        return first, last, ["--from", f"{source.main}:{first}", "--to", last, *FOLDER]

    def test_a_row_for_each_stay(self):
        source = sample()
        first, last, window = self.window()
        places = ((at, true_lines(source)[source.addresses[source.main][at]])
                  for at in range(first, last + 1))
        wanted = [(stay[0][0], frames[-1][0], frames[0][1], len(stay)) for frames, group
                  in itertools.groupby(places, key=lambda place: place[1]) if (stay := list(group))]
        found = rows("lines", source.store, *window)
        self.assertEqual([(row["index"], row["function"], row["line"], row["instructions"])
                          for row in found], wanted)
        self.assertEqual({(row["function"], row["depth"] - found[0]["depth"]) for row in found},
                         {("work", 0), ("leaf", 1)})
        self.assertIn("the inlined call", next(row["text"] for row in found if row["line"]
                                               == source_line("the inlined call")))

    def test_backwards_is_the_mirror(self):
        store = crash_store()
        forwards = rows("lines", store)
        self.assertEqual(rows("lines", store, "--reverse")[::-1], forwards)
        self.assertEqual(sum(row.get("instructions", 0) for row in forwards),
                         rows("info", store)[0]["instructions"])

    def test_the_last_lines_before_a_crash(self):
        checkout = scratch() / "elsewhere/programs"
        checkout.mkdir(parents=True)
        shutil.copy(TESTS / "programs/short_list.c", checkout)
        found = rows("lines", crash_store(), "--last", 9, "--source", checkout.parent)
        self.assertEqual([re.search(r"/\* (\w+)", row["text"])[1] for row in found],
                         ["start", *["test", "add", "follow"] * 2, "test", "add", "add"])
        self.assertEqual(found[-1]["event"], "interrupt")

    def test_gaps_show(self):
        source = compile_program("gap.c", "-g", "-no-pie")
        names = gap_sample().names
        store = index(record(source, options=["--gap", hex(names["gap_starts"].address),
                                              hex(names["gap_ends"].address), "--overflow"])
                      / "perf.data")
        (gap,) = rows("errors", store)
        found = rows("lines", store, "--from", gap["index"] - 5, "--to", "+10")
        self.assertEqual([(row["event"], row["index"]) for row in found if "event" in row],
                         [("overflow", gap["index"])])

    def test_threads_interleave_by_time(self):
        source = sample()
        window = ["--from", f"{source.common_work()[0]}ns", "--to", "+3us"]
        for command in "insns", "lines":
            for direction in [], ["--reverse"]:
                found = [row for row in rows(command, source.store, *window, "--interleave",
                                             *direction) if "event" not in row]
                times = [row["ns"] for row in found]
                self.assertEqual(times, sorted(times, reverse=bool(direction)))
                self.assertGreater(len(list(itertools.groupby(row["thread"] for row in found))), 2)
                self.assertEqual(sum(row.get("instructions", 1) for row in found),
                                 len(instructions(source.store, *window)))


@functools.cache
def vector_store():
    return index(record(compile_program("push_back.cpp", "-O0")) / "perf.data")


class SmallThings(unittest.TestCase):
    def indexes(self, *window):
        found = instructions(sample().store, "--thread", sample().main, *window)
        return found[0]["index"], found[-1]["index"]

    def test_relative_positions(self):
        source = sample()
        addresses = source.addresses[source.main]
        end = len(addresses) - 1
        second = addresses[source.entries("leaf", source.main)[0] + 1]
        code = f"leaf+{second - source.names['leaf'].address:#x}"
        hits = [at for at, ip in enumerate(addresses) if ip == second]
        for window, wanted in [(("--from", "end-50"), (end - 50, end)),
                               (("--from", "-50"), (end - 50, end)),
                               (("--from", 70, "--to", "+1,000"), (70, 1070)),
                               (("--from", "-5", "--to", "100+20"), (115, 120)),
                               (("--from", "3-50", "--to", f"{source.main}:+9"), (0, 9)),
                               (("--from", code, "--to", "+1"), (hits[0], hits[0] + 1)),
                               (("--from", hits[0] + 1, "--to", code), (hits[0] + 1, hits[1]))]:
            self.assertEqual(self.indexes(*window), wanted, window)
        ns = instructions(source.store, "--from", f"{source.main}:300000", "-n", 1)[0]["ns"]
        self.assertEqual(self.indexes("--from", "300000+1us", "--to", "+2us"),
                         self.indexes("--from", f"{ns + 1000}ns", "--to", f"{ns + 3000}ns"))
        self.assertEqual(rows("stack", source.store, f"{source.main}:{code}")[0]["index"], hits[0])
        self.assertIn("needs one", tracedb("stack", source.store, "end-5", status=2).stderr)

    def test_find_takes_several_targets(self):
        source = sample()
        tid = source.main
        found = instructions_of("find", source.store, "fibonacci", "--or", "work", "--or",
                                hex(source.names["work"].address), "--thread", tid)
        self.assertEqual(found, sorted(source.entries("fibonacci", tid)
                                       + source.entries("work", tid)))
        self.assertEqual(instructions_of("find", source.store, "work+0x0", "--or", "fibonacci",
                                         "--thread", tid, "--reverse"), found[::-1])

    def test_sql_functions(self):
        source = sample()
        lengths = sorted(last - first + 1 for tid in source.addresses
                         for first, last in source.calls("work", tid))
        (row,) = rows("sql", source.store, "SELECT median(instructions) m, percentile(instructions,"
                      " 99.9) p, percentile(instructions / 2.0, 0) least FROM calls WHERE "
                      "function_id IN (SELECT id FROM functions WHERE name REGEXP '^w(or|x)+k$')")
        self.assertEqual(row, {"m": statistics.median_low(lengths), "least": lengths[0] / 2,
                               "p": lengths[-(-len(lengths) * 999 // 1000) - 1]})
        for bad in "'a' REGEXP '('", "percentile(1, 101)", "median('x')", "full_name('no_such')":
            tracedb("sql", source.store, f"SELECT {bad}", status=1)

    def test_call_depth(self):
        found = rows("sql", sample().store, "SELECT call_depth - (SELECT call_depth FROM calls "
                     "WHERE function = 'main') AS depth, count(*) AS n FROM calls WHERE function ="
                     " 'fibonacci' GROUP BY 1")

        def depths(n, depth):
            return [depth] + (depths(n - 1, depth + 1) + depths(n - 2, depth + 1) if n > 1 else [])
        self.assertEqual({row["depth"]: row["n"] for row in found},
                         collections.Counter(depths(14, 1)))
        longest = "SELECT call_depth FROM calls WHERE insn_index > 0 ORDER BY {}instructions DESC" \
                  " LIMIT 40"
        self.assertCountEqual(rows("sql", sample().store, longest.format("")),
                              rows("sql", sample().store, longest.format("+")))

    def test_short_names_in_sql(self):
        store = vector_store()
        calls = rows("calls", store, "vector::push_back")
        query = "SELECT count(*) AS n FROM calls WHERE function = {}"
        self.assertEqual(rows("sql", store, query.format("full_name('vector::push_back')")),
                         [{"n": len(calls)}])
        self.assertIn(calls[0]["function"],
                      tracedb("sql", store, query.format("'vector::push_back'")).stderr)

    def test_a_function_is_preferred_to_its_stub(self):
        stub = "operator new(unsigned long)@plt"
        self.assertEqual(rows("calls", vector_store(), "operator new(…)@plt")[0]["function"], stub)
        self.assertRegex(tracedb("calls", vector_store(), "operator new", status=1).stderr,
                         r"in full:\n  operator new\(unsigned long\)\n.*, void\*\)\n$")

    def test_notes_have_an_author_and_a_date(self):
        store, part = shutil.copy(crash_store(), scratch()), scratch() / "part"
        tracedb("note", store, 5, "outside", "--author", "the first author")
        (added,) = rows("note", store, 50, "inside", "--author", "the second author")
        self.assertRegex(added["date"], r"^20\d\d-\d\d-\d\dT\d\d:\d\d:\d\dZ$")
        tracedb("index", store, "--from", 40, "-o", part)
        self.assertEqual(rows("notes", part), [added])
        self.assertNotIn(b"the first author", part.read_bytes())
        tracedb("index", crash_store(), "--force", "-o", store)
        self.assertEqual(rows("notes", store)[1], added)
        tracedb("note", part, "--remove", added["id"])
        self.assertNotIn(b"the second author", part.read_bytes())
        tracedb("verify", part)


def instructions_of(*arguments):
    return [row["index"] for row in rows(*arguments)]
