"""A tiny H.264 writer, for what no encoder at hand makes: fields as pictures, and no rate."""

import re

import numpy as np

_PCM, _INTRA_SLICE = 25, 7


def _ue(number):
    """Exponential Golomb code."""
    return f"{number + 1:b}".zfill(2 * (number + 1).bit_length() - 1)


def _unit(kind, bits):
    bits += "1" + "0" * (-(len(bits) + 1) % 8)
    payload = int(bits, 2).to_bytes(len(bits) // 8)
    return b"\0\0\0\1" + bytes([0x60 | kind]) + re.sub(b"\0\0(?=[\0-\3])", b"\0\0\3", payload)


def field_coded(greys, rate=None):
    """Return a stream of flat 32 x 32 frames, each as two uncompressed fields."""
    timing = f"1 0000 1 {1:032b} {2 * rate:032b} 1 0000" if rate else "0"
    sequence = (
        f"{77:08b} {0:08b} {30:08b} 1 {_ue(4)} {_ue(2)} {_ue(1)} 0 {_ue(1)} 1 0 0 1 0 {timing}"
    )
    picture = "1 1 0 0 1 1 1 0 00 1 1 1 0 0 0"
    stream = _unit(7, sequence.replace(" ", "")) + _unit(8, picture.replace(" ", ""))
    for number, grey in enumerate(greys):
        for bottom in (0, 1):
            first = not (number or bottom)
            bits = f"1{_ue(_INTRA_SLICE)}1{number:08b}1{bottom}" + ("100" if first else "0") + "1"
            for _ in range(2):
                bits += _ue(_PCM)
                bits += "0" * (-len(bits) % 8)
                bits += "".join(f"{value:08b}" for value in np.repeat([grey, 128], [256, 128]))
            stream += _unit(5 if first else 1, bits)
    return stream
