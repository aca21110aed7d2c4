"""The virtual tables, the loadable extension and the recipes of docs/scripting.md."""
import collections
import json
import os
import shutil
import subprocess
import unittest

from manual import code_blocks
from sample import gap_sample, sample, source_line
from support import BUILD, SANITIZED, rows, scratch, tracedb

EXTENSION = BUILD / "tracedb_sqlite"


def values(query, store=None):
    return [tuple(row.values()) for row in rows("sql", store or sample().store, query)]


class SampleTest(unittest.TestCase):
    def setUp(self):
        self.sample = sample()
        self.store, self.tid = self.sample.store, self.sample.main
        self.addresses = self.sample.addresses[self.tid]
        ((self.id,),) = values(f"SELECT id FROM threads WHERE tid = {self.tid}")


class Tables(SampleTest):
    def same_as_command(self, query, *command):
        found, expected = rows("sql", self.store, query), rows(command[0], self.store, *command[1:])
        expected = [row for row in expected if command[0] == "events" or "event" not in row]
        self.assertTrue(found)
        for row in found:
            row["index"] = row.pop("insn_index", expected[0]["index"])
        keys = found[0].keys() & expected[0].keys()
        self.assertGreaterEqual(len(keys), 8)
        self.assertEqual(*([{key: row[key] for key in keys} for row in each]
                           for each in (found, expected)))

    def test_they_are_the_commands(self):
        at = self.sample.entries("leaf", self.tid)[5]
        self.same_as_command("SELECT * FROM calls WHERE function = 'work'", "calls", "work")
        self.same_as_command("SELECT * FROM events", "events")
        self.same_as_command(f"SELECT * FROM stack({self.id}, {at})", "stack", f"{self.tid}:{at}")
        self.same_as_command(
            f"SELECT * FROM instructions WHERE thread_id = {self.id} AND insn_index >= {at} "
            "LIMIT 99", "insns", "--from", f"{self.tid}:{at}", "--count", 99)

    def test_every_instruction_is_a_row(self):
        self.assertEqual(values("SELECT count(*), sum(ip % 1000003) FROM instructions "
                                f"WHERE thread = '{self.tid}'"),
                         [(len(self.addresses), sum(ip % 1000003 for ip in self.addresses))])

    def test_every_entry_is_a_call(self):
        """The second thread starts in the middle of a function, which is a call but no entry."""
        self.assertEqual(
            values("SELECT function_id, count(*) FROM calls WHERE insn_index > 0 OR "
                   f"thread_id = {self.id} GROUP BY 1"),
            values("SELECT id, entries FROM functions WHERE entries ORDER BY 1"))

    def test_constraints_change_no_answer(self):
        """A + before a column hides the constraint from the table, so SQLite tests every row."""
        other = 3 - self.id
        ((ns, tsc),) = values("SELECT ns, tsc FROM events "
                              f"WHERE thread_id = {other} AND insn_index > 0 LIMIT 1")
        leaf = self.sample.names["leaf"].address
        everywhere = [
            "@insn_index = 0", "@insn_index > 1000 AND @insn_index < 2000.5", "@insn_index < 0",
            "@insn_index >= -5 AND @insn_index <= 90", "@insn_index = NULL", "@insn_index > 'text'",
            "@insn_index < 'text'", "@insn_index IN (0, 6, 14, 1e30)", f"@ns = {ns}",
            f"@ns >= {ns}", f"@ns > {ns} AND @ns <= {ns + 9000}", f"@ns < {ns}",
            "(@insn_index < 300 OR @insn_index BETWEEN 200 AND 900)", "@thread = 'nobody'"]
        named = ["@function = 'work'", "@function IN ('leaf', 'helper', 'absent')",
                 "@function = 'WORK' COLLATE NOCASE", "@function = 'work' AND @function = 'leaf'",
                 "@function_id = (SELECT id FROM functions WHERE name = 'work')",
                 "(@function = 'work' OR @insn_index < 5000)"]
        timed = [f"@tsc = {tsc}", f"@tsc > {tsc}", f"@tsc <= {tsc}"]
        placed = [f"@ip = {leaf}", f"@ip = {leaf} AND @function = 'work'"]
        for table, conditions in (("calls", everywhere + named), ("events", everywhere + timed),
                                  ("instructions", everywhere + named + timed + placed)):
            queries = [f"SELECT count(*), total(insn_index) FROM {table} "
                       f"WHERE thread_id = {other} AND {condition};" for condition in conditions]
            pushed, hidden = (values("".join(queries).replace("@", sign)) for sign in ("", "+"))
            self.assertEqual(dict(zip(conditions, pushed)), dict(zip(conditions, hidden)), table)
            self.assertGreater(sum(count > 0 for count, _ in pushed), len(conditions) / 2)

    def test_constraints_keep_other_chunks_closed(self):
        """With the first chunk's data gone, only a query that opens it can fail."""
        damaged = shutil.copy(self.store, scratch())
        subprocess.run(["sqlite3", damaged, "DELETE FROM chunk_data WHERE id IN (SELECT id FROM "
                        f"chunks WHERE thread_id = {self.id} AND ordinal = 0)"], check=True)
        ((late,),) = values(f"SELECT last_ns - 1000 FROM threads WHERE id = {self.id}")
        for table in "calls", "instructions", "events":
            tracedb("sql", damaged, f"SELECT count(*) FROM {table}", status=1)
            for condition in [f"thread_id = {3 - self.id}", f"ns > {late}",
                              f"insn_index > {len(self.addresses) - 99}"] + (
                                  ["function = 'helper'"] if table != "events" else []):
                query = f"SELECT count(*) FROM {table} WHERE {condition}"
                self.assertEqual(values(query, damaged), values(query))
        last = f"SELECT ip FROM instructions WHERE thread_id = {self.id} ORDER BY insn_index DESC"
        self.assertEqual(values(last + " LIMIT 2", damaged),
                         [(hex(self.addresses[-1]),), (hex(self.addresses[-2]),)])

    def test_an_address_can_be_pasted_as_text(self):
        address = hex(self.sample.names["work"].address)
        self.assertEqual(values(f"SELECT count(*) FROM instructions WHERE ip = '{address}'"),
                         [(1700,)])

    def test_stack_needs_a_position(self):
        self.assertIn("stack(thread_id, insn_index)",
                      tracedb("sql", self.store, "SELECT * FROM stack", status=1).stderr)
        self.assertEqual(values("SELECT * FROM stack(99, 0)"), [])

    def test_a_saved_script(self):
        script = "\ufeff-- a comment\r\nSELECT 1.5 AS a;\r\nSELECT x'00ff' AS b, -1 AS c;\r\n"
        expected = '{"a":1.5}\n{"b":"00ff","c":-1}\n'
        self.assertEqual(tracedb("sql", self.store, "-", "--json", input=script).stdout, expected)
        self.assertEqual(tracedb("sql", self.store, script[1:], "--json").stdout, expected)

    def test_the_store_is_read_only(self):
        self.assertIn("readonly", tracedb("sql", self.store, "DELETE FROM errors", status=1).stderr)


