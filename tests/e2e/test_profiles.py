"""Profiles for other tools, against the recorder's truth and through those tools themselves."""
import collections
import re
import shutil
import unittest

from optimised_support import FIXED, PIE, SOURCE, build, export, line_with, run, tool
from scripts import Code, Machine
from support import TESTS, index, record, rows, scratch, tracedb
from views_support import hostile_store, repeats, threads, timeless, with_gap

STATIC = "gcc -O2 -g -static"


def pprof(profile, *options):
    """Flat and cumulative values, by name."""
    done = tool("go", "tool", "pprof", "-top", "-nodefraction=0", *options, profile)
    if done.stderr:
        raise AssertionError(done.stderr)
    return {name: (int(flat), int(total)) for flat, total, name in re.findall(
        r"(?m)^ *(\d+)(?:ns)? +\S+% +\S+% +(\d+)(?:ns)? +\S+% +(.*)$", done.stdout)}


def flat_sum(table):
    return sum(flat for flat, _ in table.values())


def annotate(profile, *options, sources=()):
    done = tool("callgrind_annotate", "--threshold=100", "--show-percs=no", "--auto=no", *options,
                profile, *sources)
    if done.stderr:
        raise AssertionError(done.stderr)
    return re.sub(r"(?<=\d),(?=\d)", "", done.stdout)


def by_function(report):
    costs = collections.Counter()
    for cost, name in re.findall(r"(?m)^ *(\d+) +[^ :]*:(.*?)(?: \[.*\])?$", report):
        costs[name] += int(cost)
    return costs


class Pprof(unittest.TestCase):
    def test_lines_and_inlined_frames(self):
        trace = run(PIE)
        profile, own = export(trace.store, "pprof"), trace.instructions_in
        table, lines = pprof(profile), pprof(profile, "-lines")
        self.assertEqual(flat_sum(table), len(trace.path))
        self.assertEqual(table["mix"], (own("mix"), own("mix")))
        inlined, with_mix = table["fold (inline)"]
        self.assertEqual((table["work"][0] + inlined, with_mix - inlined),
                         (own("work"), own("mix")))
        self.assertEqual(table["work"][1], sum(map(own, "work mix twice third choose".split())))
        for name, mark, callees in ("work", "indirect", own("twice") + own("third")), \
                                   ("fold", "fold", own("mix")):
            ((flat, total),) = (costs for key, costs in lines.items()
                                if key.startswith(f"{name} {SOURCE}:{line_with(mark)}"))
            self.assertEqual(total - flat, callees)

    def test_time_is_that_of_folded_stacks(self):
        first, last = (rows("threads", threads().store)[0][key] for key in ("first_ns", "last_ns"))
        window = "--from", f"{(first + last) // 2}ns", "--to", f"{last - 1000}ns"
        for store, span in (threads().store, ()), (threads().store, window), (with_gap().store, ()):
            own = collections.Counter()
            for line in export(store, "folded", "--weight", "time", *span).read_text().splitlines():
                stack, ns = line.rsplit(" ", 1)
                own[stack.split(";")[-1]] += int(ns)
            table = pprof(export(store, "pprof", *span), "-sample_index=time", "-unit=ns",
                          "-noinlines")
            self.assertEqual({name: flat for name, (flat, _) in table.items() if flat}, own)

    def test_deep_callers_go_but_no_line(self):
        store = repeats().store
        whole, cut = (pprof(export(store, "pprof", "--depth", depth)) for depth in (1000, 5))
        self.assertEqual(cut.pop("[calls left out]")[0], 0)
        self.assertEqual(cut["main"], whole["main"])
        self.assertEqual(*({name: flat for name, (flat, _) in table.items() if flat}
                           for table in (cut, whole)))

    def test_without_a_clock(self):
        trace = timeless()
        report = tool("go", "tool", "pprof", "-raw", export(trace.store, "pprof")).stdout
        self.assertIn("Samples:\ninstructions/count[dflt]\n", report)


class Callgrind(unittest.TestCase):
    def test_lines_and_calls(self):
        trace = run(PIE)
        profile, own = export(trace.store, "callgrind"), trace.instructions_in
        costs = by_function(annotate(profile))
        self.assertEqual(sum(costs.values()), len(trace.path))
        names = "work mix twice third choose".split()
        self.assertEqual([costs[name] for name in names], list(map(own, names)))
        self.assertEqual(by_function(annotate(profile, "--inclusive=yes"))["work"],
                         sum(map(own, names)))
        source = annotate(profile, sources=[SOURCE])
        for mark, callee, calls in ("fold", "mix", 3000), ("indirect", "twice", 200):
            self.assertRegex(source, rf"/\* {mark} \*/\n(.*=>.*\n)* *{own(callee)} +=> "
                                     rf"\S+:{callee} \({calls}x\)")

    def test_inlined_files(self):
        program = scratch() / "push_back"
        tool("g++", "-O2", "-g", "-static", TESTS / "programs/push_back.cpp", "-o", program)
        report = annotate(export(index(record(program) / "perf.data"), "callgrind"))
        self.assertRegex(report, r"push_back\.cpp:main")
        self.assertRegex(report, r"/bits/\w+\.(h|tcc):main")

    def test_a_range_that_starts_inside_calls(self):
        costs = by_function(annotate(export(run(PIE).store, "callgrind", "--from", 150000,
                                            "--to", 150999)))
        self.assertEqual((sum(costs.values()), costs["main"]), (1000, 0))


