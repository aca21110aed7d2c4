"""Each form of Intel PT recording gives the true instructions, in perf and then in tracedb."""
import functools
import os
import struct
import subprocess
import sys
import unittest

from oracles import assert_same_addresses, perf_addresses, perf_script, symbols, true_addresses
from support import (TESTS, compile_program, index, instructions, record, rows, scratch, tracedb,
                     truth)

sys.path.insert(0, str(TESTS / "ptrec"))
import kcore  # noqa: E402
import perf_file  # noqa: E402
import perf_records as records  # noqa: E402
import pt_packets as packets  # noqa: E402
import pt_perf  # noqa: E402
from scripted import PAGE, Code, Machine  # noqa: E402

PID, OTHER_PID = 100, 200
PROGRAM, LIBRARY = 0x401000, 0x7f0000001000
KERNEL, MODULE = 0xffffffff81000000, 0xffffffffc0000000


@functools.cache
def program(name):
    return compile_program(name, "-O1", "-fno-inline", "-static")


def recorded(*options, name="busy_threads.c"):
    return record(program(name), options=["--addresses", *options])


def stored_addresses(store):
    found = rows("sql", store, """
        SELECT tid, (SELECT group_concat(ip) FROM instructions WHERE thread_id = threads.id) AS ips
        FROM threads WHERE instructions""")
    return {row["tid"]: [int(ip, 0) % 2**64 for ip in row["ips"].split(",")] for row in found}


def functions_run(store, tid):
    """The functions that a thread's instructions are in, without repeats."""
    names = [row["function"] for row in instructions(store, "--thread", tid, "--count", 10**4)]
    return [name for at, name in enumerate(names) if names[at - 1:at] != [name]]


def at_home(folder):
    """An environment whose build-ID cache is `folder`/.debug."""
    return {**os.environ, "HOME": str(folder)}


class Form(unittest.TestCase):
    def check_store(self, store, expected, errors=()):
        assert_same_addresses(stored_addresses(store), expected)
        self.assertEqual([error["kind"] for error in rows("errors", store)], list(errors))
        return store

    def check(self, recording, expected, errors=(), env=None):
        assert_same_addresses(perf_addresses(recording, env), expected)
        for decoder in "libipt", "auto":
            store = scratch() / "trace.tracedb"
            tracedb("index", recording, "-o", store, "--no-lines", "--decoder", decoder, env=env)
            self.check_store(store, expected, errors)
        return store


