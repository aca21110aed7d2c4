"""A method for each question. The build writes their types to _questions.pyi."""
import abc
import textwrap
from typing import Any

from ._answer import Answer
from ._arguments import QUESTIONS, Question


class Questions(abc.ABC):
    @abc.abstractmethod
    def ask(self, question: str, /, *operands: Any, **options: Any) -> Answer: ...


def describe(question: Question) -> str:
    paragraphs = [textwrap.fill(text, 80) for text in question.description.split("\n")]
    options = [f"{option.keyword}{f' ({option.value})' if option.value else ''}: {option.help}"
               for option in question.options]
    return "\n\n".join([*paragraphs, "\n".join(options)]).strip()


def _add_method(question: Question) -> None:
    def method(self: Questions, *operands: Any, **options: Any) -> Answer:
        return self.ask(question.name, *operands, **options)

    method.__name__, method.__qualname__ = question.name, f"Store.{question.name}"
    method.__doc__ = describe(question)
    setattr(method, "__signature__", question.signature())
    setattr(Questions, question.name, method)


for _question in QUESTIONS.values():
    _add_method(_question)
