"""The viewer's page in Chromium and Firefox, on a trace with a clock and a gap."""
import json
import shlex
import shutil
import unittest
import urllib.parse

from analysis_support import ODD_ROUND, recording
from browser import Chromium, Firefox
from support import TESTS, rows, scratch, tracedb, workload_store
from viewer_support import Viewer
from views_support import HOSTILE_NAMES, hostile_store, repeats, threads, timeless

PANE = ".pane:not([hidden])"
FIRST_ROW, ROW_HEIGHT = 14, 16  # of a lane, in pixels


def planted():
    return recording("planted.c", "--gap", "on_signal", "load", "--overflow")


class Page(unittest.TestCase):
    @classmethod
    def start(cls, browser):
        cls.browser = browser
        cls.addClassCleanup(browser.close)
        browser.resize(1200, 900)
        cls.trace = planted()
        cls.store = shutil.copy(cls.trace.store, scratch())
        cls.viewer = Viewer(cls.store, "--source", TESTS / "programs")
        cls.addClassCleanup(cls.viewer.close)
        cls.slow = rows("calls", cls.store, "case_only_here")[ODD_ROUND]
        cls.position = f"{cls.slow['thread']}:{cls.slow['index']}"

    def open(self, viewer=None, **state):
        self.browser.open(f"{(viewer or self.viewer).url}#{urllib.parse.urlencode(state)}")
        self.settle()

    def other_viewer(self, store, *options):
        viewer = Viewer(store, *options)
        self.addCleanup(viewer.close)
        return viewer

    def settle(self):
        self.browser.wait_for("document.body && 'started' in document.body.dataset")
        for _ in range(2):  # with a frame in between, in which observers are told
            self.browser.value("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
            self.browser.wait_for("!('busy' in document.body.dataset)")

    def do(self, action, *arguments, **options):
        getattr(self.browser, action)(*arguments, **options)
        self.settle()

    def press(self, *keys):
        for key in keys:
            self.do("press", key)

    def search(self, text):
        self.browser.type("#search", text)
        self.press("Enter", "Escape")

    def state(self):
        return dict(urllib.parse.parse_qsl(self.browser.value("location.hash")[1:]))

    def table(self, selector):
        return self.browser.value(
            f"[...document.querySelectorAll({json.dumps(f'{PANE} {selector} tbody tr')})]"
            ".map(row => [...row.cells].map(cell => cell.textContent))")

    def offered(self):
        """The rows of the command that the pane offers."""
        program, command, *words = shlex.split(self.browser.texts("#commands code")[0])
        self.assertEqual(program, "tracedb")
        return rows(command, *words)

    def tearDown(self):
        self.assertEqual(self.browser.problems, [])


class InBothBrowsers:
    def test_a_click_selects_the_call_that_is_drawn_there(self):
        (call,) = rows("calls", self.store, "rebuild", "--from", self.position, "--count", 1)
        position = f"{call['thread']}:{call['index']}"
        depth = len(rows("stack", self.store, position)) - 1
        start = call["ns"] - rows("info", self.store)[0]["first_ns"]
        self.open(view=f"{start}~{start + call['duration_ns']}")
        lane = self.browser.box(".lane canvas")
        self.do("drag", (600, lane["y"] + FIRST_ROW + (depth + 0.5) * ROW_HEIGHT))
        self.assertEqual((self.state()["from"], self.state()["to"]),
                         (position, f"{call['thread']}:{call['end_index']}"))
        self.assertEqual(self.browser.texts(".frame.root"),
                         [f"Everything · {call['instructions']:,} instructions"])
        (spin,) = (row for row in self.offered() if row["function"] == "spin")
        self.assertAlmostEqual(
            self.browser.box(".frame", "spin")["width"] / self.browser.box(".flame")["width"],
            spin["total_instructions"] / call["instructions"], places=2)

        self.press("2")
        self.assertEqual([row[0] for row in self.table("")][:3], ["spin", "checksum", "rebuild"])
        self.assertEqual([row[:2] for row in self.table("")],
                         [[row["function"], f"{row['entries']:,}"] for row in self.offered()])
        self.do("value", "history.back()")
        self.browser.wait_for("!location.hash.includes('pane')")
        self.assertEqual(self.browser.texts("[aria-selected=true]"), ["Flame graph"])

    def test_a_bar_of_the_histogram_leads_to_a_call_and_its_explanation(self):
        self.open(pane="function", function="case_only_here")
        self.assertEqual([row[0] for row in self.table("[aria-label=Callees]")],
                         [row["function"] for row in rows("callees", self.store, "case_only_here")])
        self.assertIn("if (round == ODD_ROUND) /* only_here */",
                      [row[2] for row in self.table("[aria-label=Source]")])
        self.do("click", ".bars > button:last-child")
        self.assertEqual([row[0] for row in self.table(".bucket-calls")], [self.position])
        self.do("click", ".bucket-calls .link")
        self.do("click", "#tab-explain")
        (explanation,) = self.offered()
        self.assertEqual(explanation["index"], self.slow["index"])
        self.assertEqual(self.table("")[0][2:4],
                         ["only here", explanation["causes"][0]["position"]])

    def test_the_keyboard_alone(self):
        entries = [f"{self.slow['thread']}:{index}" for index in self.trace.entries("checksum")]
        self.open()
        self.press("/")
        self.browser.insert("checksum")
        self.press("Enter", "Escape", "n", "n")
        self.assertEqual(self.state()["from"], entries[2])
        self.do("press", "N", shift=True)
        self.assertEqual(self.state()["from"], entries[1])
        self.press("4", ".")
        at = self.state()["at"]
        self.assertEqual([row[0] for row in self.table("[aria-label=Stack]")],
                         [row["function"] for row in rows("stack", self.store, at)])
        (instruction,) = rows("insns", self.store, "--from", entries[1] + "+1", "--count", 1)
        self.assertEqual(self.browser.texts("[aria-label=Instructions] .current td"),
                         [str(instruction["index"]), instruction["ip"], instruction["disassembly"]])
        for _ in range(12):
            if self.browser.value("document.activeElement.tagName") != "CANVAS":
                self.browser.press("Tab")
        self.press("ArrowUp")
        self.assertEqual(self.state()["function"], "case_more_often")

    def test_gaps_notes_and_sql_link_to_positions(self):
        (gap,) = rows("errors", self.store)
        self.open()
        self.assertIn("1 gap", self.browser.texts("#notices")[0])
        self.do("click", ".badge", "1 gap")
        self.do("click", f"{PANE} .link", f"{gap['thread']}:{gap['index']}")
        self.assertIn("overflow", self.browser.texts("[aria-label=Instructions]")[0])
        self.browser.type(f"{PANE} input", "<b>lost</b> here")
        self.press("Enter")
        self.assertEqual([(row["index"], row["text"]) for row in rows("notes", self.store)],
                         [(gap["index"], "<b>lost</b> here")])
        self.assertIn("note: <b>lost</b> here", self.browser.texts("tr.event td"))

        self.do("click", "#tab-sql")
        self.browser.type("textarea", "SELECT thread_id, insn_index FROM calls WHERE function = "
                                      "'case_only_here' ORDER BY instructions DESC")
        self.do("click", ".run")
        self.do("click", f"{PANE} .link")
        self.assertEqual(self.state()["at"], self.position)

    def test_the_wheel_and_drags(self):
        self.open()
        lane = self.browser.box(".lane canvas")
        y, length = lane["y"] + 40, rows("info", self.store)[0]["duration_ns"]
        self.do("wheel", (lane["width"] / 4, y), -200)
        start, end = map(float, self.state()["view"].split("~"))
        self.assertLess(end - start, length * 0.9)
        self.assertAlmostEqual((start + (end - start) / 4) / length, 0.25, places=2)
        self.do("drag", (600, y), (500, y), (400, y))
        self.browser.wait_for(f"!location.hash.includes('view={start:g}~')")
        self.do("drag", (300, y), (400, y), (600, y), shift=True)
        state = self.state()
        moved, _ = map(float, state["view"].split("~"))
        pixel = (end - start) / lane["width"]
        self.assertAlmostEqual((moved - start) / pixel, 200, delta=2)
        (info,) = rows("info", self.store)
        for position, x in (state["from"], 300), (state["to"], 600):
            ns = rows("insns", self.store, "--from", position, "--count", 1)[-1]["ns"]
            self.assertAlmostEqual(ns - info["first_ns"], moved + x * pixel,
                                   delta=info["time_resolution_ns"] + 2 * pixel)
        described = self.browser.texts("#selection, #view-status, #commands code")
        self.open(**state)
        self.assertEqual(self.browser.texts("#selection, #view-status, #commands code"), described)


class InFirefox(InBothBrowsers, Page):
    @classmethod
    def setUpClass(cls):
        cls.start(Firefox())


class InChromium(InBothBrowsers, Page):
    @classmethod
    def setUpClass(cls):
        cls.start(Chromium())

    def tearDown(self):
        super().tearDown()
        for url in self.browser.requests:
            self.assertRegex(url, r"^(http://127\.0\.0\.1:\d+/[0-9a-f]{32}/|data:)")

    def test_a_command_that_would_fail_is_not_offered(self):
        self.open(pane="explain")
        self.search("main")
        self.assertIn("no other complete call", self.browser.texts("#pane-failure")[0])
        self.assertEqual(self.browser.texts("#commands code"), [])

    def test_without_a_clock_the_axis_counts_instructions(self):
        trace = timeless()
        first = trace.entries("odd")[0]
        self.open(self.other_viewer(trace.store), view=f"{first}~{first + 10}")
        self.assertEqual(self.browser.texts("#view-status"), ["10 instr. in view"])
        lane = self.browser.box(".lane canvas")
        self.do("drag", (lane["width"] * 0.35, lane["y"] + 20))
        self.assertEqual(self.state()["at"].split(":")[1], str(first + 3))

    def test_search_visits_every_thread(self):
        store = threads().store
        expected = [f"{row['thread']}:{row['index']}"
                    for row in rows("find", store, "start_thread")]
        self.assertGreater(len(expected), 1)
        self.open(self.other_viewer(store), pane="sql")
        self.search("start_thread")
        for position in expected:
            self.assertEqual(self.state()["from"], position)
            self.press("n")
        self.assertIn("not in the trace after", self.browser.texts("#message")[0])

    def test_an_estimate_comes_first_and_what_is_out_of_date_is_cancelled(self):
        viewer = self.other_viewer(workload_store("threads"))
        self.open(viewer, pane="sql")
        self.browser.value("""{
            const send = fetch, released = new Promise(release => window.release = release);
            window.held = [];
            window.fetch = (url, options) => !url.startsWith("ask/tree") ? send(url, options)
                : held.push(options.signal) && released.then(() => send(url, options));
        }""")
        for count, button in enumerate([("#tab-flame",), (".switch button", "Inverted")], 1):
            self.browser.click(*button)
            self.browser.wait_for(f"held.length === {count} && "
                                  "document.querySelector('.estimated .frame:not(.root)')")
            self.assertIn("Estimate", self.browser.texts("#pane-mark")[0])
            self.assertEqual(self.browser.texts("#commands code"), [])
        self.assertEqual(self.browser.value("held.map(signal => signal.aborted)"), [True, False])
        self.do("value", "release()")
        (info,) = rows("info", viewer.store)
        self.assertEqual(self.browser.texts("#pane-mark, .frame.root"),
                         ["", f"Everything · {info['instructions']:,} instructions"])

    def test_a_base_colours_what_changed(self):
        trace, part = repeats(), scratch() / "part.tracedb"
        tracedb("index", trace.store, "--to", trace.calls_of("nested")[0].index + 9000, "-o", part)
        for store, base, change in (trace.store, part, "grew"), (part, trace.store, "shrank"):
            self.open(self.other_viewer(store, "--base", base))
            self.assertIn("nested", self.browser.texts(f".frame.{change}"))
            self.assertIn("usual", self.browser.texts(".frame.same"))

    def test_hostile_names_stay_text(self):
        name = HOSTILE_NAMES["usual"]
        self.open(self.other_viewer(hostile_store()))
        self.do("click", ".frame", name)
        for key in "234":
            self.press(key)
        self.search(HOSTILE_NAMES["nested"])
        self.press("3")
        self.assertEqual(self.browser.texts(f"{PANE} h2"), [HOSTILE_NAMES["nested"]])
        words = shlex.split(self.browser.texts("#commands code")[0])
        self.assertEqual(words[-2:], ["--", HOSTILE_NAMES["nested"]])
        tracedb(*words[1:])
        self.assertIn(name, self.browser.texts("tr.function td"))
        self.assertEqual(len(self.browser.texts("img, script")), 1)

    def test_a_narrow_screen_does_not_overflow(self):
        self.browser.resize(400, 800)
        self.addCleanup(self.browser.resize, 1200, 900)
        self.open()
        self.search("rebuild")
        for key in "1234567":
            self.press(key)
            self.assertEqual(self.browser.value(
                f"[...document.querySelectorAll('header, #view-bar, footer, {PANE}')]"
                ".filter(part => part.scrollWidth > 400).map(part => part.textContent)"), [])
