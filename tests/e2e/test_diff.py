"""Comparing runs. The changes are planted in two_runs.c; counts come from the recorder's truth."""
import functools
import os
import shutil
import subprocess
import unittest
from unittest import mock

from oracles import ARM, X86, symbols, true_addresses
from puppet import USER, Puppet
from stores import changed_copy
from support import BUILD, TESTS, index, record, rows, scratch, tracedb, truth
from test_questions import CANCELLED, ask
from test_release1 import kept

SOURCE = (TESTS / "programs/two_runs.c").read_text()
OLD_ROUNDS, NEW_ROUNDS = 10, 25


def line_with(text, source=SOURCE):
    (number,) = (number for number, line in enumerate(source.splitlines(), 1) if text in line)
    return number


# The new build's source has lines added above all functions, and inside one.
EDITED = "\n" * 4 + SOURCE.replace("    sink = 0;\n", "    sink = 0;\n\n\n")


@functools.cache
def build(name, *flags, cross=X86):
    folder = scratch()
    (folder / f"{name}.c").write_text(EDITED if "-DNEW" in flags else SOURCE)
    subprocess.run([cross + "gcc", "-g", "-I", TESTS / "programs", "-o", folder / name,
                    folder / f"{name}.c", *flags], check=True)
    return folder / name


class Run:
    def __init__(self, program, *arguments, options=(), indexing=(), launcher=()):
        self.program = program
        self.folder = record(*launcher, program, *arguments, options=["--addresses", *options])
        self.store = index(self.folder / "perf.data", *indexing)
        ((self.tid, self.addresses),) = true_addresses(self.folder).items()

    @functools.cached_property
    def base(self):
        """What to add to a symbol's address."""
        (start,) = (int(area["start"], 16) for area in truth(self.folder)["maps"]
                    if area["path"] == str(self.program))
        return 0 if symbols(self.program)["main"].address >= start else start

    @functools.cache
    def bounds(self, function):
        address, size = symbols(self.program)[function]
        return range(self.base + address, self.base + address + size)

    def own_instructions(self, function):
        inside = self.bounds(function)
        return sum(ip in inside for ip in self.addresses)

    def call_lengths(self, function):
        """Of the outermost calls. At -O0, a function ends with its only return instruction."""
        inside, lengths, depth, start = self.bounds(function), [], 0, 0
        for at, ip in enumerate(self.addresses):
            if ip == inside[0]:
                start = start if depth else at
                depth += 1
            elif ip == inside[-1]:
                depth -= 1
                if not depth:
                    lengths.append(at + 1 - start)
        return lengths

    def line_at(self, position):
        tid, at = map(int, position.split(":"))
        assert tid == self.tid
        found = subprocess.check_output(
            ["addr2line", "-e", self.program, hex(self.addresses[at] - self.base)], text=True)
        return int(found.split(":")[1].split()[0])


run = functools.cache(Run)


def old():
    return run(build("before"))


def new():
    """Renamed, and at a fixed address."""
    return run(build("after", "-DNEW", "-no-pie"))


def with_letters(letters, *flags, cross=X86, **options):
    return run(build("before", *flags, cross=cross) if flags else build("before"), letters,
               **options)


def ranking(before, after, *options):
    return {row["function"]: row for row in rows("diff", before, after, *options)}


