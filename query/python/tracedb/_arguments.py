"""The engine's list of questions, and their arguments from Python's values."""
import datetime
import inspect
import keyword
import math
import numbers
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple, TypeAlias

from . import _engine
from ._errors import UsageError

Path: TypeAlias = str | os.PathLike[str]


class Option(NamedTuple):
    name: str
    type: str  # flag, text, list, count, duration or choice
    value: str | None  # such as "POSITION", or the choices as "a|b|c"
    help: str
    is_operand: bool
    is_required: bool

    @property
    def keyword(self) -> str:
        return self.name.replace("-", "_") + "_" * keyword.iskeyword(self.name)

    def parameter(self) -> inspect.Parameter:
        kinds = inspect.Parameter
        return inspect.Parameter(
            self.keyword, kinds.POSITIONAL_OR_KEYWORD if self.is_operand else kinds.KEYWORD_ONLY,
            default=kinds.empty if self.is_required else False if self.type == "flag" else None)

    def spell(self, value: Any) -> Iterator[str]:
        """As on the command line; nothing if the option is not given."""
        if value is None:
            return
        if self.type == "flag":
            yield from [""] if value else []
        elif isinstance(value, (str, bytes, os.PathLike)):
            yield os.fsdecode(value)
        elif isinstance(value, datetime.timedelta):
            microseconds = value // datetime.timedelta(microseconds=1)
            yield f"{microseconds * 1000 + getattr(value, 'nanoseconds', 0)}ns"
        elif isinstance(value, numbers.Real) and self.type == "duration":
            yield f"{math.ceil(value)}ns"
        elif isinstance(value, numbers.Integral) and self.value == "TARGET":
            yield hex(int(value))
        elif isinstance(value, numbers.Real):
            yield str(value).removesuffix(".0")
        elif hasattr(value, "_asdict"):
            yield from self.spell(value._asdict())
        elif hasattr(value, "keys") and self.value == "THREAD" and "thread" in value:
            yield value["thread"]
        elif hasattr(value, "keys") and "thread" in value and "index" in value:
            end = value.get("end_index") if self.name.endswith("to") else None
            yield f"{value['thread']}:{end if isinstance(end, numbers.Real) else value['index']}"
        elif isinstance(value, Iterable) and self.type == "list":
            for item in value:
                yield from self.spell(item)
        else:
            raise TypeError(f"{self.keyword} cannot be a {type(value).__name__}")


class Question(NamedTuple):
    name: str
    summary: str
    description: str
    options: list[Option]
    columns: list[tuple[str, int]] | None  # None if they depend on the arguments

    def signature(self) -> inspect.Signature:
        receiver = inspect.Parameter("self", inspect.Parameter.POSITIONAL_OR_KEYWORD)
        return inspect.Signature([receiver, *(option.parameter() for option in self.options)])

    def bind(self, operands: tuple[Any, ...], named: Mapping[str, Any]) -> list[tuple[str, str]]:
        """The name and the text of each option that is given."""
        places = [option for option in self.options if option.is_operand]
        if len(operands) > len(places):
            raise TypeError(f"{self.name}() takes {len(places)} operands, not {len(operands)}")
        given = dict(zip(places, operands))
        by_keyword = {option.keyword.rstrip("_"): option for option in self.options}
        for name, value in named.items():
            option = by_keyword.get(name.replace("-", "_").rstrip("_"))
            if not option:
                known = ", ".join(option.keyword for option in self.options) or "none"
                raise TypeError(f"{self.name}() has no argument '{name}'; it takes {known}")
            if option in given:
                raise TypeError(f"{self.name}() is given {option.keyword} twice")
            given[option] = value
        for option in places:
            if option.is_required and given.get(option) is None:
                raise TypeError(f"{self.name}() needs {option.keyword}")
        return [(option.name, text) for option, value in given.items()
                for text in option.spell(value)]

    def plain_arguments(self, operands: tuple[Any, ...], named: Mapping[str, Any]
                        ) -> dict[str, Any]:
        """The same by name, as text, lists of text and True, which any process can take."""
        options = {option.name: option for option in self.options}
        plain: dict[str, Any] = {}
        for name, text in self.bind(operands, named):
            kind, is_path = options[name].type, options[name].value in ("DIR", "FILE", "NEW")
            text = os.path.abspath(text) if is_path else text
            plain[name] = (True if kind == "flag" else
                           [*plain.get(name, []), text] if kind == "list" else text)
        return plain


QUESTIONS = {name: Question(name, summary, description, [*map(Option._make, options)], columns)
             for name, summary, description, options, columns in _engine.questions()}


def find_question(name: str) -> Question:
    if name not in QUESTIONS:
        raise UsageError(f"there is no question '{name}'; they are {', '.join(QUESTIONS)}")
    return QUESTIONS[name]
