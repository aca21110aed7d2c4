"""What editors send to `tracedb debug`: orders of requests, paths, interruptions and bad input."""
import functools
import json
import re
import shutil
import subprocess
import unittest

from debug_support import Editor, Refused, exchange, framed, launch, requests
from support import ROOT, TESTS, index, record, rows, scratch

TEXT = (TESTS / "programs/stepped.c").read_text()
LOOP = next(number for number, text in enumerate(TEXT.splitlines(), 1) if "/* loop */" in text)


def checkout(text=TEXT, name="src/stepped.c"):
    path = scratch() / name
    path.parent.mkdir()
    path.write_text(text)
    return path


@functools.cache
def stores():
    """Without and with the source. The folder that it was built in is gone."""
    source = checkout()
    program = source.parents[1] / "stepped"
    subprocess.run(["gcc", "-g", "-DROUNDS=3", source, "-o", program], check=True)
    data = record(program) / "perf.data"
    made = index(data), index(data, "--embed-source", source.parents[1])
    shutil.rmtree(source.parents[1])
    return made


def opening():
    return [("initialize", {}), ("launch", {"store": stores()[0]}), ("configurationDone", {})]


def outline(messages):
    return [message.get("command") or message["event"] for message in messages
            if message.get("event") != "output"]


class Start(unittest.TestCase):
    def test_the_test_clients_own_scenario(self):
        Editor().ask("hitBreakpoint", launch={"store": stores()[0], "stopOnEntry": False},
                     location={"path": checkout(), "line": LOOP})

    def test_breakpoints_and_configuration_before_the_launch(self):
        editor = Editor()
        editor.ask("initialize", "initialized", adapterID="tracedb")
        early, = editor.break_at(checkout(), LOOP)
        self.assertEqual((early["verified"], early["reason"]), (False, "pending"))
        editor.ask("setExceptionBreakpoints", filters=[])
        editor.ask("configurationDone")
        editor.ask("launch", "stopped", store=stores()[0].name, cwd=stores()[0].parent)
        changed, = (body["breakpoint"] for body in editor.bodies("breakpoint"))
        self.assertEqual((changed["id"], changed["verified"], editor.stop["reason"],
                          editor.index()),
                         (early["id"], True, "entry", 0))
        editor.move("continue")
        self.assertEqual(editor.lines()[0], ("plain", LOOP))
        editor.ask("terminate", "terminated")

    def test_the_store_on_the_command_line(self):
        messages, _ = exchange(requests(
            ("initialize", {}), ("setFunctionBreakpoints", {"breakpoints": [{"name": "leaf"}]}),
            ("launch", {"position": 5}), ("configurationDone", {}), ("disconnect", {}),
            ("threads", {})), stores()[0])
        self.assertEqual(outline(messages),
                         ["initialize", "initialized", "setFunctionBreakpoints", "launch",
                          "breakpoint", "configurationDone", "stopped",
                          "disconnect"])
        self.assertTrue(messages[2]["body"]["breakpoints"][0]["verified"])
        self.assertEqual([message["seq"] for message in messages],
                         list(range(1, len(messages) + 1)))

    def test_a_failed_launch_says_why_and_can_be_repeated(self):
        editor = Editor()
        editor.ask("initialize", adapterID="tracedb")
        editor.break_in("leaf")
        for arguments, reason in [({}, '"store"'), ({"store": "absent"}, "absent"),
                                  ({"store": stores()[0], "position": "1e99"}, "not a position"),
                                  ({"store": stores()[0], "source": "/absent"}, "/absent")]:
            with self.assertRaisesRegex(Refused, reason):
                editor.ask("launch", **arguments)
        with self.assertRaisesRegex(Refused, "needs a launch"):
            editor.ask("next", threadId=1)
        editor.ask("launch", store=stores()[0], stopOnEntry=False)
        editor.ask("configurationDone", "stopped")
        self.assertEqual(editor.lines()[0][0], "leaf")

    def test_lines_and_columns_from_zero(self):
        editor = launch(stores()[0], initialize={"linesStartAt1": False, "columnsStartAt1": False})
        self.assertEqual(editor.break_at(checkout(), LOOP - 1)[0]["line"], LOOP - 1)
        editor.move("continue")
        self.assertEqual((editor.lines()[0], editor.stack()[0]["column"]), (("plain", LOOP - 1), 0))
        self.assertEqual(rows("stack", stores()[0], editor.index())[0]["line"], LOOP)

    def test_a_store_of_format_1(self):
        store = TESTS / "stores/format1.tracedb"
        busiest = max(rows("functions", store), key=lambda row: row["entries"])["function"]
        second = rows("find", store, busiest, "--count", 2)[1]
        for set_one in (lambda editor: editor.break_in(busiest, hitCondition="2"),
                        lambda editor: editor.break_on(int(second["ip"], 16), hitCondition="2")):
            editor = launch(store, stopAtGaps=False)
            set_one(editor)
            self.assertEqual(editor.move("continue"), second["index"])
        warnings = [[body["output"] for body in launch(each).bodies("output")
                     if "lines are of format 1" in body["output"]] for each in (store, stores()[0])]
        self.assertEqual(list(map(len, warnings)), [1, 0])

    def test_the_documented_set_up_for_vs_code(self):
        manifest, configurations = map(json.loads, re.findall(
            r"(?s)```json\n(.*?)```", (ROOT / "docs/debugger.md").read_text()))
        debugger, = manifest["contributes"]["debuggers"]
        configuration, = configurations["configurations"]
        self.assertEqual((debugger["args"], debugger["type"]), (["debug"], configuration["type"]))
        folder = checkout().parents[1]
        shutil.copy(stores()[0], folder / "app.tracedb")
        editor = launch(**json.loads(json.dumps(configuration).replace("${workspaceFolder}",
                                                                       str(folder))),
                        position="plain+0x0")
        self.assertEqual(editor.stack()[0]["source"]["path"], str(folder / "src/stepped.c"))


