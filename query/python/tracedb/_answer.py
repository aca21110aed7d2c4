"""The rows of one question."""
import itertools
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, TypeAlias

from . import _engine
from ._errors import Error

if TYPE_CHECKING:
    import pandas

Row: TypeAlias = dict[str, Any]
Batches: TypeAlias = Iterator[_engine.Batch]


class Answer(Iterator[Row]):
    """Yields dictionaries with the keys and values of the command's JSON. The engine works only a
    little ahead of what is read, and stops when the answer is dropped."""
    __module__ = "tracedb"
    notices: list[str]  # also given as warnings; whole after the last row
    _unread: Batches | None

    def __init__(self, title: str, start: Callable[[], tuple[Batches, list[str]]]) -> None:
        self._title, self._start = title, start
        self._rows: Iterator[Row] | None = None
        self._unread, self.notices = start()

    def _batches(self) -> Batches:
        """From the first, for which the question is asked again if need be."""
        batches, self._unread = self._unread, None
        if batches is None:
            batches, self.notices = self._start()
        return batches

    def __iter__(self) -> Iterator[Row]:
        # A loop over the chain runs no Python for a row.
        if self._rows is None:
            self._rows = itertools.chain.from_iterable(self._batches())
        return self._rows

    def __next__(self) -> Row:
        return next(iter(self))

    def one(self) -> Row:
        """The only row. It is an Error if there is none, or more."""
        rows = list(itertools.islice(itertools.chain.from_iterable(self._batches()), 2))
        if len(rows) != 1:
            raise Error(f"{self._title} has {'more than one row' if rows else 'no row'}")
        return rows[0]

    def to_pandas(self) -> "pandas.DataFrame":
        """All rows, also those that were already read."""
        from ._frames import to_frame
        return to_frame(self._batches())

    def __repr__(self) -> str:
        return f"<tracedb.Answer to {self._title}>"
