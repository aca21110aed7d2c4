"""The viewer's server: its answers, and what it refuses."""
import contextlib
import json
import os
import re
import shutil
import socket
import subprocess
import unittest
import urllib.parse
from pathlib import Path

from support import TESTS, TRACEDB, rows, scratch, tracedb
from test_questions import CASES
from viewer_support import Viewer
from views_support import repeats

NOBODY = 65534
ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) FROM n"


class Server(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.folder = scratch()
        cls.store = shutil.copy(repeats().store, cls.folder)
        cls.other = shutil.copy(repeats().store, cls.folder / "other.tracedb")
        shutil.copy(TESTS / "programs/repeats.c", cls.folder)
        cls.viewer = Viewer(cls.store, "--port", "0", cwd=cls.folder)
        cls.addClassCleanup(cls.viewer.close)

    def test_answers_are_those_of_their_commands(self):
        for question, arguments in [
                ("calls", {"function": "usual", "slowest": 3}), ("stack", {"position": "end"}),
                ("tree", {"merge": 1, "from": 100, "depth": 3}), ("timeline", {"bins": 9}),
                ("verify", {}),
                ("sql", {"query": "-- first\nSELECT count FROM latency('usual')"})]:
            answer = self.viewer.ask(question, arguments)
            program, *words = answer["command"]
            self.assertEqual((program, words[0]), ("tracedb", question))
            self.assertTrue(answer["rows"])
            printed = tracedb(question, "--json", *words[1:]).stdout.splitlines()
            self.assertEqual(answer["rows"], list(map(json.loads, printed)))

    def test_large_numbers_and_long_answers(self):
        answer = self.viewer.ask("sql", {"query": "SELECT (1 << 53) - 1 AS a, (1 << 53) + 1 AS b "
                                                  "FROM instructions", "max-rows": 2})
        self.assertEqual(answer["rows"], [{"a": 2**53 - 1, "b": str(2**53 + 1)}] * 2)
        self.assertTrue(answer["truncated"])

    def test_it_listens_on_loopback_only(self):
        listening = [line.split()[1] for table in ("tcp", "tcp6")
                     if (path := Path("/proc/net", table)).exists()
                     for line in path.read_text().splitlines()[1:] if line.split()[3] == "0A"]
        port = f":{self.viewer.address.port:04X}"
        self.assertEqual([at for at in listening if at.endswith(port)], ["0100007F" + port])

    def test_the_token_the_host_and_the_origin(self):
        viewer, own = self.viewer, self.viewer.address.path
        self.assertRegex(own, "^/[0-9a-f]{32}/$")
        self.assertEqual(viewer.request(own, Origin=f"http://{viewer.address.netloc}")[0], 200)
        self.assertEqual(viewer.request(own, Host=f"localhost:{viewer.address.port}")[0], 200)
        for path in "/", "/ask/info", f"/{'0' * 32}/", own[:-2] + "/", own[:-1] + "0/":
            self.assertEqual(viewer.request(path)[0], 403, path)
        for headers in ({"Host": f"example.test:{viewer.address.port}"}, {"Host": "127.0.0.1"},
                        {"Origin": "http://example.test"}, {"Origin": "null"},
                        {"Origin": "http://127.0.0.1:1"}):
            for path in own, own + "ask/info":
                self.assertEqual(viewer.request(path, **headers)[0], 403, headers)

    def test_no_other_file_is_served(self):
        for path in "repeats.c", "../repeats.c", "%2e%2e/repeats.c", f"/{self.store}":
            self.assertEqual(self.viewer.request(self.viewer.address.path + path)[0], 404)
        for command in "export", "report", "index", "view", "note":
            self.assertIn("no question", self.viewer.ask(command, {"output": "x"})["error"])

    def test_source_comes_only_from_the_servers_own_folder(self):
        def texts(viewer):
            return [{row["text"] for row in viewer.ask(*asked)["rows"]} for asked in (
                ("annotate", {"function": "odd"}),
                ("sql", {"query": "SELECT text FROM annotate('odd')"}))]

        self.assertEqual(texts(self.viewer), [{None}] * 2)
        with_source = Viewer(self.store, "--source", self.folder)
        self.addCleanup(with_source.close)
        for found in texts(with_source):
            self.assertIn("    sink = 0; /* odd */", found)
        self.assertNotEqual(with_source.address.path, self.viewer.address.path)

    def test_no_question_takes_a_path(self):
        paths = 0
        for command, table in {case[:2] for case in CASES}:
            usage = tracedb(command, "--help").stdout
            names = re.findall(r"--([\w-]+) (?:DIR|FILE|STORE|OLD|NEW)  ", usage)
            for name in names + ["new"] * (" NEW" in usage.splitlines()[0]):
                paths += 1
                function = " AND with_function = 'odd'" * (command == "annotate")
                query = f"SELECT * FROM {table} WHERE \"{name}\" = '{self.other}'{function}"
                for asked in (command, {name: self.other}), ("sql", {"query": query}):
                    self.assertIn("names a file", self.viewer.ask(*asked)["error"], asked)
        self.assertGreaterEqual(paths, 2)
        self.assertIn("names a file", self.viewer.ask(
            "note", {"store": self.other, "position": 5, "text": "x"}, "POST")["error"])

    def test_sql_only_selects(self):
        before = {path: path.read_bytes() for path in self.folder.iterdir()}
        for query in (f"ATTACH '{self.other}' AS other", "ATTACH 'made' AS made",
                      "VACUUM INTO 'copy'", "COMMIT; VACUUM INTO 'copy'",
                      "SELECT load_extension('./absent')", "DELETE FROM notes",
                      "PRAGMA temp_store_directory = '.'", "PRAGMA journal_mode = WAL",
                      "PRAGMA writable_schema = 1", "UPDATE sqlite_master SET sql = ''",
                      "CREATE TEMP TABLE t(a)"):
            self.assertIn("error", self.viewer.ask("sql", {"query": query}), query)
        self.assertEqual({path: path.read_bytes() for path in self.folder.iterdir()}, before)
        self.assertIn({"name": "function"}, self.viewer.ask(
            "sql", {"query": "SELECT name FROM pragma_table_info('calls')"})["rows"])

    def test_notes_from_the_page_and_from_elsewhere(self):
        (note,) = self.viewer.ask("note", {"position": 5, "text": "a & b"}, "POST")["rows"]
        tracedb("note", self.store, 6, "from a shell")
        self.assertEqual([row["text"] for row in self.viewer.ask("notes")["rows"]],
                         ["a & b", "from a shell"])
        self.viewer.ask("note", {"remove": note["id"]}, "POST")
        self.assertEqual([row["index"] for row in rows("notes", self.store)], [6])

    def test_closing_a_connection_cancels_and_so_does_stopping(self):
        viewer = Viewer(self.store)
        self.addCleanup(viewer.close)
        for closes in True, False:
            connection = viewer.connect()
            connection.request("GET", viewer.path_of("sql", {"query": ENDLESS}))
            self.assertEqual(viewer.ask("info")["rows"][0]["threads"], 1)
            self.addCleanup(connection.close)
            if closes:
                connection.sock.shutdown(socket.SHUT_WR)
                self.assertNotIn(b"count", connection.sock.makefile("rb").read())
        viewer.process.terminate()
        viewer.process.wait(60)

    def test_the_browsers_url_leads_only_its_own_user_to_the_token(self):
        folder = scratch()
        os.mkfifo(folder / "opened")
        (folder / "browser").write_text(f'#!/bin/sh\necho "$1" > {folder}/opened\n')
        (folder / "browser").chmod(0o755)
        viewer = Viewer(self.store, browser=folder / "browser")
        self.addCleanup(viewer.close)
        opened = urllib.parse.urlsplit((folder / "opened").read_text().strip())
        self.assertEqual(opened.netloc, viewer.address.netloc)
        self.assertNotEqual(opened.path, viewer.address.path)

        def answer(path, user=os.geteuid()):
            with contextlib.closing(viewer.connect()) as connection:
                own = os.geteuid()
                os.seteuid(user)
                try:
                    connection.sock = socket.socket()
                finally:
                    os.seteuid(own)
                connection.sock.connect((opened.hostname, opened.port))
                connection.request("GET", path)
                response = connection.getresponse()
                return response.status, response.getheader("Location")

        for path in opened.path, opened.path + "ask/info":
            self.assertEqual(answer(path), (303, viewer.address.path))
        self.assertEqual(viewer.request(opened.path, Origin="http://example.test")[0], 403)
        if os.geteuid() == 0:  # only root can make a socket of another user
            self.assertEqual(answer(opened.path, NOBODY), (403, None))

    def test_what_keeps_it_from_starting(self):
        for options, status in [(("--port", self.viewer.address.port), 1), (("--port", 70000), 2),
                                (("--base", "absent"), 1), (("--source", "absent"), 1)]:
            self.assertEqual(tracedb("view", self.store, *options, status=status).stdout, "")

    def test_other_commands_do_not_load_the_http_library(self):
        self.assertNotIn("microhttpd", subprocess.check_output(["ldd", TRACEDB], text=True))
