"""`index --embed-source`, and what slices and copies keep of it."""
import contextlib
import shutil
import sqlite3
import subprocess
import unittest

from stores import changed_copy
from support import TESTS, compile_program, index, record, scratch, tracedb

SOURCE = TESTS / "programs/add.c"


def embedded(store):
    """By path, as docs/format.md describes it."""
    with contextlib.closing(sqlite3.connect(store)) as database:
        blobs = [blob for blob, in database.execute("SELECT text FROM source_files")]
    frames = (blob[blob.index(b"\x28\xb5\x2f\xfd"):] for blob in blobs)
    return dict(subprocess.run(["zstd", "-d"], input=frame, capture_output=True, check=True)
                .stdout.split(b"\0", 1) for frame in frames)


class EmbeddedSource(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.checkout = scratch()
        shutil.copy(SOURCE, cls.checkout)
        (cls.checkout / "unused.c").write_text("int unused;\n")
        cls.recording = record(compile_program("add.c", "-g", "-static")) / "perf.data"
        cls.store = index(cls.recording, "--embed-source", cls.checkout)
        cls.expected = {bytes(SOURCE): SOURCE.read_bytes()}

    def test_only_files_that_ran(self):
        self.assertEqual(embedded(self.store), self.expected)
        tracedb("verify", self.store)

    def test_only_on_request(self):
        bare = index(self.recording)
        self.assertEqual(embedded(bare), {})
        self.assertEqual(embedded(index(bare, "--embed-source", self.checkout)), self.expected)

    def test_derived_stores_keep_what_they_need(self):
        for options in [], ["--from", 100], ["--debug-dir", scratch()]:
            self.assertEqual(embedded(index(self.store, *options)), self.expected)
        for options in ["--to", 5], ["--no-lines"], ["--no-code"]:
            self.assertEqual(embedded(index(self.store, *options)), {})

    def test_damage(self):
        damaged = changed_copy(self.store, "UPDATE source_files SET text = substr(text, 1, 40)")
        tracedb("verify", damaged, status=1)
        done = tracedb("index", damaged, "--from", 100, "-o", scratch() / "slice", status=1)
        self.assertIn("a source file fails its check", done.stderr)

    def test_a_wrong_folder(self):
        done = tracedb("index", self.recording, "--embed-source", SOURCE, "-o", scratch() / "a",
                       status=1)
        self.assertIn("is not a folder", done.stderr)
        done = tracedb("index", self.recording, "--embed-source", scratch(), "-o", scratch() / "a")
        self.assertIn("no code that ran", done.stderr)
