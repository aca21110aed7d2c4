"""The Python package, against the command line and the recorder's truth."""
from python_support import records, start_python

import concurrent.futures
import datetime
import gc
import inspect
import pickle
import shutil
import signal
import subprocess
import sys
import threading
import unittest
import warnings
from pathlib import Path

import tracedb
from sample import gap_sample, sample
from stores import changed_copy
from support import BUILD, ROOT, SANITIZED, rows, scratch, truth, workload
from support import tracedb as program
from test_questions import CASES, flags, made

ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT {} FROM n"


def items(row):
    """In their order, and with True apart from 1."""
    return [(key, value, isinstance(value, bool)) for key, value in row.items()]


class Case(unittest.TestCase):
    def setUp(self):
        self.enterContext(warnings.catch_warnings())
        warnings.simplefilter("ignore", tracedb.Notice)
        self.store = self.enterContext(tracedb.open(sample().store))


class Rows(Case):
    def test_every_question_answers_as_its_command(self):
        self.assertEqual({name for name, *_ in CASES} | {"sql"}, set(tracedb.questions()))
        for name, _, arguments in CASES:
            with self.subTest(name, **arguments):
                arguments = made(arguments)
                expected = rows(name, self.store.path, *flags(arguments))
                answer = getattr(self.store, name)(**arguments)
                self.assertEqual(list(map(items, answer)), list(map(items, expected)))
                frame = answer.to_pandas()
                self.assertEqual(records(frame),
                                 [dict.fromkeys(frame.columns) | row for row in expected])
                # Dask is told the types before any row is read.
                for key, declared in tracedb.QUESTIONS[name].columns or []:
                    self.assertEqual(frame[key].dtype, tracedb._frames.dtype_of(key, declared), key)

    def test_many_batches_hold_the_true_instructions(self):
        tid = sample().main
        answer = self.store.insns(thread=tid, count=40000)
        self.assertEqual([int(row["ip"], 16) for row in answer if "event" not in row],
                         list(sample().addresses[tid][:40000]))

    def test_calls_are_the_true_ones(self):
        for tid in sample().addresses:
            frame = self.store.calls("leaf", thread=tid).to_pandas()
            self.assertEqual(list(zip(frame["index"], frame["end_index"])),
                             sample().calls("leaf", tid))

    def test_sql_keeps_each_value_and_shape(self):
        text = """SELECT 1 AS a, 2.5 AS b, NULL AS c, -9223372036854775807 AS d, 'é' AS e
                  UNION ALL SELECT NULL, 3, NULL, 9223372036854775807, 7;
                  SELECT 1 AS z WHERE 0; SELECT 4 AS a, CAST(x'41e28200' AS TEXT) AS "ü" """
        first = {"a": 1, "b": 2.5, "c": None, "d": 1 - 2**63, "e": "é"}
        second = {"a": None, "b": 3, "c": None, "d": 2**63 - 1, "e": 7}
        expected = [first, second, {"a": 4, "ü": "A\ufffd\ufffd"}]
        self.assertEqual(list(self.store.sql(text)), expected)
        frame = self.store.sql(text).to_pandas()
        self.assertEqual(records(frame), [dict.fromkeys("abcdeü") | row for row in expected])
        self.assertEqual([str(dtype) for dtype in frame.dtypes],
                         ["Int64", "Float64", "string", "Int64", "object", "string"])

    def test_an_empty_table_has_the_columns(self):
        some, none = (self.store.calls("leaf", count=count).to_pandas() for count in (1, 0))
        self.assertEqual((len(none), dict(none.dtypes)), (0, dict(some.dtypes)))

    def test_rows_share_nothing(self):
        for row in self.store.find("leaf", count=20):
            self.assertEqual(row["inlined"], [])
            row["inlined"].append(1)
            row.clear()

    def test_rows_stream_and_answers_take_turns(self):
        first, second = (self.store.sql(ENDLESS.format("i")) for _ in range(2))
        for number, one, other in zip(range(1, 20000), first, second):
            self.assertEqual((one, other), ({"i": number}, {"i": number}))
        self.assertEqual(next(first), {"i": 20000})