class Functions(unittest.TestCase):
    def test_costs_are_matched_across_a_rebuild(self):
        found = ranking(old().store, new().store)
        for name, before, after in [*((name, name, name) for name in ("main", "spin", "scan")),
                                    ("copied", "copied.isra.0", "copied.constprop.3")]:
            row = found[name]
            self.assertEqual((row["old_self_instructions"], row["new_self_instructions"]),
                             (old().own_instructions(before), new().own_instructions(after)))
        row = found["longer"]
        self.assertEqual((row["old_entries"], row["new_entries"]), (OLD_ROUNDS, NEW_ROUNDS))
        self.assertEqual((row["old_total_instructions"], row["new_total_instructions"]),
                         (sum(old().call_lengths("longer")), sum(new().call_lengths("longer"))))
        self.assertEqual([found[name]["status"] for name in ("added", "dropped", "order", "scan")],
                         ["new", "gone", "same", "changed"])

    def test_all_instructions_are_listed_with_the_largest_change_first(self):
        for sort, key in (("self", "self_instructions"), ("entries", "entries"),
                          ("total-time", "total_ns")):
            found = rows("diff", new().store, old().store, "--sort", sort)
            changes = [abs(row[f"new_{key}"] - row[f"old_{key}"]) for row in found]
            self.assertEqual(changes, sorted(changes, reverse=True))
        self.assertEqual([sum(row[f"{side}_self_instructions"] for row in found)
                          for side in ("old", "new")], [len(new().addresses), len(old().addresses)])

    def test_a_module_and_ranges_limit_it(self):
        self.assertEqual({row["module"] for row in rows("diff", old().store, new().store,
                                                        "--module", "before")},
                         {str(new().program)})
        found = ranking(old().store, new().store, "--from", "scan+0x0", "--to", "+9", "--new-to",
                        "+4")
        self.assertEqual([(name, row["old_self_instructions"], row["new_self_instructions"])
                          for name, row in found.items() if row["old_self_instructions"]],
                         [("scan", 10, 5)])

    def test_a_library_is_matched_across_versions(self):
        stores = []
        for name, rounds in (("libwork-1.2.so.3", 5), ("libwork-2.0.so.4.1", 9)):
            folder = scratch()
            for output, source, flags in (
                    (name, f"void work(void) {{ for (int i = 0; i < {rounds}; i++); }}",
                     ["-shared"]),
                    ("user", "void work(void); int main(void) { work(); }", [folder / name])):
                subprocess.run(["gcc", "-xc", "-", "-xnone", "-o", folder / output, *flags],
                               input=source, text=True, check=True)
            stores.append(index(record(folder / "user") / "perf.data", "--no-lines"))
        (row,) = (row for row in rows("diff", *stores) if row["function"] == "work")
        self.assertEqual((row["old_entries"], row["new_entries"], row["status"]), (1, 1, "changed"))

    def test_functions_without_names_match_only_in_one_build(self):
        stripped = scratch() / "stripped"
        shutil.copy(old().program, stripped)
        subprocess.run(["strip", stripped], check=True)
        bare = Run(stripped, indexing=["--no-lines"])
        self.assertEqual(ranking(bare.store, old().store)["scan"]["status"], "same")

        own = range(old().bounds("_start")[0], old().bounds("main")[-1] + 1)
        least = 100 * sum(ip in own for ip in old().addresses) // len(old().addresses)
        done = tracedb("diff", bare.store, new().store)
        self.assertRegex(done.stderr, rf"could not be matched, with ({least}|{least + 1})\.\d% of")
        self.assertRegex(done.stdout, r"unmatched +after +stripped\+0x")

    def test_fail_above(self):
        growth = 100 * (len(new().addresses) / len(old().addresses) - 1)
        stores = old().store, new().store
        self.assertIn("above the limit",
                      tracedb("diff", *stores, "--fail-above", f"{growth - 0.01:.3f}",
                              status=3).stderr)
        tracedb("diff", *stores, "--fail-above", f"{growth + 0.01:.3f}%")
        tracedb("diff", *reversed(stores), "--fail-above", 0)
        tracedb("diff", *stores, "steady", "--fail-above", 0)
        tracedb("diff", *stores, "longer", "--fail-above", 5, status=3)

    def test_wrong_requests(self):
        store = old().store
        damaged = changed_copy(store, "UPDATE function_names SET name = 'x' WHERE name = 'scan'")
        for words, status, message in [
                ([], 2, "NEW is missing"), ([store, "--fail-above", "-1"], 2, "a percentage"),
                ([store, "--path", "--fail-above", 1], 2, "does not apply"),
                ([store, "--module", "libnone"], 1, "neither run"),
                ([scratch() / "absent"], 1, "absent"), ([damaged], 1, f"{damaged} is damaged"),
                ([new().store, "added"], 1, f"in {store}"),
                ([new().store, "--path"], 1, "different builds")]:
            self.assertIn(message, tracedb("diff", store, *words, status=status).stderr)

    def test_stores_of_release_1(self):
        for name in ("threads", "gaps", "etm", "slice"):
            store, _ = kept(name)
            ran = sum(thread["instructions"] for thread in rows("threads", store))
            for side, pair in (("old", [store, old().store]), ("new", [old().store, store])):
                self.assertEqual(sum(row[f"{side}_self_instructions"]
                                     for row in rows("diff", *pair)), ran)
            self.assertIn("the same path", tracedb("diff", store, store, "--path").stderr)
        store, _ = kept("threads")
        name = next(row["function"] for row in rows("functions", store, "--sort", "entries")
                    if row["self_instructions"] == row["total_instructions"]
                    and "@" not in row["function"])
        (row,), (latency,) = rows("diff", store, store, name), rows("latency", store, name)
        self.assertEqual((row["old_calls"], row["causes"]), (latency["count"], []))

    def test_folded_stacks_have_two_columns(self):
        lines = tracedb("export", new().store, "--format", "folded", "--base", old().store, "-o",
                        "-").stdout.splitlines()
        weights = {stack.split("main;")[-1]: (int(before), int(after))
                   for stack, before, after in (line.rsplit(" ", 2) for line in lines)}
        self.assertEqual(weights["longer;scan"],
                         (old().own_instructions("scan"), new().own_instructions("scan")))
        self.assertEqual(weights["replaced;added"], (0, new().own_instructions("added")))
        self.assertEqual(weights["replaced;dropped"], (old().own_instructions("dropped"), 0))
        self.assertTrue(all(weights["copied"]))
        self.assertEqual([sum(int(line.split()[column]) for line in lines) for column in (-2, -1)],
                         [len(old().addresses), len(new().addresses)])


