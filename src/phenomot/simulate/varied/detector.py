"""A detector of random habits, from flawless to weak and flickering."""

from dataclasses import dataclass, replace

import numpy as np

from phenomot.data import Clock, Detections, Facts
from phenomot.data.arrays import Bools, Floats, Ints
from phenomot.simulate.varied.world import Dice, World


@dataclass(frozen=True)
class Trial:
    """Detections with their answers.

    Attributes:
        origins: (N,) for each detection, its true track; below 0 it is false, and false boxes of
            one number come from one thing.
    """

    detections: Detections
    truth: Detections
    origins: Ints


@dataclass(frozen=True)
class _Boxes:
    """(T, n) layers of boxes that a detector may report."""

    corners: Floats  # (T, n, 4) left, top, right, bottom
    shown: Bools
    strength: Floats  # log odds of the score
    origins: Ints


def observe(world: World, habits: Dice, dice: Dice, flawless: bool) -> Trial:
    """Return what a detector sees of a world. `habits` draws the detector, and `dice` its luck."""
    (frames, count), rng = world.present.shape, dice.rng
    whole = np.concatenate(
        [world.boxes[..., :2] + way * world.boxes[..., 2:] / 2 for way in (-1, 1)], -1
    )
    inside = np.clip(whole, 0, np.tile(world.view, 2))
    present = world.present & (_area(inside) > habits.between(0.15, 0.6) * _area(whole))
    corners = inside if habits.chance(0.7) else whole
    cover, coverer = _occlusion(corners, present, world.depth)
    ids = np.broadcast_to(np.arange(1, count + 1), (frames, count))
    ids = ids if world.identities is None else world.identities
    if flawless:
        present &= cover < habits.between(0.9, 1.3)
        jitter = habits.scale(0.002, 0.04, 0.5) * rng.normal(size=corners.shape) * _sides(corners)
        raw, layers = False, [_Boxes(corners + jitter, present, np.zeros((frames, count)), ids)]
    else:
        # Some things move like objects and are not: they are fainter, and stay out of the truth.
        raw = habits.chance(0.3)  # reports all that it half believes, with honest scores
        # They are often the small, far ones.
        small = -np.log(_area(whole).mean(axis=0)) * habits.scale(0.5, 4, 0.6) + rng.normal(
            size=count
        )
        ghost = small > np.quantile(small, 1 - habits.scale(0.04, 0.55, 0.6 if raw else 0.35))
        seen = _see(
            corners, present, cover, coverer, ghost, np.where(ghost, -ids, ids), habits, dice
        )
        shares = (
            [habits.scale(0.03, 0.4) for _ in range(2)] if raw else [habits.scale(0.003, 0.08, 0.4)]
        )
        layers = [seen, _clutter(seen, world, habits, dice)]
        layers += [_echoes(seen, present, cover, coverer, share, habits, dice) for share in shares]
        present = present & ~ghost
        if habits.chance(0.25):  # a tracker has been over the boxes, and has left no brief ones
            least = habits.scale(2, 6)
            layers = [replace(one, shown=_lasting(one.shown, least)) for one in layers]
    if habits.chance(0.05 if flawless else 0.3):
        layers[:1] = _handed_over(layers[0], habits, dice)
    facts = Facts(size=world.view if habits.chance(0.8) else None)
    clock = Clock(np.arange(frames))
    truth = Detections.from_xyxy(
        np.nonzero(present)[0], corners[present], tracks=ids[present], clock=clock, facts=facts
    )
    steps = np.concatenate([np.nonzero(layer.shown)[0] for layer in layers])
    boxes = np.concatenate([layer.corners[layer.shown] for layer in layers])
    boxes[:, 2:] = np.maximum(boxes[:, 2:], boxes[:, :2] + 1)
    strength = np.concatenate([layer.strength[layer.shown] for layer in layers])
    origins = np.concatenate([layer.origins[layer.shown] for layer in layers])
    scores = 1 / (1 + np.exp(-strength * habits.scale(0.6, 1.4) + habits.between(-0.5, 1)))
    given = None if flawless or habits.chance(0.1 if raw else 0.4) else scores
    detections = Detections.from_xyxy(steps, boxes, scores=given, clock=clock, facts=facts)
    if habits.chance(0.08):
        centres = detections.centres
        detections = Detections.from_points(steps, centres, scores=given, clock=clock, facts=facts)
    return Trial(detections, truth, origins)


