"""docs/format.md is enough to read a store, and its example is what the program writes."""
import contextlib
import re
import sqlite3
import subprocess
import unittest

import format_reader
from manual import code_blocks
from oracles import symbols, true_addresses
from support import ROOT, compile_program, index, record, rows, scratch

EXAMPLE = (ROOT / "docs/format.md").read_text().split("\n## An example")[1].split("\n## ")[0]
STREAMS = "Flow", "Places", "Marks", "Time places", "Time steps", "Operations"


def opened(store):
    return contextlib.closing(sqlite3.connect(f"file:{store}?mode=ro", uri=True))


def documented_bytes():
    """By the name in the tables' first column, which is empty in a row that goes on."""
    parts, name = {}, None
    for label, digits in re.findall(r"(?m)^\|([\w ]+)\| `([0-9a-f ]+)` \|", EXAMPLE):
        name = label.strip() or name
        parts[name] = parts.get(name, b"") + bytes.fromhex(digits)
    return parts


class Format(unittest.TestCase):
    def assert_reads(self, store, expected):
        with opened(store) as database:
            code = format_reader.read_code(database)
            for tid, addresses in expected.items():
                found = list(format_reader.addresses(database, code, tid))
                self.assertTrue(found == list(addresses), f"thread {tid} differs")

    def test_the_example(self):
        source = scratch() / "example.s"
        source.write_text(code_blocks("format.md", "text")["An example"])
        program = source.with_suffix("")
        subprocess.run(["gcc", "-static", "-nostdlib", "-o", program, source], check=True)
        folder = record(program, options=["--addresses", "--delay-at", "0x40101b", 2, 1000])
        store, true = index(folder / "perf.data"), true_addresses(folder)
        self.assert_reads(store, true)
        (ran,) = true.values()
        self.assertEqual(set(ran), {int(word, 16) for word in re.findall(r"# (\w+)", EXAMPLE)})

        with opened(store) as database:
            ((payload, operations, blocks, detail),) = database.execute(
                "SELECT payload, stack_ops, blocks, detail"
                " FROM chunk_data, block_pages, detail_pages")
        stored = dict(zip(STREAMS, format_reader.unpack(payload + operations), strict=True))
        for name, blob in ("Blocks", blocks), ("Details", detail):
            stored |= {f"{name} {number}": column
                       for number, column in enumerate(format_reader.columns(blob)) if column}
        self.assertEqual(stored, documented_bytes())
        self.assertTrue(payload.endswith(bytes.fromhex(re.search(r"(?m)^`(.*)`: ", EXAMPLE)[1])))

    def test_threads_with_coroutines_and_gaps(self):
        program = compile_program("long_night.c", "-no-pie", "-pthread")
        names = symbols(program)
        gap = ["--gap", names["gap_starts"].address, names["gap_ends"].address]
        folder = record(program, options=["--addresses", *gap])
        store, true = index(folder / "perf.data"), true_addresses(folder)
        self.assertTrue(rows("errors", store))
        self.assert_reads(store, true)

        tid = max(true, key=lambda tid: len(true[tid]))
        third = len(true[tid]) // 3
        part = index(store, "--thread", tid, "--from", third, "--to", 2 * third, "--no-code")
        self.assert_reads(part, {tid: true[tid][third:2 * third + 1]})

    def test_arm(self):
        program = compile_program("longjmp.c", "-static", cross="aarch64-linux-gnu-")
        folder = record(program, options=["--addresses"])
        self.assert_reads(index(folder / "perf.data"), true_addresses(folder))
