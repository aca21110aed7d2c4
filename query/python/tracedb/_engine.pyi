"""The extension module. Only one thread at a time may use a store and its answers."""
from collections.abc import Callable
from typing import Any

version: str

class Batch:
    """Rows of one shape."""
    def __len__(self) -> int: ...
    def __iter__(self) -> Batch: ...
    def __next__(self) -> dict[str, Any]: ...
    def columns(self, objects: list[Any], /) -> list[tuple[str, int, bytes, bytes]]:
        """The key and the tracedb_type of each, and for each row a letter and 64 bits: - for
        null and 0, b for a bool, u and i for integers, f for a float, and t for text or o for
        another object, with the place at which it was appended to `objects`."""


class Answer:
    def read(self, progress: Callable[[float], object] | None, /
             ) -> tuple[Batch, list[str], bool | Exception]:
        """Some rows, their notices, and whether more may follow, or else why not."""

class Store:
    def ask(self, question: str, arguments: tuple[bytes, ...], /) -> Answer: ...
    def finished(self) -> bool: ...
    def close(self) -> None: ...

def open(path: bytes, jobs: int, /) -> Store: ...
def questions() -> list[tuple[str, str, str, list[tuple[str, str, str | None, str, bool, bool]],
                              list[tuple[str, int]] | None]]: ...
