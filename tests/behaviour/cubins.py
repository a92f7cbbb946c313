"""Reads a cubin into a form with names in place of indices, so that order and layout are lost."""

import io
import struct

SYMBOLS, STRINGS, RELA, NO_BITS, REL, ATTRIBUTES = 2, 3, 4, 8, 9, 0x70000000
# From sm_100 on, these sections have twins of other types.
TWINS = {0x70000085: SYMBOLS, 0x70000082: RELA, 0x70000083: ATTRIBUTES}
ATTRIBUTES_OF_SYMBOLS = (0x0A, 0x0F, 0x11, 0x12, 0x23, 0x2F)


def text_at(table, offset):
    return table[offset : table.index(0, offset)].decode()


def attributes(content, symbols):
    while content:
        size = 4 + (int.from_bytes(content[2:4], "little") if content[0] == 4 else 0)
        one, content = content[:size], content[size:]
        if one[1] in ATTRIBUTES_OF_SYMBOLS:
            yield one[:4], symbols[int.from_bytes(one[4:8], "little")], one[8:]
        else:
            # CUDA 12.4 leaves a stray bit in the mask of sparse instructions.
            yield one[:3] if one[1] == 0x50 else one


def sections_of(file):
    """Their names, headers and contents."""
    (sections_at,) = struct.unpack_from("<Q", file, 40)
    section_count, names_index = struct.unpack_from("<2H", file, 60)
    headers = [
        struct.unpack_from("<IIQQQQIIQQ", file, sections_at + 64 * i) for i in range(section_count)
    ]
    contents = [b"" if h[1] == NO_BITS else file[h[4] : h[4] + h[5]] for h in headers]
    return [text_at(contents[names_index], h[0]) for h in headers], headers, contents


def line_table(file, section=".debug_line"):
    """The rows of a cubin with one kernel, as an address, a line and a file's name, time and size."""
    names, _, contents = sections_of(file)
    table = io.BytesIO(contents[names.index(section)])

    def number(signed=False):
        value, shift, byte = 0, 0, 0x80
        while byte & 0x80:
            byte = table.read(1)[0]
            value, shift = value | (byte & 0x7F) << shift, shift + 7
        return value - (1 << shift) if signed and byte & 0x40 else value

    def text():
        return b"".join(iter(lambda: table.read(1), b"\0"))

    size, header_size, base, span, first_special = struct.unpack("<I2xI2xbBB", table.read(15))
    table.read(first_special - 1)
    list(iter(text, b""))
    files = [(name, number(), number(), number()) for name in iter(text, b"")]
    table.seek(10 + header_size)
    rows, address, line, position = [], 0, 1, 1
    while table.tell() < 4 + size:
        code = table.read(1)[0]
        if code == 0:
            if table.read(number()) == b"\1":
                address, line, position = 0, 1, 1
        elif code == 3:
            line += number(signed=True)
        elif code in (2, 4, 5):
            value = number()
            address, position = address + value * (code == 2), value if code == 4 else position
        elif code == 1 or code >= first_special:
            if code != 1:
                address += (code - first_special) // span
                line += base + (code - first_special) % span
            rows.append((address, line, files[position - 1][0], *files[position - 1][2:]))
    return rows


def describe(file):
    (segments_at,), (segment_count,) = (
        struct.unpack_from("<Q", file, 32),
        struct.unpack_from("<H", file, 56),
    )
    names, headers, contents = sections_of(file)
    strings = contents[names.index(".strtab")]

    def symbols_in(table):
        entries = struct.iter_unpack("<I2sH16s", table)
        return [(text_at(strings, name), names[at], kind, rest) for name, kind, at, rest in entries]

    symbols = symbols_in(contents[names.index(".symtab")])
    parts = {"header": file[:32] + file[48:64]}
    for name, header, content in zip(names, headers, contents):
        _, kind, flags, address, offset, size, link, info, align, entry_size = header
        kind = TWINS.get(kind, kind)
        if name.startswith(".nv.capmerc.text."):
            content = names[int.from_bytes(content[:4], "little")], content[4:]
        elif kind == SYMBOLS:
            content, size, info = sorted(one for one in symbols_in(content) if one[0]), None, None
        elif kind == STRINGS:
            content = size = None
        elif kind == ATTRIBUTES:
            content = list(attributes(content, symbols))
        elif name == ".nv.callgraph":
            calls = struct.iter_unpack("<II", content)
            content = [(symbols[caller], symbols[callee]) for caller, callee in calls if caller]
        elif kind in (REL, RELA):
            entries = struct.iter_unpack(f"<12sI{entry_size - 16}s", content)
            content = [(place, symbols[symbol], addend) for place, symbol, addend in entries]
        if name.startswith((".text.", ".nv.capmerc.text.")):
            info = info >> 24, symbols[info & 0xFFFFFF]
        elif kind != SYMBOLS:
            info = names[info]
        parts[name] = (
            header[1],
            flags,
            address,
            offset % max(align, 1),
            size,
            names[link],
            info,
            content,
        )
    for i in range(segment_count):
        kind, flags, start, _, _, size, memory, align = struct.unpack_from(
            "<IIQQQQQQ", file, segments_at + 56 * i
        )
        inside = [
            n for n, h in zip(names, headers) if h[1] != NO_BITS and start <= h[4] < start + size
        ]
        parts[f"segment {i}"] = kind, flags, inside, memory - size, align
    return parts
