"""Which stores a user means, and how a question about them is cut into partitions."""
import contextlib
import glob
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from ._answer import Row
from ._arguments import Path
from ._errors import Error, ignore
from ._store import Store


class Splitting(NamedTuple):
    instructions: int  # in a partition, unless the user says otherwise
    options: set[str]  # any other depends on the whole range, or costs as much for a part


# The questions that have each row in the one range that holds its position.
SPLITTINGS = {
    "calls": Splitting(10**9, {"function", "min-duration", "min-instructions", "under"}),
    "find": Splitting(10**9, {"target", "or"}),
    "events": Splitting(10**9, set()),
    "insns": Splitting(10**6, set()),
}


class Partition(NamedTuple):
    name: str  # the store's path as it was given
    path: str  # absolute, since workers have other working folders
    ranges: list[dict[str, Any]]  # each has options for the question
    gaps: int | None = None  # of the whole store, if it is split


def expand(paths: Path | Iterable[Path]) -> Iterator[str]:
    """The files that patterns match, and other paths as they are."""
    for given in [paths] if isinstance(paths, (str, os.PathLike)) else paths:
        path = os.fspath(given)
        is_pattern = glob.escape(path) != path and not os.path.exists(path)
        matches = glob.glob(path, recursive=True) if is_pattern else [path]
        if not matches:
            raise Error(f"nothing matches {path}")
        yield from sorted(matches, key=natural_order)


def natural_order(name: str) -> list[Any]:
    return [int(part) if odd % 2 else part for odd, part in enumerate(re.split(r"(\d+)", name))]


def counts_as_store(file: os.DirEntry[str]) -> bool:
    """As on the command line. Unfinished and replaced stores would count a run twice."""
    if re.search(r"^\.|\.partial(-copy)?$|\.with-notes", file.name):
        return False
    if file.name.endswith(".tracedb") or not file.is_file():
        return file.name.endswith(".tracedb")
    with contextlib.suppress(OSError), open(file, "rb") as content:
        return content.read(16) == b"SQLite format 3\0"
    return False


def list_stores(paths: Path | Iterable[Path]) -> list[str]:
    """Each once, with a folder standing for the stores in it."""
    found: dict[str, str] = {}
    for path in expand(paths):
        stores = ([file.path for file in os.scandir(path) if counts_as_store(file)]
                  if os.path.isdir(path) else [path])
        if not stores:
            raise Error(f"{path} holds no store")
        for store in sorted(stores, key=natural_order):
            found.setdefault(os.path.realpath(store), store)
    return list(found.values())


def cut(threads: Iterable[Row], size: int) -> Iterator[list[dict[str, Any]]]:
    """Lists of ranges with at most `size` instructions in all. A thread's outer ends stay open, for
    the events after its last instruction."""
    ranges: list[dict[str, Any]] = []
    room = size
    for thread in threads:
        first, left = thread["first_index"], thread["instructions"]
        options = {"thread": thread["thread"]}
        while left > room:
            if room:
                first, left = first + room, left - room
                ranges.append({**options, "to": first - 1})
                options = {**options, "from": first}
            yield ranges
            ranges, room = [], size
        ranges.append(options)
        room -= left
    yield ranges


def partitions(name: str, question: str, arguments: Mapping[str, Any], size: int | None
               ) -> list[Partition]:
    whole = [Partition(name, os.path.abspath(name), [{}])]
    splitting = SPLITTINGS.get(question)
    if not splitting or not set(arguments) <= splitting.options:
        return whole
    try:
        with Store(name, notice=ignore) as store:
            threads = list(store.ask("threads"))
    except Error:
        return whole  # its worker fails alike, where failures are dealt with
    pieces = list(cut(threads, size or splitting.instructions))
    gaps = sum(thread["gaps"] for thread in threads)
    return whole if len(pieces) == 1 else [whole[0]._replace(ranges=ranges, gaps=gaps)
                                           for ranges in pieces]
