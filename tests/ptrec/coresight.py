"""The simulated ETMv4 trace units, and the formatter that merges their output into frames."""
import dataclasses
from collections.abc import Iterable

from emulator import Run, Slice

FRAME, SLOTS = 16, 15  # a frame's last byte holds a bit for each even slot
BARRIER = b"\xff\xff\xff\x7f" * 4


@dataclasses.dataclass
class Units:
    context_ids: bool
    timestamps: bool
    formatted: bool
    hardware_ids: str | None  # IDs come from the driver: "global" or "per-sink"

    def trace_id(self, cpu: int) -> int:
        if self.hardware_ids == "per-sink":
            return 1  # each CPU has a sink of its own
        return cpu + 1 if self.hardware_ids else legacy_trace_id(cpu)

    def registers(self, trace_id: int) -> dict[str, int]:
        """A Cortex-A72's, in the order of perf's metadata."""
        return {"TRCCONFIGR": 1 | self.context_ids << 6 | self.timestamps << 11,
                "TRCTRACEIDR": trace_id, "TRCIDR0": 0x28000ea1, "TRCIDR1": 0x4100f403,
                "TRCIDR2": 0x488, "TRCIDR8": 0, "TRCAUTHSTATUS": 0xcc}


def legacy_trace_id(cpu: int) -> int:
    return 0x10 + 2 * cpu


def trace_of(run: Run, stay: Slice) -> bytes:
    return run.trace(stay.first.cpu, stay.first.offset, stay.last.offset)


def frames(pieces: Iterable[tuple[int, bytes]]) -> bytes:
    """Formats pieces of trace, each with its source's ID, and ends with padding."""
    slots, changes = bytearray(), []
    for trace_id, data in [*pieces, (0, b"")]:
        # An ID goes in an even slot. If data is there already, that follows as a late byte.
        late = len(slots) % SLOTS % 2
        changes.append((len(slots) - late, trace_id, late))
        slots.insert(len(slots) - late, 0)
        slots += data
    slots += bytes(-len(slots) % SLOTS + SLOTS)  # perf 6.1 may drop part of the last frame

    count = len(slots) // SLOTS
    out, low_bits = bytearray(count * FRAME), 0
    for slot in range(SLOTS):
        column = slots[slot::SLOTS]
        if slot % 2 == 0:
            bits = column.translate(bytes((byte & 1) << slot // 2 for byte in range(256)))
            low_bits |= int.from_bytes(bits, "little")
            column = column.translate(bytes(byte & 0xfe for byte in range(256)))
        out[slot::FRAME] = column
    out[SLOTS::FRAME] = low_bits.to_bytes(count, "little")
    for position, trace_id, late in changes:
        frame, slot = divmod(position, SLOTS)
        out[frame * FRAME + slot] = trace_id << 1 | 1
        out[frame * FRAME + SLOTS] |= late << slot // 2
    return bytes(out)
