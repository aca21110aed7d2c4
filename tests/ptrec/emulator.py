"""Runs a program under QEMU with the plugin, and reads what the plugin logged."""
import collections
import dataclasses
import hashlib
import os
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
CACHE = Path(os.environ.get("TRACEDB_BUILD", HERE.parent.parent / "build")) / "ptrec"
QEMU = {"x86_64": ["qemu-x86_64", "-cpu", "max"],
        "aarch64": ["qemu-aarch64", "-cpu", "cortex-a72", "-L", "/usr/aarch64-linux-gnu"]}
PAGE = 4096


class Mapping(NamedTuple):
    start: int
    end: int
    offset: int
    path: str


class CpuEvent(NamedTuple):
    word: str  # in, out, cut (perf copies the buffer) or lost (the buffer is full)
    cpu: int
    tid: int
    tsc: int
    offset: int  # in the CPU's buffer


class Slice(NamedTuple):
    """One stay of a thread on a CPU."""
    first: CpuEvent
    last: CpuEvent
    lost: bool  # trace is missing after it


@dataclasses.dataclass
class Run:
    folder: Path
    name: str
    suffix: str  # of the raw buffers
    maps: list[Mapping]
    events: list[CpuEvent]
    lines: dict[str, list[tuple[int, ...]]]  # the other lines of the log, by their first word

    @property
    def pid(self) -> int:
        return self.lines["pid"][0][0]

    @property
    def cpus(self) -> int:
        return max(event.cpu for event in self.events) + 1

    def trace(self, cpu: int, start: int, end: int) -> bytes:
        with open(self.folder / f"cpu{cpu}.{self.suffix}", "rb") as buffer:
            buffer.seek(start)
            return buffer.read(end - start)

    def slices(self) -> Iterator[Slice]:
        latest: dict[int, CpuEvent] = {}
        first: dict[int, CpuEvent] = {}
        for event in self.events:
            if event.word == "in":
                first[event.cpu] = event
            elif event.word == "out":
                yield Slice(first[event.cpu], event, latest[event.cpu].word == "lost")
            latest[event.cpu] = event


def cached(name: str, sources: Sequence[Path], command: Sequence[str | Path]) -> Path:
    """What the compiler command makes of the sources; built again only when either changes."""
    digest = hashlib.sha256(repr(command).encode() + b"".join(map(Path.read_bytes, sources)))
    built = CACHE / f"{name}-{digest.hexdigest()[:16]}.so"
    if not built.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        partial = built.with_suffix(f".{os.getpid()}")
        subprocess.run([*command, "-shared", "-o", partial], check=True)
        partial.rename(built)
    return built


def plugin() -> Path:
    sources = sorted(HERE.glob("plugin/*.[ch]"))
    return cached("plugin", sources,
                  ["cc", "-O2", "-flto", "-fPIC", "-fvisibility=hidden", "-D_GNU_SOURCE",
                   *(source for source in sources if source.suffix == ".c"), "-lZydis"])


def trampoline_mapping(start: int, folder: Path) -> Mapping:
    """Gives QEMU's signal trampoline a file, as the vdso is for Linux's."""
    source = HERE / "sigreturn.S"
    built = cached("sigreturn", [source],
                   ["aarch64-linux-gnu-gcc", "-nostdlib", f"-Wl,-Ttext={PAGE:#x}", source])
    return Mapping(start, start + PAGE, PAGE, str(shutil.copy(built, folder / "sigreturn.so")))


def architecture(program: Path) -> str | None:
    with open(program, "rb") as file:
        header = file.read(20)
    machines = {62: "x86_64", 183: "aarch64"}
    return machines.get(header[18]) if header.startswith(b"\x7fELF\2") else None


def run(program: Path, arguments: Sequence[str], folder: Path, settings: dict[str, int]) -> Run:
    machine = architecture(program)
    options = [plugin(), f"out={folder}", *(f"{key}={value:d}" for key, value in settings.items())]
    joined = ",".join(str(option).replace(",", ",,") for option in options)
    subprocess.run([*QEMU[machine], "-U", "LD_PRELOAD", "-plugin", joined, program, *arguments],
                   env={**os.environ, "LD_PRELOAD": str(options[0])})

    result = Run(folder, program.name, "pt" if machine == "x86_64" else "etm", [], [],
                 collections.defaultdict(list))
    log = folder / "log"
    for line in log.read_text().split("\n")[:-1]:
        word, rest = line.split(" ", 1)
        if word == "map":
            *numbers, path = rest.split(" ", 3)
            mapping = Mapping(*map(int, numbers), path)
            result.maps.append(trampoline_mapping(mapping.start, folder)
                               if path == "[sigreturn]" else mapping)
        elif word in ("in", "out", "cut", "lost"):
            result.events.append(CpuEvent(word, *map(int, rest.split())))
        else:
            result.lines[word].append(tuple(map(int, rest.split())))
    log.unlink()
    return result