class RecordedForms(Form):
    def check_options(self, *options):
        folder = recorded(*options)
        store = self.check(folder / "perf.data", true_addresses(folder))
        self.assertEqual({(row["pid"], row["name"]) for row in rows("threads", store)},
                         {(truth(folder)["pid"], "busy_threads")})
        return folder

    def test_per_thread(self):
        self.check_options("--per-thread")

    def test_compressed(self):
        self.check_options("-z")

    def test_pipe(self):
        folder = self.check_options("--pipe")
        store = scratch() / "trace.tracedb"
        with subprocess.Popen(["cat", folder / "perf.data"], stdout=subprocess.PIPE) as cat:
            tracedb("index", "-", "-o", store, stdin=cat.stdout)
        self.check_store(store, true_addresses(folder))

    def test_compressed_pipe(self):
        self.check_options("--pipe", "-z")

    def test_system_wide(self):
        self.check_options("--system-wide")

    def test_overlapping_snapshots(self):
        self.check_options("--snapshot", 2**20)

    def test_snapshots_that_miss_trace(self):
        """The first and longest stay on a CPU does not fit, and so has no PSB left."""
        folder = recorded("--snapshot", 1500, name="syscalls.c")
        expected = perf_addresses(folder / "perf.data")
        ((tid, everything),) = true_addresses(folder).items()
        self.assertIn(len(expected[tid]), range(1, len(everything)))
        self.assertEqual(expected[tid], everything[-len(expected[tid]):])
        store = index(folder / "perf.data")
        assert_same_addresses(stored_addresses(store), expected)

    def check_gap(self, kind, *options):
        names = symbols(program("gap.c"))
        folder = recorded("--gap", names["gap_starts"].address, names["gap_ends"].address,
                          *options, name="gap.c")
        expected = true_addresses(folder)
        store = self.check(folder / "perf.data", expected, [kind])
        ((tid, addresses),) = expected.items()
        self.assertEqual([(error["thread"], error["index"]) for error in rows("errors", store)],
                         [(str(tid), addresses.index(names["gap_ends"].address))])

    def test_lost_data(self):
        self.check_gap("lost_data")

    def test_overflow(self):
        self.check_gap("overflow", "--overflow")

    def killed(self, unwritten):
        """A recording with no data size and no features, and without its last bytes."""
        folder = recorded("--per-thread", name="syscalls.c")
        data = bytearray((folder / "perf.data").read_bytes())
        start, size = struct.unpack_from("<QQ", data, 40)
        struct.pack_into("<Q", data, 48, 0)
        (folder / "perf.data").write_bytes(data[:start + size - unwritten])
        return index(folder / "perf.data"), true_addresses(folder)

    def test_killed_between_records(self):
        store, expected = self.killed(len(records.finished_round()))
        assert_same_addresses(stored_addresses(store), expected)

    def test_killed_inside_a_record(self):
        store, expected = self.killed(40)
        ((tid, found),) = stored_addresses(store).items()
        self.assertIn(len(expected[tid]) - len(found), range(1, 1000))
        assert_same_addresses({tid: found}, {tid: expected[tid][:len(found)]})
        self.assertEqual([(error["kind"], error["index"]) for error in rows("errors", store)],
                         [("truncated", len(found))])

    def test_archive_unpacked_elsewhere(self):
        binary, home, elsewhere = compile_program("syscalls.c", "-static"), scratch(), scratch()
        folder = record(binary, options=["--addresses"])
        for command in (["perf", "buildid-cache", "--add", binary], ["perf", "archive"],
                        ["tar", "-xf", "perf.data.tar.bz2", "-C", elsewhere]):
            subprocess.run(command, check=True, capture_output=True, cwd=folder, env=at_home(home))
        binary.unlink()
        self.check_store(index(folder / "perf.data", "--build-id-cache", elsewhere),
                         true_addresses(folder))

    def test_lldb_bundles(self):
        for options in [], ["--per-thread"]:
            with self.subTest(options=options):
                binary = compile_program("busy_threads.c", "-O1", "-static-pie")
                folder = record(binary, options=["--addresses", "--lldb", *options])
                binary.unlink()
                self.check_store(index(folder / "bundle"), true_addresses(folder))


def leaf(folder, name, address, nops, shared=False):
    """A function that returns after a conditional branch; `nops` makes its code different."""
    return Code(folder / name, address, f"""
        function {name}
            .fill {nops}, 1, 0x90
            jz 1f
            inc %eax
        1:  ret""", shared)


