"""File names as a table: each is cut into tokens, and tokens are aligned into fields.

Dates, units of time and slashes anchor the alignment. Between anchors, runs of letters and of
digits are matched from both ends, and what is left in the middle (Col-0, 35S, wt) is one field.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from phenomot.discovery.dates import DATE, DAY, FEW, MONTH, PARTS_OF_DAY, has_clocks

_SUBJECTS = (
    "plant|pot|tray|plate|dish|well|arena|tank|cage|plot|row|rep|replicate|camera|cam|line|sample"
    "|pos|position|vial|tube|chamber|subject"
)
_UNITS = (
    "days?|das|dap|dat|dag|dai|dpi|hpi|dpf|hpf|weeks?|wk|hours?|hrs?|mins?|secs?"
    "|time|timepoint|tp|zt|frames?"
)
_CAMERAS = "img|image|photo|pic|picture|pxl|dsc[nf]?|dji|gopr"
# These may be times or treatments, so they never name a subject by themselves.
_PERHAPS_TIMES = "light|dark|day|night|before|after|pre|post|start|end|first|last"
_TOKEN = (
    r"(?P<hash>(?<![^\W_])(?:[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}"
    r"|(?=\d*[a-f])(?=[a-f]*\d)[\da-f]{8,})(?![^\W_]))"
    r"|(?P<digits>[0-9]+(?:\.[0-9]+(?=m?s(?![a-z])))?)|(?P<letters>[^\W0-9_]+)|(?P<slash>/)"
)
_PLAIN = ("digits", "letters", "hash")


class Role(Enum):
    """What a field can be, by its looks alone."""

    TIME = auto()  # 2025-05-01, day3, 12h
    SUBJECT = auto()  # plant2, pot_B
    WORD = auto()  # Col-0, top: a subject, if all are there at the same times
    CODE = auto()  # the number in A1 or ein2: likewise
    COUNTER = auto()  # IMG_0412, 000017, a hash
    NUMBER = auto()  # a time, a replicate or a subject


class _Token(NamedTuple):
    kind: str  # a group of _TOKEN, a unit of time, or "text"
    start: int
    end: int


@dataclass(frozen=True, eq=False)
class Field:
    """One column of the table. `spans` and `texts` have an entry for each name."""

    kind: str
    spans: Sequence[tuple[int, int]]
    texts: Sequence[str]

    @cached_property
    def values(self) -> list[str]:
        """The texts without letter case, punctuation and padding."""
        return list(map(comparable, self.texts))

    @cached_property
    def distinct(self) -> int:
        """The number of different values."""
        return len(set(self.values))

    @property
    def varies(self) -> bool:
        """Whether any two names differ in it."""
        return self.distinct > 1

    @property
    def is_padded(self) -> bool:
        """Whether it has the three or more digits that running numbers are given."""
        return min(map(len, self.texts)) > 2

    def matches(self, pattern: str) -> bool:
        """Return whether every text is one of a pattern's, in any letter case."""
        return all(re.fullmatch(pattern, text, re.I) for text in set(self.texts))

    def touches(self, following: "Field") -> bool:
        """Return whether nothing stands between this field and the next."""
        return self.spans[0][1] == following.spans[0][0]


def comparable(text: str) -> str:
    """Return a text in which Plant_02 and plant2 are the same."""
    tokens = re.findall(r"[0-9]+|[^\W0-9_]+", text.casefold())
    return " ".join(token.lstrip("0") or "0" for token in tokens)


def align(names: Sequence[str]) -> tuple[list[int], list[Field]]:
    """Return the positions of the names that are built in the usual way, and their fields."""
    regex = re.compile(f"(?P<date>{DATE if has_clocks(names) else DAY})|{_TOKEN}", re.I)
    tokens = [_tokens(name, regex) for name in names]
    counts = Counter(kind for some in tokens for kind in {token.kind for token in some})
    usual = {kind for kind, count in counts.items() if count >= (1 - FEW) * len(names)}
    anchors = usual - {*_PLAIN}
    builds = [
        (
            "digits" in usual and not anchors and any(token.kind == "digits" for token in some),
            *(token.kind for token in some if token.kind in anchors),
        )
        for some in tokens
    ]
    build = Counter(builds).most_common(1)[0][0]
    kept = [i for i, own in enumerate(builds) if own == build]
    tokens = [tokens[i] for i in kept]
    cuts = [
        [-1, *(i for i, token in enumerate(some) if token.kind in anchors), len(some)]
        for some in tokens
    ]
    columns: list[Sequence[_Token]] = []
    for part in range(len(build)):
        pairs = list(zip(tokens, cuts, strict=True))
        if part:
            columns.append([some[cut[part]] for some, cut in pairs])
        columns += _aligned([some[cut[part] + 1 : cut[part + 1]] for some, cut in pairs])
    fields = []
    for column in columns:
        spans = [(token.start, token.end) for token in column]
        texts = [names[i][start:end] for i, (start, end) in zip(kept, spans, strict=True)]
        fields.append(Field(column[0].kind, spans, texts))
    return kept, fields