class Sources(unittest.TestCase):
    def source(self, store, **arguments):
        self.editor = launch(store, "plain+0x0", **arguments)
        return self.editor.stack()[0]["source"]

    def test_a_checkout_elsewhere(self):
        path = checkout()
        for arguments in {"source": path.parents[1]}, {"cwd": path.parents[1]}:
            self.assertEqual(self.source(stores()[0], **arguments),
                             {"name": path.name, "path": str(path)})
        twin = path.parents[1] / path.name
        twin.write_text(TEXT)
        self.assertEqual([self.editor.break_at(each, LOOP)[0]["verified"] for each in (twin, path)],
                         [False, True])

    def test_a_breakpoint_tells_where_the_file_is_and_how_the_editor_spells_it(self):
        self.assertEqual(self.source(stores()[0])["presentationHint"], "deemphasize")
        link = scratch() / "link"
        link.symlink_to(checkout().parent)
        self.editor.break_at(link / "stepped.c", LOOP)
        self.editor.move("continue")
        self.assertEqual(self.editor.stack()[0]["source"]["path"], str(link / "stepped.c"))

    def test_embedded_source(self):
        source = self.source(stores()[1])
        self.assertEqual(self.editor.ask("source", source=source,
                                         sourceReference=source["sourceReference"]),
                         {"content": TEXT})
        self.editor.ask("setBreakpoints", source=source, lines=[LOOP])
        self.editor.move("continue")
        self.assertEqual(self.editor.lines()[0], ("plain", LOOP))

    def test_the_embedded_text_takes_the_place_of_an_edited_file(self):
        self.assertNotIn("sourceReference", self.source(stores()[1], source=checkout().parent))
        edited = checkout("\n" + TEXT)
        self.assertIn("sourceReference", self.source(stores()[1], source=edited.parent))
        self.assertIn("differs", self.editor.break_at(edited, LOOP)[0]["message"])


