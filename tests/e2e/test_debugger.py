"""Stepping and breakpoints in `tracedb debug`, against the recorder's truth and binutils."""
import functools
import lzma
import os
import re
import subprocess
import unittest
from unittest import mock

from debug_support import Refused, launch
from oracles import ARM, positions
from sample import Sample, gap_sample, sample
from support import TESTS, compile_program, index, instructions, record, rows, scratch, truth

SOURCE = TESTS / "programs/stepped.c"
BY_INSTRUCTION = {"granularity": "instruction"}


def line(comment, source=SOURCE):
    number, = (number for number, text in enumerate(source.read_text().splitlines(), 1)
               if comment in text.replace("/* ", "<").replace(" */", ">"))
    return number


class Stepped(Sample):
    """At -O0, with rows of counts, and more chunks than a stretch has."""

    def __init__(self):
        with mock.patch.dict(os.environ, TRACEDB_PIECE_BYTES="4096",
                             TRACEDB_SUMMARY_INSTRUCTIONS="300"):
            super().__init__(compile_program(SOURCE.name, "-O0", "-g", "-no-pie"))
        self.path = self.addresses[self.main]
        own = ("main", "plain", "leaf", "depth", "host", "rounds")
        self.source = self.lines({ip for ip in set(self.path)
                                  if any(self.holds(name, ip) for name in own)})

    def first(self, function):
        return self.entries(function, self.main)[0]

    def arrivals(self, number):
        """Where execution comes to the lowest address of a line."""
        return positions(self.path, min(ip for ip, frames in self.source.items()
                                        if frames[0][1] == number))

    def stays(self, first, last):
        """The index, depth and line at each change of line or frame in the program's own code."""
        mnemonics, entries = self.disassembly(), {name.address for name in self.names.values()}
        found, level = [], 0
        for at in range(first, last + 1):
            if (ip := self.path[at]) in self.source:
                level += ip in entries
                if not found or found[-1][1:] != (level, self.source[ip][0][1]):
                    found.append((at, level, self.source[ip][0][1]))
                level -= mnemonics[ip][1] == "ret"
        return found


stepped = functools.cache(Stepped)


