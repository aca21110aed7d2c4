"""Every question gives the same rows on the command line, in SQL and in C, and survives faults."""
import functools
import json
import os
import pty
import re
import select
import signal
import subprocess
import unittest

from manual import code_blocks
from sample import gap_sample, sample
from stores import changed_copy
from support import (BUILD, SANITIZED, TESTS, TRACEDB, build_client, compile_program, index,
                     record, rows, scratch, tracedb, workload_store)

FAILED, MISUSE, DAMAGED, NO_MEMORY, CANCELLED, NOT_FOUND = range(1, 7)

# The command, its SQL table, and its arguments with the operands first.
CASES = [
    ("info", "store_info", {}),
    ("threads", "thread_states", {"at": "end"}),
    ("insns", "listing", {"count": 40, "reverse": True}),
    ("stack", "stack_at", {"position": "end"}),
    ("calls", "calls_of", {"function": "leaf", "slowest": 3}),
    ("functions", "profile", {"sort": "entries", "count": 30}),
    ("lines", "source_lines", {"last": 9}),
    ("callers", "callers", {"function": "leaf"}),
    ("callees", "callees", {"function": "work"}),
    ("annotate", "annotate", {"function": "leaf"}),
    ("blocks", "blocks", {}),
    ("functions", "profile", {"by": "line", "count": 5}),
    ("find", "occurrences", {"target": "leaf", "count": 5}),
    ("errors", "gap_list", {}),
    ("events", "event_list", {"count": 9}),
    ("latency", "latency", {"function": "leaf", "by": "caller"}),
    ("tree", "call_tree", {"call": "work", "depth": 2}),
    ("tree", "call_tree", {"merge": True, "min-instructions": 500}),
    ("explain", "explanation", {"call": "leaf"}),
    ("explain", "explanation", {"start": "work", "stop": "work", "tail": True}),
    ("diff", "diff", {"new": lambda: gap_sample().store, "count": 9}),
    ("outline", "outline", {"count": 12}),
    ("timeline", "timeline", {"bins": 20, "depth": 4}),
    ("timeline", "timeline", {"bins": 20, "estimate-above": 10}),
    ("estimate", "estimated_tree", {"inverted": True}),
    ("notes", "note_list", {}),
    ("verify", "verification", {}),
]
OPERANDS = {"function", "position", "target", "call", "new"}


def made(arguments):
    """A store among them is made only when it is needed."""
    return {name: str(value()) if callable(value) else value for name, value in arguments.items()}


def flags(arguments):
    return [value if name in OPERANDS else f"--{name}" if value is True else f"--{name}={value}"
            for name, value in arguments.items()]


def pairs(arguments):
    return [name if value is True else f"{name}={value}" for name, value in arguments.items()]


def known(row):
    """Addresses are integers outside JSON, which leaves some null keys out."""
    return {key: int(value, 16) if re.fullmatch("0x[0-9a-f]+", str(value)) else
            value % 2**64 if key == "time_zero" else value
            for key, value in row.items() if value is not None}


@functools.cache
def asker():
    return build_client(TESTS / "programs/library_ask.c")


def ask(store, *words, **options):
    return subprocess.run([asker(), store, *words], capture_output=True, text=True, **options)


def library_rows(store, *words):
    done = ask(store, *words, check=True)
    readers = [str, functools.partial(int, base=0), float, json.loads, json.loads, lambda _: None]
    return [known({key: readers[int(kind)](text) for key, kind, text
                   in (line.split("\t", 2) for line in row.splitlines())})
            for row in done.stdout.split("\n\n")[:-1]]


@functools.cache
def noted_store():
    store = changed_copy(sample().store, "SELECT 1")
    tracedb("note", store, f"{sample().main}:5", "a note")
    return store