class Calls(unittest.TestCase):
    def causes(self, function, before=None, after=None):
        before, after = before or old(), after or new()
        (row,) = rows("diff", before.store, after.store, function)
        for side, lengths in (("old", before.call_lengths(function)),
                              ("new", after.call_lengths(function))):
            self.assertEqual(row[f"{side}_calls"], len(lengths))
            self.assertAlmostEqual(row[f"{side}_instructions"], sum(lengths) / len(lengths),
                                   delta=0.5)
        self.assertAlmostEqual(sum(cause["extra_instructions"] for cause in row["causes"]),
                               row["new_instructions"] - row["old_instructions"], delta=2)
        return row["causes"]

    def test_a_longer_loop_is_found_though_its_lines_moved(self):
        top = self.causes("longer")[0]
        self.assertEqual((top["cause"], top["path"]), ("longer", ["longer", "scan"]))
        self.assertEqual(top["line"], line_with("/* grows", EDITED))
        self.assertEqual(new().line_at(top["position"]), top["line"])
        self.assertEqual(old().line_at(top["old_position"]), line_with("/* grows"))
        line = top["lines"][0]
        self.assertEqual(line["old_line"], line_with("/* grows"))
        self.assertEqual(line["new_instructions"], line["old_instructions"] * 120 / 20)
        self.assertRegex(tracedb("diff", old().store, new().store, "longer").stdout,
                         rf"after.c:{top['line']} \(was {line['old_line']}\)")

    def test_lines_are_compared_for_a_call_of_their_function(self):
        """scan is called more often too, which makes its other loop grow by more."""
        (cause,) = (cause for cause in self.causes("main") if cause["function"] == "scan")
        self.assertEqual([line["old_line"] for line in cause["lines"]],
                         [line_with("/* grows"), line_with("/* grows") - 1])

    def test_more_calls_are_found_with_their_site(self):
        top = self.causes("more_often")[0]
        self.assertEqual((top["cause"], top["function"], top["calls"], top["typical_calls"]),
                         ("more_often", "lookup", 10, 2))
        self.assertEqual(top["call_line"], line_with("/* called more", EDITED))

    def test_what_got_cheaper_is_found_too(self):
        self.assertEqual([(cause["cause"], cause["function"], cause["extra_instructions"])
                          for cause in self.causes("replaced")],
                         [("only_here", "added", new().call_lengths("added")[0]),
                          ("only_before", "dropped", -old().call_lengths("dropped")[0])])
        for function, name in (("longer", "shorter"), ("more_often", "less_often")):
            self.assertEqual(self.causes(function, new(), old())[0]["cause"], name)

    def test_more_calls_of_the_same_cost_are_no_change(self):
        self.assertEqual(self.causes("steady"), [])
        (row,) = rows("diff", old().store, new().store, "copied")
        self.assertEqual((row["old_calls"], row["new_calls"], row["causes"]),
                         (OLD_ROUNDS, NEW_ROUNDS, []))

    def test_one_slow_call_shows_in_the_mean(self):
        top = self.causes("rarely")[0]
        self.assertEqual((top["path"], top["calls"]), (["rarely", "spin"], 1 / NEW_ROUNDS))

    def test_a_recursion_is_one_call(self):
        self.assertEqual([cause["path"] for cause in self.causes("nested")], [["nested", "spin"]])

    def test_a_callee_that_one_build_inlined_is_the_same_callee(self):
        inlined = run(build("before", "-DINLINED=inline __attribute__((always_inline))"))
        self.assertIn(("only_before", "spin"), [(cause["cause"], cause["function"])
                                                for cause in self.causes("steady", old(), inlined)])
        (row,) = rows("diff", old().store, inlined.store, "steady", "--inline")
        (cause,) = (cause for cause in row["causes"] if cause["function"] == "spin")
        self.assertEqual((cause["cause"], cause["calls"], cause["typical_calls"]),
                         ("shorter", 1, 1))
        self.assertNotIn("rest", [cause["cause"] for cause in row["causes"]])

    def test_time_is_compared_where_instructions_are_equal(self):
        ticks = 2_400_000
        late = run(build("before"), options=("--delay", "preempt", "--delay-at",
                                             old().bounds("scan")[0], 3, ticks))
        (row,) = rows("diff", old().store, late.store, "longer")
        top = row["causes"][0]
        self.assertEqual((row["measure"], top["cause"]), ("time", "switched_out"))
        self.assertAlmostEqual(top["extra_ns"], ticks / 2.4 / OLD_ROUNDS, delta=3000)
        self.assertEqual(rows("diff", old().store, late.store, "--path"), [])


