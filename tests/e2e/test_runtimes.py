"""Go, OCaml, Rust and very deep stacks, against what each program's source implies."""
import collections
import contextlib
import os
import shutil
import sqlite3
import subprocess
import unittest
from unittest import mock

from support import TESTS, compile_program, index, record, rows, scratch, tracedb


def build(source, *command):
    folder = scratch()
    shutil.copy(TESTS / "programs" / source, folder)
    subprocess.run([*command, "-o", "app", source], cwd=folder, check=True)
    return folder / "app"


def store_of(*command, **environment):
    with mock.patch.dict(os.environ, environment):
        return index(record(*command, options=["--probe-every", 10**9]) / "perf.data")


def position(row):
    return f"{row['thread']}:{row['index']}"


def complete_calls(store):
    """Of handle, by caller."""
    return collections.Counter(call["caller"] for call in rows("calls", store, "handle")
                               if call["complete"])


class Go(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        program = build("relay.go", "go", "build")
        cls.stays = cls.record_until_followed(program)
        cls.all_moves = cls.record_until_followed(program, "move")
        cls.moves = cls.all_moves[-1]

    @staticmethod
    def record_until_followed(*command):
        """On a busy host, Go preempts goroutines, and some then cannot be told apart."""
        stores = []
        while len(stores) < 6 and not (stores and complete_calls(stores[-1]).total() >= 198):
            stores.append(store_of(*command, GOMAXPROCS="1", GOGC="off",
                                   GODEBUG="asyncpreemptoff=1"))
        return stores

    def check_calls(self, stores):
        callers = collections.Counter({f"main.{name}": 50
                                       for name in ("north", "east", "south", "west")})
        for store in stores:
            self.assertEqual(rows("sql", store, "SELECT name, entries FROM functions WHERE name IN"
                                  " ('main.descend', 'main.handle') ORDER BY name"),
                             [{"name": "main.descend", "entries": 4 * sum(range(1, 51))},
                              {"name": "main.handle", "entries": 200}])
            self.assertEqual(len(rows("calls", store, "main.descend")), 4 * sum(range(1, 51)))
            self.assertLessEqual(complete_calls(store), callers)
            self.assertEqual(rows("info", store)[0]["unmatched_returns"], 0)
            tracedb("verify", store, "--deep")
        calls = rows("calls", stores[-1], "handle")
        self.assertLessEqual(len(calls), 202)
        self.assertGreaterEqual(complete_calls(stores[-1]).total(), 198)
        self.assertLessEqual({call["why_incomplete"] for call in calls},
                             {None, "lost_stack", "trace_end"})
        return calls

    def test_calls_that_allocate_block_and_grow_their_stack(self):
        self.check_calls(self.stays)

    def test_calls_that_go_on_in_another_thread(self):
        moved = [call for call in self.check_calls(self.all_moves) if call["moved"]]
        self.assertGreater(len(moved), 50)
        self.assertEqual(rows("latency", self.moves, "main.handle")[0]["count"],
                         sum(call["complete"] for call in rows("calls", self.moves, "handle")))

    def test_a_moved_call_counts_both_its_parts(self):
        """Its last call of descend runs after it has blocked."""
        last = [call for call in rows("calls", self.moves, "handle") if call["moved"]][-1]
        descents = [call["instructions"] for call in rows("calls", self.moves, "descend")
                    if call["caller"] == "main.handle" and call["ns"] > last["ns"]]
        self.assertGreater(last["instructions"], min(descents))

    def test_other_commands_take_moved_stacks(self):
        thread = rows("threads", self.moves)[0]
        for command in (["tree"], ["tree", "--merge"], ["outline"], ["explain", "main.handle"],
                        ["export", "--format", "chrome", "-o", "-"], ["report", "-o", "-"]):
            with self.subTest(command):
                self.assertIn("main.handle", tracedb(command[0], self.moves, *command[1:]).stdout)
        half = f"{thread['thread']}:{thread['instructions'] // 2}"
        part = index(self.moves, "--from", half)
        tracedb("verify", part, "--deep")
        self.assertEqual(rows("stack", part, "end"),
                         rows("stack", self.moves, f"{thread['thread']}:end"))


class OCaml(unittest.TestCase):
    def check(self, *flags):
        store = store_of(build("raises.ml", "ocamlopt", *flags))
        stacks = collections.Counter(
            " ".join(frame["function"].removeprefix("Raises.")
                     for frame in rows("stack", store, position(call))
                     if frame["function"].startswith("Raises."))
            for call in rows("calls", store, "Raises.recover"))
        self.assertEqual(stacks, {"recover attempt entry": 10, "recover walk walk entry": 3})
        self.assertEqual(rows("info", store)[0]["unmatched_returns"], 0)
        self.assertEqual([len(rows("calls", store, name)) for name in ("parse", "Raises.+!")],
                         [20, 20])
        symbol, = rows("sql", store, "SELECT name FROM function_aliases WHERE name GLOB '*_parse_*'"
                       " AND name GLOB 'camlRaises*'")
        self.assertEqual(len(rows("calls", store, symbol["name"])), 20)

    def test_raising_by_a_call(self):
        self.check("-g")

    def test_raising_by_a_jump(self):
        self.check()


class Rust(unittest.TestCase):
    def check(self, *flags):
        store = store_of(build("shapes.rs", "rustc", "-g", *flags))
        counts = {"shapes::parse": 80, "parse": 80, "Square::new": 39, "shapes::Square::new": 39,
                  "Square::area": 39, "<shapes::Circle as shapes::Shape>::area": 1}
        self.assertEqual({name: len(rows("calls", store, name)) for name in counts}, counts)
        self.assertIn("could mean 2", tracedb("calls", store, "Shape::area", status=1).stderr)
        answer, = rows("explain", store, "measure")
        self.assertIn("<shapes::Circle as shapes::Shape>::area", answer["causes"][0]["detail"])
        self.assertIn("<shapes::Square as shapes::Shape>::area", answer["first_branch"]["detail"])

    def test_legacy_mangling(self):
        self.check()

    def test_v0_mangling(self):
        self.check("-Csymbol-mangling-version=v0")


class DeepRecursion(unittest.TestCase):
    DEPTH = 300000

    def depths(self, store):
        return [rows("sql", store, f"SELECT count(*) n FROM stack(1, {row['index']})"
                     " WHERE function = 'dive'")[0]["n"] for row in rows("find", store, "bottom")]

    def test_every_frame_is_kept_in_little_room(self):
        store = store_of(compile_program("deep.c", "-O0", "-static"), QEMU_STACK_SIZE="64M")
        self.assertLess(store.stat().st_size, 2e6)
        self.assertEqual(self.depths(store), 2 * [self.DEPTH])
        self.assertEqual(rows("sql", store, "SELECT count(*) n, sum(complete) whole FROM calls"
                              " WHERE function = 'dive'"),
                         [{"n": 2 * self.DEPTH, "whole": 2 * self.DEPTH}])
        bottom = rows("find", store, "bottom")[1]["index"]
        part = index(store, "--from", bottom - 10, "--to", bottom + 10**6)
        self.assertLess(part.stat().st_size, 2e6)
        self.assertEqual(self.depths(part), [self.DEPTH])
        tracedb("verify", part, "--deep")
        with contextlib.closing(sqlite3.connect(part)) as database, database:
            database.execute("UPDATE frame_pages "
                             "SET frames = (SELECT min(frames) FROM frame_pages)")
        self.assertIn("frame page", tracedb("stack", part, bottom, status=1).stderr)
