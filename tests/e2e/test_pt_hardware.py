"""The packets, errata and instructions of real CPUs. Each script says what ran."""
import struct

from scripts import (PID, PROGRAM, Machine, Scripted, assemble, gaps, packets, paths, perf_file,
                     pt_perf, start)
from support import index, rows, tracedb

SKYLAKE_SERVER, ICE_LAKE = "GenuineIntel,6,85,4", "GenuineIntel,6,126,5"
TRIG, TRIG_WITH_COUNT, TRIG_WITH_FUP = b"\xd9\x00\x01", b"\xd9\x40\x01\x02\x00", b"\xd9\x80\x01"
FILTERED = """
    function parse
        nop
        call helper
    at_back:
        nop
        ret
    function helper
        .fill 5, 1, 0x90
        ret
    function main
        syscall"""


def fup(address):
    return packets.ip(packets.FUP, address)


class Packets(Scripted):
    def loop_with(self, insert, cpu_id=None):
        """A loop, with the packets `insert(address)` in the middle of its second turn."""
        code, machine = self.code(), Machine()
        if cpu_id:
            machine.header.texts[perf_file.CPUID] = cpu_id
        cpu = start(machine, code)
        cpu.enable(PROGRAM, code)
        cpu.walk(True)
        cpu.trace += insert(code["at_middle"])
        cpu.walk(*20 * [True], False)
        cpu.disable()
        return machine

    def test_triggers(self):
        store = self.check(self.loop_with(
            lambda at: TRIG + TRIG_WITH_COUNT + TRIG_WITH_FUP + fup(at)))
        self.assertNotIn("interrupt", [row["event"] for row in rows("events", store)])

    def test_timing_and_power_between_the_items_of_a_pebs_block(self):
        for begin, layout in (b"\x02\x63\x04", "<BQ"), (b"\x02\x63\x84", "<BI"):
            items = [struct.pack(layout, number << 3 | 4, 0x04040404) for number in range(4)]
            with self.subTest(layout):
                self.check(self.loop_with(lambda at: (
                    begin + items[0] + b"\x59\x10" + items[1] + packets.cbr(20) + items[2]
                    + b"\x0b" + items[3] + b"\x02\xb3" + fup(at))))

    def test_a_corrupt_tma_is_a_byte_longer_on_cpus_with_skz84(self):
        corrupt = b"\x02\x73\x01\x01\x01\x01\x00\x06"
        self.check(self.loop_with(lambda at: corrupt, SKYLAKE_SERVER))
        machine = self.loop_with(lambda at: corrupt, ICE_LAKE)
        self.assertEqual(gaps(index(machine.write(self.recording))), ["bad_packet"])

    def test_changes_of_the_interrupt_flag_are_no_interrupts(self):
        cpu, kernel, back = self.enter_kernel("""
                sti
            at_enabled:
                call *%rax
            at_back:
                cli
            at_disabled:
                sysretq
            function work
                ret""")
        cpu.advance(until=kernel["at_enabled"])
        cpu.trace += b"\x99\x05" + fup(cpu.ip)
        cpu.walk(kernel["work"], kernel["at_back"])
        cpu.advance(until=kernel["at_disabled"])
        cpu.trace += b"\x99\x01" + fup(cpu.ip)
        cpu.walk(back)
        cpu.disable()
        store = self.check(cpu.machine)
        self.assertEqual([call["kind"] for call in rows("calls", store, "work")], ["call"])

    def test_a_vm_entry_that_ends_tracing_has_run(self):
        """Erratum SKD022."""
        cpu, kernel, _ = self.enter_kernel("nop\n at_enter: vmresume")
        cpu.advance()
        cpu.trace += fup(kernel["at_enter"]) + packets.DISABLED
        self.check(cpu.machine)

    def test_a_guest_is_not_read_with_the_hosts_code(self):
        cpu, kernel, back = self.enter_kernel(
            "vmresume\n at_exit: sysretq\n function never_called\n .fill 16, 1, 0x90\n ret")
        cpu.advance()
        guest = kernel["never_called"]
        cpu.trace += packets.paging(0x5000, True) + packets.ip(packets.TIP, guest)
        cpu.trace += (packets.PSB + packets.paging(0x5000, True) + packets.MODE_64_BIT
                      + fup(guest + 2) + packets.PSBEND + packets.tnt(True))
        cpu.trace += (fup(guest + 12) + packets.paging(0x9000, False)
                      + packets.ip(packets.TIP, kernel["at_exit"]))
        cpu.ip = kernel["at_exit"]
        cpu.walk(back)
        cpu.disable()
        store = self.check(cpu.machine, errors=["missing_code"])
        self.assertIn("virtual machine", rows("errors", store)[0]["message"])


class Filters(Scripted):
    """With erratum SKL014, a direct call out of the range gives no address."""

    def run_filtered(self):
        self.program, machine = self.code(FILTERED), Machine()
        code, cpu = self.program, start(machine, self.program)
        for _ in range(3):
            cpu.enable(code["parse"], code)
            cpu.advance(until=code["helper"])
            cpu.trace += packets.DISABLED
            cpu.enable(code["at_back"], code)
            cpu.advance()
            cpu.trace += packets.ip(packets.TIP_PGD, code["main"])
        return machine

    def region(self, first, end):
        code = self.program
        return f"{code[first] - PROGRAM + 0x1000:#x}/{code[end] - code[first]:#x}@{code.path}"

    def test_the_filter_of_perf(self):
        machine = self.run_filtered()
        machine.header.filter = f"filter 0x10/0x8@/other,filter {self.region('parse', 'helper')}"
        self.check(machine)

    def test_a_range_in_which_tracing_stops(self):
        machine = self.run_filtered()
        machine.header.filter = f"tracestop {self.region('helper', 'main')}"
        self.check(machine)

    def test_a_bare_buffer(self):
        machine = self.run_filtered()
        self.recording.write_bytes(machine.cpus[0].trace)
        raw = ["--raw-pt", self.recording, "--elf", self.program.path, "--filter"]
        store = index(*raw, f"{PROGRAM:#x}-{self.program['helper'] - 1:#x}")
        self.assertEqual(paths(store), {0: machine.addresses[PID]})
        said = tracedb("index", *raw, "9-1", "-o", self.folder / "out", status=2).stderr
        self.assertIn("FIRST-LAST", said)


