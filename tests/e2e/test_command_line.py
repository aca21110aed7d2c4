"""What all commands share: help, exit statuses, positions, forms of output and progress."""
import contextlib
import csv
import io
import json
import os
import pty
import re
import shlex
import subprocess
import unittest

from sample import gap_sample, sample
from stores import changed_copy
from support import ROOT, TRACEDB, compile_program, index, record, rows, scratch, tracedb

QUERIES = [("info",), ("threads",), ("insns", "-n", 50), ("stack", "end"), ("calls", "mark"),
           ("functions",), ("find", "mark"), ("errors",), ("events",),
           ("sql", "SELECT * FROM calls LIMIT 5")]


class Usage(unittest.TestCase):
    def test_every_command_has_help_and_an_example(self):
        commands = re.findall(r"(?m)^  (\w+) ", tracedb("--help").stdout)
        self.assertLessEqual({query[0] for query in QUERIES}, set(commands))
        for command in commands:
            text = tracedb(command, "--help").stdout
            self.assertEqual(tracedb("help", command).stdout, text)
            examples = re.findall(rf"(?m)^  tracedb ({command} .*)", text.split("\nExample")[1])
            self.assertTrue(examples)
            for example in examples:  # its files do not exist, but its form must be right
                tracedb(*shlex.split(example), status=1, cwd=scratch())

    def test_wrong_usage(self):
        store, tid = sample().store, sample().main
        other = next(other for other in sample().addresses if other != tid)
        for arguments, message in [
                ((), "Usage:"), (("dance",), "unknown command 'dance'"),
                (("calls", store), "FUNCTION is missing"),
                (("calls", "work", store), f"give {store} before the other arguments"),
                (("threads", store, "more"), "unexpected argument 'more'"),
                (("info", store, "--what"), "unknown option '--what'"),
                (("info", store, "--json", "--csv"), "not both"),
                (("insns", store, "--count"), "--count needs a value"),
                (("insns", store, "--count", "-1"), "whole number, not '-1'"),
                (("insns", store, "--count", 2**64), "whole number"),
                (("insns", store, "-n", 1, "-n", 2), "given twice"),
                (("functions", store, "--sort", "size"), "self|total"),
                (("stack", store, "16.5"), "is not a position"),
                (("stack", store, "5"), "2 threads"),
                (("insns", store, "--from", f"{tid}:9", "--to", 8), "is after"),
                (("insns", store, "--from", f"{tid}:1", "--to", f"{other}:8"), "not in thread"),
                (("find", store, "401136"), "as 0x401136"),
                (("sql", store, " "), "no statement"),
                (("index", "perf.data"), "-o STORE is missing"),
                (("index", "-o", "x"), "INPUT is missing"),
                (("index", "perf.data", "-o", "x", "-j", 0), "--jobs"),
                (("index", "perf.data", "-o", "x", "--cpu", "6/1/1"), "only with --raw-pt")]:
            with self.subTest(arguments):
                done = tracedb(*arguments, status=2)
                self.assertIn(message, done.stderr)
                self.assertEqual(done.stdout, "")

    def test_failures(self):
        store, tid = sample().store, sample().main
        last = len(sample().addresses[tid]) - 1
        for arguments, message in [
                (("info", "absent.tracedb"), "absent.tracedb: No such file"),
                (("info", ROOT / "CMakeLists.txt"), "not a tracedb store"),
                (("insns", scratch()), "is a folder"),
                (("calls", store, "_Z4worki"), "mangled name"),
                (("stack", store, "1:0"), "no thread '1'"),
                (("stack", store, f"{tid}:{last + 1}"), f"instructions 0 to {last}"),
                (("stack", store, "99999s"), "no instruction ran at or after"),
                (("stack", store, "18446744073s"), "no instruction ran at or after"),
                (("sql", store, "SELECT nothing"), "syntax error")]:
            with self.subTest(arguments):
                self.assertIn(message, tracedb(*arguments, status=1).stderr)

    def test_a_full_disk_is_a_failure(self):
        for arguments in ("insns", sample().store), ("insns", "--help"), ("--version",):
            with open("/dev/full", "w") as full:
                done = subprocess.run([TRACEDB, *arguments], stdout=full, text=True,
                                      stderr=subprocess.PIPE)
            self.assertEqual(done.returncode, 1)
            self.assertIn("No space left", done.stderr)

    def test_a_range_that_misses_the_trace_says_so(self):
        done = tracedb("insns", sample().store, "--from", "0.5s", "--to", "1s")
        self.assertEqual(done.stdout, "")
        self.assertIn("no instruction ran in the range", done.stderr)
        self.assertEqual(tracedb("errors", sample().store, "--to", "18446744073s").stderr, "")

    def test_printed_positions_can_be_pasted_back(self):
        store = sample().store
        header, line = tracedb("calls", "--slowest", 1, store, "work").stdout.splitlines()
        position, last, count, time = line.split()[:4]
        self.assertEqual(header.split()[:4], ["position", "end_index", "instructions", "ns"])
        listed = [row for row in rows("insns", store, "--from", position, "--to", last)
                  if "event" not in row]
        self.assertEqual((len(listed), listed[-1]["class"]), (int(count), "return"))
        at_time = rows("insns", store, "--from", f"{listed[0]['thread']}:{time}", "-n", 1)
        self.assertEqual(at_time[-1]["ns"], listed[0]["ns"])

    def test_every_query_says_that_a_store_is_partial(self):
        partial = changed_copy(gap_sample().store, "UPDATE meta SET value = 0 WHERE key='finished'")
        for command, *arguments in QUERIES:
            self.assertIn("is partial", tracedb(command, partial, *arguments).stderr)
        self.assertIs(rows("info", partial)[0]["finished"], False)

    def test_notes_appear_in_listings(self):
        noted = changed_copy(gap_sample().store, "INSERT INTO notes VALUES (1, 1, 7, 'look')")
        arguments = "insns", noted, "--from", 6, "--to", 7
        listed = rows(*arguments)
        self.assertEqual([(row["index"], row.get("event"), row.get("message")) for row in listed],
                         [(6, None, None), (7, "note", "look"), (7, None, None)])
        self.assertEqual(rows(*arguments, "--reverse"), listed[::-1])


