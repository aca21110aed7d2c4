"""The commands that write, which the program runs."""
import os
import pathlib
import re
import shutil
import subprocess
from collections.abc import Iterable, Mapping
from typing import Any

from ._arguments import Path
from ._errors import Error, UsageError

# What the program says about its work, and not about the result.
PROGRESS = re.compile(r"^(wrote|writing) | instructions so far$")


def find_program() -> str:
    """The one that was built or installed with the package, or else the one on the PATH."""
    folder = pathlib.Path(__file__).resolve().parent
    beside = {"python": "../..", "dist-packages": "../../../../bin"}.get(folder.parent.name)
    program = beside and shutil.which(f"{folder}/{beside}/tracedb") or shutil.which("tracedb")
    if not program:
        raise Error("the program tracedb is not on the PATH")
    return os.path.normpath(program)


def flags(options: Mapping[str, Any]) -> list[str]:
    words = []
    for name, given in options.items():
        flag = "--" + name.rstrip("_").replace("_", "-")
        for value in given if isinstance(given, (list, tuple)) else [given]:
            if value is not None and value is not False:
                words.append(flag if value is True else f"{flag}={value}")
    return words


def run(command: str, operands: Iterable[Path], options: Mapping[str, Any]) -> list[str]:
    """Returns its warnings."""
    # A worker that is killed must not leave a run behind, which would hold the partial store.
    setpriv = shutil.which("setpriv")
    launcher = [setpriv, "--pdeathsig", "TERM"] if setpriv else []
    done = subprocess.run([*launcher, find_program(), command, *flags(options), "--", *operands],
                          stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL,
                          stderr=subprocess.PIPE, errors="backslashreplace")
    messages = map(str.strip, re.split(r"(?m)^tracedb: ", done.stderr))
    lines = [message for message in messages if message and not PROGRESS.search(message)]
    if done.returncode < 0:
        lines.append(f"{command} was ended by signal {-done.returncode}")
    if done.returncode:
        raise (UsageError if done.returncode == 2 else Error)("\n".join(lines))
    return lines