class Steps(unittest.TestCase):
    def setUp(self):
        self.run_ = stepped()
        self.call, = self.run_.calls("plain", self.run_.main)
        self.stays = self.run_.stays(*self.call)

    def test_step_in_visits_each_line_of_each_frame(self):
        # The C library may have lines too, so this ends before the call into it.
        stays = self.stays[:[stay[2] for stay in self.stays].index(line("<library>")) + 1]
        editor = launch(self.run_.store, stays[0][0])
        self.assertGreater(len(stays), 40)
        for at, level, number in stays[1:]:
            self.assertEqual(editor.move("stepIn"), at)
            frames = editor.lines()
            self.assertEqual((len(frames) - 1, frames[0][1]), (level, number))

    def test_step_over_and_back_visit_the_same_lines(self):
        own = [(at, number) for at, level, number in self.stays if level == 1]
        starts = [at for i, (at, number) in enumerate(own) if not i or own[i - 1][1] != number]
        editor = launch(self.run_.store, starts[0])
        self.assertEqual([editor.move("next") for _ in starts[1:]], starts[1:])
        self.assertEqual([editor.move("stepBack") for _ in starts[1:]], starts[-2::-1])
        self.assertEqual([editor.move("stepBack")], self.run_.arrivals(line("<main calls plain>")))
        editor.go(starts[-1])
        self.assertEqual(editor.move("next"), self.call[1] + 1)

    def test_step_out_and_restart_in_recursion(self):
        editor = launch(self.run_.store)
        for first, last in self.run_.calls("depth", self.run_.main):
            editor.go(first + 2)
            shown = editor.variables()
            self.assertEqual([shown["call_start"], shown["call_end"], shown["call_instructions"]],
                             [f"{self.run_.main}:{first}", f"{self.run_.main}:{last}",
                              str(last + 1 - first)])
            self.assertEqual(editor.move("stepOut"), last + 1)
        editor.go(first)
        self.assertEqual(editor.move("restartFrame", frameId=editor.stack()[2]["id"]), self.call[0])

    def test_step_back_after_a_call_goes_to_the_start_of_its_line(self):
        editor = launch(self.run_.store, self.run_.first("depth"))
        editor.move("stepOut")
        self.assertEqual([editor.move("stepBack")], self.run_.arrivals(line("<twice>")))

    def test_by_instruction(self):
        first, last = self.run_.calls("leaf", self.run_.main)[0]
        editor = launch(self.run_.store, first - 2)
        for command, at in [("next", first - 1), ("next", last + 1), ("stepBack", last),
                            ("stepBack", last - 1), ("stepIn", last), ("stepIn", last + 1)]:
            self.assertEqual(editor.move(command, **BY_INSTRUCTION), at)
            self.assertEqual(editor.stack()[0]["instructionPointerReference"],
                             hex(self.run_.path[at]))

    def test_over_a_call_of_many_chunks(self):
        (before,), (after,) = map(self.run_.arrivals, map(line, ["<long call>", "<after long"]))
        editor = launch(self.run_.store, before)
        self.assertEqual([editor.move("next"), editor.move("stepBack")], [after, before])
        editor.go(before + 20000)
        while editor.stack()[0]["name"] != "main":
            editor.move("stepOut")
        self.assertEqual(editor.index(), after)

    def test_inlined_frames_open_one_at_a_time(self):
        start = self.run_.arrivals(line("<host begins>"))[0]
        editor = launch(self.run_.store, start)
        host, outer = ("host", line("<host calls>")), ("outer", line("<outer calls>"))
        at = self.run_.arrivals(line("<inner stores>"))[0]
        for command, frames in [("next", [host]), ("stepIn", [outer, host]),
                                ("stepIn", [("inner", line("<inner stores>")), outer, host])]:
            self.assertEqual(editor.move(command), at)
            self.assertEqual(editor.lines()[:-1], frames)
        for command, function, comment in [
                ("next", "inner", "<inner calls>"), ("stepIn", "leaf", "<leaf opens>"),
                ("stepOut", "inner", "<inner ends>"), ("stepOut", "outer", "<outer ends>"),
                ("stepBack", "outer", "<outer calls>"), ("stepBack", "host", "<host begins>")]:
            editor.move(command)
            self.assertEqual(editor.lines()[0], (function, line(comment)))
        editor.go(start)
        editor.move("next")
        self.assertEqual(editor.move("next"), self.run_.arrivals(line("<host ends>"))[0])

    def test_stacks_of_optimised_code_on_both_architectures(self):
        for cross in "", ARM:
            run = sample(cross)
            entry = run.entries("leaf", run.main)[0]
            editor = launch(run.store, f"{run.main}:{entry}")
            for at in range(entry - 1, entry - 9, -1):
                self.assertEqual(editor.move("stepBack", **BY_INSTRUCTION), at)
                ip = run.addresses[run.main][at]
                self.assertEqual(editor.lines()[:-1], run.lines([ip])[ip])
            self.assertEqual(editor.stack(startFrame=1, levels=2), editor.stack()[1:3])

    def test_the_ends_of_the_trace(self):
        editor = launch(self.run_.store)
        for command, at, word in [("stepBack", 0, "start"),
                                  ("continue", len(self.run_.path) - 1, "end"),
                                  ("next", len(self.run_.path) - 1, "end"),
                                  ("reverseContinue", 0, "start")]:
            self.assertEqual(editor.move(command), at)
            self.assertIn(f"the {word} of the trace", editor.stop["description"])
        self.assertEqual(editor.bodies("terminated"), [])

    def test_the_console_goes_to_positions(self):
        editor = launch(self.run_.store)
        self.assertEqual([editor.go(text)
                          for text in (5000, "+100", " -50\n", "leaf+0x0", "start")],
                         [5000, 5100, 5050, self.run_.first("leaf"), 0])
        with self.assertRaisesRegex(Refused, "not a position"):
            editor.go("nonsense")
        frame = editor.stack()[0]["id"]
        watch = functools.partial(editor.ask, "evaluate", context="watch", frameId=frame)
        self.assertEqual(watch(expression="position")["result"], f"{self.run_.main}:0")
        with self.assertRaisesRegex(Refused, "no values"):
            watch(expression="77")
        self.assertEqual(editor.index(), 0)

    def test_disassembly_is_objdumps(self):
        editor, listing = launch(self.run_.store), self.run_.disassembly()
        ip = self.run_.names["plain"].address
        found = editor.ask("disassemble", memoryReference=hex(ip), instructionOffset=-200,
                           instructionCount=600)["instructions"]
        addresses = [int(row["address"], 16) for row in found]
        self.assertEqual((len(found), addresses[200], addresses), (600, ip, sorted(set(addresses))))
        known = {int(row["address"], 16): row for row in found if "presentationHint" not in row}
        self.assertEqual(set(known), set(listing) & set(self.run_.path))
        for ip, frames in self.run_.source.items():
            row = known[ip]
            self.assertEqual((len(row["instructionBytes"].split()), row["line"]),
                             (listing[ip][0], frames[0][1]))
            if listing[ip][1][0] != "j":  # conditions have several names
                self.assertEqual(row["instruction"].split()[0], listing[ip][1])


