"""Ask questions of the stores that `tracedb index` writes.

    with tracedb.open("app.tracedb") as store:
        for call in store.calls("malloc", slowest=10):
            print(call["duration_ns"], call["caller"])

help(tracedb.Store) lists the questions. tracedb.dask asks them of many stores.
"""
import importlib
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from . import _engine, _errors, _program
from ._answer import Answer, Row
from ._arguments import QUESTIONS, Path
from ._errors import (DamagedError, Error, LimitError, NotFoundError, Notice, OutOfMemoryError,
                      UsageError)
from ._store import Store

__all__ = ["Answer", "DamagedError", "Error", "LimitError", "NotFoundError", "Notice",
           "OutOfMemoryError", "Row", "Store", "UsageError", "index", "open", "questions"]
__version__ = _engine.version


def open(path: Path, *, jobs: int | None = None,
         progress: Callable[[float], object] | None = None) -> Store:
    """Opens a store, read-only. A question uses at most `jobs` threads; the default is one a core.
    While it works, it calls `progress` with an estimate from 0 to 1; an exception cancels it."""
    return Store(path, jobs, progress)


def index(recording: Path, output: Path, **options: Any) -> Store:
    """Makes a store, with the options of `tracedb index`, and opens it."""
    for text in _program.run("index", [recording], {"output": output, **options}):
        _errors.warn(f"{output}: {text}")
    return open(output)


def questions() -> dict[str, str]:
    """The name and a summary of each method of a store that answers with rows."""
    return {name: question.summary for name, question in QUESTIONS.items()}


if TYPE_CHECKING:
    from . import dask as dask  # noqa: F401
else:
    def __getattr__(name: str) -> Any:
        """Dask is imported only by those who use it."""
        if name != "dask":
            raise AttributeError(f"module 'tracedb' has no attribute '{name}'")
        return importlib.import_module("tracedb.dask")
