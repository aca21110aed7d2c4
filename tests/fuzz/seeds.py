"""Makes each fuzz target's first inputs, from the recorder and the unit tests.

usage: seeds.py BUILD FOLDER, which gets a folder for each target
"""
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
PT_FORMS = [["--lldb"], ["--lldb", "--per-thread"], ["--cyc", "--pipe"], ["--noretcomp", "-z"],
            ["--system-wide"], ["--snapshot", "64"]]
ETM_FORMS = [[], ["--unformatted", "--per-thread"], ["--header-version", "0", "--pipe"],
             ["--hardware-ids", "per-sink"]]
MAX_PACKED_FILE_BYTES = 2048


def run(*command, **options):
    subprocess.run(list(map(str, command)), check=True, stdout=subprocess.DEVNULL, **options)


def record(work, compiler, forms):
    """The program, and a recording of it in each form."""
    program = work / compiler / "tiny"
    program.parent.mkdir()
    run(compiler, "-O0", "-g", "-static", "-nostdlib", "-Wl,-z,noseparate-code", "-o", program,
        HERE.parent / "programs/tiny.c")
    folders = [program.parent / f"{compiler}-{number}" for number in range(len(forms))]
    for folder, options in zip(folders, forms):
        run(sys.executable, "-B", HERE.parent / "ptrec/ptrec", *options, "-o", folder, program)
    return program, folders


def pack(description):
    """Its folder as fuzz_descriptions.c reads one."""
    files = sorted((path for path in description.parent.iterdir() if path.is_file()),
                   key=lambda path: path != description)
    return b"".join(b"\n=== %s\n%s" % (path.name.encode(),
                                       path.read_bytes()[:MAX_PACKED_FILE_BYTES])
                    for path in files)


def main(build, seeds, work):
    for target in HERE.glob("fuzz_*.c"):
        (seeds / target.stem.removeprefix("fuzz_")).mkdir(parents=True, exist_ok=True)
    for test in "test_perf_trace", "test_perf_sideband":
        run(build / "tests" / test, env=os.environ | {"TRACEDB_FUZZ_SEEDS": str(seeds / "perf")},
            stderr=subprocess.DEVNULL)
    program, pt_folders = record(work, "gcc", PT_FORMS)
    _, etm_folders = record(work, "aarch64-linux-gnu-gcc", ETM_FORMS)
    for folder in pt_folders + etm_folders:
        shutil.copy(folder / "perf.data", seeds / "perf" / folder.name)
        for description in [*folder.glob("bundle/trace.json"), *folder.glob("*/snapshot.ini")]:
            (seeds / "descriptions" / folder.name).write_bytes(pack(description))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(sys.argv[1]), Path(sys.argv[2]), Path(temporary))