class ScriptedForms(Form):
    def setUp(self):
        self.folder = scratch()
        self.host = Code(self.folder / "host", PROGRAM, """
            function main
                call *%rax
            at_return:
                syscall
            at_resume:
                jz main
                syscall""")

    def start(self, machine):
        cpu = machine.cpus[0]
        cpu.switch_to(PID)
        cpu.note(records.comm(cpu.now(), "host"))
        cpu.map(self.host)
        return cpu

    def call(self, cpu, code):
        cpu.run(self.host["main"], [self.host, code], code.address, False, self.host["at_return"])

    def check_machine(self, machine, **options):
        return self.check(machine.write(self.folder / "perf.data"), machine.addresses, **options)

    def test_fork_exec_and_mappings_over_time(self):
        old, new = (leaf(self.folder, name, LIBRARY, nops, shared=True)
                    for name, nops in (("old", 1), ("new", 4)))
        other = Code(self.folder / "other", PROGRAM, "function other\n nop; nop; jz other; syscall")
        machine = Machine(cpus=2)
        first, second = self.start(machine), machine.cpus[1]
        first.map(old)
        self.call(first, old)
        first.note(records.fork(first.now()._replace(pid=OTHER_PID, tid=OTHER_PID), PID))
        first.map(new)  # too late for the child
        second.switch_to(OTHER_PID)
        self.call(second, old)
        self.call(first, new)
        second.note(records.comm(second.now(), "other"))
        second.map(other)
        second.run(PROGRAM, [other], True, False)
        first.switch_to(0)
        for _ in range(2):  # two programs at one address take turns, with no PSB
            second.switch_to(PID)
            self.call(second, new)
            second.switch_to(OTHER_PID)
            second.run(PROGRAM, [other], False)
        machine.records.reverse()  # only their times give the order

        store = self.check_machine(machine)
        self.assertEqual(functions_run(store, PID), ["main", "old", *3 * ["main", "new"], "main"])
        self.assertEqual(functions_run(store, OTHER_PID), ["main", "old", "main", "other"])
        self.assertEqual({row["tid"]: (row["pid"], row["name"]) for row in rows("threads", store)
                          if row["instructions"]},
                         {PID: (PID, "host"), OTHER_PID: (OTHER_PID, "other")})

    def test_lost_side_band_records(self):
        machine = Machine()
        cpu = self.start(machine)
        cpu.run(self.host["at_resume"], [self.host], False)
        cpu.note(records.lost(cpu.now(), 3))
        cpu.run(self.host["at_resume"], [self.host], False)
        self.check_machine(machine, errors=["lost_records"])

    def test_recorded_vdso(self):
        vdso, machine = leaf(self.folder, "recorded_clock", LIBRARY, 3, shared=True), Machine()
        cpu = self.start(machine)
        digits = machine.header.build_ids["[vdso]"] = perf_file.build_id(vdso.path)
        cpu.note(records.mmap(cpu.now(), LIBRARY - PAGE, LIBRARY + PAGE, 0, "[vdso]"))
        self.call(cpu, vdso)
        home = scratch()
        entry = home / ".debug/[vdso]" / digits
        link = home / ".debug/.build-id" / digits[:2] / digits[2:]
        for folder in entry, link.parent:
            folder.mkdir(parents=True)
        vdso.path.rename(entry / "vdso")
        link.symlink_to(f"../../[vdso]/{digits}")

        store = self.check_machine(machine, env=at_home(home))
        self.assertEqual(functions_run(store, PID), ["main", "recorded_clock", "main"])
        without_cache = index(self.folder / "perf.data")  # this machine's vdso is no substitute
        self.assertEqual([row["kind"] for row in rows("errors", without_cache)], ["missing_code"])

    def test_jit_code_replaced_at_one_address(self):
        machine, dump = Machine(), self.folder / f"jit-{PID}.dump"
        cpu = self.start(machine)
        cpu.note(records.mmap(cpu.now(), 0x10000, 0x11000, 0, str(dump)))
        cpu.note(records.mmap(cpu.now(), LIBRARY, LIBRARY + PAGE, 0, "//anon"))
        log = struct.pack("<6IQQ", 0x4a695444, 1, 40, 62, 0, PID, machine.step(), 1)  # TSC times
        for number, name in enumerate(("interpreted", "optimised")):
            code = leaf(self.folder, name, LIBRARY, 5 - 3 * number, shared=True)
            body = struct.pack("<II4Q", PID, PID, LIBRARY, LIBRARY, len(code.bytes), number)
            body += name.encode() + b"\0" + code.bytes
            log += struct.pack("<IIQ", 0, 16 + len(body), machine.step()) + body
            self.call(cpu, code)
        dump.write_bytes(log)
        injected, env = self.folder / "injected.data", at_home(self.folder)
        subprocess.run(["perf", "inject", "--jit", "-i", machine.write(self.folder / "perf.data"),
                        "-o", injected], check=True, env=env)

        store = self.check(injected, machine.addresses, env=env)
        self.assertEqual(functions_run(store, PID),
                         ["main", "interpreted", "main", "optimised", "main"])

    def kernel(self, name, patch_site):
        return Code(self.folder / name, KERNEL, f"""
                .fill 16, 1, 0xcc
            function entry_SYSCALL_64
                call *%rax
            at_exit:
                sysretq
            function sys_patched
                {patch_site}
            at_unpatched:
                ret
            at_patched:
                inc %eax
                ret
            function schedule
                call __switch_to_asm
            at_scheduled:
                ret
            function __switch_to_asm
                jz 1f
            1:  jmp __switch_to
            function __switch_to
                jz 1f
                nop
            1:  ret""")

    def test_kcore_with_a_module_text_pokes_and_task_switches(self):
        kernel, host = self.kernel("kernel", "xchg %ax, %ax"), self.host
        patched = self.kernel("patched", "jmp at_patched")
        module = leaf(self.folder, "driver_ioctl", MODULE, 2)
        machine, recording = Machine(kernel=True), self.folder / "perf.data"
        kcore.install(machine, recording, kernel, {"driver": module})
        cpu = self.start(machine)
        cpu.note(records.fork(cpu.now()._replace(pid=OTHER_PID, tid=OTHER_PID), PID))
        enter, leave = [False, kernel["entry_SYSCALL_64"]], [kernel["at_exit"], host["at_resume"]]

        def change_stacks():
            cpu.tick()
            cpu.walk(False)
            cpu.advance(until=kernel["__switch_to"])

        def schedule(pid):
            cpu.walk(*enter, kernel["schedule"])
            cpu.switch_to(pid, change_stacks)
            cpu.walk(False)
            cpu.tick()
            cpu.walk(kernel["at_scheduled"], *leave)

        cpu.enable(host["at_resume"], host, kernel, module)
        cpu.walk(*enter, kernel["sys_patched"], *leave)
        cpu.walk(*enter, module["driver_ioctl"], True, *leave)
        site = kernel["sys_patched"] - KERNEL
        cpu.note(records.text_poke(cpu.now(), KERNEL + site, kernel.bytes[site:site + 2],
                                   patched.bytes[site:site + 2]))
        cpu.memory |= patched.instructions
        cpu.tick()
        cpu.walk(*enter, kernel["sys_patched"], *leave)
        schedule(OTHER_PID)
        schedule(PID)
        cpu.walk(False)
        cpu.disable()
        machine.write(recording / "data")

        store = self.check(recording, machine.addresses)
        for function in "driver_ioctl", "sys_patched":
            call = rows("calls", store, function)[-1]
            self.assertEqual([f"{frame['function']}:{frame['kind']}"
                              for frame in rows("stack", store, f"{PID}:{call['index']}")],
                             [f"{function}:call", "entry_SYSCALL_64:interrupt", "main:root"])
        self.assertEqual([frame["function"] for frame in rows("stack", store, f"{PID}:end")],
                         ["main"])

    def check_events(self, machine, expected_indexes):
        recording = machine.write(self.folder / "perf.data")
        listing = "\n".join(perf_script(recording, "--itrace=pwe", "-F", "event,synth"))
        self.assertRegex(listing, r"(?s)payload: 0x1122334455667788.*mwait: +hints: 0x20 .*"
                                  r"pwre: +hw: 0 cstate: 2 .*exstop.*pwrx.*cbr: 30 .*payload: 0x2a")
        expected = list(zip(expected_indexes, (
            "ptwrite", "mwait", "power_entry", "exstop", "power_exit", "frequency", "ptwrite")))
        for decoder in "libipt", "auto":
            store = index(recording, "--decoder", decoder)
            events = [row for row in rows("events", store)
                      if row["event"] in {name for _, name in expected}]
            self.assertEqual([(row["index"], row["event"]) for row in events], expected)
            values = [int(str(row["value"]), 0) for row in events
                      if row["event"] in ("ptwrite", "mwait", "frequency")]
            self.assertEqual(values, [0x1122334455667788, 1 << 32 | 0x20, 30, 42])

    def sleep(self, cpu, address):
        cpu.trace += (packets.mwait(0x20, 1) + packets.power_entry(2, 0)
                      + packets.execution_stop(address))
        cpu.tick()
        cpu.trace += packets.power_exit(2, 2) + packets.cbr(30)

    def test_ptwrite_and_power_events(self):
        code = Code(self.folder / "writer", PROGRAM, """
            function main
                nop
                ptwrite %rax
                jz main
                nop
            at_sleep:
                nop
                jz main
                ptwrite %rax
                syscall""")
        machine = Machine(config=1 | pt_perf.TSC | pt_perf.BRANCH | pt_perf.PTWRITE
                          | pt_perf.POWER_EVENTS)
        cpu = self.start(machine)
        cpu.map(code)
        cpu.enable(PROGRAM, code)
        cpu.walk(0x1122334455667788, False)
        self.sleep(cpu, code["at_sleep"])
        cpu.walk(False, 42)
        cpu.disable()
        self.check_machine(machine)
        self.check_events(machine, [2, 4, 4, 4, 4, 4, 7])
        store = index(self.folder / "perf.data")
        for targets, found in [(["ptwrite=42"], [6]), (["ptwrite=43"], []),
                               (["ptwrite=42", "--or", "ptwrite=0x1122334455667788"], [1, 6]),
                               (["ptwrite=42", "--to", 5], []), (["ptwrite=42", "--to", 6], [6])]:
            self.assertEqual([row["index"] for row in rows("find", store, *targets)], found)

    def test_events_without_branches(self):
        machine = Machine(config=1 | pt_perf.TSC | pt_perf.PTWRITE | pt_perf.POWER_EVENTS)
        cpu = self.start(machine)
        cpu.tick()
        cpu.trace += packets.ptwrite(0x1122334455667788, PROGRAM)
        self.sleep(cpu, PROGRAM)
        cpu.trace += packets.ptwrite(42, PROGRAM)
        self.check_events(machine, 7 * [0])