class Extension(SampleTest):
    def host(self, *command, **options):
        environment = dict(os.environ)
        if SANITIZED:
            runtime = subprocess.check_output(["gcc", "-print-file-name=libasan.so"], text=True)
            environment.update(LD_PRELOAD=runtime.strip(), ASAN_OPTIONS="detect_leaks=0")
        done = subprocess.run(command, env=environment, text=True, capture_output=True, **options)
        return done.stdout, done.stderr

    def test_from_the_shell(self):
        query = ("SELECT caller, count(*) FROM calls WHERE function = 'work' GROUP BY 1;"
                 f"SELECT ip FROM instructions WHERE thread_id = {self.id} AND insn_index = 1234;")
        self.assertEqual(self.host("sqlite3", "-readonly", self.store, f".load {EXTENSION}", query),
                         (f"helper|200\nmain|1500\n{self.addresses[1234]}\n", ""))

    def test_from_python_as_documented(self):
        (example,) = code_blocks("sql.md", "python").values()
        example = example.replace("app.tracedb", str(self.store)).replace(
            "tracedb_sqlite", str(EXTENSION)).replace("malloc", "work")
        # Debian's own Python: other builds often cannot load extensions.
        self.assertEqual(self.host("/usr/bin/python3", "-c", example),
                         ("helper 200\nmain 1500\n", ""))

    def test_another_database_is_refused(self):
        _, message = self.host("sqlite3", ":memory:", f".load {EXTENSION}", "SELECT * FROM calls")
        self.assertIn("not a tracedb store", message)

    def test_the_plain_tables_need_no_extension(self):
        listing, _ = self.host("sqlite3", "-json", self.store,
                               "SELECT sum(entries) AS n FROM function_entries WHERE function_id ="
                               " (SELECT id FROM functions WHERE name = 'work')")
        self.assertEqual(json.loads(listing), [{"n": 1700}])


