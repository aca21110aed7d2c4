"""Records as real perf and Linux write them. Each script says what ran."""
import gzip
import lzma
import os
import re
import shutil
import subprocess

from scripts import (KERNEL, LOOP, PAGE, PID, PROGRAM, Instruction, Machine, Scripted, gaps,
                     packets, paths, perf_file, pt_perf, records, start)
from support import index, rows, tracedb

PIE, VDSO, MODULE = 0x555555555000, 0x7ffff7fc1000, 0xffffffffc0000000
LONGER = "function main\n .fill 7, 1, 0x90\n jz main\n syscall"
CALLER = "function main\n call *%rax\n at_return: syscall"


def move_to_cache(file, cache, suffix):
    digits = perf_file.build_id(file)
    place = cache / ".build-id" / digits[:2] / (digits[2:] + suffix)
    place.parent.mkdir(parents=True, exist_ok=True)
    shutil.move(file, place)


class Buffers(Scripted):
    def test_a_snapshot_of_an_idle_cpu_repeats_the_last(self):
        code, machine, ring = self.code(), Machine(cpus=2), 1 << 12
        for number, cpu in enumerate(machine.cpus):
            start(machine, code, cpu=number)
            cpu.sync()
            cpu.run(PROGRAM, [code], *15 * [True], False)
            cpu.switch_to(0)
            for each in machine.cpus:
                each.note(pt_perf.ring_copy(each.now(), each.number, bytes(each.trace), ring,
                                            whole=number > 0))
        perf_file.write_file(self.recording, machine.header, [
            *pt_perf.preamble(machine.header, True, snapshot=True), *machine.records])
        self.check(machine, written=True)

    def test_an_exit_is_a_switch_out(self):
        """The kernel starts the trace before it writes the next thread's switch-in."""
        code, machine = self.code(), Machine()
        cpu = machine.cpus[0]
        cpu.pid = cpu.tid = PID
        cpu.map(code)
        for cpu.tid in PID + 1, PID + 2, PID:
            cpu.sync()
            cpu.note(records.switch(records.Stamp(PID, cpu.tid, machine.tsc + 500, 0), out=False))
            cpu.trace += packets.MODE_64_BIT + packets.ip(packets.TIP_PGE, PROGRAM)
            cpu.ip, cpu.memory = PROGRAM, code.instructions
            cpu.walk(*(cpu.tid - PID) * [True], False)
            cpu.disable()
            cpu.note(records.thread_exit(cpu.now()))
        machine.system_wide = False
        self.check(machine)


class WithoutTimes(Scripted):
    """`--per-thread` gives records no time."""

    def run_in_turn(self, *codes):
        machine = Machine()
        machine.header.per_thread, machine.header.timed, machine.system_wide = True, False, False
        cpu = machine.cpus[0]
        cpu.number, cpu.pid, cpu.tid = -1, PID, PID
        for code in codes:
            cpu.note(records.comm(cpu.now(), code.path.name))
            cpu.map(code)
            cpu.run(code["main"], [code], True, False)
        return machine

    def test_the_program_before_an_exec_is_decoded(self):
        self.check(self.run_in_turn(self.code(name="shell", address=PIE, shared=True), self.code()))

    def test_the_new_program_has_a_stack_of_its_own(self):
        app = self.code(LOOP.replace("main", "begin") + "\nmain = begin")
        app.labels["main"] = PROGRAM
        data = bytearray(app.path.read_bytes())
        data[24:32] = PROGRAM.to_bytes(8, "little")  # the entry point
        app.path.write_bytes(data)
        store = self.check(self.run_in_turn(self.code(name="shell", address=PIE, shared=True), app))
        self.assertEqual([frame["kind"] for frame in rows("stack", store, "end")], ["root"])

    def test_two_programs_at_one_address_are_a_gap(self):
        machine = self.run_in_turn(self.code(name="old"), self.code(LONGER, "new"))
        store = index(machine.write(self.recording))
        self.assertEqual((paths(store), set(gaps(store))), ({}, {"missing_code"}))
        self.assertIn("record with -T", rows("errors", store)[0]["message"])

    def test_one_program_twice(self):
        self.check(self.run_in_turn(*2 * [self.code()]))


