"""`report`, in headless Chromium."""
import collections
import json
import re
import shlex
import shutil
import unittest

from analysis_support import recording
from browser import Chromium
from stores import changed_copy
from support import rows, scratch, tracedb
from views_support import (HOSTILE_NAMES, call_range, hostile_store, repeats, threads, timeless,
                           with_gap, written)


def report_data(store, *options):
    page = written("report", store, *options)[0].read_text()
    return json.loads(re.search(r'<script id="data"[^>]*>(.*?)</script>', page)[1])


class Data(unittest.TestCase):
    def test_latencies_are_those_of_the_true_calls(self):
        trace = repeats()
        calls = trace.calls_of("descend")
        for options, expected in ((), calls), (("--to", calls[99].index), calls[:100]):
            (row,) = (row for row in report_data(trace.store, *options)["top"]
                      if row["function"]["name"] == "descend")
            lengths = sorted(call.instructions for call in expected)
            self.assertEqual((row["calls"], row["measured"]), (len(lengths), len(lengths)))
            self.assertEqual((row["instructions"]["median"], row["instructions"]["max"]),
                             (lengths[(len(lengths) - 1) // 2], lengths[-1]))
            self.assertEqual([calls for _, _, calls in row["instructions"]["buckets"]],
                             [sum(least <= length < above for length in lengths)
                              for least, above, _ in row["instructions"]["buckets"]])
            self.assertEqual([call["from"] for call in row["slowest"]],
                             [f"{trace.tids[0]}:{call.index}" for call in calls[:5]])

    def test_a_call_across_stack_switches_is_measured(self):
        trace = recording("swapcontext.c")
        (row,) = (row for row in report_data(trace.store, "--from", trace.entries("main")[0])["top"]
                  if row["function"]["name"] == "yield")
        self.assertEqual(row["measured"], 3)

    def test_lanes_and_flames_hold_every_instruction(self):
        for trace in threads(), timeless():
            data = report_data(trace.store)
            counts = {str(tid): len(trace.addresses(tid)) // 8 for tid in trace.tids}
            self.assertEqual({lane["thread"]: sum(lane["instructions"]) for lane in data["lanes"]},
                             counts)
            self.assertEqual(sum(node[3] for node in data["flame"]["nodes"] if not node[0]),
                             sum(counts.values()))

    def test_own_costs_in_the_flame_graph_are_those_of_the_table(self):
        data = report_data(hostile_store())
        own = collections.Counter()
        for node in data["flame"]["nodes"]:
            own[node[1]] += node[4]
        table = {row[0]["id"]: row for row in data["functions"]}
        self.assertEqual(len(table), data["function_count"])
        self.assertTrue(any(row[0]["name"].endswith("@plt") for row in table.values()))
        for number, (function, _, self_instructions, *_) in table.items():
            if not function["name"].startswith("é"):  # it recurses past the deepest level
                self.assertEqual(own[number], self_instructions, function)

    def test_the_quietest_threads_share_a_lane(self):
        trace = recording("crowd.c")
        lanes = report_data(trace.store)["lanes"]
        self.assertEqual([lane["threads"] for lane in lanes], [1] * 99 + [22])
        self.assertEqual(sum(sum(lane["instructions"]) for lane in lanes),
                         sum(len(trace.addresses(tid)) // 8 for tid in trace.tids))

    def test_a_huge_tree_is_cut_to_size(self):
        trace = recording("many_paths.c")
        first = trace.entries("main")[0]
        data = report_data(trace.store, "--from", first, "--to", first + 3000000)
        self.assertLess(len(json.dumps(data)), 4000000)
        self.assertGreater(data["flame"]["left_out"], 100000)
        self.assertGreater(len(data["flame"]["nodes"]), 10000)


class Page(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.browser = Chromium()
        cls.browser.resize(1280, 1600)
        cls.addClassCleanup(cls.browser.close)

    def open(self, store, *options, scheme="light"):
        self.store = store
        self.page, _ = written("report", store, *options)
        self.browser.open(self.page.as_uri(), scheme)

    def tearDown(self):
        self.assertEqual(self.browser.problems, [])
        self.assertEqual(self.browser.requests, [self.page.as_uri()])

    def width(self, name):
        return self.browser.box(".frame", name)["width"] / self.browser.box(".flame")["width"]

    def run_commands(self, selector="#dock code"):
        """Returns what each printed."""
        commands = [shlex.split(line) for line in self.browser.texts(selector)]
        self.assertEqual({words[0] for words in commands}, {"tracedb"})
        folder = scratch()
        shutil.copy(self.store, folder)
        return [tracedb(*words[1:], cwd=folder).stdout for words in commands]

    def test_zoom(self):
        trace = repeats()
        self.open(trace.store)
        (outer,), everything = trace.calls_of("iterations"), len(trace.addresses()) // 8
        usual = sum(call.instructions for call in trace.calls_of("usual"))
        self.assertAlmostEqual(self.width("usual"), usual / everything, places=2)
        self.browser.click(".frame", "iterations")
        self.assertAlmostEqual(self.width("usual"), usual / outer.instructions, places=2)
        self.assertNotIn("nested", self.browser.texts(".frame"))
        self.browser.click(".reset")
        self.assertAlmostEqual(self.width("usual"), usual / everything, places=2)
        self.browser.click(".switch button", "Time")
        self.assertRegex(self.browser.texts(".frame.root")[0], r" µs$")

    def test_search(self):
        trace = repeats()
        self.open(trace.store, *call_range(trace, "main"))
        self.browser.type("#flame-heading input", "NEST")
        self.assertEqual(self.browser.texts(".frame.match"), ["nested"])
        share = trace.calls_of("nested")[0].instructions / trace.calls_of("main")[0].instructions
        self.assertEqual(self.browser.texts(".matches"),
                         [f"1 function: {share:.1%} self, {share:.1%} total"])
        self.browser.type("#flame-heading input", "(")
        self.assertEqual(self.browser.texts(".matches, .frame.match"), ["No match"])

    def test_search_jumps_to_a_match_too_narrow_to_draw(self):
        self.open(repeats().store)
        self.browser.type("#flame-heading input", "odd")
        self.assertEqual(self.browser.texts(".frame.match"), [])
        self.browser.press("Enter")
        self.assertEqual(self.browser.texts("#current-frame"), ["odd"])

    def test_the_keyboard_reaches_frames_lanes_and_commands(self):
        trace = repeats()
        self.open(trace.store, *call_range(trace, "iterations"))
        for target, keys in (".lane svg", ["ArrowRight"]), (".flame", ["ArrowDown"] * 9):
            has_focus = f"document.activeElement.matches('{target}')"
            for _ in range(20):
                if not self.browser.value(has_focus):
                    self.browser.press("Tab")
            for key in *keys, "Enter":
                self.browser.press(key)
            self.assertEqual(self.browser.value("document.activeElement.id"), "dock")
            self.assertTrue(self.browser.value(
                "document.getElementById('dock').getBoundingClientRect().top >= "
                f"document.querySelector('{target}').getBoundingClientRect().bottom"))
            self.run_commands()
            self.browser.press("Escape")
            self.assertTrue(self.browser.value(has_focus))
            self.assertTrue(self.browser.value("document.getElementById('dock').hidden"))
        self.assertEqual(self.browser.texts("#dock-title"), ["usual"])

    def test_a_narrow_screen_cuts_off_no_number(self):
        self.browser.resize(400, 800)
        self.addCleanup(self.browser.resize, 1280, 1600)
        self.open(threads().store)
        self.assertEqual(self.browser.value("""[...document.querySelectorAll(
            "html, #function-table, .lane > button, .lane .muted, .call, #ticks")]
            .filter(part => part.scrollWidth > part.clientWidth + 1).length"""), 0)
        ticks = self.browser.value("[...document.querySelectorAll('#ticks span')]"
                                   ".map(tick => tick.getBoundingClientRect().toJSON())")
        self.assertGreater(len(ticks), 1)
        for tick, following in zip(ticks, ticks[1:]):
            self.assertLess(tick["right"], following["left"])

    def test_explain_is_offered_for_the_slowest_call_itself(self):
        trace = repeats()
        self.open(trace.store)
        self.browser.type("#functions-heading input", "descend")
        self.browser.click("tr.function")
        position = f"{trace.tids[0]}:{trace.calls_of('descend')[0].index}"
        self.assertIn(f"descend at {position}", self.run_commands(".details code")[-1])
        self.browser.type("#functions-heading input", "nested")
        self.browser.click("tr.function")
        self.assertNotIn("explain", "".join(self.browser.texts(".details code")))

    def test_the_offered_commands_run(self):
        for trace in repeats(), timeless():
            self.open(trace.store)
            function = self.browser.texts("tr.function td")[0]
            self.assertIn(function, self.run_commands(".details code")[1])
            for item in [(".frame", "usual"), (".call .link",), (".lane svg",), (".lane button",),
                         *((f".figure:nth-child({number})",) for number in range(1, 6))]:
                self.browser.click(*item)
                self.run_commands()
                self.browser.click("#dock-close")

    def test_a_gap_shows_everywhere(self):
        self.open(with_gap().store)
        (gap,) = rows("errors", self.store)
        self.assertEqual(self.browser.texts(".figure .bad"), ["1 gap"])
        self.assertEqual(self.browser.texts(".lane .bad"), [" · 1 gap"])
        self.assertIn("gaps", self.browser.texts("#flame-note")[0])
        self.browser.click("#problems summary")
        self.browser.click("#problems .link", f"{gap['thread']}:{gap['index']}")
        self.assertIn("overflow", self.run_commands()[-1])

    def test_hostile_names_and_notes_stay_text(self):
        note = "</script><script>console.error(2)</script>\n<b>{{script}}</b>"
        self.open(changed_copy(hostile_store(), "INSERT INTO notes(thread_id, insn_index, text) "
                               "VALUES(1, 5, ?)", note))
        self.assertEqual(self.browser.texts(".note"), [note])
        self.assertIn("<b>&", self.browser.texts("#legend > span"))
        for name in HOSTILE_NAMES["usual"], HOSTILE_NAMES["nested"], r"line\x0abreak\x1b[31m\xff":
            self.browser.type("#functions-heading input", name)
            self.assertEqual(self.browser.texts("tr.function td:first-child"), [name])
            self.browser.click(".frame", name)
            self.assertEqual(self.browser.texts("#dock-title"), [name])
            self.assertTrue(all(self.run_commands()))
            self.browser.click(".reset")
        self.assertEqual(len(self.browser.texts("img, script")), 2)

    def test_light_and_dark(self):
        def brightness():
            colour = self.browser.value("getComputedStyle(document.body).backgroundColor")
            return sum(map(int, re.findall(r"\d+", colour))) / 3

        self.open(threads().store, scheme="dark")
        self.assertLess(brightness(), 40)
        self.browser.click("#theme")
        self.assertGreater(brightness(), 220)

    def test_the_table_sorts(self):
        self.open(repeats().store)
        self.browser.click("th button", "Calls")
        self.assertEqual(self.browser.texts("tr.function td:first-child")[:2], ["usual", "descend"])

    def test_a_range_with_little_or_nothing(self):
        for options, count in (("--from", 7, "--to", 7), "1"), (("--from", "9999s"), "0"):
            self.open(repeats().store, *options)
            self.assertEqual(self.browser.texts(".figure b")[0], count)
            self.assertEqual(self.browser.problems, [])
