"""Call stacks through every kind of control flow, against what each program's source implies.

Each program runs on x86 and Arm, at -O0 and -O2, and is indexed with and without its symbols.
A stack is written innermost first, without mark() itself and without the C library's start-up:
`f` is a call, `f:tail` and `f:interrupt` are other kinds, `f:any` is a frame whose entry the trace
cannot show, and `...` is any number of library frames.
"""
import concurrent.futures
import itertools
import os
import re
import subprocess
import unittest
from unittest import mock

from oracles import ARM, X86, positions, symbols, true_addresses
from support import SANITIZED, TESTS, compile_program, index, record, rows, scratch, truth

# Functions stay as they are written.
FLAGS = ["-fno-inline", "-fno-partial-inlining", "-fno-ipa-icf", "-fno-optimize-sibling-calls",
         "-no-pie", "-Wl,-z,lazy"]
LOAD_ADDRESS = 0x400000
LIBRARY_FUNCTIONS = {"lfind"}  # the ones that expected stacks name
VARIANTS = [(X86, "-O2")] + ([] if SANITIZED else [(X86, "-O0"), (ARM, "-O0"), (ARM, "-O2")])


class Trace:
    """One recording, and a store made with the program's symbols or without them."""

    def __init__(self, variant, program, names, folder, index_options):
        self.cross, self.level, self.stripped = self.variant = variant
        self.program, self.names, self.truth = program, names, truth(folder)
        (self.addresses,) = true_addresses(folder).values()
        self.store = index(folder / "perf.data", "--no-lines", *index_options)

    def symbol_at(self, ip):
        return next((name for name, (address, size) in self.names.items()
                     if 0 <= ip - address < size), "")

    def source_name(self, function):
        """What the source calls a function; None for a library's."""
        if found := re.fullmatch(rf"{self.program.name}\+(0x\w+)", function or ""):
            function = self.symbol_at(LOAD_ADDRESS + int(found[1], 16))
            return None if function == "_start" else function or found[0]
        own = function in self.names and function != "_start"
        return function if own or function in LIBRARY_FUNCTIONS or "@plt" in function else None

    def stack(self, position):
        frames = rows("stack", self.store, position)
        names = [self.source_name(frame["function"]) for frame in frames]
        for frame, caller in zip(frames, names[1:]):
            if frame["kind"] == "call" and caller in self.names:
                owner = self.symbol_at(int(frame["return_address"], 16) - 1)
                assert owner.removesuffix(".cold").partition(" [clone")[0] == caller, frame
        return [f"{name or '(library)'}:{frame['kind']}" for name, frame in zip(names, frames)]

    def entries(self, function):
        """Where the function's first instruction ran."""
        return positions(self.addresses, self.names[function].address)

    def is_in(self, function, position):
        address, size = self.names[function]
        return 0 <= self.addresses[position] - address < size

    def calls(self, function):
        if self.stripped:  # ask by the name that the store made up
            address, size = self.names[function]
            inside = next(at for at, ip in enumerate(self.addresses) if 0 <= ip - address < size)
            function = next(frame["function"] for frame in rows("stack", self.store, inside))
        return rows("calls", self.store, function, "--count", 10**6)


def traces(source, flags, record_options, index_options, cross, level):
    program = compile_program(source, level, *FLAGS, *flags.get(cross, ()), cross=cross)
    names = symbols(program)
    options = [names[word].address if word in names else word for word in record_options]
    folder = record(program, options=["--addresses", *options])
    with_symbols = Trace((cross, level, False), program, names, folder, index_options)
    subprocess.run([f"{cross}strip", program], check=True)
    return with_symbols, Trace((cross, level, True), program, names, folder, index_options)


def both(*flags):
    return {X86: flags, ARM: flags}


def pattern(expected):
    """A regular expression for a stack whose frames each end with a space."""
    parts = []
    for word in f"mark {expected} ...".split():
        name, kind = re.fullmatch(r"(.*?)(?::(tail|interrupt|any))?", word).groups("call")
        # On Arm, start-up code enters main by a jump.
        kind = r"\w+" if kind == "any" or name == "main" else kind
        parts.append(r"(?:\(library\):\w+ )*" if word == "..." else f"{re.escape(name)}:{kind} ")
    return "".join(parts)


def abridged(frames):
    return " ".join(frames if len(frames) < 30 else [*frames[:20], f"[{len(frames)} in all]"])


