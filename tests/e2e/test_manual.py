"""The manual as it is installed: its links lead somewhere, and its examples run.

A page's `sh`, `console` and `sql` blocks run in order in a fresh demo folder, and then its
`python` blocks, as one program. A `c` block is saved under the name in its first line, for a shell
block to build. A block that CANNOT_RUN matches is only checked for the options that it uses."""
import os
import re
import shutil
import subprocess
import unittest
from pathlib import Path

from binaries import tool
from manual import FENCED, broken_links, command_help, commands, links, pages, prose
from support import BUILD, ROOT, SANITIZED, TESTS, scratch

CANNOT_RUN = re.compile(r"""(?mx)
    \b(perf|simpleperf)\ [a-z]+\  | ^\(lldb\) | --raw-(pt|etm)  # it needs trace hardware,
    | ^ssh\b                                                    # or another machine,
    | ^sudo\b | ^\./run\b                                       # or it installs packages
""")
NOT_PROGRAMS = {"text", "json", "lua", "elisp", "cmake"}
# The viewer runs until it is stopped.
SHELL_START = """set -eo pipefail
tracedb() {
    if [ "$1" != view ]; then command tracedb "$@"; return; fi
    coproc { BROWSER=true exec tracedb "$@"; }
    local viewer=$COPROC_PID url
    read -r url <&"${COPROC[0]}"
    kill "$viewer" && wait "$viewer" && [[ $url = http://127.0.0.1:* ]]
}
"""


def blocks(page):
    return FENCED.findall(page.read_text())


def words(output):
    """Those of its names and source lines. Figures and their units differ between machines."""
    return [word for word in re.findall(r"\b[^\W\d][\w.]*\w(?::\d+)?", output)
            if word not in ("ns", "µs", "ms", "kB", "MB")]


class Source(unittest.TestCase):
    def test_links(self):
        self.assertEqual(broken_links(ROOT), [])

    def test_the_readme_leads_to_every_page_and_every_picture_is_used(self):
        readme, *others = pages()
        self.assertLessEqual(set(others), {target for _, target, _ in links(readme)})
        self.assertLessEqual(set((ROOT / "docs/images").iterdir()),
                             {target for page in pages() for _, target, _ in links(page)})

    def test_the_pages_that_the_source_names_exist(self):
        named = tool("grep", "-rhoIE", "--exclude-dir=node_modules", r"\b[a-z-]+\.md\b", "run",
                     "cli", "cmake", "indexer", "query", "store", "tests", cwd=ROOT)
        self.assertLessEqual(set(named.split()), {page.name for page in pages()})

    def test_no_example_is_outside_a_fence(self):
        for page in pages():
            self.assertNotRegex(prose(page), r"(?m)^    (\$|tracedb) ", page.name)

    def test_every_command_line_has_only_options_that_exist(self):
        for page in pages():
            lines = [text.replace("\n", " ") for text in re.findall(r"`([^`]+)`", prose(page))]
            lines += [line.split("#")[0] for kind, text in blocks(page) if kind in ("sh", "console")
                      for line in text.replace("\\\n", "").splitlines()]
            for command, rest in re.findall(r"(?m)(?:^| )tracedb ([a-z]+)(.*?)(?:\||$)",
                                            "\n".join(lines)):
                with self.subTest(f"{page.name}: {command}{rest}"):
                    self.assertIn(command, commands())
                    known = " ".join(option.form for option in command_help(command)[1])
                    self.assertLessEqual(set(re.findall(r" (--?[a-z][\w-]*)", rest)),
                                         set(re.split("[, ]", known)))


@unittest.skipIf(SANITIZED, "left to the run without sanitizers")
class Installed(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.prefix, cls.demo = scratch(), scratch()
        # With a component named, the list of files of the user's own install is left alone.
        tool("cmake", "--install", BUILD, "--prefix", cls.prefix, "--component", "Unspecified")
        cls.docs = cls.prefix / "share/doc/tracedb"
        libraries = next(cls.prefix.rglob("libtracedb.so")).parent
        cls.environment = {
            **os.environ, "LD_LIBRARY_PATH": str(libraries),
            "PKG_CONFIG_PATH": str(libraries / "pkgconfig"),
            "PYTHONPATH": f"{cls.prefix}/lib/python3/dist-packages:{TESTS}/ptrec",
            "PATH": ":".join(map(str, [cls.prefix / "bin", os.environ["PATH"],
                                       *sorted(Path("/usr/lib").glob("llvm-*/bin"))]))}
        cls.shown = tool(TESTS / "demo", cls.prefix / "bin/tracedb", cls.demo)
        cls.untouched = shutil.copytree(cls.demo, scratch() / "demo")

    def test_links(self):
        self.assertEqual([page.name for page in pages(self.docs)], [page.name for page in pages()])
        self.assertEqual(broken_links(self.docs), [])

    def test_the_demo_finds_what_its_program_plants(self):
        self.assertRegex(self.shown, r"(?s)grow ran only here.*parse ran \d+ more instructions")
        self.assertEqual(self.shown.splitlines()[-1].split()[1:3],
                         ["view", str(self.demo / "app.tracedb")])

    def run_in_demo(self, *command):
        done = subprocess.run(command, cwd=self.demo, env=self.environment, timeout=300, text=True,
                              stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                              stderr=subprocess.STDOUT)
        self.assertEqual(done.returncode, 0, done.stdout[-2000:])
        return done.stdout

    def run_block(self, kind, text):
        if kind == "sh":
            self.run_in_demo("bash", "-c", SHELL_START + text)
        elif kind == "console":
            for command, shown in re.findall(r"(?m)^\$ (.*)\n((?:(?!\$ ).*\n)*)", text):
                output = self.run_in_demo("bash", "-c", SHELL_START + command)
                rest = iter(words(output))
                for word in words(shown):
                    self.assertIn(word, rest, output)
        elif kind == "sql":
            self.run_in_demo(self.prefix / "bin/tracedb", "sql", "app.tracedb", text)
        elif kind == "c":
            (self.demo / re.match(r"/\* (\w+\.c) \*/", text)[1]).write_text(text)
        else:
            self.assertIn(kind, {"python", *NOT_PROGRAMS})

    def test_examples(self):
        for page in pages(self.docs):
            shutil.rmtree(self.demo)  # the stores name their source under this path
            shutil.copytree(self.untouched, self.demo)
            runnable = [block for block in blocks(page) if not CANNOT_RUN.search(block[1])]
            for kind, text in runnable:
                with self.subTest(f"{page.name}: {text[:70]}"):
                    self.run_block(kind, text)
            if program := "".join(text for kind, text in runnable if kind == "python"):
                with self.subTest(f"{page.name}: Python"):
                    # Debian's own Python has pandas and Dask, and can load SQLite's extensions.
                    self.run_in_demo("/usr/bin/python3", "-B", "-c", program)