class Recipes(SampleTest):
    """Each recipe runs as printed, with `work` for its function. Its heading names its check."""

    def test_every_recipe(self):
        for heading, query in code_blocks("scripting.md", "sql").items():
            with self.subTest(heading):
                store = gap_sample().store if "gap" in heading else self.store
                query = query.replace("'parse'", "'work'").replace("'malloc'", "'leaf'")
                getattr(self, heading.lower().replace(" ", "_"))(values(query, store))

    def lengths(self):
        return [last + 1 - first for tid in self.sample.addresses
                for first, last in self.sample.calls("work", tid)]

    def executed(self):
        return collections.Counter(ip for ips in self.sample.addresses.values() for ip in ips)

    def instructions_by_module(self, found):
        own = sum(count for ip, count in self.executed().items() if ip < 0x500000)
        self.assertEqual(found[0], (self.sample.module, own))

    def callers_of_a_function(self, found):
        self.assertEqual([row[:2] for row in found], [("main", 1500), ("helper", 200)])

    def percentiles_of_a_function(self, found):
        durations = sorted(row["duration_ns"] for row in rows("calls", self.store, "work"))
        self.assertEqual(found, [(1700, durations[849], durations[1682], durations[-1])])

    def the_stack_of_the_longest_call(self, found):
        self.assertEqual([row[0] for row in found[:2]], ["work", "main"])

    def calls_made_during_each_call(self, found):
        # The longest rounds of the program, less each third, which makes no call.
        self.assertEqual({row[2] for row in found}, {210 * 2 // 3})

    def the_hottest_lines_of_a_function(self, found):
        executed = self.executed()
        lines = collections.Counter()
        for ip, frames in self.sample.lines(
                [ip for ip in executed if self.sample.holds("work", ip)]).items():
            lines[frames[0][1]] += executed[ip]
        self.assertEqual(sorted(row[1:] for row in found), sorted(lines.most_common(10)))
        self.assertIn(source_line("the inlined call"), lines)

    def how_often_each_branch_is_taken(self, found):
        sizes, counts = self.sample.disassembly(), collections.defaultdict(lambda: [0, 0])
        branches = {ip for ip, (_, mnemonic) in sizes.items() if self.sample.holds("work", ip)
                    and mnemonic.startswith("j") and mnemonic != "jmp"}
        for ips in self.sample.addresses.values():
            for ip, after in zip(ips, ips[1:]):
                if ip in branches:
                    counts[hex(ip)][0] += 1
                    counts[hex(ip)][1] += after != ip + sizes[ip][0]
        self.assertEqual({row[0]: list(row[1:]) for row in found}, counts)

    def the_last_instructions_of_a_thread(self, found):
        ((tid,),) = values("SELECT tid FROM threads WHERE id = 1")
        self.assertEqual([int(row[1], 16) for row in found], self.sample.addresses[tid][:-21:-1])

    def time_spent_switched_out(self, found):
        expected, left = collections.Counter(), {}
        for event in rows("events", self.store):
            if event["event"] == "switch_out":
                left[event["thread"]] = event["ns"]
            elif event["event"] == "switch_in" and event["thread"] in left:
                expected[event["thread"]] += event["ns"] - left.pop(event["thread"])
        self.assertTrue(expected)
        self.assertEqual({row[0]: row[2] for row in found}, expected)

    def what_ran_around_each_gap(self, found):
        ((_, _, kind, before, after),) = found
        self.assertEqual((kind, after), ("overflow", "after"))
        self.assertIn(before, ("before_inner", "untraced"))