@functools.cache
def scripted_runs():
    """Two tiny stores, of which the second has an interrupt, and the call at which they part."""
    stores, positions = [], []
    for interrupted, target in ((False, "g"), (True, "h")):
        puppet = Puppet([100], USER)
        puppet.call("f")
        if interrupted:
            puppet.iret(puppet.interrupt("handler"))
        back = puppet.call(target)
        positions.append(f"100:{len(puppet.machine.addresses[100]) - 1}")
        puppet.ret(back)
        stores.append(puppet.index())
    return stores, positions


class Paths(unittest.TestCase):
    def check(self, before, after, row, branch, meeting):
        self.assertEqual((row["line"], row["meeting"]["line"]),
                         (line_with(branch), line_with(meeting)))
        for key, line in ((row, branch), (row["meeting"], meeting)):
            self.assertEqual((before.line_at(key["old_position"]),
                              after.line_at(key["new_position"])),
                             (line_with(line), line_with(line)))

    def test_the_first_branch_and_the_meeting(self):
        before, after = with_letters("n2nnabc"), with_letters("y2nnabc")
        (row,) = rows("diff", before.store, after.store, "--path")
        first = next(at for at, (a, b) in enumerate(zip(before.addresses, after.addresses))
                     if a != b)
        self.assertEqual((row["old_position"], row["new_position"]),
                         (f"{before.tid}:{first - 1}", f"{after.tid}:{first - 1}"))
        self.check(before, after, row, "/* one way", "/* after the choice")
        self.assertEqual([frame["function"] for frame in row["new_stack"][:2]], ["choose", "main"])
        self.assertEqual(row["old_stack"], row["new_stack"])

    def test_further_rounds_of_a_loop_meet_after_it(self):
        before, after = with_letters("n2nnabc"), with_letters("n7nnabc")
        found = rows("diff", before.store, after.store, "--path", "choose", "--count", 9)
        self.assertEqual(len(found), 3)
        for row in found:
            self.check(before, after, row, "/* loops", "/* after the loop")
            self.assertEqual(row["meeting"]["old_instructions"], 0)
        self.assertEqual(3 * found[0]["meeting"]["new_instructions"],
                         after.call_lengths("choose")[0] - before.call_lengths("choose")[0])

    def test_a_difference_after_long_equal_stretches(self):
        before, after = Run(old().program, "n2nnabc", "n"), Run(old().program, "n2ynabc", "y")
        for options in ([], ["--module", "before"]):
            (row,) = rows("diff", before.store, after.store, "--path", *options)
            self.check(before, after, row, "/* late", "/* after the late choice")

    def test_runs_that_do_not_meet_again(self):
        stores = with_letters("n2nnabc").store, with_letters("n2nyabc").store
        (row,) = rows("diff", *stores, "--path")
        self.assertEqual((row["line"], row["meeting"]), (line_with("/* gives up"), None))
        self.assertIn("do not meet again", tracedb("diff", *stores, "--path").stdout)

    def test_signals_binding_and_addresses_are_no_differences(self):
        before = with_letters("n2nnabc")
        with mock.patch.dict(os.environ, LD_BIND_NOW="1"):
            after = Run(before.program, "n2ynabc", launcher=["/lib64/ld-linux-x86-64.so.2"])
        self.assertNotEqual(before.base, after.base)
        self.assertEqual([len(trace.call_lengths("on_signal")) for trace in (before, after)],
                         [0, 1])
        done = tracedb("diff", before.store, after.store, "--path", "--json")
        self.assertEqual(done.stdout, "")
        self.assertIn("the same path", done.stderr)

    def test_a_module_limits_the_comparison(self):
        stores = with_letters("n2nnabc").store, with_letters("n2nncba").store
        (row,) = rows("diff", *stores, "--path")
        self.assertIn("libc", row["module"])
        self.assertFalse(row["decided_outside"])
        stores = with_letters("n2nnabc").store, with_letters("n2nnbac").store
        (row,) = rows("diff", *stores, "--path", "--module", "before")
        self.assertEqual((row["function"], row["decided_outside"], row["meeting"]["function"]),
                         ("order", True, "main"))

    def test_threads_are_paired_and_the_earliest_difference_is_first(self):
        stores = []
        for tids, target in (((100, 101), "g"), ((205, 209), "h")):
            puppet = Puppet(tids, USER)
            puppet.call("f")
            for tid in reversed(tids):
                puppet.jump(None)
                puppet.cpu.switch_to(tid)
                puppet.enable("f")
                puppet.call(target)
            stores.append(puppet.index())
        self.assertEqual([[row[key].split(":")[0] for key in ("old_position", "new_position")]
                          for row in rows("diff", *stores, "--path")],
                         [["101", "209"], ["100", "205"]])

    def test_arm(self):
        before, after = (with_letters(letters, "-static", cross=ARM)
                         for letters in ("n2nnabc", "y2nnabc"))
        (row,) = rows("diff", before.store, after.store, "--path", "main")
        self.assertEqual((row["line"], row["meeting"]["line"]),
                         (line_with("/* one way"), line_with("/* after the choice")))

    def test_a_traced_interrupt_is_no_difference(self):
        stores, positions = scripted_runs()
        (row,) = rows("diff", *stores, "--path")
        self.assertEqual([row["old_position"], row["new_position"]], positions)
        self.assertEqual((row["old_went"]["function"], row["new_went"]["function"]), ("g", "h"))