class Arguments(Case):
    def test_values_are_spelled_as_on_the_command_line(self):
        store, path = self.store, self.store.path
        call = store.calls("work", slowest=1).one()
        first, last = (f"{call['thread']}:{call[key]}" for key in ("index", "end_index"))
        leaf, work = (sample().names[name].address for name in ("leaf", "work"))
        frame = store.calls("work", slowest=1).to_pandas()
        for answer, words in (
                (store.stack(call), ["stack", first]),
                (store.stack(next(frame.itertuples())), ["stack", first]),
                (store.events(thread=call), ["events", "--thread", call["thread"]]),
                (store.functions(from_=call, to=frame.iloc[0], inline=False, count=None),
                 ["functions", "--from", first, "--to", last]),
                (store.find(leaf, or_=[work, "main"], count=9.0),
                 ["find", hex(leaf), "--or", hex(work), "--or", "main", "-n", 9]),
                (store.calls("work", min_duration=1000), ["calls", "work", "--min-duration=1us"]),
                (store.calls("work", min_duration=datetime.timedelta(microseconds=1)),
                 ["calls", "work", "--min-duration=1us"])):
            expected = rows(words[0], path, *words[1:])
            self.assertTrue(expected)
            self.assertEqual(list(answer), expected)

    def test_methods_describe_themselves(self):
        self.assertRegex(str(inspect.signature(self.store.calls)),
                         r"^\(function, \*, count=None, .*inline=False, .*from_=None, to=None\)$")
        self.assertIn("slowest (N): only the N slowest", self.store.calls.__doc__)

    @unittest.skipIf(SANITIZED, "left to the run without sanitizers")
    def test_a_type_checker_knows_the_questions(self):
        done = subprocess.run(
            ["mypy", "--cache-dir", BUILD / "mypy", "--config-file", ROOT / "mypy.ini", "-c",
             "import tracedb\nstore = tracedb.open('x')\nstore.calls('f', count=1).one()['ns']\n"
             "store.calls('f', cuont=1)\nstore.functions(sort='size')"],
            capture_output=True, text=True, cwd=scratch())
        self.assertEqual([line.split(":")[1] for line in done.stdout.splitlines()
                          if ": error:" in line], ["4", "5"], done.stdout)


class Failures(Case):
    def test_each_cause_has_its_exception(self):
        damaged = changed_copy(sample().store, "UPDATE chunks SET checksum = 0")
        for kind, text, action in (
                (tracedb.Error, "missing", lambda: tracedb.open("missing")),
                (tracedb.NotFoundError, "leaf", lambda: self.store.calls("lead")),
                (tracedb.Error, "more than one", lambda: self.store.calls("leaf").one()),
                (tracedb.UsageError, "count takes", lambda: self.store.calls("leaf", count=-1)),
                (tracedb.UsageError, "no question", lambda: self.store.ask("why")),
                (tracedb.DamagedError, "damaged", lambda: tracedb.open(damaged).stack("end")),
                (TypeError, "min_duration", lambda: self.store.calls("leaf", shortest=1)),
                (TypeError, "needs function", lambda: self.store.calls()),
                (TypeError, "cannot be a list", lambda: self.store.calls(["leaf", "work"])),
                (ValueError, "null", lambda: self.store.calls("leaf\0"))):
            with self.subTest(text), self.assertRaisesRegex(Exception, text) as caught:
                action()
            self.assertIs(type(pickle.loads(pickle.dumps(caught.exception))), kind)

    def test_rows_before_a_failure_come_first(self):
        seen = []
        with self.assertRaisesRegex(tracedb.Error, "overflow"):
            seen += (row["i"] for row in self.store.sql(ENDLESS.format(
                "i, CASE i WHEN 11 THEN abs(-9223372036854775807 - 1) END")))
        self.assertEqual(seen, list(range(1, 11)))

    def test_growth_above_a_limit_is_raised_after_the_rows(self):
        small, seen = tracedb.open(gap_sample().store), []
        with self.assertRaisesRegex(tracedb.LimitError, "above the limit of 2.5%"):
            seen += small.diff(self.store, count=3, fail_above=2.5)
        self.assertEqual(len(seen), 3)
        self.assertEqual(len(list(self.store.diff(small, count=3, fail_above=2.5))), 3)

    def test_a_gap_is_a_warning_at_the_callers_line(self):
        with self.assertWarnsRegex(tracedb.Notice, "overlaps 1 gap") as caught:
            answer = tracedb.open(gap_sample().store).functions()
            self.assertEqual({row["gaps"] for row in answer}, {1})
        self.assertEqual(caught.filename, __file__)
        self.assertIn("overlaps 1 gap", answer.notices[-1])

    def test_closing_ends_the_answers(self):
        answer = self.store.sql(ENDLESS.format("i"))
        self.store.close()
        for action in lambda: list(answer), self.store.info:
            self.assertRaisesRegex(tracedb.UsageError, "closed", action)

    def test_a_dropped_store_lives_as_long_as_its_answers(self):
        def is_open():
            return any(file.resolve() == copy for file in Path("/proc/self/fd").iterdir())

        copy = Path(shutil.copy(sample().store, scratch())).resolve()
        answer = tracedb.open(copy).calls("leaf")
        gc.collect()
        self.assertEqual([next(answer)["function"] for _ in range(3)], ["leaf"] * 3)
        self.assertTrue(is_open())
        del answer
        self.assertFalse(is_open())

    @unittest.skipIf(SANITIZED, "left to the run without sanitizers")
    def test_a_lack_of_memory_leaves_the_store_usable(self):
        child = start_python("""if True:
            import resource, sys, tracedb
            store = tracedb.open(sys.argv[1])
            resource.setrlimit(resource.RLIMIT_AS, (400 << 20, 400 << 20))
            # The first fails in SQLite, and the second in the engine, in the middle of a batch.
            for value in "hex(zeroblob(300000000))", "zeroblob(200000000)":
                try:
                    list(store.sql(f"VALUES (1), (2), ({value})"))
                except MemoryError as error:
                    print(type(error).__name__, store.sql("SELECT 7 AS n").one())
            """, sample().store)
        self.assertEqual(child.communicate()[0], "OutOfMemoryError {'n': 7}\n" * 2)


