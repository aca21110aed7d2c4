"""Notes, `verify`, damaged stores, and the kept store of each format."""
import os
import random
import shutil
import sqlite3
import subprocess
import unittest
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from support import SANITIZED, TESTS, TRACEDB, index, rows, scratch, tracedb

KEPT = sorted((TESTS / "stores").glob("format*.tracedb"))
STORE = KEPT[-1]
SEEDS = 20 if SANITIZED else 100
ROUNDS = STEPS = 1000  # as in stores/program.c


def copy():
    return Path(shutil.copy(STORE, scratch()))


def run_sql(store, statement):
    with closing(sqlite3.connect(store, isolation_level=None)) as database:
        return database.execute(statement).fetchall()


def changed(statement):
    store = copy()
    run_sql(store, statement)
    return store


def in_parallel(function, items):
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(function, items))


class KeptStores(unittest.TestCase):
    def test_there_is_one_of_each_format(self):
        current = rows("info", index(STORE))[0]["format_version"]
        self.assertEqual([rows("info", store)[0]["format_version"] for store in KEPT],
                         list(range(1, current + 1)))

    def test_they_answer_as_their_source_implies(self):
        source = (TESTS / "stores/program.c").read_text().splitlines()
        line = next(number for number, text in enumerate(source, 1) if "line of step" in text)
        for store in KEPT:
            tracedb("verify", store)
            entries = {row["function"]: row["entries"] for row in rows("functions", store)}
            self.assertEqual((entries["round_of_steps"], entries["step"]),
                             (ROUNDS, (ROUNDS + 1) * STEPS))
            rounds = rows("calls", store, "round_of_steps")
            self.assertEqual(max(rounds, key=lambda call: call["instructions"]), rounds[500])
            last = rows("find", store, f"program.c:{line}", "--reverse", "--count", 1)[-1]
            self.assertEqual([frame["function"] for frame in rows("stack", store, last["index"])],
                             ["step", "round_of_steps", "start"])
            self.assertEqual(rows("calls", store, "advance", "--count", 1)[0]["function"], "step")
            self.assertEqual([gap["kind"] for gap in rows("errors", store)], ["overflow"])
            self.assertIn("syscall", tracedb("insns", store, "--from", "end").stdout)
            self.assertEqual(rows("note", store)[0]["text"], "the first instruction")

    def test_a_newer_format_is_refused(self):
        newer = changed(f"PRAGMA user_version = {len(KEPT) + 1}")
        output = scratch() / "new"
        for command, *more in ("info",), ("verify",), ("note", 5, "x"), ("index", "-o", output):
            self.assertRegex(tracedb(command, newer, *more, status=1).stderr,
                             f"has format {len(KEPT) + 1}, .* upgrade")


class Notes(unittest.TestCase):
    def test_add_list_and_remove(self):
        store, text = copy(), "=1+1; 'quoted' \x1b[2J\nsecond line"
        (added,) = rows("note", store, "cpu0:70", text)
        tracedb("note", store, "end", "the last")
        self.assertEqual((added["index"], added["text"]), (70, text))
        self.assertEqual([note["text"] for note in rows("note", store, "--from", 1)],
                         [text, "the last"])
        self.assertEqual(rows("note", store, 70), [added])
        self.assertEqual([(row["index"], row.get("message"))
                          for row in rows("insns", store, "--from", 69, "--to", 70)],
                         [(69, None), (70, text), (70, None)])
        self.assertNotIn("\x1b", tracedb("note", store).stdout)
        tracedb("verify", store)
        tracedb("note", store, "--remove", added["id"])
        self.assertEqual(rows("note", store, 70), [])
        self.assertNotIn(b"second line", store.read_bytes())
        self.assertEqual(list(store.parent.iterdir()), [store])

    def test_refusals_change_nothing(self):
        store = copy()
        for status, message, arguments in ((1, "is outside thread", [10**9, "x"]),
                                           (2, "is not a position", ["a comment", "x"]),
                                           (2, "TEXT is empty", [5, ""]),
                                           (1, "has no note 99", ["--remove", 99]),
                                           (2, "no position", [5, "--remove", 1])):
            self.assertIn(message, tracedb("note", store, *arguments, status=status).stderr)
        self.assertEqual(store.read_bytes(), STORE.read_bytes())

    def test_writers_wait_for_each_other(self):
        store = copy()
        in_parallel(lambda at: tracedb("note", store, at, "x"), range(1, 9))
        self.assertEqual([note["index"] for note in rows("note", store)], list(range(9)))

    def test_the_stores_own_triggers_do_not_run(self):
        store = changed("CREATE TRIGGER t AFTER INSERT ON notes BEGIN DELETE FROM errors; END")
        tracedb("note", store, 5, "x")
        self.assertEqual(len(rows("errors", store)), 1)