class Names(unittest.TestCase):
    def test_they_stay_text(self):
        store = hostile_store()
        total = rows("info", store)[0]["instructions"]
        table = pprof(export(store, "pprof"), "-symbolize=none")
        costs = by_function(annotate(export(store, "callgrind")))
        self.assertEqual((flat_sum(table), sum(costs.values())), (total, total))
        for names in table, costs:
            self.assertLessEqual({r"line\x0abreak\x1b[31m\xff", "-a;b,c 'd' \"e\" $(f) \\"},
                                 set(names))


def true_steps(trace):
    """Taken branches but for returns, and steps to the next instruction. A call that returns is
    both."""
    order = sorted(trace.code)
    after = dict(zip(order, order[1:]))
    before = dict(zip(order[1:], order))
    branches, steps = collections.Counter(), collections.Counter()
    for ip, next_ip in zip(trace.path, trace.path[1:]):
        text = trace.code.get(ip, "")
        if text.startswith("ret") or not ip:
            if "call" in trace.code.get(before.get(next_ip), ""):
                steps[before[next_ip], next_ip] += 1
            elif not ip and next_ip:
                branches[0, next_ip] += 1
        elif next_ip == after.get(ip) and "jmp" not in text.split():
            steps[ip, next_ip] += 1
        else:
            branches[ip, next_ip] += 1
    return branches, steps


def covered(trace, first, last):
    assert first in trace.code and last in trace.code
    return [address for address in range(first, last + 1) if address in trace.code]


def autofdo_counts(trace, *options):
    """Runs by instruction, and branches."""
    base = int(re.search(r"LOAD +\w+ (\w+)", tool("readelf", "-lW", trace.program).stdout)[1], 16)
    runs, branches = collections.Counter(), collections.Counter()
    for start, arrow, end, count in re.findall(
            r"(\w+)-(>?)(\w+):(\d+)", export(trace.store, "autofdo", *options).read_text()):
        pair = base + int(start, 16), base + int(end, 16)
        for key in [pair] if arrow else covered(trace, *pair):
            (branches if arrow else runs)[key] += int(count)
    return runs, branches


def bolt_counts(trace):
    branches, steps = collections.Counter(), collections.Counter()
    for kind, start, end, count, *_ in map(str.split,
                                           export(trace.store, "bolt").read_text().splitlines()):
        pair = int(start, 16), int(end, 16)
        path = pair if kind == "B" else covered(trace, *pair)
        for key in zip(path, path[1:]):
            (branches if kind == "B" else steps)[key] += int(count)
    return branches, steps


class RangesAndBranches(unittest.TestCase):
    def test_they_are_what_ran(self):
        for trace in run(PIE), run(FIXED):
            branches, steps = true_steps(trace)
            inside = collections.Counter({key: n for key, n in branches.items() if all(key)})
            self.assertEqual(autofdo_counts(trace), (trace.runs, inside))
            self.assertEqual(bolt_counts(trace), (branches, steps))

    def test_a_range_counts_only_itself(self):
        trace = run(PIE)
        runs, _ = autofdo_counts(trace, "--from", 150001, "--to", 150100)
        self.assertEqual(runs, collections.Counter(trace.path[150001:150101]))

    def test_gaps_add_nothing(self):
        whole, broken = run(STATIC), run(STATIC, gap=("twice", "choose"))
        self.assertGreaterEqual(len(rows("errors", broken.store)), 100)
        start, size = whole.symbols["work"]
        for found, true in zip(bolt_counts(broken), true_steps(whole)):
            self.assertLessEqual(found.keys(), true.keys())
            in_work = [key for key in true if start <= key[0] < start + size]
            self.assertEqual([key for key in in_work if found[key] > true[key]], [])
            self.assertGreater(sum(found[key] for key in in_work), 9000)