class Interruptions(Case):
    def test_ctrl_c_stops_a_question_and_no_more(self):
        child = start_python(f"""if True:
            import sys, tracedb
            told = set()
            def tell_once(share):
                told or print("working", flush=True)
                told.add(share)
            store = tracedb.open(sys.argv[1], progress=tell_once)
            try:
                store.sql("{ENDLESS.format("count(*)")}")
            except KeyboardInterrupt:
                print(store.sql("SELECT 7 AS n").one(), "pandas" in sys.modules)
            """, sample().store)
        self.assertEqual(child.stdout.readline(), "working\n")
        child.send_signal(signal.SIGINT)
        self.assertEqual(child.communicate(timeout=60)[0], "{'n': 7} False\n")

    def test_a_signal_stops_the_engine_without_a_progress_function(self):
        def stop(*_):
            raise TimeoutError

        self.addCleanup(signal.signal, signal.SIGVTALRM, signal.signal(signal.SIGVTALRM, stop))
        with self.assertRaises(TimeoutError):
            signal.setitimer(signal.ITIMER_VIRTUAL, 0.05)
            self.store.sql(ENDLESS.format("count(*)"))

    def test_other_threads_run_while_the_engine_works(self):
        """Python hands over its lock only when it is made to, so the engine must let go of it."""
        may_run, has_run = threading.Event(), threading.Event()

        def progress(share):
            if has_run.is_set():
                raise InterruptedError
            may_run.set()

        store = tracedb.open(sample().store, progress=progress)
        self.addCleanup(sys.setswitchinterval, sys.getswitchinterval())
        sys.setswitchinterval(1000)
        threading.Thread(target=lambda: may_run.wait() and has_run.set()).start()
        self.assertRaises(InterruptedError, store.sql, ENDLESS.format("count(*)"))

    def test_progress_cannot_use_the_store_but_can_drop_an_answer(self):
        def progress(share):
            if answers:
                answers.clear()
                store.info()

        answers = []
        store = tracedb.open(sample().store, progress=progress)
        answers.append(store.calls("leaf"))
        with self.assertRaisesRegex(tracedb.UsageError, "in the middle"):
            store.sql(ENDLESS.format("count(*)"))
        self.assertTrue(store.info().one()["finished"])

    def test_threads_share_a_store_and_go_on_with_its_answers(self):
        expected = rows("calls", self.store.path, "work")
        answers = [self.store.calls("work") for _ in range(8)]
        with concurrent.futures.ThreadPoolExecutor(4) as threads:
            self.assertEqual(list(threads.map(list, answers)), [expected] * 8)
        self.assertEqual(list(pickle.loads(pickle.dumps(self.store)).calls("work")), expected)


class Writing(Case):
    def test_index_note_and_export(self):
        folder, recording = scratch(), workload("small")
        store = tracedb.index(recording / "perf.data", folder / "a.tracedb", no_lines=True, jobs=1)
        self.assertEqual(store.info().one()["instructions"],
                         truth(recording)["threads"][0]["instructions"])
        store.note(store.stack("end").to_pandas().iloc[0], "--the end")
        self.assertEqual([note["text"] for note in store.notes()], ["--the end"])
        store.export(folder / "stacks", "folded", to=1000)
        expected = program("export", store.path, "--format=folded", "--to=1000", "-o-").stdout
        self.assertEqual((folder / "stacks").read_text(), expected)
        self.assertRaises(tracedb.UsageError, store.export, folder / "other", "braille")
        with self.assertRaisesRegex(tracedb.Error, "exists"):
            tracedb.index(recording / "perf.data", store.path)
