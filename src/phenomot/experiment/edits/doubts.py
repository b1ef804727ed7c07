"""The queue of doubts: where the tracks are most likely wrong, and where that matters most."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from phenomot.data.arrays import Floats, Ints
from phenomot.experiment.edits import alternatives
from phenomot.experiment.edits.ledger import Ledger
from phenomot.experiment.edits.likeness import Likeness

_SHORTLIST = 2000  # links that get a second look: this many of the least sure, and of the longest
_KEPT = 500  # alternatives that are weighed again after each edit
_LEAST = 0.03  # chance below which nothing is asked


@dataclass(frozen=True)
class Doubt:
    """One thing to look at.

    Attributes:
        kind: "swap", "forced join", "break" or "false track".
        before, after: The rows of the doubtful link, or of the link that may be missing, or the
            ends of a track that may be false.
        rival: For a swap, the row that most likely continues `before` if `after` does not; or -1.
        chance: That the tracks are wrong here.
        boxes: How many would change identity if they are.
    """

    kind: str
    before: int
    after: int
    rival: int
    chance: float
    boxes: int
    priority: float


class Doubts:
    """Ranks the doubts of a ledger as it is when asked.

    The whole sequence is searched once. After that only the likeliest alternatives are weighed
    again, with those that edits have opened, so an answer takes no longer in a long recording.
    """

    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger
        self.likeness = likeness = Likeness(ledger)
        later = np.flatnonzero((ledger.track >= 0) & (ledger.last >= 0))
        confidence = ledger.confidence[later]
        self._is_judged = bool(np.isfinite(confidence).any())
        self._unsure = later[_largest(-np.nan_to_num(confidence, nan=1.0), _SHORTLIST)]
        leaps = np.abs(likeness.centres(later) - likeness.centres(ledger.last[later]))
        doubted = np.append(self._unsure, later[_largest(leaps, _SHORTLIST)])
        heads, tails = self._ends()
        inner = ledger.step[tails] < len(ledger.base.clock) - 1, ledger.step[heads] > 0
        self._rates = (
            (inner[0].sum() + 1) / (len(later) + 1),
            (inner[1].sum() + 1) / (len(later) + 1),
        )
        pairs, chance = self._weigh(self._around(np.append(ledger.last[doubted], tails), heads))
        self._pairs = pairs[_largest(chance, _KEPT)]
        self._next, self._heads = ledger.next.copy(), heads

    def _ends(self) -> tuple[Ints, Ints]:
        ends = [(rows[0], rows[-1]) for rows in self.ledger.members.values()]
        heads, tails = np.array(ends, np.int64).reshape(-1, 2).T
        return heads, tails

    def _around(self, anchors: Ints, starts: Ints) -> Ints:
        """Return alternatives to the links that leave `anchors`, and to some tracks' starts."""
        ledger = self.ledger
        starts = starts[ledger.step[starts] > 0]
        near = alternatives.nearest(self.likeness, starts, ledger.step[starts] - 1).ravel()
        anchors = np.union1d(anchors, near[near >= 0])
        return alternatives.candidates(
            self.likeness, anchors[ledger.track[anchors] >= 0], self._ends()[0]
        )

    def _weigh(self, pairs: Ints) -> tuple[Ints, Floats]:
        pairs = alternatives.still_open(self.ledger, pairs)
        described = alternatives.terms(self.likeness, pairs, self._rates)
        return pairs, alternatives.chances(described, self._is_judged)

    def ranked(self, limit: int | None = None) -> list[Doubt]:
        """Return the doubts, worst first. A swap, which shows in two links, is listed once."""
        ledger, (heads, tails) = self.ledger, self._ends()
        changed = np.flatnonzero(ledger.next[: len(self._next)] != self._next)
        starts = np.setdiff1d(heads, self._heads)
        if len(starts):
            # Tracks that ended earlier may go on in one that an edit has cut loose.
            ended = tails[
                _largest(-np.abs(ledger.step[tails] - ledger.step[starts, None]).min(axis=0), _KEPT)
            ]
            changed = np.append(changed, ended)
        opened = self._around(
            np.append(changed, ledger.next[changed][ledger.next[changed] >= 0]), starts
        )
        pairs, chance = self._weigh(np.concatenate([self._pairs, opened]))
        # A link can be weak with no rival in sight, as when it was forced.
        weak = self._unsure[(ledger.last[self._unsure] >= 0) & ~ledger.checked[self._unsure]]
        weakness = np.nan_to_num(1 - ledger.confidence[weak]) / 3 + ledger.forced[weak] / 4
        before = np.concatenate([pairs[:, 0], ledger.last[weak]])
        rival = np.concatenate([pairs[:, 1], np.full(len(weak), -1)])
        chance = np.concatenate([chance, weakness])
        doubts = [
            *self._of_links(before, rival, chance, limit),
            *self._of_tracks(heads, tails, limit),
        ]
        return sorted(doubts, key=lambda doubt: -doubt.priority)[:limit]

    def _of_links(
        self, before: Ints, rival: Ints, chance: Floats, limit: int | None
    ) -> Iterator[Doubt]:
        ledger, asked = self.ledger, set[int]()
        likely = np.flatnonzero(chance >= _LEAST)
        order = likely[np.argsort(-chance[likely], kind="stable")]
        listed = 0
        for x, y, odds in zip(
            *(one[order].tolist() for one in (before, rival, chance)), strict=True
        ):
            after, mirror = ledger.next.item(x), ledger.last.item(y) if y >= 0 else -1
            if x in asked or (mirror in asked and after >= 0):
                continue
            asked |= {x, mirror} - {-1}
            kind = "break" if after < 0 else "forced join" if ledger.forced[after] else "swap"
            link = (x, y, -1) if after < 0 else (x, after, y)
            # Whichever side of the link is shorter is the one that would change its name.
            later = len(ledger.members[ledger.track.item(link[1])]) - ledger.rank.item(link[1])
            boxes = min(ledger.rank.item(x) + 1, later)
            yield Doubt(
                kind,
                *link,
                odds,
                boxes,
                odds * self._weight(boxes) * (2 if min(after, mirror) >= 0 else 1),
            )
            if limit and (listed := listed + 1) == 2 * limit:
                return

    def _of_tracks(self, heads: Ints, tails: Ints, limit: int | None) -> Iterator[Doubt]:
        ledger = self.ledger
        count = ledger.rank[tails] + 1
        real = np.fmax(ledger.realness[heads], ledger.realness[tails])
        usual = np.median(np.repeat(count, np.minimum(count, 20))) if len(count) else 1
        chance = np.where(np.isnan(real), 0.5 / (1 + (10 * count / usual) ** 2), 1 - real)
        for i in _largest(chance, limit or len(chance)):
            if chance[i] >= 2 * _LEAST:
                odds, boxes = float(chance[i]), int(count[i])
                yield Doubt(
                    "false track",
                    int(heads[i]),
                    int(tails[i]),
                    -1,
                    odds,
                    boxes,
                    odds * self._weight(boxes) / 2,
                )

    def _weight(self, boxes: int) -> float:
        """Return from 1 to 2, by the share of a whole track that would change. Any error counts."""
        return 1 + math.log1p(boxes) / math.log1p(len(self.ledger.base.clock))


