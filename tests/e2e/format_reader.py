"""Reads the instructions' addresses from a store, by docs/format.md and with none of tracedb."""
import itertools
import subprocess

NEXT, DIRECT, INDIRECT, RETURN = range(4)
SECTION, END, CUT, RESUME, START, LEAVE, EVENT, TIME = range(8)
OPERANDS = {SECTION: 2, EVENT: 3, TIME: 1}


def take(data, count):
    """`data` is an iterator of bytes, here and below."""
    return bytes(itertools.islice(data, count))


def number(data):
    byte = next(data)
    return byte if byte < 128 else byte - 128 + 128 * number(data)


def signed(value):
    return value >> 1 ^ -(value & 1)


def unpack(blob):
    """Yields each packed string."""
    data = iter(blob)
    while data.__length_hint__():
        frame = take(data, number(data))
        yield frame and subprocess.check_output(["zstd", "-d"], input=frame)


def columns(blob):
    data = iter(next(unpack(blob)))
    return [take(data, size) for size in [number(data) for _ in range(number(data))]]


def read_page(blob):
    """The blocks by offset and ISA, as (size, instructions, shape, the target's offset)."""
    header, _, calls, kinds, counts, sizes, gaps, distances, jumps = map(iter, columns(blob))
    number(header)
    shapes, blocks, end = [], [], 0
    for count in counts:
        kind, size = number(kinds), 4 * count + signed(number(sizes))
        if kind >> 4 == len(shapes):
            shapes.append(int.from_bytes(take(header, 3), "little"))
        end += size + ((signed(number(gaps)) or -size) if kind & 1 else 0)
        blocks.append([end - size, size, count, shapes[kind >> 4], kind])
    targets = []
    for place, (offset, size, _, shape, kind) in enumerate(blocks):
        displacements = calls if shape >> 16 & 15 == 3 else jumps
        targets.append(blocks[place + signed(number(distances))][0] if kind & 4 else
                       targets[place - number(distances)] if kind & 8 else
                       offset + size + signed(number(displacements)) if shape >> 20 == DIRECT else
                       None)
    return {(offset, shape & 7): (size, count, shape, target)
            for (offset, size, count, shape, _), target in zip(blocks, targets)}


def read_details(blob, blocks):
    """The sizes of each block's instructions."""
    _, last_tokens, _, tokens = map(iter, columns(blob)[:4])
    details, kept, sizes = {}, [], []
    for key, (_, count, _, _) in blocks.items():
        last = next(last_tokens)
        sizes = [] if last else sizes[-count:]
        for token in [*take(tokens, count - 1), last] if last else []:
            sizes.append(token & 15 if token < 32 else kept[token - 32])
            kept += [token & 15] * (token >> 4 == 1)
        details[key] = sizes
    return details


def read_code(database):
    """Each block and its instructions' sizes, by module, offset and ISA."""
    code = {}
    for page, blocks, detail in database.execute(
            "SELECT id, blocks, detail FROM block_pages JOIN detail_pages USING (id)"):
        blocks = read_page(blocks)
        for key, sizes in read_details(detail, blocks).items():
            code[page >> 32, *key] = *blocks[key], sizes
    return code


def replay(payload, code):
    """Yields the address of each instruction of a chunk."""
    flow, places, marks = map(iter, itertools.islice(unpack(payload), 3))
    outcomes, targets, regions, returns = [], [], [], []

    def read_target():
        outcomes.clear()
        if known := number(flow):
            return targets[known - 1]
        region, isa = divmod(number(places), 8)
        if not region:
            regions.append([number(places) for _ in range(4)])
        targets.append((regions[region - 1], regions[region - 1][2] + number(places), isa))
        return targets[-1]

    def read_outcome():
        if not outcomes:
            outcomes.extend(f"{next(flow):08b}")
        return outcomes.pop() == "1"

    region = address = isa = None
    while marks.__length_hint__():
        distance, mark = divmod(number(marks), 8)
        while distance:
            module, offset, start, length = region
            size, count, shape, target, sizes = code[module, address - start + offset, isa]
            count = min(count, distance)
            yield from itertools.accumulate(sizes[:count - 1], initial=address)
            address, distance, way = address + size, distance - count, shape >> 20
            if (mark == CUT and not distance) or (shape & 64 and not read_outcome()) or way == NEXT:
                continue
            if shape >> 8 & 7 == 1:
                returns.append((region, address, isa))
            if way == RETURN:
                outcomes.clear()
                region, address, isa = returns.pop()
            elif way == DIRECT and 0 <= target - offset < length:
                address, isa = start + target - offset, shape >> 3 & 7
            else:
                region, address, isa = read_target()
        for _ in range(OPERANDS.get(mark, 0)):
            number(marks)
        if mark in (RESUME, START):
            region, address, isa = read_target()
        elif mark == END:
            outcomes, targets, regions = [], [], []


def addresses(database, code, tid):
    for payload, in database.execute(
            "SELECT payload FROM threads JOIN chunks ON thread_id = threads.id JOIN chunk_data"
            " ON chunk_data.id = chunks.id WHERE tid = ? ORDER BY ordinal", [tid]):
        yield from replay(payload, code)
