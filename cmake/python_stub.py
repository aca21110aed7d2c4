"""Writes the types of the questions' methods, for editors and type checkers: python_stub.py FILE"""
import pathlib
import sys
import textwrap

from tracedb._arguments import QUESTIONS, Option, Question
from tracedb._questions import describe

HEAD = """import datetime
import os
from collections.abc import Iterable, Mapping
from typing import Any, Literal, TypeAlias

from ._answer import Answer

Text: TypeAlias = str | int | os.PathLike[str] | Mapping[str, Any]

class Questions:
    def ask(self, question: str, /, *operands: Any, **options: Any) -> Answer: ...
"""
TYPES = {"flag": "bool", "text": "Text", "list": "Text | Iterable[Text]", "count": "int",
         "duration": "str | float | datetime.timedelta"}


def parameter(option: Option) -> str:
    kind = TYPES.get(option.type) or f"Literal{str(option.value).split('|')}"
    return f"{option.keyword}: {kind}{'' if option.is_required else ' | None = ...'}"


def method(question: Question) -> str:
    operands = [parameter(option) for option in question.options if option.is_operand]
    others = [parameter(option) for option in question.options if not option.is_operand]
    parameters = ", ".join(["self", *operands, *(["*", *others] if others else [])])
    text = textwrap.indent(f'r"""{describe(question)}\n"""', " " * 8)
    return f"    def {question.name}({parameters}) -> Answer:\n{text}\n"


pathlib.Path(sys.argv[1]).write_text(HEAD + "".join(map(method, QUESTIONS.values())), "utf-8")