def _area(corners: Floats) -> Floats:
    area: Floats = np.maximum(corners[..., 2:] - corners[..., :2], 0).prod(axis=-1)
    return area


def _sides(corners: Floats) -> Floats:
    return np.tile(corners[..., 2:] - corners[..., :2], 2)


def _occlusion(corners: Floats, present: Bools, depth: Floats) -> tuple[Floats, Ints]:
    """Return (T, n) the largest share of each box that a nearer one hides, and which one."""
    cover, coverer = np.zeros(present.shape), np.zeros(present.shape, np.int64)
    for t, here in enumerate(present):
        if len(index := np.flatnonzero(here)) > 1:
            box, far = corners[t, index], depth[t, index]
            sides = np.minimum(box[:, None, 2:], box[:, 2:]) - np.maximum(
                box[:, None, :2], box[:, :2]
            )
            shares = np.maximum(sides, 0).prod(-1) * (far < far[:, None]) / _area(box)[:, None]
            cover[t, index], coverer[t, index] = shares.max(axis=1), index[shares.argmax(axis=1)]
    return cover, coverer


def _see(
    corners: Floats,
    present: Bools,
    cover: Floats,
    coverer: Ints,
    ghost: Bools,
    ids: Ints,
    habits: Dice,
    dice: Dice,
) -> _Boxes:
    """Return the boxes on the objects themselves: noisy, and missed when faint or hidden."""
    shape, rng = present.shape, dice.rng
    step = np.arange(shape[0])[:, None]
    other = corners[step, coverer]
    faint = habits.scale(0.1, 1.0) * rng.normal(size=shape[1]) + ghost * habits.between(1.5, 4)
    faint = faint + habits.scale(0.1, 0.9) * dice.drift(shape, habits.scale(1, 30))
    size = np.log(_area(corners) + 1) / 2
    faint -= habits.scale(0.2, 1.2, 0.5) * (size - (size[present].mean() if present.any() else 0))
    lost = habits.scale(0.004, 0.3) * np.exp(np.clip(faint.mean(axis=0), -2, 2.5))
    missed = dice.spells(shape, np.minimum(lost, 0.7), habits.scale(1, 5))
    missed |= dice.spells(
        shape, np.minimum(lost, 0.5) * habits.scale(0.1, 2, 0.4), habits.scale(5, 40)
    )
    missed |= faint > habits.between(2, 7)
    if habits.chance(0.5):
        hidden = cover
    else:  # overlapping boxes suppress each other
        hidden = cover * _area(corners)
        hidden /= _area(corners) + _area(other) - hidden + 1e-9
        hidden = np.minimum(hidden * 1.5, 1)
    luck = dice.drift(shape, habits.scale(0.2, 8)) * habits.scale(0.08, 0.5)
    covered = (hidden > 0.15) & (hidden + luck > habits.between(0.5, 1.2))
    boxes = corners.copy()
    # A half-hidden box shrinks away from what hides it, and that one's box may swallow it.
    away = np.sign((corners[..., :2] + corners[..., 2:]) - (other[..., :2] + other[..., 2:]))
    bite = habits.scale(0.1, 0.6, 0.5) * cover[..., None] * (0.5 + 0.3 * dice.drift((*shape, 2), 5))
    boxes += np.concatenate([away > 0, away < 0], -1) * np.tile(away * bite, 2) * _sides(corners)
    if habits.chance(0.5):
        boxes, covered = _blend(boxes, corners, hidden * present, coverer, covered, habits, dice)
    rough = np.exp(
        habits.scale(0.3, 1.5, 0.6) * cover + habits.scale(0.1, 0.4, 0.6) * np.clip(faint, -2, 3)
    )
    boxes += _noise((*shape, 4), habits, dice) * rough[..., None] * _sides(corners)
    strength = 2 - faint - habits.scale(0.3, 4, 0.7) * cover
    strength += habits.scale(0.1, 0.7) * rng.normal(size=shape)
    # What the detector hardly believes, it also places badly.
    guesswork = habits.scale(0.03, 0.15, 0.5) * np.clip(1 - strength, 0, 3)
    boxes += np.clip(guesswork[..., None] * dice.drift((*shape, 4), 6), -0.4, 0.4) * _sides(corners)
    return _Boxes(boxes, present & ~missed & ~covered, strength, ids)


