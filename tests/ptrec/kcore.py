"""Writes what `perf record --kcore` keeps of a kernel: kcore_dir and the mapping records."""
import struct
from pathlib import Path

import perf_records as records
from scripted import PAGE, Code, Machine


def core_file(codes: list[Code]) -> bytes:
    header = b"\x7fELF\2\1\1".ljust(16, b"\0") + struct.pack(
        "<HHIQQQIHHH6x", 4, 62, 1, 0, 64, 0, 0, 64, 56, len(codes))
    for number, code in enumerate(codes, 1):
        header += struct.pack("<II6Q", 1, 7, number * PAGE, code.address, 0, PAGE, PAGE, PAGE)
    pages = (header, *(code.bytes for code in codes))
    return b"".join(page.ljust(PAGE, b"\xcc") for page in pages)


def install(machine: Machine, folder: Path, kernel: Code, modules: dict[str, Code]) -> None:
    """The recording must be written to `folder`/data."""
    symbols = [(kernel.address, "T _text"), (kernel.address, "T _stext"),
               (kernel.address + PAGE, "T _etext")]
    for suffix, code in {"": kernel, **{f"\t[{n}]": code for n, code in modules.items()}}.items():
        symbols += [(address, f"T {label}{suffix}") for label, address in code.labels.items()
                    if not label.startswith("at_")]
    copies = folder / "kcore_dir"
    copies.mkdir(parents=True)
    (copies / "kcore").write_bytes(core_file([kernel, *modules.values()]))
    (copies / "kallsyms").write_text("".join(
        f"{address:016x} {rest}\n" for address, rest in sorted(symbols, key=lambda s: s[0])))
    (copies / "modules").write_text("".join(
        f"{name} {PAGE} 0 - Live {code.address:#x}\n" for name, code in modules.items()))

    machine.header.directory = True
    machine.records.append(
        records.kernel_mmap(kernel.address, PAGE, kernel.address, "[kernel.kallsyms]_text"))
    machine.records += [records.kernel_mmap(code.address, PAGE, 0, f"/lib/modules/{name}.ko")
                        for name, code in modules.items()]
