"""Gives all fragments to individuals together: Viterbi over who is where, with a beam.

A hypothesis holds each individual's latest fragment. Its score sums, over its fragments, the
evidence of their look and the log odds of the links by which they were reached.
"""

import numpy as np

from phenomot.data import Hints
from phenomot.data.arrays import Floats, Ints
from phenomot.matching.jit import Records, inline, kernel
from phenomot.tracking.gates import NO_SPEED_LIMIT, SpeedLimit, exit_gate, speed_gate
from phenomot.tracking.identity.fragments import Fragments
from phenomot.tracking.identity.paths import ANYWHERE, link_log_odds, own_log_odds

_BEAM = 64
_PRUNE = 30.0  # log odds behind the best hypothesis
_STANDING = 1.5  # log odds by which a link that the tracker was sure of beats its best rival
_HOMING = 4.0  # log odds for a return to the very place
_FORBIDDEN = -1e9
_NEIGHBOURS = 64  # fragments that ended last, among which a link's rivals are looked for
_UNSEEN = 4  # strangers that are remembered while out of sight, if all in view are strangers
_STALE = 30  # frames after which hypotheses count as one, whoever it was that vanished

_FRAGMENT = np.dtype(
    [
        *((name, np.int64) for name in ("first", "last", "previous")),
        *((name, np.complex128) for name in ("head", "tail", "head_pace", "tail_pace")),
        *((name, np.float64) for name in ("standing", "size", "head_time", "tail_time")),
        ("exit", np.bool_),
    ],
    align=True,
)


class LinkSearch:
    """The links that position offers between some fragments, ready for any evidence."""

    def __init__(self, fragments: Fragments, motion: Floats, times: Floats, hints: Hints) -> None:
        """`times` is (T,), in the unit of the hints' top speed."""
        paths, heads, tails = fragments.paths, fragments.heads, fragments.tails
        ends = np.zeros(len(fragments), _FRAGMENT)
        ends["first"], ends["last"] = fragments.first, fragments.last
        ends["head"], ends["tail"] = paths.centres[heads], paths.centres[tails]
        ends["head_pace"] = paths.velocities(heads, paths.following) * (tails > heads)
        ends["tail_pace"] = paths.velocities(tails, paths.previous) * (tails > heads)
        ends["head_time"], ends["tail_time"] = times[fragments.first], times[fragments.last]
        ends["size"] = max(np.median(np.abs(paths.sizes)), 10 * np.sqrt(motion[1, 1]))
        ends["previous"] = fragments.previous
        ends["exit"] = False if hints.exits is None else hints.exits[paths.rows[tails]]
        own, rival = own_log_odds(paths, motion)[heads], np.empty((2, len(ends)))
        by_end = np.argsort(fragments.last, kind="stable")
        ended = np.searchsorted(fragments.last[by_end], fragments.first)
        _best_rivals(ends, motion, by_end, ended, rival)
        # The tracker knows more of motion than this model does: without evidence its links stand.
        lead = np.maximum(np.maximum(rival[0], rival[1, fragments.previous]) - own, 0)
        own = np.maximum(own, ANYWHERE + _HOMING * paths.confidence[heads])
        ends["standing"] = own + paths.confidence[heads] * (lead + _STANDING)
        self._ends, self._motion = ends, motion
        self._order = np.argsort(fragments.first, kind="stable")
        self._spare = int(np.bincount(paths.steps).max()) + _UNSEEN
        self._limit = (hints.top_speed, hints.jitter) if hints.top_speed else NO_SPEED_LIMIT

    def best(self, evidence: Floats, unknown: Floats) -> tuple[Ints, Ints]:
        """Return each fragment's (F,) individual or -1, and the (F,) fragment it follows or -1.

        Args:
            evidence: (F, K) log odds for each individual.
            unknown: (F,) the same for none of them.
        """
        ends, count = self._ends, evidence.shape[1]
        slots, previous = np.empty((2, len(ends)), np.int64)
        limit = float(self._limit[0]), float(self._limit[1])
        width = count + self._spare
        scores = np.column_stack([evidence, unknown])
        _viterbi(ends, self._order, self._motion, limit, scores, width, slots, previous)
        return np.where(slots < count, slots, -1), previous

    def log_odds(self, previous: Ints) -> Floats:
        """Return (F,) the log odds by position of the link into each fragment."""
        out = np.full(len(previous), ANYWHERE)
        _score_links(self._ends, self._motion, previous, out)
        return out


@inline
def _by_position(ends: Records, motion: Floats, a: int, b: int) -> float:
    move, pace = ends[b].head - ends[a].tail, ends[a].tail_pace + ends[b].head_pace
    return link_log_odds(motion, ends[b].first - ends[a].last, move, pace)