def _largest(values: Floats, count: int) -> Ints:
    if len(values) <= count:
        return np.arange(len(values))
    return np.argpartition(-values, count)[:count]


@dataclass(frozen=True)
class Listed:
    """A doubt in the terms of the result files, for a queue that spans sequences.

    Attributes:
        x, y: The centre of the earlier box, in pixels.
        file: The photo of `to_frame`, if frames are photos.
    """

    sequence: str
    kind: str
    before: int
    after: int
    step: int
    from_frame: int
    to_frame: int
    track: int
    other_track: int | None
    chance_wrong: float
    boxes: int
    priority: float
    x: float
    y: float
    file: str | None

    @classmethod
    def of(cls, doubt: Doubt, ledger: Ledger, sequence: str) -> "Listed":
        """Describe a doubt of a ledger."""
        clock, (first, step) = ledger.base.clock, ledger.step[[doubt.before, doubt.after]].tolist()
        other = doubt.after if doubt.kind == "break" else doubt.rival
        left, top, width, height = ledger.boxes[doubt.before].tolist()
        return cls(
            sequence=sequence,
            kind=doubt.kind,
            before=doubt.before,
            after=doubt.after,
            step=step,
            from_frame=int(clock.frames[first]),
            to_frame=int(clock.frames[step]),
            track=int(ledger.track[doubt.before]),
            other_track=int(ledger.track[other]) if other >= 0 else None,
            chance_wrong=round(doubt.chance, 3),
            boxes=doubt.boxes,
            priority=doubt.priority,
            x=round(left + width / 2, 1),
            y=round(top + height / 2, 1),
            file=clock.names[step] if clock.names else None,
        )