class Stacks(unittest.TestCase):
    def check(self, source, stacks, more=None, flags={}, record_options=(), index_options=()):
        """`stacks` has one for each call of mark(), or makes that list for a trace; `more` checks
        anything else."""
        with concurrent.futures.ThreadPoolExecutor(os.cpu_count()) as pool:
            made = [pool.submit(traces, source, flags, record_options, index_options, *variant)
                    for variant in VARIANTS]
        for trace in itertools.chain.from_iterable(pair.result() for pair in made):
            with self.subTest(cross=trace.cross, level=trace.level, stripped=trace.stripped):
                self.check_marks(trace, stacks(trace) if callable(stacks) else stacks)
                if more:
                    more(trace)

    def check_marks(self, trace, stacks):
        marks = trace.entries("mark")
        self.assertEqual(len(marks), len(stacks))
        for number, (position, expected) in enumerate(zip(marks, stacks)):
            if expected is not None:
                frames = trace.stack(position)
                if not re.fullmatch(pattern(expected), " ".join(frames) + " "):
                    self.fail(f"mark {number} at {position}: {abridged(frames)}\n"
                              f"should be: mark {abridged(expected.split())}")
        self.check_calls(trace, "mark", len(marks))
        self.assertEqual(rows("info", trace.store)[0]["unmatched_returns"], 0)

    def check_calls(self, trace, function, count, kind="call", starts=None):
        """Each run of the function's first instruction is a complete call, and nothing else is."""
        calls = trace.calls(function)
        self.assertEqual(len(calls), count, function)
        for call, start in zip(calls, starts or trace.entries(function), strict=True):
            self.assertEqual(call["index"], start, function)
        self.assertEqual({(call["kind"], call["complete"]) for call in calls}, {(kind, True)})
        return calls

    def test_longjmp(self):
        def skipped_frames_end_at_the_landing(trace):
            for call, landed in zip(self.check_calls(trace, "middle", 2),
                                    trace.entries("mark")[1::2]):
                self.assertLess(call["end_index"], landed)

        self.check("longjmp.c", 2 * ["jump middle catcher main", "catcher main"]
                   + ["jump nest nest nest nest main", "nest nest main", "main"],
                   skipped_frames_end_at_the_landing)

    def test_siglongjmp(self):
        self.check("siglongjmp.c",
                   2 * ["handler:interrupt ... victim catcher main", "catcher main"] + ["main"])

    def test_exceptions(self):
        outer = "plain() rethrower() catcher() main"
        self.check("exceptions.cpp", [
            f"thrower() guarded(int) guarded(int) {outer}",
            f"Guard::~Guard() guarded(int) guarded(int) {outer}",
            f"Guard::~Guard() guarded(int) {outer}",
            "rethrower() catcher() main", "catcher() main", "main"],
            lambda trace: self.check_calls(trace, "guarded(int)", 2))

    def test_signals(self):
        outer = "outer_handler:interrupt ... raiser main"
        self.check("signals.c", [
            outer, f"inner_handler:interrupt ... {outer}", outer, "raiser main",
            "timer_handler:interrupt spinner main", "spinner main", "main"],
            lambda trace: self.check_calls(trace, "outer_handler", 1, "interrupt"))

    def test_signals_at_calls_and_returns(self):
        def every_call_is_seen(trace):
            self.check_calls(trace, "handler", 40, "interrupt")
            rounds = len(trace.entries("direct"))
            for function, caller, count in (("direct", "storm", rounds),
                                            ("leaf", "direct", 2 * rounds)):
                # A signal can come between the call and the callee's first instruction.
                self.check_calls(trace, function, count, starts=[
                    next(at for at in range(entry, 0, -1) if trace.is_in(caller, at - 1))
                    for entry in trace.entries(function)])

        self.check("signal_storm.c", ["storm main", "main"], every_call_is_seen)

    def test_deep_recursion(self):
        self.check("recursion.c", [5000 * "descend " + "main", 1234 * "descend " + "main",
                                   1000 * "even odd " + "even main", "main"],
                   lambda trace: self.check_calls(trace, "descend", 5000))

    def test_tail_calls(self):
        def stacks(trace):
            if trace.level == "-O0":
                return ["last second first main",
                        *(f"last {n * 'ping pong '}ping main" for n in (50, 5000)), "main"]
            return ["last:tail second:tail first main", None, None, "main"]

        def chains_do_not_grow(trace):
            self.check_calls(trace, "pong", 5050, "call" if trace.level == "-O0" else "tail")
            if trace.level == "-O2":
                short, long = map(trace.stack, trace.entries("mark")[1:3])
                self.assertEqual(short, long)
                self.assertRegex(" ".join(long),
                                 "^mark:call last:tail (p[io]ng:tail )*ping:call main:")

        self.check("tail_calls.c", stacks, chains_do_not_grow, both("-foptimize-sibling-calls"))

    def test_plt_lazy_binding_and_ifuncs(self):
        def memcpy_is_the_variant_that_ran(trace):
            own = next(m for m in trace.truth["maps"] if m["path"] == str(trace.program))
            first, second = trace.entries("copy")
            variant = next(ip for ip in trace.addresses[second:] if ip >= int(own["end"], 16))
            calls = rows("calls", trace.store, "memcpy", "--from", first,
                         "--to", trace.entries("mark")[-1])
            self.assertEqual([(call["index"], trace.source_name(call["caller"])) for call in calls],
                             [(trace.addresses.index(variant, at), "copy")
                              for at in (first, second)])

        self.check("plt.c", 2 * ["compare lfind search main"] + ["variant main", "main"],
                   memcpy_is_the_variant_that_ran)

    def test_tail_calls_after_lazy_binding(self):
        library = compile_program("lazy_chain.c", "-O2", "-shared", "-fPIC", "-DLIBRARY")
        program = compile_program("lazy_chain.c", "-Wl,-z,lazy", library)
        store = index(record(program) / "perf.data", "--no-lines")
        (call,) = rows("calls", store, "fifth")
        self.assertEqual([frame["function"] for frame in rows("stack", store, call["index"])][:6],
                         ["fifth", "fourth", "third", "second", "first", "main"])

    def test_retpolines_and_return_thunks(self):
        def thunks_ran(trace):
            if trace.cross == X86:  # on Arm, a thunk is a nameless piece of its caller
                self.assertTrue(trace.entries("__x86_return_thunk"))
            self.check_calls(trace, "target", 2)
            self.check_calls(trace, "dispatch", 2)

        self.check("thunks.c", 2 * ["target dispatch main", "dispatch main"] + ["main"], thunks_ran,
                   {X86: ["-mindirect-branch=thunk", "-mfunction-return=thunk"],
                    ARM: ["-mharden-sls=all"]})

    def test_cold_parts(self):
        def cold_part_is_no_entry(trace):
            if trace.level == "-O2":
                self.assertEqual(len(trace.entries("split.cold")), 1)
            self.check_calls(trace, "split", 2)

        self.check("cold.c", ["split main", *2 * ["complain split main"], "split main", "main"],
                   cold_part_is_no_entry, both("-freorder-blocks-and-partition"))

    def test_swapcontext(self):
        scheduler = "resume main"
        self.check("swapcontext.c", [
            "produce producer:any", scheduler, "consume consumer:any", scheduler,
            "consume consumer:any", scheduler, "produce producer:any", "producer:any", scheduler,
            "consumer:any", scheduler, "main"],
            lambda trace: self.check_calls(trace, "produce", 1))

    def test_named_switch_function(self):
        left, right, scheduler = "left_step left:any", "right_step right:any", "resume main"

        def other_stacks_are_left_out(trace):
            """It ran itself, two marks, and the switch that suspended it."""
            call = trace.calls("left_step")[0]
            own = sum(trace.is_in("left_step", at)
                      for at in range(call["index"], call["end_index"] + 1))
            marks = 2 * trace.calls("mark")[0]["instructions"]
            first = trace.entries("switch_stacks")[0]
            switch = next(n for n in itertools.count()
                          if not trace.is_in("switch_stacks", first + n))
            self.assertEqual((call["complete"], call["instructions"]), (True, own + marks + switch))

        self.check("coroutine.c", [left, scheduler, right, scheduler, left, left, scheduler,
                                   right, right, scheduler, "main"], other_stacks_are_left_out,
                   both("-Wl,--export-dynamic-symbol=switch_stacks"),
                   index_options=["--switch-function", "switch_stacks"])

    def test_goroutines(self):
        program = scratch() / "goroutines"
        subprocess.run(["go", "build", "-gcflags=-l -N", "-o", program,
                        TESTS / "programs/goroutines.go"], check=True)
        with mock.patch.dict(os.environ, GOMAXPROCS="1", GODEBUG="asyncpreemptoff=1"):
            store = index(record(program) / "perf.data", "--no-lines")
        stacks = [" ".join(frame["function"].removeprefix("main.")
                           for frame in rows("stack", store, f"{call['thread']}:{call['index']}")
                           if frame["function"].startswith("main."))
                  for call in rows("calls", store, "main.mark")]
        self.assertCountEqual(stacks, 2 * ["mark produce producer main.func1", "mark consume main"]
                              + [f"mark {1000 * 'descend '}main", "mark main"])
        self.assertEqual(len(rows("calls", store, "main.descend", "--count", 10**6)), 1000)

    def check_completeness(self, trace, expected):
        for function, complete in expected.items():
            self.assertEqual([call["complete"] for call in trace.calls(function)], complete,
                             function)

    def test_trace_starts_mid_function(self):
        self.check("late_start.c",
                   ["inner:any outer:any main", "outer:any main", "inner main"],
                   lambda trace: self.check_completeness(trace, {"inner": [False, True],
                                                                 "outer": [False]}),
                   record_options=["--start", "trace_starts"])

    def check_gap(self, *options):
        def cut_calls_are_incomplete(trace):
            self.check_completeness(trace, {"before": [False], "after": [False, True]})
            self.assertFalse(any(call["complete"] for call in trace.calls("outer")))
            self.assertIn(trace.addresses.index(trace.names["gap_ends"].address),
                          [error["index"] for error in rows("errors", trace.store)])

        self.check("gap.c", ["before_inner before outer main", "after:any outer:any main",
                             "outer:any main", "after main"], cut_calls_are_incomplete,
                   record_options=["--gap", "gap_starts", "gap_ends", *options])

    def test_lost_trace(self):
        self.check_gap()

    def test_overflow(self):
        self.check_gap("--overflow")
