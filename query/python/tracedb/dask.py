"""Many stores at once, on whichever scheduler Dask has. Every worker needs this package, and sees
the files under the same absolute paths."""
import contextlib
import functools
import itertools
import os
import time
from collections.abc import Iterable, Mapping
from typing import Any

try:
    import dask
    import dask.dataframe
    import pandas
except ImportError as error:
    raise ImportError(f"tracedb.dask needs Dask (Debian: python3-dask): {error}") from error

from . import _errors, _frames, _program
from ._answer import Batches
from ._arguments import Path, Question, find_question
from ._errors import Error, LimitError, NotFoundError, Notice, UsageError, ignore
from ._partitions import Partition, expand, list_stores, partitions
from ._store import Store

__all__ = ["index", "read"]

_SAMPLE_BATCHES = 13  # some thousands of rows
_LOCK_SECONDS = 600


def _warn(text: str) -> None:
    """On a cluster, in the client's process."""
    with contextlib.suppress(ImportError, ValueError):
        import distributed
        distributed.get_worker()
        distributed.warn(text, Notice)
        return
    _errors.warn(text)


def _name_store(error: Error, name: str) -> Error:
    return error if os.path.basename(name) in str(error) else type(error)(f"{name}: {error}")


def _is_skipped(error: Error, skip_errors: bool) -> bool:
    return (isinstance(error, NotFoundError)
            or (skip_errors and not isinstance(error, (UsageError, LimitError))))


def _conform(frame: pandas.DataFrame, template: pandas.DataFrame) -> pandas.DataFrame:
    """Gives it the template's columns and types, and changes no value for that."""
    for key in frame.columns.difference(template.columns):
        raise Error(f"the first store's answer has no column {key}; give its type in dtypes")
    columns = {}
    for key, dtype in template.dtypes.items():
        column = frame[key] if key in frame else pandas.Series(None, frame.index, object)
        if column.dtype != dtype:
            known = column.dropna().tolist()
            with contextlib.suppress(TypeError, ValueError, OverflowError):
                column = column.astype(dtype)
            if column.dtype != dtype or column.dropna().tolist() != known:
                raise Error(f"{key} has values that are not {dtype}; give its type in dtypes")
        columns[key] = column
    return pandas.DataFrame(columns, copy=False)


def _batches(partition: Partition, question: str, options: Mapping[str, Any]) -> Batches:
    with Store(partition.path, jobs=1, notice=_warn) as store:
        for each in partition.ranges:
            where = ", ".join(f"{key} {value}" for key, value in each.items())
            store.path = f"{partition.name} ({where})" if where else partition.name
            yield from store.ask(question, **options, **each)._batches()


def _read_partition(partition: Partition, *, question: str, options: Mapping[str, Any],
                    template: pandas.DataFrame, skip_errors: bool) -> pandas.DataFrame:
    try:
        frame = _frames.to_frame(_batches(partition, question, options))
        frame["store"] = pandas.Series(partition.name, frame.index, "string")
        if partition.gaps is not None and "gaps" in frame:
            frame["gaps"] = pandas.Series(partition.gaps, frame.index, "Int64")
        return _conform(frame, template)
    except Error as error:
        if not _is_skipped(error, skip_errors):
            raise _name_store(error, partition.name) from None
        part = "a part of " if partition.gaps is not None else ""
        _warn(f"left out {part}{partition.name}: {error}")
        return template.copy()


class _Started(Exception):
    pass


def _stop(share: float) -> None:
    raise _Started


def _sample_dtypes(name: str, question: Question, options: Mapping[str, Any]
                   ) -> tuple[dict[str, Any], bool]:
    """The columns' types, and whether they are certain. If the question declares them, it runs only
    far enough to check its arguments."""
    with Store(name, progress=_stop if question.columns else None, notice=ignore) as store:
        if question.columns:
            with contextlib.suppress(_Started):
                store.ask(question.name, **options)
            return {key: _frames.dtype_of(key, kind) or "object"
                    for key, kind in question.columns}, True
        batches = store.ask(question.name, **options)._batches()
        sample = _frames.to_frame(itertools.islice(batches, _SAMPLE_BATCHES))
        return dict(sample.dtypes), len(sample) > 0 or question.name != "sql"


def _find_dtypes(names: list[str], question: Question, options: Mapping[str, Any],
                 skip_errors: bool) -> dict[str, Any]:
    """From the first store that answers. It is an error if none does, as for a misspelt name."""
    dtypes, failures = None, []
    for name in names:
        try:
            dtypes, is_certain = _sample_dtypes(name, question, options)
            if is_certain:
                break
        except Error as error:
            if not _is_skipped(error, skip_errors):
                raise _name_store(error, name) from None
            failures.append(_name_store(error, name))
    if dtypes is None:
        raise failures[0]
    return dtypes