class Gaps(unittest.TestCase):
    def test_gaps_are_stated_and_are_no_difference(self):
        torn = run(build("before"), options=("--gap", old().bounds("scan")[0],
                                             old().bounds("more_often")[0], "--overflow"))
        for side, stores in (("old", [torn.store, old().store]),
                             ("new", [old().store, torn.store])):
            for words in ([], ["nested"], ["--path"]):
                self.assertIn(f"the {side} run, {torn.store}, has {OLD_ROUNDS} gaps",
                              tracedb("diff", *stores, *words).stderr)
            self.assertEqual(rows("diff", *stores)[0][f"{side}_gaps"], OLD_ROUNDS)
            self.assertEqual([row.get("event") for row in rows("diff", *stores, "--path")],
                             ["gaps"])
            self.assertIn(f"the {side} one has a gap", tracedb("diff", *stores, "--path").stderr)
        self.assertIn("no complete call", tracedb("diff", old().store, torn.store, "longer").stderr)
        self.assertIn(f"has {OLD_ROUNDS} gaps", tracedb("export", old().store, "--format", "folded",
                                                        "--base", torn.store, "-o", "-").stderr)


class Library(unittest.TestCase):
    def test_a_lack_of_memory_closes_the_second_store(self):
        (before, after), _ = scripted_runs()
        for word in ("function=f", "path"):
            done = subprocess.run([BUILD / "tests/faults/scarce_memory", before, "97", "diff",
                                   f"new={after}", word],
                                  capture_output=True, text=True)
            self.assertEqual(done.returncode, 0, done.stderr)
            self.assertGreater(int(done.stdout), 3)

    def test_a_listener_cancels_in_the_second_store(self):
        statuses = {}
        for name in ("threads", "gaps"):  # only the second is replayed, for its gaps
            done = ask(old().store, "diff", f"new={kept(name)[0]}",
                       env={**os.environ, "CANCEL_AT": "1"})
            statuses[name] = done.returncode
        self.assertEqual(statuses, {"threads": 0, "gaps": CANCELLED})
