"""An open store."""
import functools
import itertools
import os
import threading
from collections.abc import Callable
from typing import Any

from . import _engine, _program
from ._answer import Answer, Batches
from ._arguments import Path, find_question
from ._errors import LimitError, UsageError, warn
from ._questions import Questions


class Store(Questions):
    """Its methods are the commands. Threads that share one take turns."""
    __module__ = "tracedb"

    def __init__(self, path: Path, jobs: int | None = None,
                 progress: Callable[[float], object] | None = None,
                 notice: Callable[[str], object] = warn) -> None:
        if jobs is not None and jobs < 1:
            raise UsageError("jobs must be at least 1")
        self.path = os.fspath(path)
        self._absolute = os.path.abspath(path)
        self._jobs, self._progress, self._notice = jobs, progress, notice
        self._turn = threading.RLock()
        self._store = _engine.open(os.fsencode(self._absolute), jobs or 0)
        if not self._store.finished():
            notice(f"{self.path} is partial: answers cover only what is indexed so far")

    def ask(self, question: str, /, *operands: Any, **options: Any) -> Answer:
        """Asks by name: store.ask("calls", "f", count=3) is store.calls("f", count=3)."""
        given = find_question(question).bind(operands, options)
        arguments = tuple(os.fsencode(f"{name}={text}") for name, text in given)
        title = ", ".join(f"{name}={text!r}" if text else name for name, text in given)
        return Answer(f"{question}({title}) of {self.path}",
                      functools.partial(self._start, question, arguments))

    def _start(self, question: str, arguments: tuple[bytes, ...]) -> tuple[Batches, list[str]]:
        """Reads up to the first row, so that a mistake is raised where it was made."""
        with self._turn:
            answer = self._store.ask(question, arguments)
        notices: list[str] = []
        batches = self._read(answer, notices)
        return itertools.chain([next(batches)], batches), notices

    def _read(self, answer: _engine.Answer, notices: list[str]) -> Batches:
        outcome: bool | Exception = True
        while outcome is True:
            with self._turn:
                batch, texts, outcome = answer.read(self._progress)
            notices += texts
            for text in texts:
                self._notice(f"{self.path}: {text}")
            if batch or isinstance(outcome, bool):
                yield batch
        if isinstance(outcome, LimitError):
            outcome.args = ("\n".join(f"{self.path}: {text}" for text in notices),)
        if isinstance(outcome, Exception):
            raise outcome

    def _run(self, command: str, *operands: str, **options: Any) -> None:
        for line in _program.run(command, [self._absolute, *operands], options):
            self._notice(f"{self.path}: {line}")

    def export(self, output: Path, format: str, **options: Any) -> None:
        """Writes a file for another tool, with the options of `tracedb export`."""
        self._run("export", output=output, format=format, **options)

    def report(self, output: Path, **options: Any) -> None:
        """Writes one offline page, with the options of `tracedb report`."""
        self._run("report", output=output, **options)

    def note(self, position: Any = None, text: str | None = None, **options: Any) -> None:
        """Attaches a comment to a position, with the options of `tracedb note`."""
        place = [spelled for _, spelled in find_question("notes").bind((position,), {})]
        self._run("note", *place, *([] if text is None else [text]), **options)
        with self._turn:  # an open store keeps the notes that it had
            self._store = _engine.open(os.fsencode(self._absolute), self._jobs or 0)

    def close(self) -> None:
        """Also ends its answers."""
        with self._turn:
            self._store.close()

    def __enter__(self) -> "Store":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __fspath__(self) -> str:
        return self._absolute

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process opens the file again."""
        return Store, (self._absolute, self._jobs)

    def __repr__(self) -> str:
        return f"<tracedb.Store {self.path}>"
