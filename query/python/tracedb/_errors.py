"""Exceptions, and the warning."""
import sys
import warnings
from types import FrameType


class Error(Exception):
    """Any failure, such as a missing file, and the base of the others."""
    __module__ = "tracedb"


class UsageError(Error, ValueError):
    """An argument is wrong, whatever the store holds."""
    __module__ = "tracedb"


class NotFoundError(Error, LookupError):
    """The function or source file did not run in this store."""
    __module__ = "tracedb"


class DamagedError(Error):
    """The store is damaged."""
    __module__ = "tracedb"


class OutOfMemoryError(Error, MemoryError):
    """The question needed more memory than there is. The store can still be used."""
    __module__ = "tracedb"


class LimitError(Error):
    """The answer is complete, and beyond a limit such as fail_above."""
    __module__ = "tracedb"


class Notice(UserWarning):
    """What to know about an answer, such as that it overlaps a gap."""
    __module__ = "tracedb"


def from_cause(cause: int, is_absence: bool, message: str) -> Error:
    """The numbers are those of tracedb_cause."""
    kinds = {2: UsageError, 3: DamagedError, 4: OutOfMemoryError}
    return kinds.get(cause, NotFoundError if is_absence else Error)(message)


def warn(text: str) -> None:
    """At the line that called the package."""
    level = 1
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_globals.get("__package__") == __package__:
        level, frame = level + 1, frame.f_back
    warnings.warn(text, Notice, stacklevel=level)


def ignore(text: str) -> None:
    """In place of warn(), for a question whose answer the user does not see."""
