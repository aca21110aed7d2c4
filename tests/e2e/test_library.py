"""libtracedb through its public header."""
import bisect
import os
import shutil
import subprocess
import unittest
from pathlib import Path

from oracles import ARM
from manual import code_blocks
from sample import gap_sample, sample
from support import BUILD, ROOT, SANITIZED, TESTS, build_client, scratch, tracedb

INSTRUCTION, BLOCK, CALL = range(3)


class Library(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.walker = build_client(TESTS / "programs/library_walk.c")

    def walks(self, source, seed):
        """The program fails by itself unless each way back mirrors the way there."""
        for line in subprocess.check_output([self.walker, source.store, str(seed)],
                                            text=True).splitlines():
            _, tid, unit, start, *steps = line.split()
            steps = [tuple(map(int, step.split(":"))) for step in steps]
            addresses = source.addresses[int(tid)]
            self.assertEqual([ip for _, ip in steps], [addresses[at] for at, _ in steps])
            yield int(tid), int(unit), int(start), [at for at, _ in steps]

    def test_steps_stop_where_they_should(self):
        source, checked = sample(), set()
        listing = source.disassembly()
        entries = {tid: sorted(at for name in ("leaf", "work") for at in source.entries(name, tid))
                   for tid in source.addresses}
        for tid, unit, start, stops in self.walks(source, 1):
            passed = source.addresses[tid][start:max(stops, default=start)]
            if not stops or not all(source.holds("work", ip) or source.holds("leaf", ip)
                                    or source.holds("main", ip) for ip in passed):
                continue
            checked.add(unit)
            if unit == INSTRUCTION:
                self.assertEqual(stops, list(range(start + 1, start + 1 + len(stops))))
            elif unit == BLOCK:
                self.assertEqual(stops, [at for at, ip in enumerate(passed, start + 1)
                                         if listing[ip][1].startswith(("j", "call", "ret"))])
            else:
                first = bisect.bisect_right(entries[tid], start)
                self.assertEqual(stops, entries[tid][first:first + len(stops)])
        self.assertEqual(checked, {INSTRUCTION, BLOCK, CALL})

    def test_other_traces(self):
        for seed, source in enumerate([sample(ARM), gap_sample()]):
            self.assertEqual(len(list(self.walks(source, seed))), 12 * len(source.addresses))

    def test_the_documented_example_in_c_and_cpp(self):
        source = scratch() / "last.c"
        source.write_text(code_blocks("library.md", "c")["Example"])
        (addresses,) = gap_sample().addresses.values()
        for program in (build_client(source, "gcc", "-std=c11", "-pedantic"),
                        build_client(source, "g++")):
            lines = subprocess.check_output([program, gap_sample().store], text=True).splitlines()
            self.assertEqual([int(line.split()[1], 16) for line in lines if ":" in line.split()[0]],
                             addresses[:-11:-1])
        done = subprocess.run([program, source], capture_output=True, text=True)
        self.assertEqual(done.returncode, 1)
        self.assertIn("not a tracedb store", done.stderr)

    def test_no_decoder_is_linked_and_nothing_else_is_exported(self):
        for name, prefix in ("libtracedb.so", "tracedb_"), ("tracedb_sqlite.so", "sqlite3_ext"):
            self.assertNotRegex(subprocess.check_output(["ldd", BUILD / name], text=True),
                                "libipt|opencsd|libdw")
            exported = subprocess.check_output(["nm", "-Dj", "--defined-only", BUILD / name],
                                               text=True).split()
            self.assertEqual({symbol[:len(prefix)] for symbol in exported}, {prefix})

    @unittest.skipIf(SANITIZED, "left to the run without sanitizers")
    def test_a_build_without_the_indexer_still_answers(self):
        """It has no headers of Python either."""
        folder, packages = scratch(), scratch()
        for place in subprocess.check_output(["pkg-config", "--variable=pc_path", "pkg-config"],
                                             text=True).strip().split(":"):
            for file in Path(place).glob("*.pc"):
                if not file.name.startswith("python"):
                    shutil.copy(file, packages)
        for step in (["-S", ROOT, "-B", folder, "-DTRACEDB_INDEXER=OFF", "-DCMAKE_BUILD_TYPE=None"],
                     ["--build", folder, "--target", "tracedb", "-j", "2"]):
            subprocess.run(["cmake", *step], check=True, stdout=subprocess.DEVNULL,
                           env=os.environ | {"PKG_CONFIG_LIBDIR": str(packages)})
        self.assertFalse((folder / "python").exists())
        program, query = folder / "tracedb", ("stack", gap_sample().store, "end")
        self.assertEqual(subprocess.check_output([program, *query], text=True),
                         tracedb(*query).stdout)
        self.assertNotRegex(subprocess.check_output(["nm", program], text=True), " (pt|ocsd)_")
        refusal = subprocess.run([program, "index"], capture_output=True, text=True)
        self.assertIn("TRACEDB_INDEXER=OFF", refusal.stderr)
        refusal = subprocess.run([program, "export", query[1], "--format", "lcov", "--binary",
                                  program, "-o", "-"], capture_output=True, text=True)
        self.assertIn("TRACEDB_INDEXER=OFF", refusal.stderr)
