"""Running and timing programs, and printing results as Markdown tables."""
import json
import os
import statistics
import subprocess
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("TRACEDB_BUILD", ROOT / "build"))
TRACEDB = BUILD / "tracedb"
WORKLOADS = Path(os.environ.get("TRACEDB_WORKLOADS", BUILD / "workloads"))
STORES = BUILD / "benchmark"
ROUNDS = 5


class Run(NamedTuple):
    seconds: float
    output: bytes

    def rows(self) -> list[dict[str, Any]]:
        return [json.loads(line) for line in self.output.splitlines()]


class Indexing(NamedTuple):
    seconds: float
    megabytes: float  # peak resident memory of the largest process


def run(*command: object, one_core: bool = False) -> Run:
    """Wall time, from starting the process to its end."""
    cores = os.sched_getaffinity(0)
    if one_core:
        os.sched_setaffinity(0, {max(cores)})
    with open(STORES / "stdout", "w+b") as out, open(STORES / "stderr", "w+") as err:
        start = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdout=out, stderr=err)
        process.wait()
        seconds = time.perf_counter() - start
        os.sched_setaffinity(0, cores)
        out.seek(0)
        err.seek(0)
        if process.returncode:
            raise SystemExit(f"{command} failed:\n{err.read()}")
        return Run(seconds, out.read())


def medians(*measures: Callable[[], float], rounds: int = ROUNDS) -> list[float]:
    """Takes turns, so that a noisy spell hits all alike."""
    samples = [[measure() for measure in measures] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*samples)]


def recording(name: str, scale: int = 1) -> Path:
    folder = WORKLOADS if scale == 1 else WORKLOADS / f"scale{scale}"
    subprocess.run([ROOT / "tests/ptrec/workloads", folder, name], check=True,
                   env=os.environ | {"SCALE": str(scale)})
    return folder / name / "perf.data"


def true_instructions(data: Path) -> int:
    threads = json.loads((data.parent / "truth.json").read_text())["threads"]
    return sum(thread["instructions"] for thread in threads)


def store_path(data: Path) -> Path:
    return STORES / f"{data.parents[1].name}-{data.parent.name}.tracedb"


def index(data: Path, jobs: int, instructions: int | None = None) -> Indexing:
    """A figure counts only if the store is right."""
    store_path(data).unlink(missing_ok=True)
    # A process inherits the peak of the one that starts it, so that must be small.
    peak = STORES / "kilobytes"
    done = run("time", "-f", "%M", "-o", peak, TRACEDB, "index", data, "-o", store_path(data),
               "-j", jobs, one_core=jobs == 1)
    info, = run(TRACEDB, "info", store_path(data), "--json").rows()
    if info["errors"] or info["instructions"] != (instructions or true_instructions(data)):
        raise SystemExit(f"the store of {data} is wrong; if a binary changed, delete its folder")
    return Indexing(done.seconds, int(peak.read_text()) / 1024)


def store(data: Path) -> Path:
    if not store_path(data).exists():
        index(data, 2)
    return store_path(data)


def table(title: str, columns: str, rows: Iterable[Iterable[str]]) -> None:
    print(f"\n### {title}\n\n| {columns} |\n|" + "---|" * len(columns.split("|")), flush=True)
    for row in rows:
        print("| " + " | ".join(row) + " |", flush=True)


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1000:,.1f} ms" if seconds < 0.1 else f"{seconds * 1000:,.0f} ms"


def megabytes(size: int) -> str:
    return f"{size / 1e6:,.1f} MB"