class Breakpoints(unittest.TestCase):
    def setUp(self):
        self.run_ = stepped()
        self.editor = launch(self.run_.store)

    def check(self, expected):
        places = [(self.run_.main, at) for at in expected]
        self.assertEqual(self.editor.hits("continue"), places)
        self.assertEqual(self.editor.hits("reverseContinue"), places[::-1])

    def test_the_store_has_an_index_to_use(self):
        counts, = rows("sql", self.run_.store, "SELECT (SELECT count(*) FROM chunks) AS chunks, "
                       "(SELECT count(*) FROM running_counts WHERE kind = 0) AS points")
        self.assertGreater(counts["chunks"], 2 * 63)
        self.assertGreater(counts["points"], 20)

    def test_lines_functions_and_instructions_together(self):
        loop, rare = self.editor.break_at(SOURCE, line("<loop>"), line("<rare>"))
        self.editor.break_in("depth")
        self.editor.break_on(self.run_.names["host"].address + 1)
        self.assertEqual((loop["verified"], loop["line"]), (True, line("<loop>")))
        self.check(sorted(self.run_.arrivals(line("<loop>")) + self.run_.arrivals(line("<rare>"))
                          + self.run_.entries("depth", self.run_.main)
                          + [at + 1 for at in self.run_.entries("host", self.run_.main)]))
        self.editor.move("continue")
        self.assertEqual(self.editor.stop["hitBreakpointIds"], [loop["id"]])
        self.assertEqual(self.editor.break_at(SOURCE, line("<rare>")), [rare])

    def test_hit_counts(self):
        entries = self.run_.entries("leaf", self.run_.main)
        count = len(entries)
        for set_one in (functools.partial(self.editor.break_in, "leaf"),
                        functools.partial(self.editor.break_at, SOURCE, line("<leaf opens>"))):
            for condition, expected in [
                    ("1", entries[:1]), ("1777", [entries[1776]]), (f"== {count}", entries[-1:]),
                    (f"{count + 1}", []), (f">{count - 2}", entries[-2:]), ("<1", []),
                    (f">= {count - 2}", entries[-3:]), ("<3", entries[:2]), ("<=3", entries[:3]),
                    ("%499", entries[498::499])]:
                with self.subTest(condition):
                    self.assertTrue(set_one(hitCondition=condition)[0]["verified"])
                    self.check(expected)
            self.editor.break_in()
        for condition in "0", "%0", "x", "=>2", "%=2", "2 2":
            refused, = self.editor.break_in("leaf", hitCondition=condition)
            self.assertEqual((refused["verified"], "not a hit count" in refused["message"]),
                             (False, True))

    def test_a_step_ends_at_a_breakpoint_in_the_call(self):
        rare = self.run_.arrivals(line("<rare>"))
        self.editor.break_at(SOURCE, line("<rare>"))
        for comment, command, at in ("<long call>", "next", rare[0]), ("<after long", "stepBack",
                                                                       rare[-1]):
            self.editor.go(self.run_.arrivals(line(comment))[0])
            self.assertEqual((self.editor.move(command), self.editor.stop["reason"]),
                             (at, "breakpoint"))

    def test_inlined_code(self):
        starts = self.run_.arrivals(line("<inner stores>"))
        self.editor.break_in("outer")
        self.check(starts)
        self.editor.move("continue")
        self.assertEqual(self.editor.lines()[0], ("outer", line("<outer calls>")))
        self.editor.break_in()
        self.editor.break_at(SOURCE, line("<host calls>"))
        self.assertEqual(self.editor.move("continue"), starts[1])
        self.assertEqual(self.editor.lines()[0], ("host", line("<host calls>")))

    def test_a_breakpoint_moves_over_comments_but_not_over_code(self):
        found = self.editor.break_at(SOURCE, line("<head>"), line("<remark>"), line("<never>"),
                                     9999)
        self.assertEqual([(each["verified"], each["line"]) for each in found],
                         [(True, line("<leaf opens>")), (True, line("<leaf stores>")),
                          (False, line("<never>")), (False, 9999)])
        self.assertIn("no code of this line ran", found[2]["message"])

    def test_what_cannot_stop_says_why(self):
        for (found,), reason in [(self.editor.break_in("laef"), "leaf"),
                                 (self.editor.break_on(8), "0x8"),
                                 (self.editor.break_at("/other.c", 1), "this file"),
                                 (self.editor.break_at(SOURCE, line("<loop>"), condition="i > 1"),
                                  "no values")]:
            self.assertFalse(found["verified"])
            self.assertIn(reason, found["message"])
        self.check([])


