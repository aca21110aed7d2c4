"""A store as the input of `index`: slices, symbols added later, and --no-code."""
import functools
import random
import shutil
import subprocess
import unittest

from oracles import ARM
from sample import gap_sample, sample
from stores import query
from support import (SANITIZED, compile_program, corpus, index, record, rows, scratch, tracedb,
                     workload_store)

FLAGS = ["-O2", "-g", "-no-pie", "-Wl,--build-id=sha1", "-fno-inline"]
TIMES = "self_ns", "total_ns", "running_ns", "kernel_ns", "switched_out_ns"
CALLS = ("SELECT thread, insn_index, function, caller, kind, ns, end_index, instructions,"
         " duration_ns, complete FROM calls")


def calls(store, where="1"):
    return sorted(rows("sql", store, f"{CALLS} WHERE {where}"),
                  key=lambda call: (call["thread"], call["insn_index"], call["function"]))


def stack(store, position):
    """Without the line at which an interrupt struck, which can be before a slice's start."""
    frames, struck = [], False
    for frame in rows("stack", store, position):
        if not struck or frame["kind"] != "inline":
            frames.append({**frame, "file": None, "line": None} if struck else frame)
            struck = frame["kind"] == "interrupt"
    return frames


def functions(store, *range_, ignored=()):
    found = [{key: value for key, value in row.items() if key not in ignored}
             for row in rows("functions", store, *range_)
             if row["total_instructions"] or row["entries"]]
    return sorted(found, key=lambda row: sorted(map(str, row.items())))


@functools.cache
def recorded(source, cross=""):
    program = compile_program(source, *FLAGS, cross=cross)
    return program, record(program) / "perf.data"


@functools.cache
def store_of(source, cross=""):
    return index(recorded(source, cross)[1])


class Comparing(unittest.TestCase):
    def assertListEqual(self, found, expected, msg=None):
        """Shows the first difference: a diff of long lists takes minutes."""
        for number, pair in enumerate(zip(found, expected)):
            self.assertEqual(*pair, f"item {number}")
        self.assertEqual(len(found), len(expected))


