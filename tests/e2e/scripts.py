"""What the tests of scripted Intel PT share."""
import collections
import itertools
import re
import sys
import unittest

from support import TESTS, index, instructions, rows, scratch

sys.path.insert(0, str(TESTS / "ptrec"))
import kcore  # noqa: E402
import perf_file  # noqa: E402, F401
import perf_records as records  # noqa: E402
import pt_packets as packets  # noqa: E402, F401
import pt_perf  # noqa: E402, F401
from scripted import PAGE, Code, Instruction, Machine  # noqa: E402

PID, PROGRAM, KERNEL = 100, 0x401000, 0xffffffff81000000
LOOP = "function main\n nop\n at_middle: nop\n jz main\n syscall"


def start(machine, *codes, pid=PID, cpu=0):
    """The CPU, running a new process that has mapped `codes`."""
    cpu = machine.cpus[cpu]
    cpu.switch_to(pid)
    cpu.note(records.comm(cpu.now(), "app"))
    for code in codes:
        cpu.map(code)
    return cpu


def assemble(path, address, source):
    """A line `plain HEX` or `branch HEX` is one instruction, which binutils need not know."""
    kinds, numbers = [], itertools.count()

    def spell(line):
        raw, number = bytes.fromhex(line[2]), next(numbers)
        kinds.append(Instruction(len(raw), "jmp" if line[1] == "branch" else "other", None))
        return (f"nop\nat_{number}: .byte {','.join(map(str, raw))}\n"
                f"at_after_{number}: nop")

    code = Code(path, address, re.sub(r"(plain|branch) ([0-9a-f ]+)", spell, source))
    code.instructions |= {code[f"at_{number}"]: kind for number, kind in enumerate(kinds)}
    code.bytes = path.read_bytes()[PAGE:2 * PAGE]
    return code


def paths(store):
    found = collections.defaultdict(list)
    for row in instructions(store):
        found[int(row["thread"]) if row["thread"].isdigit() else 0].append(int(row["ip"], 16))
    return dict(found)


def gaps(store):
    return [row["kind"] for row in rows("errors", store)]


class Scripted(unittest.TestCase):
    def setUp(self):
        self.folder = scratch()
        self.recording = self.folder / "perf.data"

    def code(self, source=LOOP, name="app", address=PROGRAM, **options):
        return Code(self.folder / name, address, source, **options)

    def check(self, machine, *options, errors=(), written=False):
        """The store must have each thread's true path."""
        if not written:
            machine.write(self.recording / "data" if self.recording.is_dir() else self.recording)
        store = index(self.recording, *options)
        self.assertEqual((paths(store), gaps(store)), (dict(machine.addresses), list(errors)))
        return store

    def enter_kernel(self, source):
        """The CPU once a system call has entered `source`, that code, and where the call ends."""
        user = self.code("function main\n syscall\n at_return: nop\n syscall")
        kernel = assemble(self.folder / "kernel", KERNEL,
                          "function _text\n .fill 16, 1, 0xcc\n function entry\n" + source)
        machine = Machine(kernel=True)
        kcore.install(machine, self.recording, kernel, {})
        cpu = start(machine, user)
        cpu.enable(PROGRAM, user, kernel)
        cpu.walk(kernel["entry"])
        return cpu, kernel, user["at_return"]
