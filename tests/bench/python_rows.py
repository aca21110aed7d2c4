"""The Python package, against reading the program's JSON."""
from collections.abc import Iterator

from measure import BUILD, TRACEDB, medians, milliseconds, recording, run, store

# Each prints the number of rows, and the seconds since the imports.
SETUP = """import json, subprocess, sys, time, pandas, tracedb
program, path, question, *operands = sys.argv[1:]
def ours():
    return tracedb.open(path).ask(question, *operands)
def peer():
    words = [program, question, path, *operands, "--json"]
    return map(json.loads, subprocess.Popen(words, stdout=subprocess.PIPE, text=True).stdout)
start = time.perf_counter()
print(json.dumps([{}, time.perf_counter() - start]))"""
BUSIEST = "SELECT name FROM functions WHERE name NOT LIKE '%@plt' ORDER BY entries DESC LIMIT 1"


def python_rows() -> Iterator[list[str]]:
    path = store(recording("sqlite"))
    function = run(TRACEDB, "sql", path, BUSIEST, "--json").rows()[0]["name"]
    loop = "sum(1 for row in ours())", "sum(1 for row in peer())"
    table = "len(ours().to_pandas())", "len(pandas.DataFrame(peer()))"
    for title, question, readers, target in (
            ("A loop over the busiest function's `calls`", ["calls", function], loop, "1 M"),
            ("The same as a table", ["calls", function], table, ""),
            ("Opening the store, and `functions` as a table", ["functions"], table, "")):
        counts = set()

        def seconds(reader: str) -> float:
            count, used = run("env", f"PYTHONPATH={BUILD}/python", "/usr/bin/python3", "-B", "-c",
                              SETUP.format(reader), TRACEDB, path, *question,
                              one_core=True).rows()[0]
            counts.add(count)
            return float(used)

        ours, peer = medians(lambda: seconds(readers[0]), lambda: seconds(readers[1]), rounds=3)
        count, = counts
        yield [title, milliseconds(ours), f"**{int(count) / ours / 1e6:.2f} M**", target,
               milliseconds(peer), f"**{peer / ours:.1f}**"]