class Adapters(unittest.TestCase):
    def test_the_cases_cover_every_question(self):
        self.assertEqual(set(ask("unused").stdout.split()), {"sql", *(case[0] for case in CASES)})

    def test_all_three_give_the_same_rows(self):
        for command, table, arguments in CASES:
            with self.subTest(command):
                arguments = made(arguments)
                store = gap_sample().store if command == "errors" else noted_store()
                expected = [known(row) for row in rows(command, store, *flags(arguments))]
                self.assertTrue(expected)
                self.assertEqual(library_rows(store, command, *pairs(arguments)), expected)

                columns = {row["name"] for row in rows(
                    "sql", store, f"SELECT name FROM pragma_table_xinfo('{table}')")}
                names = {name: name.replace("-", "_") for name in arguments}
                conditions = [f'"{"with_" * (f"with_{names[name]}" in columns)}{names[name]}" = '
                              f"{int(value) if value is True else repr(value)}"
                              for name, value in arguments.items()]
                found = rows("sql", store,
                             f"SELECT * FROM {table} WHERE {' AND '.join(['1', *conditions])}")
                self.assertEqual(len(found), len(expected))
                for row, wanted in zip(found, expected):
                    self.assertEqual({key: json.loads(value)
                                      if isinstance(wanted[key], (list, dict)) else value
                                      for key, value in known(row).items()}, wanted)

    def test_arguments_can_come_from_a_join(self):
        source = sample()
        found = rows("sql", source.store, "SELECT t.tid, l.count FROM threads t, latency('leaf') l "
                     "WHERE l.thread = t.thread")
        self.assertEqual({row["tid"]: row["count"] for row in found if row["count"]},
                         {tid: len(calls) for tid in source.addresses
                          if (calls := source.entries("leaf", tid))})
        tid = source.main
        first, last = source.calls("work", tid)[0]
        (row,) = rows("sql", source.store, "SELECT sum(self_instructions) AS n FROM profile WHERE "
                      f"from_position = '{tid}:{first}' AND to_position = {last}")
        self.assertEqual(row["n"], last - first + 1)

    def test_the_extension_has_the_questions(self):
        if SANITIZED:
            self.skipTest("left to the run without sanitizers")
        source = sample()
        count = subprocess.check_output(
            ["sqlite3", "-readonly", source.store, f".load {BUILD}/tracedb_sqlite",
             "SELECT count(*) FROM (SELECT 1 FROM listing LIMIT 3)",
             "SELECT count FROM latency('leaf')"], text=True)
        self.assertEqual(count.split(), ["3", str(sum(len(source.entries("leaf", tid))
                                                      for tid in source.addresses))])

    def test_wrong_arguments_in_sql_are_named(self):
        for query, message in [("latency", "function is missing"),
                               ("latency('leaf') WHERE with_slowest = 'x'", "a whole number"),
                               ("call_tree WHERE min_duration > 5", "give it with =")]:
            self.assertIn(message, tracedb("sql", sample().store, f"SELECT * FROM {query}",
                                           status=1).stderr)

    def test_errors_have_a_cause_and_name_no_flag(self):
        store = sample().store
        damaged = changed_copy(store, "UPDATE chunk_data SET payload = x'00'")
        for path, words, cause in [(store, ["nothing"], MISUSE), (store, ["calls"], MISUSE),
                                   (store, ["tree", "depth=0"], MISUSE),
                                   (store, ["tree", "deep=1"], MISUSE),
                                   (store, ["insns", "from=2s", "to=1s"], MISUSE),
                                   (store, ["calls", "function=nothing_like_it"], NOT_FOUND),
                                   (store, ["find", "target=absent.c:5"], NOT_FOUND),
                                   (scratch() / "absent", ["info"], FAILED),
                                   (damaged, ["insns"], DAMAGED)]:
            done = ask(path, *words)
            self.assertEqual(done.returncode, cause, words)
            self.assertNotIn("--", done.stderr)

    def test_notices_tell_of_gaps(self):
        self.assertIn("overlaps 1 gap", ask(gap_sample().store, "functions").stderr)
        self.assertIn("overlaps 1 gap",
                      tracedb("sql", gap_sample().store, "SELECT 1 FROM profile").stderr)

    def test_the_documented_example(self):
        source = scratch() / "slowest.c"
        source.write_text(code_blocks("library.md", "c")["Questions"])
        lines = subprocess.check_output([build_client(source), sample().store], text=True).split()
        self.assertEqual(lines.count("function=main"), 1)

    def test_long_names_keep_what_tells_them_apart(self):
        store = index(record(compile_program("push_back.cpp", "-O0")) / "perf.data")
        whole = [row["function"] for row in rows("functions", store)]
        short, wide = ([re.split(r"  +", line.strip(), maxsplit=10)[10] for line in
                        tracedb("functions", store, *more).stdout.splitlines()[1:]]
                       for more in ([], ["--wide"]))
        self.assertEqual(wide, whole)
        self.assertEqual(len(set(short)), len(set(whole)))
        self.assertLess(max(map(len, short)), max(map(len, whole)) / 2)
        for brief, name in zip(short, whole):
            self.assertRegex(name, ".+".join(map(re.escape, brief.split("…"))))


class LongQuestions(unittest.TestCase):
    def test_a_listener_cancels(self):
        endless = "query=WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) " \
                  "SELECT count(*) FROM n"
        for words in (["tree", "merge"], ["verify"], ["outline", "hot"], ["sql", endless],
                      ["sql", "query=SELECT count(*) FROM call_tree"]):
            done = ask(workload_store("threads"), *words, env={**os.environ, "CANCEL_AT": "3"})
            self.assertEqual((done.returncode, done.stdout), (CANCELLED, ""), words)

    def test_a_terminal_shows_progress_and_ctrl_c_stops(self):
        terminal, end = pty.openpty()
        query = "SELECT count(*) FROM instructions a, threads, threads, threads"
        with subprocess.Popen([TRACEDB, "sql", workload_store("threads"), query], stderr=end,
                              env={**os.environ, "TERM": "xterm"}) as process:
            shown = b""
            while b"%" not in shown and select.select([terminal], [], [], 60)[0]:
                shown += os.read(terminal, 100)
            process.send_signal(signal.SIGINT)
        self.assertRegex(shown, rb"[#.]+ +\d+%")
        self.assertEqual(process.returncode, -signal.SIGINT)
        os.close(terminal)
        os.close(end)


class ScarceMemory(unittest.TestCase):
    def failures(self, store, stride, *words):
        done = subprocess.run([BUILD / "tests/faults/scarce_memory", store, str(stride), *words],
                              capture_output=True, text=True)
        self.assertEqual(done.returncode, 0, done.stderr)
        return int(done.stdout)

    def test_each_allocation_may_fail(self):
        program = compile_program("miniature.c", "-O1", "-g", "-static", "-nostdlib",
                                  "-Wl,-e,start")
        store = index(record(program) / "perf.data")
        query = "query=SELECT c.caller, s.function, p.entries FROM (SELECT * FROM calls LIMIT 2) " \
                "c, stack(c.thread_id, c.insn_index) s, profile p WHERE p.count = 1"
        tasks = [["open"], ["cursor"], ["sql", query], ["calls", "function=inner"],
                 ["functions", "inline"],
                 *([command, *pairs({name: store if name == "new" else value
                                     for name, value in arguments.items()})]
                   for command, _, arguments in CASES)]
        for words in tasks:
            stride = 97 if SANITIZED else 1 if words[0] in ("open", "cursor", "sql") else 29
            with self.subTest(words):
                self.assertGreater(self.failures(store, stride, *words), 3)