def read(paths: Path | Iterable[Path], question: str, /, *operands: Any,
         partition_instructions: int | None = None, skip_errors: bool = False,
         dtypes: Mapping[str, Any] | None = None, **options: Any) -> dask.dataframe.DataFrame:
    """Asks a question of stores, folders or patterns. The result has a `store` column,
    and a partition for each store, or for each range of a large one where the question allows.

    partition_instructions: the most instructions in such a range.
    skip_errors: warn of a store that fails, and leave it out, like one without the function.
    dtypes: for columns whose type the first store does not show, as can happen with SQL.
    """
    asked, names = find_question(question), list_stores(paths)
    if not names:
        raise UsageError("no store is given")
    if partition_instructions is not None and partition_instructions < 1:
        raise UsageError("partition_instructions must be at least 1")
    arguments = asked.plain_arguments(operands, options)
    meta = _frames.empty_frame({"store": "string",
                                **_find_dtypes(names, asked, arguments, skip_errors),
                                **(dtypes or {})})
    size = partition_instructions and int(partition_instructions)
    parts = [part for name in names for part in partitions(name, question, arguments, size)]
    reader = functools.partial(_read_partition, question=question, options=arguments,
                               template=meta, skip_errors=skip_errors)
    # Later versions of Dask would turn lists into text.
    with dask.config.set({"dataframe.convert-string": False}):
        return dask.dataframe.from_map(reader, parts, meta=meta, label=f"tracedb-{question}",
                                       enforce_metadata=False)


def _is_store_of(store: str, recording: str) -> bool:
    try:
        with Store(store, notice=ignore) as opened:
            made_from = opened.ask("info").one()["input_name"]
        return (os.path.abspath(made_from or "") == recording
                and os.path.getmtime(store) >= os.path.getmtime(recording))
    except (Error, OSError):
        return False


def _index_one(recording: str, store: str, options: Mapping[str, Any]) -> list[str] | Error:
    """Its warnings or its failure. A task can run again after it has done some or all its work."""
    deadline = time.monotonic() + _LOCK_SECONDS
    while options.get("force") or not _is_store_of(store, recording):
        try:
            return _program.run("index", [recording], {**options, "output": store})
        except Error as error:
            # The run of a worker that died may still be stopping, or have just finished.
            if _is_store_of(store, recording) and not options.get("force"):
                break
            if "another tracedb is writing" not in str(error) or time.monotonic() > deadline:
                return error
    return []


def _store_name(recording: str) -> str:
    folder, name = os.path.split(os.path.abspath(recording))
    name = os.path.basename(folder) if name == "perf.data" else name
    return name.removesuffix(".data").removesuffix(".perf") + ".tracedb"


def index(recordings: Path | Iterable[Path] | Mapping[Path, Path], folder: Path, /, *,
          skip_errors: bool = False, jobs: int = 1, **options: Any) -> list[str]:
    """Indexes recordings on the workers, with the options of `tracedb index`, and returns the paths
    of the stores. Both web1.data and web1/perf.data become FOLDER/web1.tracedb; a dictionary gives
    other names. Stores that are finished are kept, and others go on from their checkpoints.

    If a recording fails, the others are indexed before the Error is raised.
    skip_errors: warn of it instead, and leave it out.
    """
    names = (recordings.items() if isinstance(recordings, Mapping) else
             [(recording, _store_name(recording)) for recording in expand(recordings)])
    sources: dict[str, str] = {}
    for recording, name in names:
        store = os.path.join(folder, name)
        if store in sources:
            raise UsageError(f"both {sources[store]} and {recording} would become {store}; give a "
                             "dictionary from recordings to names")
        sources[store] = os.fspath(recording)
    for store in sources:
        os.makedirs(os.path.dirname(store) or ".", exist_ok=True)
    task = dask.delayed(functools.partial(_index_one, options={**options, "jobs": jobs}))
    outcomes = dask.compute(*(task(os.path.abspath(recording), os.path.abspath(store),
                                   dask_key_name=f"tracedb-index-{os.urandom(16).hex()}")
                              for store, recording in sources.items()))
    stores, failures = [], []
    for (store, recording), outcome in zip(sources.items(), outcomes):
        if isinstance(outcome, UsageError):
            raise outcome
        if isinstance(outcome, Error):
            failures.append(f"{recording}: {outcome}")
            continue
        stores.append(store)
        for text in outcome:
            _errors.warn(f"{store}: {text}")
    if failures and not skip_errors:
        raise Error("\n".join([f"{len(failures)} of {len(sources)} recordings failed", *failures]))
    for failure in failures:
        _errors.warn(f"left out {failure}")
    return stores
