"""The queue of doubts: where the tracks are most likely wrong, and where that matters most."""

from dataclasses import dataclass

import numpy as np

from phenomot.data.arrays import Floats, Ints
from phenomot.experiment.edits.ledger import Ledger
from phenomot.experiment.edits.likeness import Likeness

KINDS = ("swap", "forced join", "break", "false track")
_SHORTLIST = 1500  # links that get a second look, by each of two first looks
_RIVALS = 3  # neighbours that might have continued a track instead
_STARTS = 40  # tracks that start next after one ends, among which its sequel is sought
_LEAST = 0.02  # chance below which nothing is asked


@dataclass(frozen=True)
class Doubt:
    """One thing to look at.

    Attributes:
        kind: One of `KINDS`.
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
    """Ranks the doubts of a ledger as it is when asked."""

    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger
        self.likeness = Likeness(ledger)
        later = np.flatnonzero((ledger.track >= 0) & (ledger.last >= 0))
        unsure = _largest(-np.nan_to_num(ledger.confidence[later], nan=1.0), _SHORTLIST)
        leaping = _largest(self.likeness.leap(ledger.last[later], later), _SHORTLIST)
        self._shortlist = later[np.union1d(unsure, leaping)]
        self._first_links = ledger.last.copy()
        self._near: dict[tuple[int, int], Ints] = {}

    def ranked(self, limit: int | None = None) -> list[Doubt]:
        """Return the doubts, worst first. A swap, which shows in two links, is listed once."""
        ledger = self.ledger
        heads = np.array([rows[0] for rows in ledger.members.values()], np.int64)
        tails = np.array([rows[-1] for rows in ledger.members.values()], np.int64)
        lengths = np.zeros(max(ledger.members, default=0) + 1, np.int64)
        lengths[ledger.track[tails]] = ledger.rank[tails] + 1
        parts = [
            self._links(lengths),
            self._breaks(heads, tails, lengths),
            self._false(heads, tails),
        ]
        kind, before, after, rival, chance, boxes = map(np.concatenate, zip(*parts, strict=True))
        # A wrong link costs one switch wherever it is, so its reach counts for less than its odds.
        priority = chance * (1 + np.log1p(boxes) / np.log1p(len(ledger.base.clock)))
        priority[kind == 3] /= 2
        doubts, taken = list[Doubt](), set()
        for i in np.argsort(-priority, kind="stable"):
            if chance[i] < _LEAST or len(doubts) == limit:
                if len(doubts) == limit or priority[i] < _LEAST / 2:
                    break
            elif kind[i] > 1 or (rival[i], after[i]) not in taken:
                taken.add((after[i], rival[i]))
                values = (
                    column[i].item() for column in (before, after, rival, chance, boxes, priority)
                )
                doubts.append(Doubt(KINDS[kind[i]], *values))
        return doubts

    def _links(self, lengths: Ints) -> tuple[Ints, Ints, Ints, Ints, Floats, Ints]:
        ledger, known = self.ledger, len(self._first_links)
        later = np.union1d(
            self._shortlist, np.flatnonzero(ledger.last[:known] != self._first_links)
        )
        later = later[
            (ledger.track[later] >= 0) & (ledger.last[later] >= 0) & ~ledger.checked[later]
        ]
        earlier = ledger.last[later]
        rival, lead = self._rivals(earlier, later)
        second = 1 / (1 + np.exp(np.clip(lead, -30, 30)))
        first = 1 - ledger.confidence[later]
        chance = np.where(np.isnan(first), second, (first + second) / 2)
        boxes = np.minimum(ledger.rank[later], lengths[ledger.track[later]] - ledger.rank[later])
        return ledger.forced[later].astype(np.int64), earlier, later, rival, chance, boxes

    def _rivals(self, earlier: Ints, later: Ints) -> tuple[Ints, Floats]:
        """Return each link's best rival, and by how much the link beats trading with it."""
        ledger, cost = self.ledger, self.likeness.cost
        pairs = zip(earlier.tolist(), later.tolist(), strict=True)
        near = np.array([self._neighbours(*pair) for pair in pairs], np.int64).reshape(-1, _RIVALS)
        theirs, mine, next_one = ledger.last[near], earlier[:, None], later[:, None]
        own = cost(earlier, later)[:, None]
        traded = np.where(theirs >= 0, cost(theirs, next_one) - cost(theirs, near), 0.0)
        lead = cost(mine, near) + traded - own
        lead[(near < 0) | (ledger.track[near] < 0) | ledger.checked[near]] = np.inf
        best = lead.argmin(axis=1)[:, None]
        lead, rival = (np.take_along_axis(one, best, 1)[:, 0] for one in (lead, near))
        return np.where(np.isfinite(lead), rival, -1), np.minimum(lead, 12 - own[:, 0])

    def _neighbours(self, earlier: int, later: int) -> Ints:
        if (earlier, later) not in self._near:
            rows = self.likeness.nearest(earlier, self.ledger.step[later], _RIVALS + 1)
            self._near[earlier, later] = np.append(rows[rows != later], [-1] * _RIVALS)[:_RIVALS]
        return self._near[earlier, later]

    def _breaks(
        self, heads: Ints, tails: Ints, lengths: Ints
    ) -> tuple[Ints, Ints, Ints, Ints, Floats, Ints]:
        ledger = self.ledger
        heads = heads[np.argsort(ledger.step[heads], kind="stable")]
        places = ledger.step[heads].searchsorted(ledger.step[tails], "right")[:, None]
        places = places + np.arange(min(_STARTS, len(heads)))
        later = heads[np.minimum(places, len(heads) - 1)]
        odds = np.exp(7 - self.likeness.cost(tails[:, None], later)) * (places < len(heads))
        slot = {row: i for i, row in enumerate(tails.tolist())}
        for earlier, other in ledger.parted:
            if earlier in slot:
                odds[slot[earlier], later[slot[earlier]] == other] = 0
        demand = np.bincount(places.ravel(), odds.ravel())[places]
        chance = odds / (1 + odds.sum(axis=1, keepdims=True) + demand - odds)
        which, slots = np.nonzero(
            (chance >= _LEAST) & (chance == chance.max(axis=1, initial=0, keepdims=True))
        )
        earlier, later = tails[which], later[which, slots]
        boxes = np.minimum(lengths[ledger.track[earlier]], lengths[ledger.track[later]])
        return (
            np.full(len(which), 2),
            earlier,
            later,
            np.full(len(which), -1),
            chance[which, slots],
            boxes,
        )

    def _false(self, heads: Ints, tails: Ints) -> tuple[Ints, Ints, Ints, Ints, Floats, Ints]:
        ledger = self.ledger
        count = ledger.rank[tails] + 1
        real = np.fmax(ledger.realness[heads], ledger.realness[tails])
        usual = np.median(count) if len(count) else 1
        chance = np.where(np.isnan(real), 0.5 / (1 + (10 * count / usual) ** 2), 1 - real)
        return np.full(len(heads), 3), heads, tails, np.full(len(heads), -1), chance, count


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