class Slices(Comparing):
    def check(self, source, *range_):
        """Cuts a slice, and compares its answers with the source's for the range."""
        with self.subTest(range=range_):
            part = index(source, *range_)
            tracedb("verify", part, "--deep")
            for command, *more in ("insns", "--count", 300), ("events",), ("errors",):
                self.assertEqual(rows(command, part, *more), rows(command, source, *range_, *more))
            self.assertEqual(rows("insns", part, "--reverse", "--count", 300),
                             rows("insns", source, *range_, "--reverse", "--count", 300))
            # A window of time also holds the wait for its first instruction, and a slice does not.
            ignored = TIMES * any(str(word).endswith("ns") for word in range_)
            self.assertEqual(functions(part, ignored=ignored),
                             functions(source, *range_, ignored=ignored))
            for thread in rows("threads", part):
                if thread["instructions"]:
                    self.check_thread(source, part, thread)
            return part

    def check_thread(self, source, part, thread):
        first, label = thread["first_index"], thread["thread"]
        last = first + thread["instructions"] - 1
        for at in first, (first + last) // 2, last:
            self.assertEqual(stack(part, f"{label}:{at}"), stack(source, f"{label}:{at}"))
        where = f"thread = '{label}' AND insn_index BETWEEN {first} AND {last}"
        expected, found = calls(source, where), calls(part, where)
        self.assertEqual(len(found), len(expected))
        for call, original in zip(found, expected):
            if original["end_index"] > last:
                self.assertLessEqual(call["end_index"], last)
                original.update({key: call[key] for key in ("end_index", "instructions",
                                                            "duration_ns")}, complete=0)
            self.assertEqual(call, original)

    def test_seeded_ranges_near_unusual_control_flow(self):
        seeded = random.Random(5)
        programs = ("swapcontext.c", ""), ("signals.c", ""), ("longjmp.c", ARM)
        for name, cross in programs[:1] if SANITIZED else programs:
            source = store_of(name, cross)
            marks = [call["index"] for call in rows("calls", source, "mark")]
            for _ in range(1 if SANITIZED else 2):
                first, last = sorted(seeded.choice(marks) + seeded.randrange(-60, 60) for _ in "ab")
                self.check(source, "--from", first, "--to", last)

    def test_chunks_between_the_ends(self):
        source = workload_store("small")
        starts = [first for first, in query(source, "SELECT first_index FROM chunks")]
        range_ = "--from", starts[1] - 5001, "--to", starts[3] + 7001
        part = index(source, *range_)
        tracedb("verify", part, "--deep")
        self.assertEqual(functions(part), functions(source, *range_))
        busiest = max(functions(part), key=lambda row: row["entries"])["function"]
        self.assertEqual(rows("calls", part, busiest, "--slowest", 10),
                         rows("calls", source, busiest, "--slowest", 10, *range_))
        self.check(source, "--from", starts[2] - 100, "--to", starts[2] - 1)
        self.check(source, "--from", starts[2], "--to", starts[2])

    def test_a_time_range_over_threads_and_a_slice_of_that(self):
        source = sample().store
        last = rows("threads", source)[-1]
        middle = (last["first_ns"] + last["last_ns"]) // 2
        part = self.check(source, "--from", f"{middle - 3000}ns", "--to", f"{middle + 3000}ns")
        self.check(part, "--from", f"{middle}ns")
        self.check(source, "--thread", last["thread"])

    def test_gaps_and_notes_travel(self):
        source = shutil.copy(gap_sample().store, scratch())
        gap = rows("errors", source)[0]["index"]
        tracedb("note", source, gap + 2, "inside")
        tracedb("note", source, gap + 21, "outside")
        part = self.check(source, "--from", gap - 20, "--to", gap + 20)
        self.assertEqual([note["text"] for note in rows("note", part)], ["inside"])
        self.assertEqual([error["index"] for error in rows("errors", part)], [gap])
        self.check(source, "--from", gap, "--to", gap)
        self.check(source, "--from", gap - 20, "--to", gap - 1)

    def test_it_holds_only_what_it_needs_and_says_where_it_came_from(self):
        source = store_of("signals.c")
        at = rows("calls", source, "mark")[0]["index"]
        part = index(source, "--from", at, "--to", at)
        on_stack = {frame["function"] for frame in rows("stack", source, at)
                    if frame["kind"] != "inline"}
        self.assertEqual({name for name, in query(part, "SELECT name FROM function_names")},
                         on_stack)
        ((pages,),) = query(part, "SELECT count(*) FROM block_pages")
        self.assertLessEqual(pages, len(on_stack))
        (before,), (after,) = rows("info", source), rows("info", part)
        for key in "input_name", "input_hash", "cpu", "command", "tool_version", "time_zero":
            self.assertEqual(after[key], before[key])
        self.assertEqual((before["is_slice"], after["is_slice"]), (False, True))
        self.assertEqual(before["derived_from"], [])
        self.assertRegex(after["derived_from"][0], f"^{source} by tracedb .*sliced$")

    def test_refusals_leave_nothing(self):
        source, folder = store_of("signals.c"), scratch()
        for status, message, arguments in (
                (1, "nothing in that range", [source, "--from", "9999s"]),
                (2, "is not one", [recorded("signals.c")[1], "--from", 5]),
                (1, "--elf x: no such file", [source, "--elf", "x"]),
                (2, "--bin goes with a recording", [source, "--bin", "x"])):
            done = tracedb("index", *arguments, "-o", folder / "out", status=status)
            self.assertIn(message, done.stderr)
        self.assertEqual(list(folder.iterdir()), [])
        self.assertIn("is the input", tracedb("index", source, "-fo", source, status=1).stderr)


class LessInside(Comparing):
    def test_no_code(self):
        source = sample().store
        range_ = "--thread", sample().main, "--from", 1000, "--count", 500
        bare = index(source, "--no-code")
        tracedb("verify", bare, "--deep")
        self.assertEqual(rows("insns", bare, *range_),
                         [{**row, "disassembly": None} if "disassembly" in row else row
                          for row in rows("insns", source, *range_)])
        self.assertEqual(functions(bare), functions(source))
        self.assertFalse(rows("info", bare)[0]["has_code"])

    def test_no_lines(self):
        bare = index(sample().store, "--no-lines")
        self.assertEqual(rows("sql", bare, "SELECT count(file) AS n FROM instructions"), [{"n": 0}])