class Verify(unittest.TestCase):
    def test_any_changed_or_deleted_value_is_noticed_and_its_table_named(self):
        cases = []
        for table, in run_sql(STORE, "SELECT name FROM sqlite_schema"
                                     " WHERE type = 'table' AND name NOT LIKE 'note%'"):
            if not run_sql(STORE, f"SELECT 1 FROM {table}"):  # test_runtimes has pages of frames
                continue
            columns = run_sql(STORE, f"SELECT name, pk FROM pragma_table_info('{table}')")
            key = ", ".join(name for name, in_key in columns if in_key)
            last = f"({key}) = (SELECT {key} FROM {table} ORDER BY 1 DESC LIMIT 1)"
            cases.append((table, f"DELETE FROM {table} WHERE {last}"))
            cases += [(table, f'''UPDATE {table} SET "{name}" = CASE typeof("{name}")
                           WHEN 'integer' THEN "{name}" + 64 WHEN 'null' THEN 1
                           ELSE "{name}" || 'x' END WHERE {last}''') for name, _ in columns]
        cases += [("meta", "UPDATE meta SET value = 0 WHERE key = 'finished'"),
                  ("meta", "UPDATE meta SET value = value + 1 WHERE key = 'time_zero'"),
                  ("schema", "DROP INDEX chunks_by_time"), ("schema", "DROP VIEW functions")]
        self.assertGreater(len(cases), 100)
        cases = cases[::4 if SANITIZED else 1]
        results = in_parallel(lambda case: tracedb("verify", changed(case[1]), status=1), cases)
        for (table, statement), done in zip(cases, results):
            with self.subTest(statement):
                self.assertIn(table.removesuffix("s"), done.stdout + done.stderr)

    def test_a_damaged_chunk_is_named_and_the_others_stay_readable(self):
        store = changed("UPDATE chunk_data SET payload = substr(payload, 2) WHERE id = 2")
        first, count = run_sql(store, "SELECT first_index, instructions FROM chunks ORDER BY id")[1]
        self.assertRegex(tracedb("verify", store, status=1).stderr,
                         f"chunk 2 fails its check; the {count} instructions from cpu0:{first} ")
        self.assertIn("chunk 2", tracedb("stack", store, first + 5, status=1).stderr)
        for at in first - 10000, first + count + 10000:
            self.assertEqual(rows("stack", store, at), rows("stack", STORE, at))
        tracedb("verify", index(store, "--from", first + count + 5, "--to", first + count + 50))

    def test_damage_does_not_get_new_digests(self):
        store = changed("UPDATE errors SET count = 7")
        for range_ in (), ("--from", 100):
            done = tracedb("index", store, *range_, "-o", scratch() / "new", status=1)
            self.assertIn("the table errors does not match", done.stderr)

    def test_a_partial_store_is_checked_as_far_as_it_can_be(self):
        store = changed("DELETE FROM digests")
        run_sql(store, "UPDATE meta SET value = 0 WHERE key = 'finished'")
        self.assertEqual([(row["ok"], row["finished"]) for row in rows("verify", store)],
                         [(True, False)])
        self.assertIn("partial", tracedb("note", store, 5, "x", status=1).stderr)
        self.assertIn("partial", tracedb("index", store, "-o", scratch() / "x", status=1).stderr)
        run_sql(store, "DELETE FROM chunks WHERE id = (SELECT max(id) FROM chunks)")
        self.assertIn("the chunks break off", tracedb("verify", store, status=1).stderr)


class Untrusted(unittest.TestCase):
    LISTINGS = [("insns", "--from", 9_000_000, "--count", 40), ("stack", 3_000_000),
                ("insns", "--reverse", "--count", 3)]
    OTHERS = [("functions",), ("calls", "step", "--slowest", 2), ("errors",), ("info",),
              ("find", "gap_ends")]

    def answer(self, store, command, *arguments):
        """None for an error."""
        done = subprocess.run([TRACEDB, command, store, *map(str, arguments), "--json"],
                              capture_output=True, timeout=60)
        self.assertIn(done.returncode, (0, 1), done.stderr)
        self.assertNotIn(b"Sanitizer", done.stderr)
        self.assertNotIn(b"runtime error", done.stderr)
        return None if done.returncode else done.stdout

    def test_seeded_damage_gives_an_error_or_the_right_listing(self):
        intact = STORE.read_bytes()
        right = {query: self.answer(STORE, *query) for query in self.LISTINGS + self.OTHERS}
        self.assertNotIn(None, right.values())
        used = [at for at, byte in enumerate(intact) if byte]

        def damage(seed):
            seeded, data, store = random.Random(seed), bytearray(intact), scratch() / "damaged"
            data[seeded.choice(used)] ^= 1 << seeded.randrange(8)
            store.write_bytes(data if seed % 25 else data[:seeded.randrange(len(data))])
            noticed = self.answer(store, "verify") is None
            for query in self.LISTINGS + seeded.sample(self.OTHERS, 2):
                found = self.answer(store, *query)
                if found != right[query]:
                    self.assertTrue(noticed, (seed, query))
                    self.assertTrue(found is None or query in self.OTHERS, (seed, query))
            return noticed

        noticed = in_parallel(damage, range(int(os.environ.get("TRACEDB_SEEDS", SEEDS))))
        self.assertGreater(sum(noticed), len(noticed) / 3)

    def test_a_view_in_a_tables_place_is_refused(self):
        store = changed("DROP TABLE errors")
        run_sql(store, "CREATE VIEW errors AS WITH RECURSIVE n(i) AS"
                       " (SELECT 1 UNION ALL SELECT i FROM n) SELECT * FROM n")
        done = tracedb("errors", store, status=1, timeout=60)
        self.assertIn("errors is not a table", done.stderr)