class Output(unittest.TestCase):
    def test_csv_holds_what_json_does(self):
        def spelled(value):
            if value is None or isinstance(value, str):
                return value or ""
            return json.dumps(value, separators=(",", ":"), ensure_ascii=False)

        for command, *arguments in QUERIES:
            arguments = command, gap_sample().store, *arguments
            table = list(csv.DictReader(io.StringIO(tracedb(*arguments, "--csv").stdout)))
            objects = rows(*arguments)
            self.assertTrue(objects)
            self.assertEqual(table, [{key: spelled(row.get(key)) for key in {**table[0], **row}}
                                     for row in objects])

    def test_no_sql_value_is_lost_to_a_reader(self):
        store = gap_sample().store
        self.assertEqual(rows("sql", store, 'SELECT 1 a, 2 "a:3", 3 a, 4 a'),
                         [{"a": 1, "a:3": 2, "a:3:3": 3, "a:4": 4}])
        text = tracedb("sql", store, "SELECT NULL a UNION ALL SELECT 1", "--csv").stdout
        self.assertEqual(list(csv.DictReader(io.StringIO(text))), [{"a": ""}, {"a": "1"}])

    def test_a_table_is_aligned(self):
        query = "SELECT 'µs' AS unit, 5 AS n, NULL AS x UNION ALL SELECT '日本語', 12345, 'y'"
        self.assertEqual(tracedb("sql", gap_sample().store, query).stdout,
                         "unit        n  x\n"
                         "µs          5  -\n"
                         "日本語  12345  y\n")

    def test_a_long_table_has_every_row_and_one_header(self):
        lines = tracedb("calls", sample().store, "leaf").stdout.splitlines()
        self.assertEqual(len(lines) - 1,
                         sum(len(sample().entries("leaf", tid)) for tid in sample().addresses))

    def test_names_from_a_trace_stay_text(self):
        names = {b"before": b"=cmd|'/c calc'!A0", b"after": b"\x1b]0;title\x07\xc2\x9b2J",
                 b"outer": b'a"b,c\nd\\', b"mark": b"caf\xe9\xe2\x80\xae"}
        program = compile_program("gap.c")
        for old, new in names.items():
            subprocess.run(["objcopy", "--redefine-sym", old + b"=" + new, program], check=True)
        store = index(record(program) / "perf.data")
        self.assertLessEqual({name.replace(b"\xe9", "\ufffd".encode()).decode()
                              for name in names.values()},
                             {row["function"] for row in rows("functions", store)})
        for arguments in ("functions", store), ("sql", store, "SELECT name FROM functions"):
            table = tracedb(*arguments).stdout
            self.assertTrue(table.replace("\n", "").isprintable())
            self.assertIn(r"\x1b]0;title\x07\xc2\x9b2J", table)
            cells = {cell for row in csv.reader(io.StringIO(tracedb(*arguments, "--csv").stdout))
                     for cell in row}
            self.assertLessEqual({"'=cmd|'/c calc'!A0", 'a"b,c\nd\\'}, cells)
        self.assertNotIn("\x1b", tracedb("calls", store, "title", status=1).stderr)


class Progress(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        program = compile_program("gap.c")
        cls.recording = record(program) / "perf.data"
        program.unlink()

    def test_a_log_gets_plain_lines_and_a_summary_of_gaps(self):
        store = scratch() / "store"
        done = tracedb("index", self.recording, "-o", store)
        self.assertEqual(done.stdout, "")
        self.assertTrue(done.stderr.replace("\n", "").isprintable())
        self.assertRegex(done.stderr, r"the trace has \d+ gaps? \(\d+ missing_code")
        (missing,) = rows("info", store)[0]["missing_modules"]
        self.assertTrue(missing.endswith("/gap"))

    def test_a_terminal_gets_a_bar_that_is_taken_away(self):
        ours, theirs = pty.openpty()
        subprocess.run([TRACEDB, "index", self.recording, "-o", scratch() / "store"], check=True,
                       stderr=theirs, env={**os.environ, "TERM": "xterm"})
        os.close(theirs)
        shown = b""
        with open(ours, "rb", buffering=0) as terminal, contextlib.suppress(OSError):
            while part := terminal.read(4096):
                shown += part
        self.assertRegex(shown, rb"(?s)\r[#.]+ +\d+% of .*\r\x1b\[Ktracedb: wrote")
