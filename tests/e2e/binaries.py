"""What the tests of symbols and source lines share: tools, and the indexer's view of a binary."""
import shutil
import subprocess
import unittest
from collections import namedtuple

from support import BUILD, TESTS, scratch

SOURCES = TESTS / "programs/symbols"
PLAIN, STUB, LAZY_BINDER, STACK_SWITCH, TASK_SWITCH, SETJMP, RETURN_THUNK, _, RESUME = range(9)
Stretch = namedtuple("Stretch", "start end entry role name aliases")


def tool(*command, timeout=120, **options):
    """Runs a tool and returns its output; skips the test if it is not installed."""
    if not shutil.which(command[0]):
        raise unittest.SkipTest(f"no {command[0]}")
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True,
                          errors="replace", timeout=timeout, **options)
    if done.returncode:
        raise AssertionError(f"{command} exited with {done.returncode}:\n{done.stderr}")
    return done.stdout


def build(*command, name="program"):
    """Runs a compiler or linker in the folder of the sources, and returns what it made."""
    output = scratch() / name
    tool(*command, "-o", output, cwd=SOURCES)
    return output


def copy(binary, *options, cross=""):
    """A copy that objcopy has changed, in a folder of its own."""
    output = scratch() / binary.name
    tool(cross + "objcopy", *options, binary, output)
    return output


def probe(binary, *options, isa="x86-64"):
    program = BUILD / "tests/image/image_probe"
    assert program.exists(), f"{program} is not built"
    return [line.split("\t") for line in tool(program, *options, isa, binary).split("\n")[:-1]]


def stretches(binary, *options, isa="x86-64"):
    return [Stretch(*map(int, row[:4]), row[4], row[5:])
            for row in probe(binary, *options, isa=isa)]


def at(found, address):
    return next(stretch for stretch in found if stretch.start <= address < stretch.end)


def symbols(binary, cross=""):
    """(name, address, size) of the code symbols, as nm lists them."""
    rows = (line.split() for line in tool(cross + "nm", "-P", binary).splitlines())
    return [(row[0], int(row[2], 16), int(row[3], 16) if row[3:] else 0)
            for row in rows if row[1] in "TtWi"]


def build_id_path(folder, binary, suffix):
    """Where a file for the binary goes in a tree that is ordered by build ID."""
    digits = tool("readelf", "-n", binary).split("Build ID: ")[1].split()[0]
    path = folder / ".build-id" / digits[:2] / (digits[2:] + suffix)
    path.parent.mkdir(parents=True)
    return path
