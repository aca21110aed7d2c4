"""Intel PT packets, as bytes. Addresses are never compressed."""
import struct

PSB, PSBEND, OVF, MODE_64_BIT = b"\x02\x82" * 8, b"\x02\x23", b"\x02\xf3", b"\x99\x01"
TIP, TIP_PGE, TIP_PGD, FUP = 0x0d, 0x11, 0x01, 0x1d
DISABLED = bytes([TIP_PGD])


def ip(opcode: int, address: int) -> bytes:
    return struct.pack("<BQ", opcode | 6 << 5, address)


def tnt(taken: bool) -> bytes:
    return bytes([4 | taken << 1])


def long_tnt(*taken: bool) -> bytes:
    """Up to 47 outcomes."""
    bits = "1" + "".join(str(int(bit)) for bit in taken)
    return b"\x02\xa3" + int(bits, 2).to_bytes(6, "little")


def tsc(ticks: int) -> bytes:
    return b"\x19" + ticks.to_bytes(7, "little")


def cbr(ratio: int) -> bytes:
    return bytes([2, 3, ratio, 0])


def ptwrite(payload: int, address: int) -> bytes:
    return b"\x02\xb2" + struct.pack("<Q", payload) + ip(FUP, address)


def mwait(hints: int, extensions: int) -> bytes:
    return b"\x02\xc2" + struct.pack("<II", hints, extensions)


def power_entry(state: int, sub_state: int) -> bytes:
    """C-states are coded as MWAIT codes them: 0 is C1."""
    return bytes([2, 0x22, 0, state << 4 | sub_state])


def execution_stop(address: int) -> bytes:
    return b"\x02\xe2" + ip(FUP, address)


def power_exit(last_state: int, deepest_state: int) -> bytes:
    """Woken by an interrupt."""
    return bytes([2, 0xa2, last_state << 4 | deepest_state, 1, 0, 0, 0])


def paging(cr3: int, in_guest: bool) -> bytes:
    return b"\x02\x43" + (cr3 >> 4 | in_guest).to_bytes(6, "little")
