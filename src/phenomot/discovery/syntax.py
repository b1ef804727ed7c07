"""The grammar of `--name-pattern`. It imports nothing heavy, so that `--help` stays quick."""

import re

from phenomot.errors import InputError

SEQUENCE, TIME, ANYTHING = "{sequence}", "{time}", "*"


def pieces_of(pattern: str) -> list[str]:
    """Return a pattern as its placeholders, its wildcards and the literal text between them."""
    pieces = re.split(r"(\{sequence\}|\{time\}|\*)", pattern.replace("\\", "/").strip("/"))
    if not any(pieces) or any("{" in text or "}" in text for text in pieces[::2]):
        raise InputError(
            f"--name-pattern '{pattern}' is unclear. Write a name with {SEQUENCE} for the subject, "
            f'{TIME} for the time and * for anything else, such as "{SEQUENCE}_day{TIME}".'
        )
    return [piece for piece in pieces if piece]


def depth_of(pattern: str | None) -> int:
    """Return how many folders a pattern spans."""
    return "".join(pieces_of(pattern)).count("/") if pattern else 0
