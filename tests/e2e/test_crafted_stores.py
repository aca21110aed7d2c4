"""Stores with impossible contents under right checksums, such as the fuzz targets have made."""
import contextlib
import ctypes
import shutil
import sqlite3
import struct
import unittest

from support import TESTS, rows, scratch, tracedb

XXH3 = ctypes.CDLL("libxxhash.so.0").XXH3_64bits_withSeed
XXH3.argtypes, XXH3.restype = [ctypes.c_char_p, ctypes.c_size_t, ctypes.c_uint64], ctypes.c_uint64
# As docs/format.md has them.
CHECKSUMS = """
    UPDATE chunks SET checksum = (
        SELECT hash(63, id, thread_id, ordinal, first_index, instructions, first_tsc, last_tsc,
                    events, ifnull(frame_id, 0), payload, stack_ops)
        FROM chunk_data WHERE id = chunks.id);
    UPDATE frames SET checksum = hash(
        31, id, ifnull(parent_id, 0), flags, return_address, thread_id, function_id, first_index,
        first_index + span, ns, duration_ns, instructions);
    UPDATE function_names SET checksum = hash(31, id, module_id, offset, role, CAST(name AS BLOB))
"""


def row_hash(bits, *values):
    blobs = [value for value in values if isinstance(value, bytes)]
    words = [-1 if value is None else value for value in values[:len(values) - len(blobs)]]
    result = 0
    for part in struct.pack(f"<{len(words)}q", *words), *blobs:
        result = XXH3(part, len(part), result)
    return result >> 64 - bits


def crafted(changes):
    store = shutil.copy(TESTS / "stores/format2.tracedb", scratch())
    with contextlib.closing(sqlite3.connect(store)) as database:
        database.create_function("hash", -1, row_hash)
        database.executescript(f"{changes}; {CHECKSUMS}")
    return store


class Crafted(unittest.TestCase):
    def check_refused(self, changes, problem, *commands):
        store = crafted(changes)
        for command in commands:
            with self.subTest(changes=changes, command=command):
                question, *arguments = command.split()
                self.assertIn(problem, tracedb(question, store, *arguments, status=1).stderr)

    def test_the_checksums_are_right(self):
        self.assertEqual(tracedb("verify", crafted("")).stderr, "")

    def test_a_stack_that_contains_itself(self):
        for parent in 1, 2:
            self.check_refused(f"UPDATE frames SET parent_id = {parent} WHERE id = 1",
                               "is its own caller", "stack 2100000",
                               "timeline --estimate-above 1", "calls round_of_steps --under start")

    def test_a_function_with_a_reserved_id(self):
        for number in 0, 2**32 - 1, 2**32:
            self.check_refused(f"UPDATE function_names SET id = {number} WHERE name = 'step'",
                               "is damaged", "explain step", "latency step")

    def test_a_call_that_is_open_before_it_starts(self):
        store = crafted("UPDATE frames SET ns = ns + 3000000, duration_ns = 1500000 WHERE id = 2")
        items = rows("timeline", store, "--estimate-above", 1, "--bins", 9)
        densities = [share for item in items for share in item.get("density") or []]
        self.assertTrue(densities)
        self.assertLessEqual(max(densities), 100)