class OnePath(Scripted):
    """Containers each have their own /app/server."""

    def run_each(self, *codes):
        machine = Machine()
        for number, code in enumerate(codes):
            cpu = start(machine, pid=PID + number)
            end = PROGRAM + -(-len(code.bytes) // PAGE) * PAGE
            cpu.note(records.mmap(cpu.now(), PROGRAM, end, PAGE, "/app/server", 9000 - number))
            cpu.run(PROGRAM, [code], True, False)
            machine.header.more_build_ids.append(("/app/server", perf_file.build_id(code.path)))
        for code in set(codes):
            move_to_cache(code.path, self.folder / "cache", "/elf")
        return machine

    def test_files_of_different_sizes_are_told_apart(self):
        machine = self.run_each(self.code(), self.code(LONGER + "\n.fill 4096, 1, 0xcc", "large"))
        self.check(machine, "--build-id-cache", self.folder / "cache")

    def test_copies_of_one_file(self):
        self.check(self.run_each(*2 * [self.code()]), "--build-id-cache", self.folder / "cache")

    def test_files_of_one_size_are_a_gap(self):
        machine = self.run_each(self.code(), self.code(LONGER, "other"))
        store = index(machine.write(self.recording), "--build-id-cache", self.folder / "cache")
        self.assertEqual((paths(store), gaps(store)), ({}, 2 * ["missing_code"]))
        self.assertIn("--buildid-mmap", rows("errors", store)[0]["message"])


class Vdso(Scripted):
    def call_own_getcpu(self):
        with open("/proc/self/maps") as maps, open("/proc/self/mem", "rb", 0) as memory:
            low, high = (int(digits, 16) for digits in
                         re.search(r"^(\w+)-(\w+) .*\[vdso\]$", maps.read(), re.M).groups())
            memory.seek(low)
            (self.folder / "image").write_bytes(memory.read(high - low))
        listing = subprocess.check_output(["objdump", "-dw", self.folder / "image"], text=True)
        code, machine = self.code(CALLER), Machine()
        cpu = start(machine, code)
        cpu.note(records.mmap(cpu.now(), VDSO, VDSO + high - low, 0, "[vdso]"))
        cpu.enable(PROGRAM, code)
        for at, raw, name, to in re.findall(r"^ *(\w+):\t([\w ]+)\t(\w+)(?: +(\w+) <)?", listing,
                                            re.M):
            cpu.memory[VDSO + int(at, 16)] = Instruction(len(raw.split()), name,
                                                         VDSO + int(to, 16) if to else None)
        cpu.walk(VDSO + int(re.search(r"(\w+) <\w*getcpu@", listing)[1], 16))
        while cpu.advance().target:
            cpu.trace += packets.tnt(False)
        cpu.trace += packets.ip(packets.TIP, code["at_return"])
        cpu.ip = code["at_return"]
        cpu.disable()
        return machine

    def test_without_a_build_id_only_the_same_kernel_will_do(self):
        machine, own = self.call_own_getcpu(), os.uname()
        machine.header.texts = {perf_file.HOSTNAME: own.nodename, perf_file.RELEASE: own.release}
        self.check(machine)
        for key in machine.header.texts:
            machine.header.texts = {perf_file.HOSTNAME: own.nodename,
                                    perf_file.RELEASE: own.release, key: "other"}
            self.assertEqual(gaps(index(machine.write(self.recording))), ["missing_code"])

    def test_a_32_bit_process_has_its_own(self):
        low, code, machine = 0xf7fc1000, self.code(CALLER), Machine()
        right, wrong = (self.code(f"function clock\n .fill {nops}, 1, 0x90\n ret", f"vdso{nops}",
                                  low, shared=True) for nops in (1, 5))
        cpu = start(machine, code)
        cpu.note(records.mmap(cpu.now(), low - PAGE, low + PAGE, 0, "[vdso]"))
        cpu.run(PROGRAM, [code, right], low, code["at_return"])
        for name, vdso in ("[vdso32]", right), ("[vdso]", wrong):
            machine.header.build_ids[name] = perf_file.build_id(vdso.path)
            move_to_cache(vdso.path, self.folder / "cache", "/vdso")
        self.check(machine, "--build-id-cache", self.folder / "cache")

    def test_the_vsyscall_page_is_not_missed(self):
        code, machine = self.code(), Machine()
        cpu = start(machine, code)
        cpu.note(records.mmap(cpu.now(), 0xffffffffff600000, 0xffffffffff601000, 0, "[vsyscall]"))
        cpu.run(PROGRAM, [code], False)
        said = tracedb("index", machine.write(self.recording), "-o", self.folder / "out").stderr
        self.assertNotIn("missing", said)


class KernelFiles(Scripted):
    def test_vmlinux_is_found_by_its_build_id_and_by_its_release(self):
        kernel = self.code("function _text\n nop\n jz _text\n sysretq", "image", KERNEL)
        machine, debug = Machine(kernel=True), self.folder / "debug"
        machine.records.append(records.kernel_mmap(KERNEL, PAGE, KERNEL, "[kernel.kallsyms]_text"))
        machine.header.build_ids["[kernel.kallsyms]"] = perf_file.build_id(kernel.path)
        machine.header.texts[perf_file.RELEASE] = "6.1.0-9"
        start(machine).run(KERNEL, [kernel], True, False)
        (debug / "boot").mkdir(parents=True)
        kernel.path.rename(debug / "boot/vmlinux-6.1.0-9")
        self.check(machine, "--debug-dir", debug)
        move_to_cache(debug / "boot/vmlinux-6.1.0-9", debug, ".debug")
        self.check(machine, "--debug-dir", debug)

    def test_compressed_modules(self):
        body, plain = "nop\n jz 1f\n nop\n 1: ret\n", self.folder / "driver.ko"
        loaded = self.code("function driver_ioctl\n" + body, "loaded", MODULE)
        subprocess.run(["cc", "-nostdlib", "-r", "-Wl,--build-id", "-o", plain, "-xassembler", "-"],
                       input="driver_ioctl:\n" + body, text=True, check=True)
        for suffix, data in (("xz", lzma.compress(plain.read_bytes())),
                             ("gz", gzip.compress(plain.read_bytes())),
                             ("zst", subprocess.check_output(["zstd", "-c", plain]))):
            packed, machine = self.folder / f"packed.ko.{suffix}", Machine(kernel=True)
            packed.write_bytes(data)
            machine.records.append(records.kernel_mmap(MODULE, PAGE, 0, str(packed)))
            machine.header.build_ids[str(packed)] = perf_file.build_id(plain)
            start(machine).run(MODULE, [loaded], False)
            with self.subTest(suffix):
                self.check(machine)