class Errors(Scripted):
    def test_instructions_before_a_contradiction_are_listed(self):
        code = self.code("function main\n nop\n jz main\n at_far: nop\n syscall")
        machine = Machine()
        cpu = start(machine, code)
        cpu.enable(PROGRAM, code)
        cpu.advance()
        cpu.trace += fup(code["at_far"]) + packets.ip(packets.TIP, code["at_far"])
        cpu.ip = code["at_far"]
        cpu.disable()
        self.check(machine, errors=["mismatch"])

    def test_decoding_goes_on_at_a_ptwrite(self):
        code = self.code("function main\n jmp *%rax\n at_write: ptwrite %eax\n syscall")
        machine = Machine(config=1 | pt_perf.TSC | pt_perf.BRANCH | pt_perf.PTWRITE)
        cpu = start(machine, code)
        cpu.enable(PROGRAM, code)
        cpu.walk(0x9000)
        cpu.trace += packets.tnt(True)
        cpu.ip = code["at_write"]
        cpu.walk(7)
        cpu.disable()
        self.check(machine, errors=["missing_code"])

    def test_a_sync_point_in_another_mode_is_a_gap(self):
        code, machine = self.code(), Machine()
        cpu = start(machine, code)
        cpu.enable(PROGRAM, code)
        cpu.walk(True)
        cpu.trace += packets.PSB + b"\x99\x02" + fup(PROGRAM) + packets.PSBEND
        cpu.walk(False)
        cpu.disable()
        self.check(machine, errors=["mismatch"])


class RecentInstructions(Scripted):
    """The encodings are those of Intel's references for APX, AVX10.2 and the ISA extensions."""
    PLAIN = {
        "vpmadd52luq": "c4 e2 e9 b4 cb",
        "vpdpbssd 16(%rax,%rbx,4)": "c4 e2 6b 50 4c 98 10",
        "vsha512msg1": "c4 e2 7f cc ca",
        "vsm3rnds2 $2": "c4 e3 69 de cb 02",
        "cmpbexadd": "c4 e2 69 e6 08",
        "vbcstnebf162ps 0x100(%rip)": "c4 e2 7a b1 05 00 01 00 00",
        "urdmsr $0x1b00": "c4 e7 7b f8 c0 00 1b 00 00",
        "vminmaxps $1": "62 f3 6d 48 52 cb 01",
        "vaddbf16": "62 f5 6d 48 58 cb",
        "aadd": "0f 38 fc 08",
        "wrmsrns": "0f 01 c6",
        "lkgs": "f2 0f 00 f0",
        "mov %rax, %r16": "d5 18 89 c0",
        "imul 8(%rax), %r16": "d5 c8 af 40 08",
        "movabs $1, %r16": "d5 18 b8 01 00 00 00 00 00 00 00",
        "add $1, %r16w": "66 d5 10 81 c0 01 00",
        "add $0x1000, %rax, %rbx": "62 f4 e4 18 81 c0 00 10 00 00",
        "add $0x1000, %ax, %bx": "62 f4 65 18 81 c0 00 10",
        "ctestb $1, (%rax)": "62 f4 04 02 f6 00 01",
        "not %rax, %rbx": "62 f4 e4 18 f7 d0",
        "push2": "62 f4 64 18 ff f0",
    }

    def test_lengths(self):
        source = "".join(f"plain {digits}\n" for digits in self.PLAIN.values())
        code = assemble(self.folder / "app", PROGRAM, f"function main\n{source} jz main\n syscall")
        machine = Machine()
        start(machine, code).run(PROGRAM, [code], True, False)
        self.check(machine)

    def test_apx_branches(self):
        code = assemble(self.folder / "app", PROGRAM, f"""
            function far_away
                ret
            function stub
                branch d5 00 a1 {struct.pack("<Q", PROGRAM).hex(" ")}
            function main
                branch d5 10 ff d0
                syscall""")
        machine = Machine()
        start(machine, code).run(code["main"], [code], code["stub"], PROGRAM, code["at_after_1"])
        store = self.check(machine)
        self.assertEqual([(call["kind"], call["caller"], call["complete"])
                          for name in ("stub", "far_away") for call in rows("calls", store, name)],
                         [("call", "main", True), ("tail", "stub", True)])

    def test_fred_returns_from_events(self):
        cpu, kernel, back = self.enter_kernel("""
                nop
            at_struck:
                branch f3 0f 01 ca
            function handler
                branch f2 0f 01 ca""")
        cpu.advance(until=kernel["at_0"])
        cpu.trace += fup(cpu.ip) + packets.ip(packets.TIP, kernel["handler"])
        cpu.ip = kernel["handler"]
        cpu.walk(kernel["at_0"], back)
        cpu.disable()
        store = self.check(cpu.machine)
        self.assertEqual([call["complete"] for name in ("entry", "handler")
                          for call in rows("calls", store, name)], [True, True])