def _blend(
    boxes: Floats,
    corners: Floats,
    hidden: Floats,
    coverer: Ints,
    covered: Bools,
    habits: Dice,
    dice: Dice,
) -> tuple[Floats, Bools]:
    """Let the boxes of overlapping objects run into each other, as a confused detector's do.

    Each is drawn to the union of both and to the other. When only one is left, it may be either.
    """
    t, i = np.nonzero(hidden > 0.1)
    host, shape = coverer[t, i], hidden.shape
    low = np.minimum(corners[t, i, :2], corners[t, host, :2])
    union = np.hstack([low, np.maximum(corners[t, i, 2:], corners[t, host, 2:])])
    closeness = np.clip(hidden[t, i] * habits.scale(1, 3) - 0.1, 0, 1)
    merge, stray = habits.between(0.1, 0.8), habits.between(0, 0.4)
    mood = dice.drift((*shape, 3), habits.scale(3, 20))
    for one, other in ((i, host), (host, i)):
        to_union = np.clip(merge + 0.4 * mood[t, one, 0], 0, 1) * closeness
        to_other = np.clip(stray + 0.3 * mood[t, one, 1], 0, 0.7) * closeness
        boxes[t, one] += (union - boxes[t, one]) * to_union[:, None]
        boxes[t, one] += (corners[t, other] - boxes[t, one]) * to_other[:, None]
    lead = mood[t, i, 2] - habits.between(0, 2)
    if habits.chance(0.6):  # the one box that is left slides from one object to the other
        lead = 2 * dice.drift(shape, habits.scale(8, 40), smooth=True)[t, i] - habits.between(0, 1)
        own = np.clip(0.5 + lead * habits.scale(0.4, 1.5), 0, 1)[:, None]
        mixed, alone = boxes[t, i] * own + boxes[t, host] * (1 - own), covered[t, i]
        boxes[t[alone], i[alone]] = boxes[t[alone], host[alone]] = mixed[alone]
    swapped = covered[t, i] & (lead > 0)
    covered[t[swapped], host[swapped]], covered[t[swapped], i[swapped]] = True, False
    return boxes, covered


def _noise(shape: tuple[int, ...], habits: Dice, dice: Dice) -> Floats:
    """Return errors of the four edges, in box sides: of each frame, and lasting ones."""
    noise = habits.scale(0.004, 0.06) * dice.rng.standard_t(habits.scale(3, 30), shape)
    if habits.chance(0.5):  # of centre and size, rather than of each edge
        noise = np.concatenate([noise[..., :2] + way * noise[..., 2:] / 2 for way in (-1, 1)], -1)
    lasting = dice.drift(shape, habits.scale(2, 20), habits.chance(0.5))
    return np.clip(noise + habits.scale(0.01, 0.08, 0.6) * lasting, -0.4, 0.4)


def _echoes(
    seen: _Boxes,
    present: Bools,
    cover: Floats,
    coverer: Ints,
    share: float,
    habits: Dice,
    dice: Dice,
) -> _Boxes:
    """Return second boxes that ride on objects: near copies, parts, and loose wholes."""
    shape = present.shape
    shares = share * np.exp(dice.rng.normal(0, 1, shape[1]))
    shares *= 0.4 + 2 * (cover * present).sum(axis=0) / (present.sum(axis=0) + 1)
    shown = present & dice.spells(shape, np.minimum(shares, 0.7), habits.scale(1.2, 25))
    spell = np.cumsum(shown & ~np.roll(shown, 1, axis=0), axis=0) // 2
    offsets = dice.rng.normal(0, habits.scale(0.1, 0.3), (spell.max() + 1, shape[1], 4))
    offset = offsets[spell, np.arange(shape[1])] + habits.scale(0.02, 0.1) * dice.drift(
        (*shape, 4), 3
    )
    boxes = seen.corners + np.clip(offset, -0.4, 0.4) * _sides(seen.corners)
    # One that sits between two objects slides from one to the other.
    slide = np.clip(habits.scale(0.2, 0.8, 0.6) * (0.5 + dice.drift(shape, 8)), 0, 1) * (
        cover > 0.2
    )
    boxes += (seen.corners[np.arange(shape[0])[:, None], coverer] - seen.corners) * slide[..., None]
    strength = np.minimum(seen.strength, 2) - habits.between(2, 4) + 0.7 * dice.drift(shape, 3)
    # A near copy stands in for its object while the first box is missing.
    stands_in = ~seen.shown & (np.abs(offset).max(axis=-1) < 0.3) & (slide < 0.3)
    own = -(dice.rng.integers(1, 10**6) * 10**7 + shape[1] * spell + np.arange(shape[1]))
    return _Boxes(boxes, shown, strength, np.where(stands_in, seen.origins, own))


