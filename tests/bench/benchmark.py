"""The benchmark of docs/benchmark.md: benchmark.py [PART]..."""
import random
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median

from measure import (BUILD, STORES, TRACEDB, index, medians, megabytes, milliseconds, recording,
                     run, store, store_path, table, true_instructions)
from python_rows import python_rows
from scale import SCALE_CASES
from stepping import stepping
from viewer import viewing

Rows = Iterator[list[str]]
PERF_EXPORT = Path("/usr/lib/perf-core/scripts/python/export-to-sqlite.py")
BUSIEST = "SELECT name, entries FROM functions WHERE name NOT LIKE '%@plt' ORDER BY entries DESC"
CALLERS = "SELECT caller, count(*) FROM calls WHERE function = 'sqlite3Malloc' GROUP BY caller"


def peer_seconds(program: str, data: Path, argument: Path) -> float:
    counted, = run(BUILD / program, argument, one_core=True).rows()
    if counted["instructions"] != true_instructions(data):
        raise SystemExit(f"{program} counts {counted['instructions']} instructions in {data}")
    return counted["seconds"]


def indexing() -> Rows:
    for name, target in ("sqlite", 8), ("sqlite-cyc", 4), ("python", 6), ("cc1", 5):
        data = recording(name)
        ours, peer = medians(lambda: index(data, 1).seconds,
                             lambda: peer_seconds("count_libipt", data, data))
        yield [f"`{name}`", f"{true_instructions(data) / 1e6:,.0f} M", f"{ours:.2f} s",
               f"{peer:.2f} s", f"**{peer / ours:.1f}**", str(target)]


def arm() -> Rows:
    for name, target in ("etm", 15), ("etm-cpp", 10):
        data = recording(name)
        ours, peer = medians(lambda: index(data, 1).seconds,
                             lambda: peer_seconds("count_opencsd", data, data.parent / "snapshot"))
        yield [f"`{name}`", f"{true_instructions(data) / 1e6:,.0f} M", f"{ours:.2f} s",
               f"{peer:.2f} s", f"**{peer / ours:.1f}**", str(target)]


def arm_growth() -> Rows:
    small, large = recording("etm"), recording("etm", 10)
    one, two, small_memory, large_memory = medians(
        lambda: index(large, 1).seconds, lambda: index(large, 2).seconds,
        lambda: index(small, 2).megabytes, lambda: index(large, 2).megabytes, rounds=7)
    yield ["Time with `-j 1`, and with `-j 2`", f"{one:.2f} s", f"{two:.2f} s",
           f"**{one / two:.2f}** times as fast", "1.7"]
    yield ["Peak memory at `SCALE=1`, and at 10", f"{small_memory:.0f} MB",
           f"{large_memory:.0f} MB", f"**{large_memory / small_memory:.2f}** times as much", "1.5"]


def parallel() -> Rows:
    for name in "sqlite", "threads":
        data = recording(name)
        one, two = medians(lambda: index(data, 1).seconds, lambda: index(data, 2).seconds, rounds=9)
        yield [f"`{name}`", milliseconds(one), milliseconds(two), f"**{one / two:.2f}**", "1.7"]


def serial() -> Rows:
    for scale, target in (1, ""), (10, "3%"):
        data = recording("sqlite", scale)
        runs = [run(BUILD / "count_serial", data, store_path(data)).rows()[0] for _ in range(3)]
        ends, stitching, writing = (median(used[stage] / used["seconds"] for used in runs)
                                    for stage in ("ends", "stitching", "writing"))
        yield [str(scale), *(f"{share:.1%}" for share in (ends, stitching, writing)),
               f"**{ends + max(stitching, writing):.1%}**", target]


def size() -> Rows:
    for name, target in (("sqlite", "0.62"), ("sqlite-cyc", ""), ("python", "1.0"), ("threads", ""),
                         ("cc1", "1.4"), ("etm", ""), ("etm-cpp", "")):
        data = recording(name)
        memory = index(data, 2).megabytes
        raw, ours = data.stat().st_size, store(data).stat().st_size
        packed = len(subprocess.check_output(["zstd", "-3", "-c", data]))
        yield [f"`{name}`", megabytes(raw), megabytes(ours), f"{ours / raw:.1%}",
               f"**{ours / packed:.2f}**", target, f"{memory:.0f} MB"]


def ask(path: Path, command: str, *arguments: object) -> Callable[[], float]:
    return lambda: run(TRACEDB, command, path, *arguments).seconds


def busiest(path: Path) -> tuple[str, int]:
    """The function with the most calls, and their number."""
    row, = run(TRACEDB, "sql", path, "--json", BUSIEST + " LIMIT 1").rows()
    return row["name"], row["entries"]


def point_queries(data: Path) -> dict[str, Callable[[], float]]:
    path, middle = store(data), true_instructions(data) // 2
    return {"stack": ask(path, "stack", middle), "functions": ask(path, "functions"),
            "calls --slowest 10": ask(path, "calls", busiest(path)[0], "--slowest", 10)}


def perf_decoding(data: Path) -> float:
    return run("perf", "script", "-f", "-i", data, "--itrace=e").seconds