@inline
def _link(ends: Records, motion: Floats, limit: SpeedLimit, a: int, b: int) -> float:
    if ends[b].previous == a:
        return float(ends[b].standing)
    move = ends[b].head - ends[a].tail
    if not exit_gate(ends[a].exit, ends[b].first - ends[a].last):
        return _FORBIDDEN
    if not speed_gate(move.real**2 + move.imag**2, ends[b].head_time - ends[a].tail_time, limit):
        return _FORBIDDEN
    # However long it was away, an animal most likely comes back where it vanished.
    nearness = _HOMING / (1 + abs(move) ** 2 / ends[a].size ** 2)
    return max(_by_position(ends, motion, a, b), ANYWHERE + float(nearness))


@kernel
def _score_links(ends: Records, motion: Floats, previous: Ints, out: Floats) -> None:
    for b in np.flatnonzero(previous >= 0):
        out[b] = _by_position(ends, motion, previous[b], int(b))


@kernel
def _best_rivals(ends: Records, motion: Floats, by_end: Ints, ended: Ints, out: Floats) -> None:
    """Fill (2, F) `out` with the log odds of the best new link into, and out of, each fragment."""
    out[:] = ANYWHERE
    for b in range(len(ends)):
        for a in by_end[max(ended[b] - _NEIGHBOURS, 0) : ended[b]]:
            if a != ends[b].previous:
                log_odds = _by_position(ends, motion, a, b)
                out[0, b], out[1, a] = max(out[0, b], log_odds), max(out[1, a], log_odds)


@kernel
def _viterbi(
    ends: Records,
    order: Ints,
    motion: Floats,
    limit: SpeedLimit,
    evidence: Floats,
    width: int,
    slots: Ints,
    previous: Ints,
) -> None:
    """Fill `slots` and `previous`. The slots from K to `width` are for unknown individuals."""
    known = evidence.shape[1] - 1
    latest, grown = np.full((_BEAM, width), -1), np.empty((_BEAM, width), np.int64)
    scores, keys, alive = np.zeros(_BEAM), np.zeros(_BEAM, np.int64), 1
    # For each step and hypothesis: its parent, the slot that it filled, and whether that was anew.
    history = np.empty((len(order), _BEAM, 3), np.int16)
    offers, moves = np.empty(_BEAM * (width + 1)), np.empty((_BEAM * (width + 1), 3), np.int16)
    links, scored = np.empty(len(ends)), np.full(len(ends), -1)
    for step, b in enumerate(order):
        count, best = 0, -np.inf
        for parent in range(alive):
            oldest = known + _oldest(ends, latest[parent, known:])
            for option in range(width + 1):
                slot = oldest if option == width else option
                a, log_odds = latest[parent, slot], ANYWHERE
                if option < width and a >= 0:
                    if ends[a].last >= ends[b].first:
                        continue
                    if scored[a] != b:
                        links[a], scored[a] = _link(ends, motion, limit, a, b), b
                    log_odds = links[a]
                if known <= option < width and (
                    a < 0 or (log_odds <= ANYWHERE + _HOMING and a != ends[b].previous)
                ):
                    continue  # only a look could say that this is the same stranger
                offer = scores[parent] + log_odds + evidence[b, min(slot, known)]
                if offer > best - _PRUNE:
                    offers[count], best = offer, max(best, offer)
                    moves[count, 0], moves[count, 1], moves[count, 2] = (
                        parent,
                        slot,
                        option == width,
                    )
                    count += 1
        alive = 0
        for n in np.argsort(-offers[:count], kind="mergesort"):
            if alive == _BEAM or offers[n] < best - _PRUNE:
                break
            for slot in range(width):
                grown[alive, slot] = latest[moves[n, 0], slot]
            grown[alive, moves[n, 1]] = b
            keys[alive] = _key(ends, grown[alive], known, ends[b].first)
            if _is_new(keys, alive):
                scores[alive] = offers[n]
                for k in range(3):
                    history[step, alive, k] = moves[n, k]
                alive += 1
        latest, grown = grown, latest
    chosen = 0
    for step in range(len(order) - 1, -1, -1):
        slots[order[step]] = history[step, chosen, 1]
        previous[order[step]] = -history[step, chosen, 2]
        chosen = history[step, chosen, 0]
    latest[0] = -1
    for b in order:
        previous[b] = latest[0, slots[b]] if previous[b] == 0 else -1
        latest[0, slots[b]] = b


@inline
def _oldest(ends: Records, latest: Ints) -> int:
    """Return the slot that has been free the longest."""
    oldest = 0
    for slot in range(len(latest)):
        if latest[slot] < 0:
            return slot
        if ends[latest[slot]].last < ends[latest[oldest]].last:
            oldest = slot
    return oldest


@inline
def _key(ends: Records, latest: Ints, known: int, now: int) -> int:
    """Return a hash that hypotheses share if they have the same future."""
    key = 0
    for slot in range(len(latest)):
        a = latest[slot]
        if a >= 0 and ends[a].last > now - _STALE:
            mixed = (a * len(latest) + min(slot, known) + 1) * 0x2545F4914F6CDD1D
            key += (mixed ^ (mixed >> 29)) * 0x2545F4914F6CDD1D
    return key


@inline
def _is_new(keys: Ints, last: int) -> bool:
    for n in range(last):  # noqa: SIM110 (a kernel has no generators)
        if keys[n] == keys[last]:
            return False
    return True
