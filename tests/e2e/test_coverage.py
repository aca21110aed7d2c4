"""lcov files against gcov's counts of the same program, and through lcov and genhtml."""
import collections
import functools
import re
import unittest

from arm_program import Thumb, cortex_m
from etm_support import E, N
from optimised_support import FIXED, PIE, SOURCE, build, export, line_with, run, tool
from support import index, record, scratch, tracedb

PLAIN = "gcc -O0 -g"
Coverage = collections.namedtuple("Coverage", "lines functions branches")


def parse(path):
    """`branches` has the two ways of each, by line."""
    text, ways = path.read_text(), collections.defaultdict(lambda: collections.defaultdict(list))
    for line, branch, count in re.findall(r"(?m)^BRDA:(\d+),(\d+),\d+,(.*)$", text):
        ways[int(line)][branch].append(int(count.replace("-", "0")))
    return Coverage(
        {int(line): int(runs) for line, runs in re.findall(r"(?m)^DA:(\d+),(\d+)$", text)},
        {name: int(calls) for calls, name in re.findall(r"(?m)^FNDA:(\d+),(.*)$", text)},
        {line: sorted(map(sorted, branches.values())) for line, branches in ways.items()})


def lcov(trace, *options):
    return export(trace.store, "lcov", "--source", SOURCE.parent, *options)


def whole(trace):
    return parse(lcov(trace, "--binary", trace.program))


@functools.cache
def gcov():
    folder = scratch()
    tool("gcc", "--coverage", SOURCE, "-o", "optimised", cwd=folder)
    tool(folder / "optimised")
    report = tool("gcov", "-b", "-c", "-t", "optimised.gcda", cwd=folder).stdout
    lines, branches = {}, {}
    for count, line, rest in re.findall(r"(?m)^ *([\d#]+)\*?: *(\d+):.*\n((?:(?:br|call).*\n)*)",
                                        report):
        lines[int(line)] = int(count.replace("#", "0"))
        ways = [int(n or 0) for n in re.findall(r"branch +\d+ (?:taken (\d+)|never)", rest)]
        if ways:
            branches[int(line)] = sorted(sorted(pair) for pair in zip(ways[::2], ways[1::2]))
    return Coverage(lines, {name: int(calls) for name, calls
                            in re.findall(r"function (\w+) called (\d+)", report)}, branches)


def texts(lines):
    source = SOURCE.read_text().splitlines()
    return [source[line - 1].strip() for line in lines]


class AgainstGcov(unittest.TestCase):
    def test_unoptimised_code_has_its_counts(self):
        theirs = gcov()
        for command in PLAIN, "aarch64-linux-gnu-" + PLAIN:
            ours = whole(run(command))
            self.assertEqual(ours.functions, theirs.functions)
            shared = ours.lines.keys() & theirs.lines.keys()
            self.assertEqual(*({line: each.lines[line] for line in shared}
                               for each in (ours, theirs)))
            self.assertEqual(ours.lines[line_with("unused")], 0)
            # A function starts at its brace, not at its name, and a label has no code.
            self.assertLessEqual(set(texts(ours.lines.keys() - shared)), {"{", "}"})
            for text in texts(theirs.lines.keys() - shared):
                self.assertRegex(text, r"^(APART|static|int main|case \d:|default:)")
            # For gcov, a switch has a way for each case.
            self.assertEqual(*({line: ways for line, ways in each.branches.items()
                                if line != line_with("switch")} for each in (ours, theirs)))

    def test_optimised_code_agrees_on_what_ran(self):
        for command in PIE, FIXED:
            ours = whole(run(command))
            shared = ours.lines.keys() & gcov().lines.keys()
            self.assertLessEqual(set(map(line_with, ("fold", "tenth", "other way"))), shared)
            self.assertEqual(*({line for line in shared if each.lines[line]}
                               for each in (ours, gcov())))
            self.assertEqual({**ours.functions, "fold": 3000}, gcov().functions)


