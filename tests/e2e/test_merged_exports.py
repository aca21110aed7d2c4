"""One file from several stores, against what other tools make of the separate files."""
import collections
import functools
import os
import re
import resource
import shutil
import subprocess
import unittest

from optimised_support import FIXED, PIE, SOURCE, export, run, tool
from support import (SANITIZED, TESTS, TRACEDB, compile_program, index, record, rows, scratch,
                     tracedb)
from test_coverage import parse
from test_profiles import annotate, by_function, pprof

KNOWN_BUILD_ID = "-Wl,--build-id=0x" + "0123" * 10
SUFFIXES = re.compile(r"\.(isra|constprop|cold)\.\d+|(?<=\.part)\.\d+")


@functools.cache
def one_build():
    """A run, and the later part of it."""
    store = run(PIE).store
    return store, index(store, "--from", len(run(PIE).path) * 9 // 10)


def two_builds():
    return *one_build(), run(FIXED).store


@functools.cache
def versions():
    """Two releases of a library, with other names for its file and its function."""
    stores, source = [], TESTS / "programs/versioned.c"
    for library, symbol, strip in (("libwork.so.1", "work.isra.0", []),
                                   ("libwork-2.1.so", "work.constprop.1", []),
                                   ("libwork.so.1", "first", ["-s"]),
                                   ("libwork.so.1", "second", ["-s", KNOWN_BUILD_ID])):
        folder = scratch()
        tool("gcc", "-O1", "-shared", "-fPIC", f'-DWORK="{symbol}"', *strip, source, "-o",
             folder / library)
        tool("gcc", source, folder / library, "-o", folder / "program")
        stores.append(index(record(folder / "program") / "perf.data"))
    return stores


def merged(stores, form, *options, status=0):
    path = scratch() / form
    return path, tracedb("export", *stores, "--format", form, "-o", path, *options,
                         status=status).stderr


def weights(*paths):
    """Of the lines that end in a number, by the rest of the line."""
    sums = collections.Counter()
    for path in paths:
        for key, number in re.findall(r"(?m)^(.+?[ :])(\d+)(?: 0)?$", path.read_text()):
            sums[SUFFIXES.sub("", key)] += int(number)
    return sums


def branch_weights(*paths):
    sums = collections.Counter()
    for path in paths:
        for key, number in re.findall(r"(?m)^([BF] \w+ \w+|\w+->?\w+)[ :](\d+)",
                                      path.read_text()):
            sums[key] += int(number)
    return sums


def without_suffixes(costs):
    sums = collections.Counter()
    for name, cost in costs.items():
        sums[SUFFIXES.sub("", name)] += cost
    return +sums


class Formats(unittest.TestCase):
    def test_lcov_is_what_lcov_adds_up(self):
        for more in [], ["--binary", run(PIE).program]:
            options, added = ["--source", SOURCE.parent, *more], scratch() / "added"
            tool("lcov", "--rc", "lcov_branch_coverage=1", "-o", added,
                 *(f"--add-tracefile={export(store, 'lcov', *options)}" for store in one_build()))
            found = parse(merged(one_build(), "lcov", *options)[0])
            self.assertEqual(found, parse(added))
            self.assertTrue(all(found))

    def test_lcov_of_another_build_has_its_lines_but_not_its_branches(self):
        stores, options = (run(PIE).store, run(FIXED).store), ["--source", SOURCE.parent]
        first, second = (parse(export(store, "lcov", *options)) for store in stores)
        path, notices = merged(stores, "lcov", *options)
        lines = collections.Counter(first.lines)
        lines.update(second.lines)
        self.assertEqual(parse(path).lines, lines)
        self.assertEqual(parse(path).branches, second.branches | first.branches)
        self.assertIn("left out branches of 1 store", notices)

    def test_pprof_is_what_pprof_adds_up(self):
        *separate, last = (export(store, "pprof") for store in two_builds())
        path, _ = merged(two_builds(), "pprof")
        for options in ["-lines"], ["-sample_index=time", "-unit=ns"]:
            found, expected = pprof(path, *options), pprof(last, *options, *separate)
            for column in 0, 1:
                self.assertEqual(*(without_suffixes({name: both[column] for name, both
                                                     in table.items()})
                                   for table in (found, expected)))

    def test_folded_and_callgrind_are_the_sums(self):
        for options in [], ["--weight", "time", "--inline", "--depth", 5]:
            path, _ = merged(two_builds(), "folded", *options)
            separate = [export(store, "folded", *options) for store in two_builds()]
            self.assertEqual(weights(path), weights(*separate))
            self.assertEqual(len(weights(path)), len(path.read_text().splitlines()))
        expected = collections.Counter()
        for store in two_builds():
            expected += by_function(annotate(export(store, "callgrind")))
        self.assertEqual(by_function(annotate(merged(two_builds(), "callgrind")[0])),
                         without_suffixes(expected))

    def test_addresses_add_up_only_within_one_build(self):
        for form, options in ("autofdo", []), ("profgen", []), \
                             ("bolt", ["--binary", run(PIE).program]):
            path, notices = merged(two_builds(), form, *options)
            self.assertEqual(branch_weights(path),
                             branch_weights(*(export(store, form) for store in one_build())))
            self.assertGreater(len(branch_weights(path)), 20)
            self.assertRegex(notices, "1 of the 3 stores has nothing.*build")


class Matching(unittest.TestCase):
    def test_a_versioned_library_and_suffixes(self):
        stores = versions()[:2]
        (cost,) = {row["self_instructions"] for store in stores for row in rows("functions", store)
                   if row["function"].startswith("work.")}
        self.assertEqual([(row["function"], row["self_instructions"], row["stores"])
                          for row in rows("functions", *stores, "--merge")
                          if row["function"].startswith("work")], [("work", 2 * cost, 2)])
        modules = rows("functions", *stores, "--merge", "--by", "module")
        self.assertEqual([row["stores"] for row in modules if "libwork" in row["module"]], [2])
        self.assertEqual(pprof(merged(stores, "pprof")[0])["work"], (2 * cost, 2 * cost))
        self.assertRegex(annotate(merged(stores, "callgrind")[0]), rf"(?m)^ *{2 * cost} .*:work ")

    def test_a_slice_lacks_the_modules_that_did_not_run_in_it(self):
        # With lazy binding, whichever thread is first to call a function also runs the loader.
        folder = record(compile_program("busy_threads.c", "-O1", "-g", "-pthread", "-Wl,-z,now"))
        whole = index(folder / "perf.data")
        part = index(whole, "--thread", rows("threads", whole)[-1]["thread"])
        ids = [row["id"] for row in rows("sql", part, "SELECT id FROM modules")]
        self.assertGreater(max(ids), len(ids))

        def by_module(*words):
            return collections.Counter({row["module"]: row["self_instructions"]
                                        for row in rows("functions", *words, "--by", "module")})

        own = by_module(part)
        for stores in (part, whole), (whole, part):
            self.assertEqual(by_module(*stores, "--merge"), own + by_module(whole))
        self.assertEqual(sum(flat for flat, _ in pprof(export(part, "pprof")).values()),
                         own.total())
        self.assertCountEqual(re.findall(r"(?m)^c?ob=\(\d+\) (.*)", export(
            part, "callgrind").read_text()), own)
        self.assertTrue(parse(export(part, "lcov")).lines)

    def test_a_function_without_a_name_matches_only_in_its_build(self):
        first, second = versions()[2:]
        again = shutil.copy(first, scratch())
        found = [(row["function"].partition("@")[2][:4], row["stores"])
                 for row in rows("functions", first, second, again, "--merge")
                 if row["function"].startswith("libwork") and row["self_instructions"] > 1000]
        self.assertEqual(found, [("", 2), ("0123", 1)])


class Stores(unittest.TestCase):
    def test_a_damaged_store_is_skipped(self):
        damaged = scratch() / "damaged.tracedb"
        damaged.write_bytes(one_build()[0].read_bytes()[:50000])
        path, notices = merged([damaged, *one_build()], "folded", status=1)
        self.assertEqual(path.read_text(), merged(one_build(), "folded")[0].read_text())
        self.assertRegex(notices, r"(?s)damaged.tracedb.*1 of the 3 stores failed")

    def test_refusals_come_first_and_leave_nothing(self):
        for form in "chrome", "perfetto":
            path, notices = merged(one_build(), form, status=2)
            self.assertIn("is of one store", notices)
            self.assertEqual(list(path.parent.iterdir()), [])
        done = tracedb("export", "absent", "absent too", "--format", "lcov", "-o",
                       scratch() / "no/folder", status=1)
        self.assertRegex(done.stderr, r"\A.*cannot write.*\n\Z")

    def test_a_thousand_stores_need_few_files(self):
        folder, count = scratch(), 100 if SANITIZED else 1000
        store = index(run(PIE).store, "--from", len(run(PIE).path) - 300)
        for number in range(count):
            shutil.copy(store, folder / f"{number}.tracedb")
        done = subprocess.run(
            [TRACEDB, "export", folder, "--format", "callgrind", "-o", "-", "-j", "4"], text=True,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (16, 16)),
            capture_output=True, env={**os.environ, "ASAN_OPTIONS": "detect_leaks=0"})
        self.assertIn(f"summary: {300 * count}\n", done.stdout, done.stderr)
        shutil.rmtree(folder)