class Optimisers(unittest.TestCase):
    def check_sample_profile(self, trace, profile):
        text = profile.read_text()
        self.assertRegex(text, r"(?m)^choose:\d+:3000$")
        self.assertRegex(text, rf"(?m)^ {line_with('indirect') - line_with('work')}(\.\d+)?: "
                               r"300 twice:200 third:100$")
        rebuilt = scratch() / "rebuilt"
        remarks = tool("clang", "-O2", "-g", f"-fprofile-sample-use={profile}", SOURCE,
                       "-Rpass-analysis=sample-profile", "-o", rebuilt).stderr
        self.assertIn("Applied 3000 samples", remarks)
        self.assertEqual(tool(rebuilt).stdout, tool(trace.program).stdout)

    def test_create_llvm_prof(self):
        # Debian's garbles the names of inlined functions, and cannot read DWARF 5.
        for trace in run(FIXED + " -fno-inline"), run("gcc -O2 -gdwarf-4 -pie -fno-inline"):
            profile = scratch() / "profile"
            tool("create_llvm_prof", "--binary", trace.program, "--profiler", "text", "--profile",
                 export(trace.store, "autofdo"), "--format", "text", "--out", profile)
            self.check_sample_profile(trace, profile)

    def test_llvm_profgen(self):
        bindir = tool("llvm-config", "--bindir").stdout.strip()
        for trace in run(PIE), run(FIXED):
            profile = scratch() / "profile"
            tool(f"{bindir}/llvm-profgen", "--binary", trace.program, "--unsymbolized-profile",
                 export(trace.store, "profgen"), "--format", "text", "--output", profile)
            self.assertRegex(profile.read_text(), r"fold:\d+\n +2: 3000 mix:3000")
            self.check_sample_profile(trace, profile)

    def test_bolt(self):
        for trace in run(PIE), run(FIXED):
            folder = scratch()
            tool("llvm-bolt-19", trace.program, "--aggregate-only", "--pa", "-p",
                 export(trace.store, "bolt"), "-o", folder / "fdata")
            self.assertRegex((folder / "fdata").read_text(), r"1 work/1 \w+ 1 twice/1 0 0 200\n")
            report = tool("llvm-bolt-19", trace.program, "--data", folder / "fdata", "-o",
                          folder / "rebuilt", "--reorder-blocks=ext-tsp", "--split-functions",
                          "--reorder-functions=cdsort", "--dyno-stats").stdout
            before, after = map(int, re.findall(r"(\d+) : taken branches", report))
            self.assertLess(after, before)
            self.assertEqual(tool(folder / "rebuilt").stdout, tool(trace.program).stdout)


class ChoiceOfBinary(unittest.TestCase):
    def refusal(self, store, *options, status=1):
        return tracedb("export", store, "--format", "bolt", "-o", "-", *options,
                       status=status).stderr

    def test_a_library_goes_by_its_build_id(self):
        trace = run(PIE)
        libc = re.search(r"libc\.so\.6 => (\S+)", tool("ldd", trace.program).stdout)[1]
        (qsort,) = re.findall(r"(?m)^0*(\w+) T qsort@", tool("nm", "-D", libc).stdout)
        copy = shutil.copy(libc, scratch() / "renamed")
        self.assertIn(f"B 0 {qsort} 1 0\n",
                      export(trace.store, "bolt", "--binary", copy).read_text())

    def test_another_build_is_refused(self):
        store = run(PIE).store
        self.assertIn("another build", self.refusal(store, "--binary", build(FIXED)))
        self.assertIn("not an ELF file", self.refusal(store, "--binary", SOURCE))

    def test_without_a_build_id_the_code_decides(self):
        trace = run("gcc -O2 -static -Wl,--build-id=none")
        self.assertEqual(autofdo_counts(trace, "--binary", trace.program)[0][
            trace.symbols["mix"].address], 3000)
        self.assertIn("another build", self.refusal(
            trace.store, "--binary", build("gcc -O1 -static -Wl,--build-id=none")))

    def test_a_program_that_has_moved_must_be_named(self):
        program = shutil.copy(build(PIE), scratch() / "gone")
        store = index(record(program) / "perf.data")
        program.unlink()
        self.assertIn("--binary FILE", self.refusal(store))
        export(store, "bolt", "--binary", build(PIE))
        self.assertIn("no code of a program", self.refusal(store, "--to", 5, status=2))

    def test_of_two_programs_only_a_much_busier_one_is_obvious(self):
        for rounds in 40, 1000:
            folder, machine = scratch(), Machine()
            cpu = machine.cpus[0]
            for name, pid, laps in ("first", 100, 30), ("second", 200, rounds):
                code = Code(folder / name, pid << 20, "function main\n nop\n jnz main\n syscall")
                cpu.switch_to(pid)
                cpu.map(code)
                cpu.run(code["main"], [code], *[True] * (laps - 1), False)
            store = index(machine.write(folder / "perf.data"))
            if rounds == 40:
                self.assertIn("several programs", self.refusal(store, status=2))
            else:
                self.assertIn("B c800001 c800000 999 0\n", export(store, "bolt").read_text())