def queries() -> Rows:
    data = recording("sqlite")
    small, large = point_queries(data), point_queries(recording("sqlite", 10))
    perf, = medians(lambda: perf_decoding(data), rounds=3)
    for name, query in small.items():
        ours, scaled = medians(query, large[name], rounds=41)
        yield [f"`{name}`", milliseconds(ours), f"{perf:.1f} s", f"**{perf / ours:,.0f}**", "1,500",
               milliseconds(scaled), f"**{scaled / ours:.2f}**", "2"]


def window() -> Rows:
    data = recording("sqlite")
    thread, = run(TRACEDB, "threads", store(data), "--json").rows()
    for share in 0.1, 0.5, 0.9:
        ns = thread["first_ns"] + int(share * (thread["last_ns"] - thread["first_ns"]))
        start, end = (f"{at // 10**9}.{at % 10**9:09}" for at in (ns, ns + 1000))
        ours, perf = medians(
            ask(store(data), "insns", "--from", start + "s", "--to", end + "s"),
            lambda: run("perf", "script", "-f", "-i", data, "--itrace=b", "--ns", "--time",
                        f"{start},{end}").seconds, rounds=11)
        yield [f"{share:.0%}", milliseconds(ours), milliseconds(perf), f"**{perf / ours:.1f}**",
               "2"]


def slowest_of(measures: list[Callable[[], float]]) -> float:
    return max(medians(*measures, rounds=3))


def worst_cases() -> Rows:
    dice = random.Random(1)
    for name in "sqlite", "python", "cc1":
        data = recording(name)
        path = store(data)
        places = [dice.randrange(true_instructions(data)) for _ in range(50)]
        names = [row["name"] for row in run(TRACEDB, "sql", path, "--json", BUSIEST).rows()]
        functions = names[:20] + dice.sample(names, 80)
        times = [slowest_of([ask(path, "stack", at) for at in places]),
                 slowest_of([ask(path, "insns", "--from", at, "--count", 100) for at in places]),
                 slowest_of([ask(path, "calls", each, "--slowest", 10) for each in functions]),
                 slowest_of([ask(path, "functions")])]
        yield [f"`{name}`", *(f"**{milliseconds(time)}**" for time in times), "30 ms"]
        if name == "sqlite":
            perf, = medians(lambda: perf_decoding(data), rounds=3)
            yield [f"Times as fast as perf's {perf:.1f} s",
                   *(f"**{perf / time:,.0f}**" for time in times), "2,000 for the first two"]


def scans() -> Rows:
    data = recording("sqlite")
    path, page = store(data), STORES / "report.html"
    function, calls = busiest(path)
    scan, latency, report = medians(
        lambda: run(TRACEDB, "sql", path, CALLERS, one_core=True).seconds,
        ask(path, "latency", function), ask(path, "report", "-o", page))
    yield ["One function's calls by caller, in SQL, on one core",
           f"**{true_instructions(data) / scan / 1e6:,.0f} M** instructions a second", "2,500 M"]
    yield [f"`latency` of {calls:,} calls", f"**{milliseconds(latency)}**", "1 s"]
    yield ["`report`", f"**{report:.1f} s, {megabytes(page.stat().st_size)}**", "5 s, 5 MB"]


def wide_questions(data: Path) -> dict[str, Callable[[], float]]:
    path, eighth = store(data), true_instructions(data) // 8
    longest = "SELECT function, duration_ns FROM calls ORDER BY duration_ns DESC LIMIT 10"
    return {"`functions` of the middle three quarters":
            ask(path, "functions", "--from", eighth, "--to", 7 * eighth),
            "The ten longest calls, in SQL": ask(path, "sql", longest),
            "The calls above 10 ms, in SQL":
            ask(path, "sql", "SELECT * FROM calls WHERE duration_ns > 1e7"),
            "`functions --inline`": ask(path, "functions", "--inline"),
            "`functions --by line`": ask(path, "functions", "--by", "line"),
            "`annotate` of the largest function": ask(path, "annotate", "sqlite3VdbeExec"),
            "`callers` of the same": ask(path, "callers", "sqlite3VdbeExec"),
            "`outline --count 10`": ask(path, "outline", "--count", 10),
            "`tree --merge`": ask(path, "tree", "--merge"),
            **{f"`export --format {form}`": ask(path, "export", "--format", form, "-o", "-")
               for form in ("lcov", "callgrind", "folded", "perfetto")}}


def wide() -> Rows:
    data = recording("sqlite")
    small, large = wide_questions(data), wide_questions(recording("sqlite", 10))
    perf = perf_decoding(data)
    for name, query in small.items():
        ours, scaled = medians(query, large[name], rounds=3)
        yield [name, milliseconds(ours), f"{perf:.1f} s", f"**{perf / ours:,.0f}**",
               milliseconds(scaled)]


