"""Answers that are put together from pieces or summaries, against one replay of the same range."""
import collections
import contextlib
import random
import shutil
import sqlite3
import subprocess
import unittest

from puppet import Puppet, USER, packets
from sample import gap_sample, sample
from stores import changed_copy
from support import TESTS, TRACEDB, rows, scratch, tracedb, workload_store

SHORT = 1 << 24  # a range of up to this many instructions is never cut
KEPT = TESTS / "stores"


def weights(store, first, last):
    text = tracedb("export", store, "--format", "folded", "--from", first, "--to", last, "-o", "-")
    return collections.Counter({stack: int(weight) for stack, weight in
                                (line.rsplit(" ", 1) for line in text.stdout.splitlines())})


def costs(store, first, last):
    return collections.Counter({
        (row["function"], row["module"], key): row[key]
        for row in rows("functions", store, "--from", first, "--to", last)
        for key in ("entries", "self_instructions", "total_instructions")})


def line_counts(store, first, last):
    counts, text = collections.Counter(), tracedb("export", store, "--format", "lcov", "--from",
                                                  first, "--to", last, "-o", "-").stdout
    for line in text.splitlines():
        if line.startswith("FNDA:"):
            count, name = line[len("FNDA:"):].split(",", 1)
            counts[name] += int(count)
    return counts


class Pieces(unittest.TestCase):
    def test_a_long_range_is_the_sum_of_short_ones(self):
        store = workload_store("etm")
        chance = random.Random(12)
        first = chance.randrange(rows("info", store)[0]["instructions"] - 4 * SHORT)
        ends = [first + part * SHORT - chance.randrange(1000) * (part > 0) - part * 1000
                for part in range(5)]
        for question in weights, costs, line_counts:
            with self.subTest(question.__name__):
                parts = [question(store, start, end - 1) for start, end in zip(ends, ends[1:])]
                whole = +question(store, ends[0], ends[-1] - 1)
                self.assertGreater(len(whole), 5)
                self.assertEqual(whole, sum(parts, collections.Counter()))

    def test_the_number_of_threads_changes_nothing(self):
        store = workload_store("etm")
        for command, *more in (("tree", "--merge"), ("functions",), ("latency", "evaluate"),
                               ("export", "--format", "lcov", "-o", "-")):
            one, many = (tracedb(command, store, *more, "--from", 5, "--to", 4 * SHORT, "-j", jobs)
                         for jobs in (1, 5))
            self.assertEqual(one.stdout, many.stdout)
        self.assertIn("from 1 to 64", tracedb("tree", store, "-j", 0, status=2).stderr)


class Summaries(unittest.TestCase):
    def test_they_are_what_a_replay_finds(self):
        for name in "small", "threads", "etm":
            self.assertTrue(rows("verify", workload_store(name), "--deep")[0]["ok"])

    def test_damaged_costs_are_not_printed(self):
        store = changed_copy(KEPT / "format2.tracedb",
                             "UPDATE function_costs SET entries = entries + 1")
        self.assertIn("function_costs", tracedb("functions", store, status=1).stderr)

    def test_only_a_deep_check_finds_costs_that_are_wrong_but_undamaged(self):
        store = shutil.copy(KEPT / "format2.tracedb", scratch())
        other = workload_store("small")
        with contextlib.closing(sqlite3.connect(store)) as database, database:
            database.executescript(f"""
                ATTACH '{other}' AS other; DELETE FROM function_costs;
                INSERT INTO function_costs SELECT * FROM other.function_costs;
                REPLACE INTO digests SELECT * FROM other.digests WHERE name = 'function_costs'""")
        tracedb("verify", store)
        self.assertIn("not what a replay finds",
                      tracedb("verify", store, "--deep", status=1).stdout)


