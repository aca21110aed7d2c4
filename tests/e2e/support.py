"""What the end-to-end tests share: running tracedb, and building and recording programs."""
import atexit
import functools
import json
import os
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

TESTS = Path(__file__).resolve().parent.parent
ROOT = TESTS.parent
BUILD = Path(os.environ.get("TRACEDB_BUILD", ROOT / "build"))
TRACEDB = BUILD / "tracedb"
SANITIZED = bool(os.environ.get("TRACEDB_SANITIZE"))
SCRATCH = Path(tempfile.mkdtemp(prefix="tracedb-test-"))
atexit.register(shutil.rmtree, SCRATCH, ignore_errors=True)


def scratch():
    """A new empty folder."""
    return Path(tempfile.mkdtemp(dir=SCRATCH))


def public_file(variable, name):
    if not os.environ.get(variable):
        raise unittest.SkipTest(f"${variable} is not set")
    path = ROOT / os.environ[variable] / name
    if not path.exists():
        raise unittest.SkipTest(f"no {name} in ${variable}")
    return path


def corpus(name):
    """A public recording."""
    return public_file("TRACEDB_CORPUS", name)


def fetched(name):
    """A public file that needs its executable."""
    return public_file("TRACEDB_FETCHED", name)


def tracedb(*arguments, status=0, **options):
    """Runs the program, checks its exit status, and returns the finished process."""
    done = subprocess.run([TRACEDB, *map(str, arguments)], capture_output=True, text=True,
                          **options)
    if done.returncode != status:
        raise AssertionError(f"tracedb {arguments} exited with {done.returncode}:\n{done.stderr}")
    return done


def rows(*arguments):
    """The objects that a command prints with --json."""
    return [json.loads(line) for line in tracedb(*arguments, "--json").stdout.splitlines()]


def instructions(*arguments):
    """The rows of `insns` without the events."""
    return [row for row in rows("insns", *arguments) if "event" not in row]


def index(*arguments, **options):
    """Indexes into a new store and returns its path."""
    store = scratch() / "trace.tracedb"
    tracedb("index", *arguments, "-o", store, **options)
    return store


def compile_program(name, *flags, cross=""):
    """Builds tests/programs/NAME; cross is a compiler prefix such as "aarch64-linux-gnu-"."""
    source = TESTS / "programs" / name
    program = scratch() / source.stem
    compiler = cross + ("g++" if source.suffix == ".cpp" else "gcc")
    subprocess.run([compiler, "-o", program, source, *flags], check=True)
    return program


def build_client(source, compiler="gcc", *flags):
    """Builds a program that uses libtracedb."""
    program = scratch() / "client"
    sanitize = [f"-fsanitize={os.environ['TRACEDB_SANITIZE']}"] if SANITIZED else []
    subprocess.run([compiler, "-O1", "-Wall", "-Wextra", "-Werror", *sanitize, *flags, source, "-o",
                    program, "-I", ROOT, "-I", ROOT / "query", "-L", BUILD, "-ltracedb",
                    f"-Wl,-rpath,{BUILD}"], check=True)
    return program


def record(*command, options=()):
    """Records a command and returns the recording's folder."""
    folder = scratch()
    subprocess.run([sys.executable, TESTS / "ptrec/ptrec", *map(str, options), "-o", folder, "--",
                    *map(str, command)], check=True, stdout=subprocess.DEVNULL)
    return folder


def truth(folder):
    return json.loads((folder / "truth.json").read_text())


@functools.cache
def workload(name):
    """A workload's recording, made once and kept in $TRACEDB_WORKLOADS or the build folder."""
    folder = Path(os.environ.get("TRACEDB_WORKLOADS", BUILD / "workloads"))
    folder.mkdir(parents=True, exist_ok=True)
    subprocess.run(["flock", folder / f"{name}.lock", TESTS / "ptrec/workloads", folder, name],
                   check=True)
    return folder / name


@functools.cache
def workload_store(name):
    """A store of a workload, which tests must not change."""
    return index(workload(name) / "perf.data")
