"""Counts what is in an answer before it is decoded, since a row of three bytes can take a kilobyte of memory."""

from __future__ import annotations

MOST_ROWS, MOST_VALUES = 500_000, 10_000_000
#: In MessagePack, the size of each value that has a fixed one, by its first byte.
_FIXED = {
    **dict.fromkeys([*range(0x80), 0xC0, 0xC2, 0xC3, *range(0xE0, 0x100)], 1),
    **{0xA0 + length: 1 + length for length in range(32)},
    **dict(zip(range(0xCA, 0xD4), (5, 9, 2, 3, 5, 9, 2, 3, 5, 9), strict=True)),
}
#: The number of bytes that give the length of a text, or of a list or a map.
_TEXTS = {0xC4: 1, 0xC5: 2, 0xC6: 4, 0xD9: 1, 0xDA: 2, 0xDB: 4}
_ROWS = {**dict.fromkeys(range(0x80, 0xA0), 0), 0xDC: 2, 0xDD: 4, 0xDE: 2, 0xDF: 4}


def has_too_many(packed: bytes | bytearray) -> bool:
    """Each list and each map is a row. We send no other kinds of value, so what has any is refused too."""
    if len(packed) <= MOST_ROWS:
        return False
    position = rows = 0
    for _ in range(MOST_VALUES):
        if position >= len(packed):
            return False
        first = packed[position]
        if size := _FIXED.get(first):
            position += size
        elif size := _TEXTS.get(first):
            position += 1 + size + int.from_bytes(packed[position + 1 : position + 1 + size])
        elif first in _ROWS and rows < MOST_ROWS:
            position, rows = position + 1 + _ROWS[first], rows + 1
        else:
            break
    return True
