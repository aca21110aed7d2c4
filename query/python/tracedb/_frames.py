"""Rows as pandas' tables. A column's type follows from the question, so that the tables of
different stores fit together, and unknown values do not turn nanoseconds into floats."""
from collections.abc import Iterable, Mapping
from typing import Any

from . import _engine

try:
    import numpy
    import pandas
except ImportError as error:
    raise ImportError(f"tables need pandas (Debian: python3-pandas): {error}") from error

# By tracedb_type; that of a column of SQL is known only from its values.
DTYPES = "string", "Int64", "Float64", "boolean", "object", None
# Integers that JSON has as text, and those that need all 64 bits.
ADDRESSES, UNSIGNED = {"ip", "offset", "return_address"}, {"value", "time_zero"}
NULL = b"-"


def dtype_of(key: str, declared: int) -> str | None:
    if DTYPES[declared] != "Int64":
        return DTYPES[declared]
    return "string" if key in ADDRESSES else "UInt64" if key in UNSIGNED else "Int64"


def empty_frame(dtypes: Mapping[str, Any]) -> pandas.DataFrame:
    return pandas.DataFrame({key: pandas.Series([], dtype=dtype) for key, dtype in dtypes.items()})


class Column:
    """Values as Batch.columns() gives them."""

    def __init__(self, dtype: str | None) -> None:
        self.dtype, self.kinds, self.numbers = dtype, bytearray(), bytearray()

    def pad(self, rows: int) -> None:
        self.numbers += bytes(8 * (rows - len(self.kinds)))
        self.kinds += NULL * (rows - len(self.kinds))

    def to_series(self, objects: Any) -> pandas.Series:
        """Of the declared type if the values fit it."""
        present = {kind for kind in "buifto" if ord(kind) in self.kinds}
        kinds, bits = numpy.frombuffer(self.kinds, "u1"), numpy.frombuffer(self.numbers, "i8")
        missing, views = kinds == ord(NULL), {"u": bits.view("u8"), "f": bits.view("f8"), "i": bits}
        dtype = self.dtype or ("Float64" if "f" in present else
                               "string" if present <= {"t"} else "Int64")
        if dtype == "boolean" and present <= {"b"}:
            return pandas.Series(pandas.arrays.BooleanArray(bits != 0, missing))
        if dtype == "Float64" and present <= {"u", "i", "f"}:
            reals = numpy.select([kinds == ord(kind) for kind in views], [*views.values()])
            return pandas.Series(pandas.arrays.FloatingArray(reals, missing))
        if dtype in ("Int64", "UInt64") and present <= {"u", "i"}:
            high = kinds[bits < 0]
            if not (high == ord("i" if dtype == "UInt64" else "u")).any():
                integers = views["u" if dtype == "UInt64" else "i"]
                return pandas.Series(pandas.arrays.IntegerArray(integers, missing), copy=False)
        if dtype == "string" and present <= {"t"}:
            return pandas.Series(objects[bits], dtype=dtype, copy=False)
        values = objects[numpy.where(numpy.isin(kinds, list(b"to")), bits, 0)]
        for kind in present - {"t", "o"}:
            chosen = kinds == ord(kind)
            values[chosen] = (bits != 0 if kind == "b" else views[kind])[chosen].astype(object)
        return pandas.Series(values, dtype=object, copy=False)


def to_frame(batches: Iterable[_engine.Batch]) -> pandas.DataFrame:
    """Rows of several shapes, as from several statements of SQL, get the columns of all."""
    columns: dict[str, Column] = {}
    objects: list[Any] = [None]
    rows = 0
    for batch in batches:
        for key, declared, kinds, numbers in batch.columns(objects) if batch or not rows else []:
            column = columns.setdefault(key, Column(dtype_of(key, declared)))
            column.pad(rows)
            column.kinds += kinds
            column.numbers += numbers
        rows += len(batch)
    for column in columns.values():
        column.pad(rows)
    array = pandas.Series(objects, dtype=object).to_numpy()
    return pandas.DataFrame({key: columns.pop(key).to_series(array) for key in list(columns)},
                            copy=False)