class Interruptions(unittest.TestCase):
    """The requests arrive together, so that the later ones come while the first runs."""

    def after_opening(self, *more):
        breakpoints = ("setFunctionBreakpoints", {"breakpoints": [{"name": "host"}]})
        messages, _ = exchange(requests(*more, first=5),
                               until_stopped=requests(breakpoints, *opening()))
        return [message for message in messages if message.get("event") != "output"]

    def test_pause(self):
        messages = self.after_opening(("continue", {"threadId": 1}), ("threads", {}),
                                      ("pause", {"threadId": 1}),
                                      ("evaluate", {"expression": "+0"}),
                                      ("continue", {"threadId": 1}))
        self.assertEqual(outline(messages)[:5],
                         ["continue", "threads", "pause", "stopped", "evaluate"])
        self.assertEqual([messages[3]["body"]["reason"], messages[-1]["body"]["reason"]],
                         ["pause", "function breakpoint"])
        self.assertTrue(messages[4]["body"]["result"].endswith(":0"))

    def test_cancel(self):
        messages = self.after_opening(("continue", {"threadId": 1}), ("next", {"threadId": 1}),
                                      ("cancel", {"requestId": 6}), ("cancel", {"requestId": 5}))
        self.assertEqual(outline(messages), ["continue", "cancel", "cancel", "stopped", "next"])
        self.assertEqual((messages[3]["body"]["reason"], messages[4]["success"],
                          messages[4]["message"]), ("pause", False, "cancelled"))


class BadInput(unittest.TestCase):
    def test_a_bad_message_is_reported_and_the_session_goes_on(self):
        for body in (b"", b"{", b"null", b"[1]", b"\xff\0", b"[" * 100000, b'{"type": "request"}',
                     b'{"type": "request", "seq": 1, "command": 5}'):
            messages, _ = exchange(framed(body) + requests(("threads", {})))
            self.assertRegex(messages[0]["body"]["output"], "not JSON|not a request")
            self.assertEqual(outline(messages), ["threads"])

    def test_a_bad_header_ends_the_session(self):
        for data, reason in [(b"Content-Length: 99999999999999999999999\r\n\r\n", "longer than"),
                             (b"Content-Length: 2000000\r\n\r\n", "longer than"),
                             (b"Content-Length: -1\r\n\r\n", "no valid"), (b"\r\n\r\n", "no valid"),
                             (b"x" * 9000, "no end"), (framed(b"{}")[:-1], "ends inside")]:
            messages, error = exchange(requests(("threads", {})) + data, status=1)
            self.assertIn(reason, error)
            self.assertEqual(outline(messages), ["threads"])

    def test_other_header_fields_and_spellings(self):
        data = requests(("threads", {})).replace(b"Content-Length: ", b"X: y\r\ncontent-length:")
        self.assertEqual(outline(exchange(data)[0]), ["threads"])

    def test_wrong_arguments_are_refused(self):
        wrong = [("stackTrace", {"threadId": 99}), ("next", {"threadId": -2**63}),
                 ("scopes", {"frameId": 1}),
                 ("variables", None), ("setBreakpoints", {"source": 1}),
                 ("source", {"sourceReference": 2**40}),
                 ("disassemble", {"memoryReference": "0x1", "instructionCount": 2**40}),
                 ("disassemble", {"memoryReference": [], "instructionCount": 1}), ("evaluate", {}),
                 ("setFunctionBreakpoints", {"breakpoints": [1] * 2000}), ("readMemory", {}),
                 ("launch", {})]
        messages, _ = exchange(requests(*opening(), *wrong))
        self.assertEqual([(message["command"], message["success"], bool(message["message"]))
                          for message in messages[-len(wrong):]],
                         [(command, False, True) for command, _ in wrong])
