"""Writes a run as an Arm snapshot directory."""
from pathlib import Path

import coresight
from coresight import Units
from emulator import Run

Sections = dict[str, dict[str, str]]


def write_ini(path: Path, sections: Sections) -> None:
    path.write_text("\n".join(
        f"[{name}]\n" + "".join(f"{key}={value}\n" for key, value in keys.items())
        for name, keys in sections.items()))


def write_dumps(run: Run, folder: Path) -> Sections:
    sections = {}
    for number, (start, end, offset, path) in enumerate(run.maps):
        if Path(path).is_file():
            code = Path(path).read_bytes()[offset:offset + end - start]
            (folder / f"code{number}.bin").write_bytes(code)
            sections[f"dump{number}"] = {"file": f"code{number}.bin", "address": hex(start),
                                         "length": hex(len(code))}
    return sections


def shared_buffer(run: Run) -> bytes:
    formatted, pieces = b"", []
    for stay in run.slices():
        pieces.append((coresight.legacy_trace_id(stay.first.cpu), coresight.trace_of(run, stay)))
        if stay.lost:
            formatted += coresight.frames(pieces) + coresight.BARRIER
            pieces = []
    return formatted + coresight.frames(pieces)


def write(run: Run, units: Units) -> None:
    folder = run.folder / "snapshot"
    folder.mkdir(exist_ok=True)
    cpus, dumps = range(run.cpus), write_dumps(run, folder)
    devices: dict[str, Sections] = {}
    for cpu in cpus:
        registers = units.registers(coresight.legacy_trace_id(cpu))
        devices[f"cpu{cpu}"] = {"device": {"class": "core", "type": "Cortex-A72"}, **dumps}
        devices[f"etm{cpu}"] = {"device": {"class": "trace_source", "type": "ETM4"},
                                "regs": {name: hex(value) for name, value in registers.items()}}
    for name, sections in devices.items():
        sections["device"]["name"] = name
        write_ini(folder / f"{name}.ini", sections)

    if units.formatted:
        buffers = {"etr": shared_buffer(run)}
    else:
        buffers = {f"trbe{cpu}": (run.folder / f"cpu{cpu}.etm").read_bytes() for cpu in cpus}
    for name, data in buffers.items():
        (folder / f"{name}.bin").write_bytes(data)
    form = "coresight" if units.formatted else "source_data"
    write_ini(folder / "trace.ini", {
        "trace_buffers": {"buffers": ",".join(buffers)},
        **{name: {"name": name, "file": f"{name}.bin", "format": form} for name in buffers},
        "source_buffers": {f"etm{cpu}": "etr" if units.formatted else f"trbe{cpu}" for cpu in cpus},
        "core_trace_sources": {f"cpu{cpu}": f"etm{cpu}" for cpu in cpus}})
    write_ini(folder / "snapshot.ini", {
        "snapshot": {"version": "1.0"},
        "device_list": {name: f"{name}.ini" for name in devices},
        "trace": {"metadata": "trace.ini"}})