class Statements(unittest.TestCase):
    def test_an_instruction_that_was_moved_does_not_cover_its_line(self):
        folder = scratch()
        (folder / "moved.s").write_text("""
            .file 1 "/moved.c"
            .globl main
            .type main, @function
            main:
            .loc 1 1 is_stmt 1; xor %eax, %eax
            .loc 1 3 is_stmt 0; mov $7, %edx
            .loc 1 5 is_stmt 0; mov $9, %ecx  # may be a copy of line 5, which is thus unknown
            .loc 1 2 is_stmt 1; test %edi, %edi; jnz 1f
            .loc 1 3 is_stmt 1; mov %edx, %eax
            .loc 1 4 is_stmt 1; 1: ret
            .size main, . - main
            .type other, @function
            other:
            .loc 1 5 is_stmt 1; mov $9, %ecx
            .loc 1 6 is_stmt 1; ret
            .size other, . - other
            .section .note.GNU-stack, "", @progbits\n""")
        tool("gcc", "-static", "-Wa,-g", "moved.s", "-o", "moved", cwd=folder)
        store = index(record(folder / "moved") / "perf.data")
        self.assertEqual(parse(export(store, "lcov")).lines, {1: 1, 2: 1, 4: 1})
        self.assertEqual(parse(export(store, "lcov", "--binary", folder / "moved")).lines,
                         {1: 1, 2: 1, 3: 0, 4: 1, 6: 0})

    def test_a_statement_that_left_no_code_is_not_said_to_be_missed(self):
        folder = scratch()
        (folder / "empty.s").write_text("""
            .file 1 "/empty.c"
            .globl main
            .type main, @function
            main:
            .loc 1 1; xor %eax, %eax
            .loc 1 2; .loc 1 3; test %edi, %edi; jnz 1f  # line 2 runs here
            .loc 1 2; mov $1, %ecx
            .loc 1 4; .loc 1 5; mov $2, %ecx
            .loc 1 4; mov $3, %ecx
            .loc 1 6; 1: ret
            .size main, . - main
            .section .note.GNU-stack, "", @progbits\n""")
        tool("gcc", "-static", "-Wa,-g", "empty.s", "-o", "empty", cwd=folder)
        store = index(record(folder / "empty") / "perf.data")
        self.assertEqual(parse(export(store, "lcov", "--binary", folder / "empty")).lines,
                         {1: 1, 3: 1, 4: 0, 5: 0, 6: 1})


class WholeBinary(unittest.TestCase):
    def test_it_adds_only_zeros(self):
        trace = run(PIE)
        ran, ours = parse(lcov(trace)), whole(trace)
        self.assertEqual({line: runs for line, runs in ours.lines.items() if runs}, ran.lines)
        self.assertEqual(ours.functions, {**ran.functions, "unused": 0})

    def test_runs_merge(self):
        usual, other, folder = run(PLAIN), run(PLAIN, "other"), scratch()
        tool("lcov", "--rc", "lcov_branch_coverage=1", "-a", lcov(usual, "--binary", usual.program),
             "-a", lcov(other), "-o", folder / "both")
        both = parse(folder / "both")
        self.assertEqual(both.branches[line_with("two branches")], [[750, 2250], [3000, 3000]])
        self.assertEqual(both.lines[line_with("other way")], 750)
        done = tool("genhtml", "--branch-coverage", "-o", folder, folder / "both")
        self.assertEqual(done.stderr, "")
        self.assertIn("(8 of 9 functions)", done.stdout)

    def test_a_stripped_program_gets_its_lines_from_the_file(self):
        stripped = scratch() / "optimised"
        tool("strip", build(PLAIN), "-o", stripped)
        store = index(record(stripped) / "perf.data")
        self.assertEqual(parse(export(store, "lcov", "--source", SOURCE.parent, "--binary",
                                      build(PLAIN))), whole(run(PLAIN)))
        for binary, message in (stripped, "no source lines"), (build(PIE), "another build"):
            self.assertIn(message, tracedb("export", store, "--format", "lcov", "--binary", binary,
                                           "-o", "-", status=1).stderr)

    def test_data_among_thumb_code_is_no_branch(self):
        code = Thumb(main="cmp r0, #0; beq 1f\nb main\n.word 0xd001d001\n1: bne main")
        code.tool("as", "-g", "program.s", "-o", "program.o")
        code.tool("ld", "program.o", "-Ttext=0x10000", "-e", "main", "-o", "program")
        store = code.index(code.start(code.main[0]) + N + E, *cortex_m("M7"))
        ours = parse(export(store, "lcov", "--binary", code.file))
        self.assertEqual((ours.lines, ours.branches),
                         ({6: 1, 7: 1, 9: 0}, {6: [[0, 1]], 9: [[0, 0]]}))