def _handed_over(seen: _Boxes, habits: Dice, dice: Dice) -> list[_Boxes]:
    """Now and then a new box takes an object over, while the old one lingers and wanders off."""
    shape, length = seen.shown.shape, habits.scale(1.5, 12)
    both = dice.spells(shape, min(length * habits.scale(5e-4, 6e-3), 0.05), length)
    spell, age = _spells_of(both)
    ways = dice.rng.normal(size=(spell.max() + 1, 2, 2))[spell]
    wander = habits.scale(0.05, 1.0) * np.minimum(age / length, 2)[..., None] ** 2 * ways[..., 0]
    jump = habits.scale(0.02, 0.2) * (both * 0.8**age)[..., None] * ways[..., 1]
    new, old = (seen.corners + np.tile(by, 2) * _sides(seen.corners) for by in (jump, wander))
    lingering = _Boxes(old, both & seen.shown, seen.strength - 0.3, -(2 * 10**6) - spell)
    return [replace(seen, corners=new), lingering]


def _spells_of(shown: Bools) -> tuple[Ints, Ints]:
    """Return (T, n) the number of the latest spell in which a flag was on, and its age."""
    starts, step = shown & ~np.roll(shown, 1, axis=0), np.arange(len(shown))[:, None]
    spell = np.cumsum(starts.T, dtype=np.int64).reshape(shown.shape[::-1]).T
    return np.asarray(spell), np.asarray(step - np.maximum.accumulate(starts * step))


def _lasting(shown: Bools, least: float) -> Bools:
    """Return the (T, n) flags of the spells that are longer than `least` steps."""
    return np.asarray(
        shown & (_spells_of(shown)[1] + _spells_of(shown[::-1])[1][::-1] >= least - 1)
    )


def _clutter(seen: _Boxes, world: World, habits: Dice, dice: Dice) -> _Boxes:
    """Return false boxes of their own: single ones, or spells on the lens or the ground."""
    rng, frames = dice.rng, len(seen.shown)
    real = seen.corners[seen.shown] if seen.shown.any() else np.array([[0.0, 0, 20, 20]])
    # Where objects are few, the ground makes as many false boxes as it would among many.
    rate = (len(real) / frames + habits.scale(0.3, 4, 0.5)) * habits.scale(0.003, 0.15, 0.8)
    length = max(habits.scale(1.3, 15, 0.55), 1)
    shape = frames, int(rate * 3) + 2
    shown = dice.spells(shape, rate / shape[1], length)
    spell, age = _spells_of(shown)
    like = real[rng.integers(0, len(real), spell.max() + 1)]
    sides = (like[:, 2:] - like[:, :2]) * np.exp(
        rng.normal(habits.between(-0.5, 0.1), 0.3, (len(like), 2))
    )
    anywhere = rng.random((len(like), 2)) * world.view
    nearby = (like[:, :2] + like[:, 2:]) / 2 + rng.normal(size=(len(like), 2)) * sides
    at = anywhere if habits.chance(0.5) else nearby
    boxes = np.concatenate([at - sides / 2, at + sides / 2], axis=1)[spell]
    if habits.chance(0.5):
        both = (seen.shown[1:] & seen.shown[:-1])[..., None]
        moves = (np.diff(world.boxes[..., :2], axis=0) * both).sum(axis=(0, 1))
        boxes += age[..., None] * np.tile(moves / (both.sum() + 1), 2)
    boxes += rng.normal(0, 0.04, boxes.shape) * _sides(boxes)
    strength = habits.between(-2, 1) + 0.7 * rng.normal(size=shape)
    return _Boxes(boxes, shown, strength, -(10**6) - spell)
