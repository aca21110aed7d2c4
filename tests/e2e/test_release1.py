"""The two promises: release 1's stores, questions and C program, against its own answers."""
import json
import lzma
import re
import subprocess
import unittest

from support import TESTS, build_client, index, rows, scratch, tracedb

KEPT = TESTS / "stores/release1"
NAMES = "threads", "gaps", "etm", "partial", "notes", "slice"
# Results that release 1 had wrong, by store and command.
CORRECTED = {
    ("gaps", "functions"): {"self_ns", "total_ns"},  # it charged functions with the time of gaps
    # It gave two resolutions, and a histogram's buckets follow from that.
    **{(name, command): {"resolution_ns", "below"}
       for name in NAMES for command in ("latency", "explain")},
    ("partial", "info"): {"time_resolution_ns"},
}


def kept(name):
    store = scratch() / name
    store.write_bytes(lzma.decompress((KEPT / f"{name}.tracedb.xz").read_bytes()))
    return store, json.loads(lzma.decompress((KEPT / f"{name}.json.xz").read_bytes()))


def like(new, old, left_out):
    """`new` with only the keys that `old` has."""
    if isinstance(new, dict) and isinstance(old, dict):
        return {key: like(new[key], old[key], left_out) for key in old if key not in left_out}
    if isinstance(new, list) and isinstance(old, list) and len(new) == len(old):
        return [like(*pair, left_out) for pair in zip(new, old)]
    return new


class Release1(unittest.TestCase):
    def test_its_commands_answer_as_they_did(self):
        for name in NAMES:
            store, answers = kept(name)
            before = store.read_bytes()
            for (command, *arguments), old in answers["commands"]:
                with self.subTest(store=name, command=[command, *arguments]):
                    new = tracedb(command, name, *arguments, cwd=store.parent).stdout
                    if "--json" in arguments:
                        new, old = ([*map(json.loads, each.splitlines())] for each in (new, old))
                    if "lcov" in arguments:  # its numbers for branches depended on what ran
                        new, old = (re.sub(r"(BRDA:\d+),\d+", r"\1", each) for each in (new, old))
                    left_out = CORRECTED.get((name, command), ())
                    self.assertEqual(like(new, old, left_out), like(old, old, left_out))
            self.assertIn("<html", tracedb("report", store, "-o", "-").stdout)
            self.assertEqual(store.read_bytes(), before)

    def test_its_program_prints_what_it_did(self):
        client = build_client(KEPT / "client.c")
        for name in NAMES:
            store, answers = kept(name)
            self.assertEqual(subprocess.check_output([client, store], text=True), answers["client"])

    def test_its_stores_are_upgraded_without_their_recordings(self):
        for name in set(NAMES) - {"partial"}:
            old, _ = kept(name)
            new = index(old)
            self.assertEqual([rows("info", store)[0]["format_version"] for store in (old, new)],
                             [1, 2])
            for store in old, new:
                tracedb("verify", store, "--deep")
            for command in "insns", "note", "errors", "threads", "functions":
                with self.subTest(store=name, command=command):
                    more = ["--waits"] if command == "functions" else []
                    self.assertCountEqual(rows(command, new), rows(command, old, *more))

    def test_answers_that_need_statements_warn_until_the_lines_are_read_again(self):
        def warnings(store):
            return ["far off" in tracedb(command, store, *words).stderr for command, *words in (
                ["functions"], ["functions", "--inline"], ["export", "--format", "lcov", "-o", "-"],
                ["latency", "--start", "program.c:8", "--stop", "step"])]

        old, folder = TESTS / "stores/format1.tracedb", scratch()
        subprocess.run(["gcc", "-O0", "-g", "-static", "-nostdlib", "-Wl,--build-id,-e,start", "-o",
                        folder / "program", TESTS / "stores/program.c"], check=True)
        part = index(old, "--from", "end-40000")
        for store in old, part, index(part, "--debug-dir", scratch(), cwd=scratch()):
            self.assertEqual(warnings(store), [False, True, True, True])
        for store in TESTS / "stores/format2.tracedb", index(part, "--elf", folder / "program"):
            self.assertEqual(warnings(store), [False] * 4)
            tracedb("verify", store)

    def test_its_stores_take_notes(self):
        store, _ = kept("notes")
        tracedb("note", store, "100:0", "new")
        self.assertCountEqual([note["text"] for note in rows("note", store)],
                              ["new", "a note\nof two lines", "the last"])
        self.assertEqual(rows("info", store)[0]["format_version"], 1)
