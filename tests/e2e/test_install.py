"""Installing the last commit from a clone and from a .deb, and using what was installed."""
import json
import os
import re
import shlex
import shutil
import sys
import unittest

from binaries import tool
from manual import broken_links
from support import ROOT, SANITIZED, TESTS, scratch, truth, workload
from viewer_support import Viewer

CONSUMER = TESTS / "programs/consumer"
COMPLETE = """source "$1"; shift; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
              _tracedb "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}" """
PYTHON = """import sys, tracedb
print(tracedb.index(sys.argv[1], "made.tracedb").info().one()["instructions"])"""


# It makes a build of its own.
@unittest.skipIf(SANITIZED, "left to the run without sanitizers")
@unittest.skipUnless((ROOT / ".git").exists(), "not a git checkout")
class Install(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        folder = scratch()
        clone = folder / "a clone"
        build = clone / "build"
        tool("git", "clone", "--depth=1", ROOT.as_uri(), clone)
        tool("cmake", "-S", clone, "-B", build, "-G", "Ninja", "-DCMAKE_BUILD_TYPE=None")
        tool("cmake", "--build", build, timeout=900)
        tool("cmake", "--install", build, "--prefix", folder / "first")
        tool("cpack", "-B", folder, cwd=build)
        shutil.rmtree(clone)
        cls.prefix = (folder / "first").rename(folder / "moved")
        cls.program = cls.prefix / "bin/tracedb"
        cls.package, = folder.glob("*.deb")
        cls.commands = re.findall(r"^  ([a-z]\S*)", tool(cls.program, "--help"), re.MULTILINE)

    def check_use(self, prefix):
        folder, recording = scratch(), workload("small")
        expected = truth(recording)["threads"][0]["instructions"]
        program, store = prefix / "bin/tracedb", folder / "small.tracedb"
        libraries = next(prefix.rglob("libtracedb.so")).parent
        tool(program, "index", recording / "perf.data", "-o", store, cwd=folder)
        self.assertEqual(json.loads(tool(program, "info", store, "--json"))["instructions"],
                         expected)
        last = tool("sqlite3", store, f".load {libraries}/tracedb_sqlite",
                    f"SELECT insn_index FROM instructions WHERE insn_index >= {expected - 1}")
        self.assertEqual(int(last), expected - 1)

        viewer = Viewer(store, program=program, cwd=folder)
        self.addCleanup(viewer.close)
        status, page = viewer.request(viewer.address.path)
        self.assertEqual(status, 200)
        self.assertIn(b"<script", page)
        self.assertEqual(viewer.ask("info")["rows"][0]["instructions"], expected)
        self.assertEqual(broken_links(prefix / "share/doc/tracedb"), [])

        made = tool(sys.executable, "-B", "-c", PYTHON, recording / "perf.data", cwd=folder,
                    env={"PYTHONPATH": str(prefix / "lib/python3/dist-packages")})
        self.assertEqual(int(made), expected)
        for name in "py.typed", "_questions.pyi", "dask.py":
            self.assertTrue((prefix / "lib/python3/dist-packages/tracedb" / name).exists())

        flags = tool("pkg-config", "--cflags", "--libs", "tracedb",
                     env={**os.environ, "PKG_CONFIG_PATH": str(libraries / "pkgconfig")})
        tool("cc", CONSUMER / "count.c", "-o", folder / "count", *shlex.split(flags),
             f"-Wl,-rpath,{libraries}")
        tool("cmake", "-S", CONSUMER, "-B", folder / "build", "-G", "Ninja",
             f"-DCMAKE_PREFIX_PATH={prefix}")
        tool("cmake", "--build", folder / "build")
        for count in folder / "count", folder / "build/count":
            self.assertEqual(int(tool(count, store)), expected)

    def test_from_a_clone(self):
        self.check_use(self.prefix)

    def test_from_the_package(self):
        root = scratch()
        tool("dpkg-deb", "--extract", self.package, root)
        self.check_use(root / "usr")
        depends = tool("dpkg-deb", "--field", self.package, "Depends")
        for library in "libipt", "libsqlite3", "libcapstone", "libmicrohttpd":
            self.assertIn(library, depends)
        tool("dpkg-checkbuilddeps", "-I", "-d", depends, os.devnull)  # they exist by these names
        self.assertIn("MIT License", (root / "usr/share/doc/tracedb/copyright").read_text())

    def test_the_man_page_says_all_that_help_does(self):
        source = self.prefix / "share/man/man1/tracedb.1"
        self.assertEqual(tool("sh", "-c", 'groff -man -ww -z "$0" 2>&1', source), "")
        page = "".join(tool("groff", "-man", "-Tascii", "-P-cbu", "-rcR=1", source).split())
        self.assertIn("stack", self.commands)
        for command in self.commands:
            text = "".join(tool(self.program, command, "--help").split())
            self.assertIn(text.replace("Usage:", "").replace("Options:", ""), page)

    def complete(self, *words):
        script = self.prefix / "share/bash-completion/completions/tracedb"
        return tool("bash", "-c", COMPLETE, "bash", script, self.program, *words).split()

    def test_completion(self):
        self.assertLessEqual(set(self.commands), set(self.complete("")))
        self.assertEqual(self.complete("ind"), ["index"])
        self.assertEqual(self.complete("calls", "store", "--slo"), ["--slowest"])
        self.assertEqual(self.complete("index", "--out"), ["--output"])
        self.assertEqual(self.complete("index", "--decoder", ""), ["auto", "libipt", "opencsd"])
        self.assertEqual(self.complete("index", "--decoder", "=", "l"), ["libipt"])
        self.assertEqual(self.complete("index", "--symfs", ""), [])  # bash then offers files