def comparing() -> Rows:
    for name in ("sqlite", "cc1"):
        old, new = store(recording(name)), store(recording(name, 10 if name == "sqlite" else 1))
        ours, peer = medians(ask(old, "diff", new), ask(new, "functions"))
        yield [f"`diff` of `{name}`", milliseconds(ours), f"`functions`: {milliseconds(peer)}",
               f"**{ours / peer:.2f}**", "2"]
    path = store(recording("sqlite"))
    replay = ask(path, "tree", "--merge", "-j", 1)
    for words, target in (("--path", "1"), ("sqlite3VdbeExec", "")):
        ours, peer = medians(ask(path, "diff", path, words, "-j", 1), replay, rounds=3)
        yield [f"`diff {words}` of `sqlite`, for each store", milliseconds(ours / 2),
               f"`tree --merge`: {milliseconds(peer)}", f"**{ours / 2 / peer:.2f}**", target]


def growth() -> Rows:
    runs = {scale: sorted(index(recording("sqlite", scale), 2) for _ in range(3))[1]
            for scale in (1, 10)}
    for scale, done in runs.items():
        yield [f"`sqlite`, `SCALE={scale}`",
               f"{true_instructions(recording('sqlite', scale)) / 1e6:,.0f} M",
               f"{done.seconds:.2f} s", f"{done.megabytes:.0f} MB"]
    yield ["Their ratio; the targets are 11 and 1.5", "",
           f"**{runs[10].seconds / runs[1].seconds:.1f}**",
           f"**{runs[10].megabytes / runs[1].megabytes:.2f}**"]
    for number, (name, make) in enumerate(SCALE_CASES.items()):
        folder = STORES / f"case{number}"
        folder.mkdir()
        data, instructions = make(folder)
        done = index(data, 2, instructions)
        yield [name, f"{instructions / 1e6:,.0f} M", f"{done.seconds:.2f} s",
               f"{done.megabytes:.0f} MB"]


def export() -> Rows:
    data, database = recording("small"), STORES / "exported.db"
    # perf finds its Python library through the first python3 on the path.
    perf = run("env", "PATH=/usr/bin:/bin", "perf", "script", "-f", "-i", data, "--itrace=be",
               "-s", PERF_EXPORT, database, "branches", "calls")
    ours, = medians(lambda: index(data, 1).seconds)
    yield ["`tracedb index -j 1`", f"{ours:.2f} s", megabytes(store(data).stat().st_size)]
    yield ["perf's `export-to-sqlite.py`", f"{perf.seconds:.1f} s",
           megabytes(database.stat().st_size)]


PARTS = {
    indexing: ("Indexing Intel PT on one core", "Workload | Instructions | `index -j 1` | "
               "libipt, counting | Times as fast | Target"),
    arm: ("Indexing ETM on one core",
          "Workload | Instructions | `index -j 1` | OpenCSD, counting | Times as fast | Target"),
    arm_growth: ("`etm` at `SCALE=10`", "Measure | First | Second | Ratio | Target"),
    parallel: ("Two cores", "Workload | `-j 1` | `-j 2` | Times as fast | Target"),
    serial: ("The serial part of indexing `sqlite`",
             "`SCALE` | Before and after | Stitching | Writing | Serial part | Target"),
    size: ("Size and memory", "Workload | perf.data | Store | Of perf.data | Of `zstd -3` | "
           "Target | Peak memory, `-j 2`"),
    queries: ("Queries on `sqlite`", "Query | Time | `perf script --itrace=e` | Times as fast | "
              "Target | At `SCALE=10` | Times as long | Target"),
    window: ("One microsecond of `sqlite`",
             "Into the trace | `insns` | `perf script --itrace=b --time` | Times as fast | Target"),
    worst_cases: ("The slowest of 50 positions and 100 functions", "Workload | `stack` | "
                  "`insns --count 100` | `calls --slowest 10` | `functions` | Target"),
    scans: ("Scans of `sqlite`", "Question | Result | Target"),
    wide: ("Questions about much of `sqlite`, on two cores",
           "Question | Time | `perf script --itrace=e` | Times as fast | At `SCALE=10`"),
    stepping: ("`debug` on `sqlite` at `SCALE=10`", "Movement | Forward | Backward | Slowest | "
               "Target | Times as fast as perf at `SCALE=1`"),
    viewing: ("`view` on `sqlite` at `SCALE=10`",
              "Measure | Result | Target | Times as fast as one replay"),
    python_rows: ("Python on `sqlite`, on one core", "Task | Time | Rows a second | Target | "
                  "From `--json` | Times as fast"),
    comparing: ("Comparing runs", "Question | Time | Peer | Times as long | Target"),
    growth: ("Growth, with `-j 2`", "Recording | Instructions | Time | Peak memory"),
    export: ("Another way into SQLite, on `small`", "Tool | Time | Size"),
}


def main() -> None:
    parts = {part.__name__: part for part in PARTS}
    if not set(sys.argv[1:]) <= set(parts):
        raise SystemExit(f"the parts are {', '.join(parts)}")
    shutil.rmtree(STORES, ignore_errors=True)
    STORES.mkdir(parents=True)
    for name in sys.argv[1:] or parts:
        table(*PARTS[parts[name]], parts[name]())


if __name__ == "__main__":
    main()