class Threads(unittest.TestCase):
    def setUp(self):
        self.run_ = sample()
        self.other, = set(self.run_.addresses) - {self.run_.main}
        self.editor = launch(self.run_.store)
        self.ids = {int(re.search(r"(\d+)( \(.*)?$", thread["name"])[1]): thread["id"]
                    for thread in self.editor.ask("threads")["threads"]}

    def test_hits_of_all_threads_come_in_order_of_time(self):
        self.editor.break_in("work", hitCondition="%25")
        places = self.editor.hits("continue")
        for tid in self.ids:
            self.assertEqual([at for own, at in places if own == tid],
                             self.run_.entries("work", tid)[24::25])
        self.assertEqual(places,
                         [place for row in rows("find", self.run_.store, "work", "--count", 9999)
                          if (place := (int(row["thread"]), row["index"])) in places])
        self.assertEqual(self.editor.hits("reverseContinue"), places[::-1])
        self.assertEqual(self.editor.hits("continue", 3, threadId=self.ids[self.other],
                                          singleThread=True),
                         [place for place in places if place[0] == self.other][:3])

    def test_the_others_follow_in_time(self):
        self.assertEqual(self.editor.stack(self.ids[self.other]), [])
        probes = {thread["tid"]: thread["probes"] for thread in self.run_.truth["threads"]}
        for probe in probes[self.other][len(probes[self.other]) // 4::len(probes[self.other]) // 4]:
            self.editor.go(f"{self.other}:{probe['index']}")
            _, at = self.editor.place(self.ids[self.run_.main])
            error = 2 * 2000  # ticks, for each of the two times
            self.assertLessEqual(max(own["index"] for own in probes[self.run_.main]
                                     if own["tsc"] < probe["tsc"] - error), at)
            self.assertLess(at, min(own["index"] for own in probes[self.run_.main]
                                    if own["tsc"] > probe["tsc"] + error))
        self.editor.move("stepIn", threadId=self.ids[self.run_.main], **BY_INSTRUCTION)
        self.assertEqual(self.editor.place(), (self.run_.main, at + 1))


class Gaps(unittest.TestCase):
    def setUp(self):
        self.run_ = gap_sample()
        self.gap = self.run_.entries("gap_ends", self.run_.main)[0]

    def test_each_movement_stops_on_the_near_side_and_then_crosses(self):
        editor = launch(self.run_.store)
        for command, at, side in [("continue", self.gap - 1, "after"), ("next", self.gap, "before"),
                                  ("stepBack", self.gap - 1, "after")]:
            self.assertEqual((editor.move(command), editor.stop["reason"]), (at, "gap"))
            self.assertIn(f"right {side} this instruction (overflow", editor.stop["description"])
        editor.move("continue")
        self.assertEqual(editor.stop["reason"], "end")
        self.assertEqual((editor.move("reverseContinue"), editor.stop["reason"]), (self.gap, "gap"))
        editor.go(self.run_.entries("outer", self.run_.main)[0] - 1)
        self.assertEqual((editor.move("next"), editor.stop["reason"]), (self.gap - 1, "gap"))

    def test_calls_that_a_gap_cuts_before_their_first_instruction_are_counted(self):
        store = scratch() / "gaps"
        store.write_bytes(lzma.decompress(
            (TESTS / "stores/release1/gaps.tracedb.xz").read_bytes()))
        editor = launch(store, "200:0", stopAtGaps=False)
        calls = [call["index"] for call in rows("calls", store, "h", "--thread", 200)]
        self.assertEqual(len(calls), 2)
        for number, at in enumerate(calls, 1):
            editor.break_in("h", hitCondition=str(number))
            self.assertEqual(editor.move("continue", singleThread=True), at)

    def test_passing_a_gap_is_told(self):
        editor = launch(self.run_.store, stopAtGaps=False)
        editor.move("continue")
        self.assertEqual(editor.stop["reason"], "end")
        self.assertIn("Passed 1 gap", "".join(body["output"] for body in editor.bodies("output")))


class Crash(unittest.TestCase):
    def test_stepping_back_from_a_crash(self):
        source = TESTS / "programs/crash.c"
        program = compile_program(source.name, "-O0", "-g", "-no-pie")
        folder = record(program)
        ip = truth(folder)["crash"]["ip"]
        faulting = subprocess.check_output(["addr2line", "-e", program, ip], text=True)
        editor = launch(index(folder / "perf.data"))
        editor.move("continue")
        call = ("main", line("    fault();", source))
        self.assertEqual((editor.stop["reason"], editor.stack()[0]["instructionPointerReference"],
                          editor.lines()),
                         ("exception", ip, [("fault", int(faulting.split(":")[1])), call]))
        self.assertIn(ip,
                      editor.ask("exceptionInfo", threadId=editor.stop["threadId"])["description"])
        for frames in ([("fault", line("steps = 1", source)), call],
                       [("fault", line("void fault", source) + 1), call], [call]):
            editor.move("stepBack")
            self.assertEqual(editor.lines(), frames)
        self.assertEqual((editor.move("next"), editor.stop["reason"]), ("end", "exception"))
        self.assertEqual(editor.move("stepBack", **BY_INSTRUCTION),
                         truth(folder)["threads"][0]["instructions"] - 1)
        self.assertEqual(editor.go("end"), "end")

    def test_a_crash_while_another_thread_runs_on(self):
        folder = record(compile_program("crash_in_thread.c", "-g", "-no-pie", "-pthread"))
        store = index(folder / "perf.data")
        crash, editor = truth(folder)["crash"], launch(store)
        last = {row["tid"]: instructions(store, "--thread", row["tid"], "-r", "-n", 1)[0]["ns"]
                for row in rows("threads", store)}
        # From the end, the crash lies behind only if the other thread outran it.
        outrun = last[crash["tid"]] + 5000 < max(last.values())
        for command in ["continue"] + ["reverseContinue"] * outrun:
            editor.move(command)
            if editor.place()[0] != crash["tid"]:  # the kill of the other thread looks alike
                editor.move(command)
            self.assertEqual((editor.stop["reason"], editor.place(), editor.variables()["address"]),
                             ("exception", (crash["tid"], "end"), crash["ip"]))
            editor.go("end")
        self.assertIn(0, [editor.move("reverseContinue") for _ in range(3)])
        editor.go("fault+0x0")
        self.assertEqual(editor.place()[0], crash["tid"])