class SymbolsLater(Comparing):
    def stripped(self, source, *flags, options=()):
        """The store of a program, that of the program stripped, and a folder with the program."""
        program = compile_program(source, *FLAGS, *flags)
        recording, folder = record(program) / "perf.data", scratch()
        full = index(recording)
        shutil.copy(program, folder)
        subprocess.run(["strip", program], check=True)
        bare = index(recording, *options)
        program.unlink()
        recording.unlink()
        return full, bare, folder

    def assert_same(self, found, expected):
        tracedb("verify", found, "--deep")
        self.assertEqual(calls(found), calls(expected))
        self.assertEqual(functions(found), functions(expected))
        for command, *more in ("events",), ("errors",), ("threads",), ("insns", "--reverse"):
            more += ["--count", 3000] if command == "insns" else []
            self.assertEqual(rows(command, found, *more), rows(command, expected, *more))

    def test_as_if_indexed_with_them(self):
        for source in "swapcontext.c", "exceptions.cpp", "tail_calls.c":
            with self.subTest(source):
                full, bare, folder = self.stripped(source)
                self.assertEqual(query(bare, "SELECT * FROM functions WHERE name = 'mark'"), [])
                self.assert_same(index(bare, "--symfs", folder), full)

    def test_a_debug_file_without_its_binary(self):
        linkers = ["bfd", *filter(lambda name: shutil.which(f"ld.{name}"), ["lld"])]
        for linker in linkers:
            with self.subTest(linker):
                full, bare, folder = self.stripped("longjmp.c", f"-fuse-ld={linker}")
                subprocess.run(["objcopy", "--only-keep-debug", "longjmp", "longjmp.debug"],
                               cwd=folder, check=True)
                (folder / "longjmp").unlink()
                self.assert_same(index(bare, "--debug-dir", folder), full)

    def test_with_a_range(self):
        full, bare, folder = self.stripped("signals.c")
        marks = [call["index"] for call in rows("calls", full, "mark")]
        range_ = "--from", marks[0] + 1, "--to", marks[-1]
        part = index(bare, "--symfs", folder, *range_)
        tracedb("verify", part, "--deep")
        self.assertEqual(rows("insns", part), rows("insns", full, *range_))
        for at in marks[0] + 1, *marks[1:]:
            self.assertEqual(stack(part, at), stack(full, at))

    def test_modules_that_are_not_found_keep_what_they_have(self):
        for source in sample().store, gap_sample().store, sample(ARM).store:
            with self.subTest(source):
                again = scratch() / "again"
                done = tracedb("index", source, "--symfs", scratch(), "-o", again)
                self.assertIn("keep their stored names", done.stderr)
                self.assertEqual(calls(again), calls(source))
                self.assertEqual(functions(again), functions(source))

    def test_branches_that_thumb_it_instructions_skip(self):
        source = index(corpus("arm/TC2"))
        self.assertEqual(calls(index(source, "--symfs", scratch())), calls(source))

    def test_another_build_or_a_stripped_one_is_not_used(self):
        full, _, folder = self.stripped("signals.c")
        subprocess.run(["strip", folder / "signals"], check=True)
        for message in "fewer names", "another build ID":
            again = scratch() / "again"
            self.assertIn(message, tracedb("index", full, "--symfs", folder, "-o", again).stderr)
            self.assert_same(again, full)
            shutil.copy(compile_program("signals.c", *FLAGS, "-O0"), folder)

    def test_without_code_it_takes_a_build_id(self):
        full, bare, folder = self.stripped("signals.c", options=["--no-code"])
        self.assertEqual(calls(index(bare, "--symfs", folder)), calls(full))
        _, bare, folder = self.stripped("signals.c", "-Wl,--build-id=none", options=["--no-code"])
        done = tracedb("index", bare, "--symfs", folder, "-o", scratch() / "again")
        self.assertRegex(done.stderr, "signals: without a build ID .*--no-code")

    def test_switch_function(self):
        program = compile_program("coroutine.c", *FLAGS)
        recording = record(program) / "perf.data"
        plain, told = index(recording), index(recording, "--switch-function", "switch_stacks")
        program.unlink()
        rebuilt = index(plain, "--switch-function", "switch_stacks")
        self.assert_same(rebuilt, told)
        self.assert_same(index(rebuilt, "--symfs", scratch()), told)
