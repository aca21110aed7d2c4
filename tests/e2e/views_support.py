"""Recordings for the tests of outline, export and report."""
import functools
import subprocess

from analysis_support import program, recording
from oracles import ARM
from support import index, record, scratch, tracedb

HOSTILE_NAMES = {
    "usual": "</script><img src=x onerror=console.error(1)><!--",
    "nested": "-a;b,c 'd' \"e\" $(f) \\",
    "iterations": "line\nbreak\x1b[31m\udcff",
    "descend": "é" * 40000,
}


def repeats():
    return recording("repeats.c")


def threads():
    return recording("busy_threads.c")


def with_gap():
    return recording("gap.c", "--gap", "gap_starts", "gap_ends", "--overflow")


def timeless():
    return recording("repeats.c", "--no-timestamps", cross=ARM)


@functools.cache
def hostile_store():
    renamed = scratch() / "<b>&"
    subprocess.run(["objcopy", *(f"--redefine-sym={old}={new}"
                                 for old, new in HOSTILE_NAMES.items()),
                    program("repeats.c"), renamed], check=True)
    return index(record(renamed) / "perf.data")


def call_range(trace, function):
    (call,) = trace.calls_of(function)
    return "--from", call.index, "--to", call.end_index


def written(command, store, *options):
    """The file that a command writes, and its messages."""
    path = scratch() / "out.html"
    return path, tracedb(command, store, *options, "-o", path).stderr