def roles_of(fields: Sequence[Field]) -> dict[Field, Role]:
    """Return the role of each field, which the words beside a number decide."""
    blank = Field("text", [(-1, -1)], [""])
    padded = [blank, blank, *fields, blank, blank]
    roles = {field: _role(*padded[i : i + 5]) for i, field in enumerate(fields)}
    # One letter says little: t2 may be a treatment, d2 a dish and F2 a generation.
    timed = Role.TIME in roles.values()
    days = [
        i for i, f in enumerate(fields) if f.kind == "date" or f.matches("days?|da[spitg]|dp[if]")
    ]
    for letter, field in pairwise(fields):
        if roles[field] is Role.CODE and not letter.varies and letter.matches("[dfhtw]"):
            if letter.texts[0] == "h" or (letter.texts[0] == "d" and not days):
                roles[field] = Role.TIME
            elif letter.texts[0].islower() or not timed:
                roles[field] = Role.NUMBER
    # Times run from coarse to fine, so the 16h in 16h_day3 may be a length of day.
    last = max((i for i in days if any(f.varies for f in fields[i : i + 2])), default=0)
    for i, field in enumerate(fields[:last]):
        is_week = any(one.matches("weeks?|wk") for one in fields[max(i - 1, 0) : i + 2])
        is_day = i + 1 == last and field.touches(fields[last])  # 3dpi
        if roles[field] is Role.TIME and field.kind == "digits" and not (is_week or is_day):
            roles[field] = Role.NUMBER
    return roles


def is_subject_word(field: Field) -> bool:
    """Return whether a field is a word such as plant or tray."""
    return field.matches(_SUBJECTS)


def is_time_name(name: str) -> bool:
    """Return whether a folder is named for a time, and for nothing else: day3, 2025-05-01."""
    unit = f"(?:{_UNITS}|{MONTH}|h)"
    pattern = rf"{DATE}|{unit}[-_ ]?\d+|\d+[-_ ]?(?:{unit}|[dw]|[ap]m)|(?-i:[dtw])\d+"
    return bool(re.fullmatch(rf"(?:{pattern})(?:[-_ ]+(?:{pattern}))?", name, re.I))


def _tokens(name: str, regex: re.Pattern[str]) -> list[_Token]:
    tokens = []
    for match in regex.finditer(name):
        kind = str(match.lastgroup)
        if kind == "letters" and re.fullmatch(_UNITS, match[0], re.I):
            kind = match[0].lower()
        tokens.append(_Token(kind, *match.span()))
    return tokens


def _aligned(rows: list[list[_Token]]) -> list[Sequence[_Token]]:
    """Return the columns of tokens that all rows end and start with, and one for the rest."""

    def agree(place: int) -> bool:
        return len({row[place].kind for row in rows}) == 1

    shortest, head, tail = min(map(len, rows)), 0, 0
    while tail < shortest and agree(-1 - tail):
        tail += 1
    while head + tail < shortest and agree(head):
        head += 1
    rests = [row[head : len(row) - tail] for row in rows]
    middle = [
        _Token("text", rest[0].start, rest[-1].end) if rest else _Token("text", 0, 0)
        for rest in rests
    ]
    return [
        *([row[i] for row in rows] for i in range(head)),
        *([middle] if any(rests) else []),
        *([row[i] for row in rows] for i in range(-tail, 0)),
    ]


def _role(earlier: Field, before: Field, field: Field, after: Field, later: Field) -> Role:
    if field.kind == "date" or field.matches(f"{MONTH}|{'|'.join(PARTS_OF_DAY)}"):
        return Role.TIME
    if field.kind == "hash":
        return Role.COUNTER
    if field.kind != "digits":
        if field.matches(f"(?:{_SUBJECTS})[a-z]") or (
            is_subject_word(before) and field.matches("[a-z]")
        ):
            return Role.SUBJECT
        return Role.NUMBER if field.varies and field.matches(_PERHAPS_TIMES) else Role.WORD
    if is_subject_word(before):
        return Role.SUBJECT
    # The unit in 3dpi_1 is the first number's, and that in col0day3 the second's.
    lent = earlier.kind == "digits" and earlier.touches(before) and not before.touches(field)
    if before.matches(MONTH) or (not before.varies and before.matches(_UNITS) and not lent):
        return Role.TIME
    coded = before.kind in ("letters", "text") and before.touches(field)
    unit = after.matches(f"{MONTH}|[ap]m") or (
        not after.varies and after.matches(f"{_UNITS}|(?-i:[dhmsw]|ms)")
    )
    free = later.kind != "digits" or (field.touches(after) and not after.touches(later))
    if unit and (free or (not coded and field.touches(after) and after.matches("[hm]|min"))):
        return Role.TIME
    if before.matches(_CAMERAS):
        return Role.COUNTER
    if coded or (after.kind == "letters" and field.touches(after)):
        return Role.CODE
    return Role.COUNTER if field.is_padded else Role.NUMBER