class RunningCosts(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.store = workload_store("python")
        cls.plain = changed_copy(cls.store, "DELETE FROM running_costs")

    def test_they_give_what_a_replay_gives(self):
        (thread,) = rows("threads", self.store)
        marks = [row["i"] for row in rows("sql", self.store,
                                          "SELECT insn_index i FROM running_costs")]
        self.assertGreater(len(marks), 2)
        chance, quarter = random.Random(7), thread["instructions"] // 4
        span = thread["last_ns"] - thread["first_ns"]
        for first, last in (
                (chance.randrange(quarter), 3 * quarter + chance.randrange(quarter)),
                (marks[0] - 1, marks[2]), (marks[0], marks[-1] - 1),
                (f"{thread['first_ns'] + span // 9}ns", f"{thread['last_ns'] - span // 9}ns")):
            self.assertEqual(*(rows("functions", store, "--from", first, "--to", last)
                               for store in (self.store, self.plain)))
        tracedb("verify", self.store, "--deep")

    def test_damage_to_them_is_an_error(self):
        for change in "ordinal = ordinal + 1", "costs = substr(costs, 1, 999) || zeroblob(99999)":
            store = changed_copy(self.store, f"UPDATE running_costs SET {change}")
            refused = tracedb("functions", store, "--from", 1, status=1)
            self.assertIn("running_costs", refused.stderr)

    def test_a_caller_that_shows_late_is_charged_from_the_start(self):
        script = Puppet([100], USER)
        script.jump(None)
        script.enable(script.inside("g"))
        script.overflow(script.inside("g"))
        back = script.call("spin")
        script.cpu.trace += 70_000 * packets.tnt(True)  # of 2,001 instructions each
        script.cpu.walk(False, back)
        script.ret(script.inside("f"))
        script.jump(script.inside("f"))
        store = script.index()
        totals = {row["function"]: row["total_instructions"]
                  for row in rows("functions", store, "--from", 100, "--to", 70_000 * 2001)}
        self.assertEqual(totals, dict.fromkeys(("f", "g", "spin"), 70_000 * 2001 - 99))


class Constraints(unittest.TestCase):
    """A unary plus hides a column from the planner, so that SQLite filters and sorts all rows."""

    def check(self, store, query):
        found = rows("sql", store, query.replace("+", ""))
        self.assertEqual(found, rows("sql", store, query), query)
        return found

    def test_the_longest_calls(self):
        for store in workload_store("small"), sample().store, gap_sample().store:
            for column in "duration_ns", "instructions":
                for where, count in ("1", 10), ("complete", 40), ("insn_index > 5000", 5000):
                    found = self.check(store, f"SELECT {column} FROM calls WHERE {where} "
                                              f"ORDER BY +{column} DESC LIMIT {count}")
                    self.assertTrue(found)
                for least in 1, 400, 20000:
                    self.assertTrue(self.check(
                        store, f"SELECT * FROM calls WHERE +{column} >= {least} LIMIT 300"))

    def test_the_longest_first_gives_each_call_once(self):
        query = ("SELECT count(*), sum(insn_index), sum(function_id) FROM "
                 "(SELECT * FROM calls ORDER BY +duration_ns DESC LIMIT 1e9)")
        self.check(sample().store, query)

    def test_instructions_by_class_file_and_line(self):
        store = sample().store
        (at,) = rows("sql", store, "SELECT file, line FROM instructions WHERE function = 'work' "
                                   "LIMIT 1")
        file, line = f"+file = '{at['file']}'", f"+line = {at['line']}"
        for where in ("+class = 'far_call'", f"{file} AND {line}", line,
                      f"{file} AND +class IN ('call', 'return') AND +function = 'work'"):
            (found,) = self.check(store, "SELECT count(*) n, sum(insn_index), sum(ip) "
                                         f"FROM instructions WHERE {where}")
            self.assertGreater(found["n"], 0, where)

    def test_chunks_that_cannot_match_stay_shut(self):
        store = changed_copy(KEPT / "format2.tracedb",
                             "UPDATE chunk_data SET payload = x'00' "
                             "WHERE id < (SELECT max(id) - 2 FROM chunks)")
        source = (KEPT / "program.c").read_text().splitlines()
        for query, expected in (
                ("SELECT DISTINCT function FROM calls WHERE instructions > 5e6", "start"),
                ("SELECT DISTINCT function FROM instructions WHERE line = "
                 f"{source.index('    sum = 1;') + 1}", "gap_ends")):
            self.assertEqual(rows("sql", store, query), [{"function": expected}])


class Sharing(unittest.TestCase):
    def test_a_note_does_not_wait_for_a_reader(self):
        store = shutil.copy(KEPT / "format2.tracedb", scratch())
        for number, command in enumerate((["insns", store, "--count", "30000"],
                                          ["sql", store, "SELECT * FROM calls LIMIT 30000"])):
            with subprocess.Popen([TRACEDB, *command], stdout=subprocess.PIPE, text=True) as reader:
                reader.stdout.readline()
                tracedb("note", store, 20000 + number, f"late {number}" * 2000)
                rest = reader.stdout.read()
            self.assertEqual(reader.returncode, 0)
            self.assertGreaterEqual(rest.count("\n"), 29999)
            self.assertNotIn(f"late {number}", rest)
        self.assertEqual(len(rows("note", store)), 3)
        tracedb("verify", store)

    def count(self, preparation, table, status=0):
        query = f"{preparation}; SELECT count(*) FROM {table} WHERE function = 'round_of_steps'"
        done = tracedb("sql", KEPT / "format2.tracedb", query, "--csv", status=status)
        return done.stderr if status else int(done.stdout.split()[-1])

    def test_temporary_tables_do_not_stand_in_for_the_stores(self):
        for name in "chunks", "chunk_data", "threads", "function_names", "function_stretches":
            self.assertEqual(self.count(f"CREATE TEMP TABLE {name}(id)", "calls"), 1000)

    def test_an_attached_store_has_tables_of_its_own(self):
        part = scratch() / "part"
        last = rows("calls", KEPT / "format2.tracedb", "round_of_steps")[29]["end_index"] - 1
        tracedb("index", KEPT / "format2.tracedb", "--to", last, "-o", part)
        for other, expected in (part, 30), (KEPT / "format1.tracedb", 1000):
            attach = f"ATTACH '{other}' AS other"
            self.assertEqual(self.count(f"{attach}; CREATE VIRTUAL TABLE temp.theirs "
                                        "USING calls(other)", "theirs"), expected)
            self.assertEqual(self.count(attach, "main.calls /* other.calls */"), 1000)
            for spelling in "other.calls", '"Other" . [calls]':
                self.assertIn("CREATE VIRTUAL TABLE", self.count(attach, spelling, status=1))
        self.assertIn("attached store",
                      self.count("CREATE VIRTUAL TABLE temp.t USING calls(nothing)", "t", status=1))
