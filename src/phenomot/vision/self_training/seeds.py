"""The examples that learning starts from: those that motion gives, and the user's clicks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from phenomot.data.arrays import Bytes
from phenomot.vision.clicks import Click
from phenomot.vision.resize import resized
from phenomot.vision.self_training.arenas import Arena, Enclosures
from phenomot.vision.self_training.background import OUTLINE, Plate, View, compare
from phenomot.vision.self_training.blobs import Blob
from phenomot.vision.self_training.examples import DECOY, UNNAMED, Example
from phenomot.vision.self_training.footage import Footage
from phenomot.vision.self_training.motion_examples import (
    Mover,
    movers_in,
    singles_among,
    usual_area,
)
from phenomot.vision.self_training.outlines import outline_in_box, outlines


@dataclass(frozen=True, eq=False)
class Seeds:
    """Views of a scene, and the objects that are surely in them.

    Attributes:
        followers: The frame after each view's, if there is one.
        plates: The empty scene; none if the objects are not found by how they differ from it.
        moving, marked: Examples from motion, and from clicks.
        names: That of each `kind` of example; None where the user gave none.
    """

    views: list[View]
    followers: list[Bytes | None]
    plates: list[Plate]
    moving: list[Example]
    marked: list[Example]
    names: list[str | None]

    @property
    def area(self) -> float:
        """The usual area of an object. Clicks count as much as all that moves."""
        groups = self.moving, [one for one in self.marked if one.kind != DECOY]
        medians = [np.median([one.blob.area for one in group]) for group in groups if group]
        return float(np.exp(np.log(medians).mean()))

    @property
    def travel(self) -> bool:
        """Whether what moves goes from place to place, rather than swaying where it is."""
        changes = [
            [
                np.median(one.blob.of(view.change)) / (np.median(one.blob.of(one.view.change)) + 1)
                for view in self.views
            ]
            for one in self.moving[:: 1 + len(self.moving) // 50]
        ]
        return bool(np.median(np.mean(np.greater(changes, 0.5), axis=1)) < 0.25)

    @property
    def size(self) -> tuple[int, int]:
        """(width, height) of the views."""
        return self.views[0].pixels.shape[1], self.views[0].pixels.shape[0]

    def of(self, view: View) -> list[Example]:
        """Return the examples in one view. A clicked sleeper is in all until it stirs."""
        own = [one for one in (*self.marked, *self.moving) if one.view is view]
        return own + [one for one in self.sleepers if one not in own and _is_still(one, view)]

    @property
    def sleepers(self) -> list[Example]:
        """The clicked animals that are part of the plates."""
        wanted = [one for one in self.marked if self.plates and one.kind != DECOY]
        return [one for one in wanted if _is_still(one, one.view)]

    def resized(self, size: tuple[int, int]) -> "Seeds":
        """Return all of it at another (width, height)."""
        if size == self.size:
            return self
        plates = [plate.resized(size) for plate in self.plates]
        views = {view: _view(resized(view.pixels, size), plates) for view in self.views}
        moving, marked = (
            [Example(views[one.view], one.blob.rescaled(self.size, size), one.kind) for one in own]
            for own in (self.moving, self.marked)
        )
        followers = [None if one is None else resized(one, size) for one in self.followers]
        return Seeds(list(views.values()), followers, plates, moving, marked, self.names)


def find_seeds(
    footage: Footage, clicks: Sequence[Click], arenas: Sequence[Arena], animals: bool
) -> Seeds:
    """Return the sure examples. Motion gives them only for `animals` that any clicks agree with."""
    pictures = {id(one.pixels): resized(one.pixels, footage.size) for one in clicks}
    clicks = [
        Click(
            pictures[id(one.pixels)],
            one.box * np.tile(np.divide(footage.size, one.pixels.shape[1::-1]), 2),
            one.name,
        )
        for one in clicks
    ]
    outlined = _outlined(clicks)
    if animals and footage.plates and footage.contrast:
        seeds = _seeds(footage, outlined, footage.plates)
        inside = Enclosures.of(arenas, None, footage.frame_size, footage.size).inside
        movers = movers_in(seeds.views, footage.contrast)
        movers = [one for one in movers if one.blob.of(inside).mean() > 0.5]
        if movers and (agreed := _with_movers(seeds, movers)):
            return agreed
    return _seeds(footage, outlined, [])


def _seeds(footage: Footage, outlined: dict[Click, Blob], plates: list[Plate]) -> Seeds:
    views, followers = [], []
    for sample, follower in zip(footage.samples, footage.followers, strict=True):
        if view := compare(sample, plates):
            views.append(view)
            followers.append(follower)
    own = {id(click.pixels): _view(click.pixels, plates) for click in outlined}
    names = list(dict.fromkeys(click.name for click in outlined if click.is_object))
    marked = [
        Example(own[id(click.pixels)], blob, names.index(click.name) if click.is_object else DECOY)
        for click, blob in outlined.items()
    ]
    followers += [None] * len(own)
    return Seeds([*views, *own.values()], followers, plates, [], marked, names or [None])


def _outlined(clicks: Sequence[Click]) -> dict[Click, Blob]:
    blobs = {one: outline_in_box(one.pixels, one.box) for one in clicks if one.box[2:].all()}
    # Objects first: a counter-example is then taken to be of their size.
    for is_object in (True, False):
        sizes = [blob.area for click, blob in blobs.items() if click.is_object]
        own = [one for one in clicks if one not in blobs and one.is_object == is_object]
        points = [(one.pixels, one.point) for one in own]
        blobs |= zip(own, outlines(points, float(np.median(sizes)) if sizes else None), strict=True)
    return {click: blobs[click] for click in clicks}


def _with_movers(seeds: Seeds, movers: Sequence[Mover]) -> Seeds | None:
    """Add the single animals among the movers; None if the clicks are on another kind of thing."""
    wanted = [one for one in seeds.marked if one.kind != DECOY]
    under = {
        one: mover.blob
        for one in seeds.marked
        for mover in movers
        if seeds.views[mover.sample] is one.view and mover.blob.holds(one.blob.centre)
    }
    area = usual_area(movers)
    sizes = [one.blob.area for one in wanted if one in under]
    if wanted and not any(0.25 < one.blob.area / area < 4 for one in wanted):
        if not sizes:
            return None
        area = float(np.median(sizes))
    singles = singles_among(movers, area)
    shape = seeds.size[::-1]
    singles = [one for one in singles if not one.blob.touches_edge(shape)] or singles
    moving = [Example(seeds.views[one.sample], one.blob) for one in singles]
    if decoys := [one for one in seeds.marked if one.kind == DECOY]:
        moving = [one for one in moving if _unlike(one, decoys) > _unlike(one, wanted)]
    if not moving or (wanted and not sizes and min(_unlike(m, wanted) for m in moving) > 1):
        return None
    # Where motion outlines a clicked animal, it does so better than one picture can.
    whole = {one.blob for one in moving}
    marked = [
        replace(one, blob=under[one]) if under.get(one) in whole else one for one in seeds.marked
    ]
    taken = set(under.values())
    named = {one.kind for one in wanted}
    kind = named.pop() if len(named) == 1 else UNNAMED
    moving = [replace(one, kind=kind) for one in moving if one.blob not in taken]
    return replace(seeds, moving=moving, marked=marked)


def _unlike(example: Example, others: Sequence[Example]) -> float:
    """Return how far an example is from the nearest of some others, 1 being a plain difference."""
    return min(
        (
            np.abs(np.log((example.colour + 30) / (other.colour + 30))).max() / 0.25
            + abs(np.log(example.blob.area / other.blob.area)) / 1.5
            for other in others
        ),
        default=0.5,
    )


def _is_still(example: Example, view: View) -> bool:
    contrast = np.abs(example.colour - example.floor).max()
    return bool(np.quantile(example.blob.of(view.change), 0.7) < OUTLINE * contrast)


def _view(pixels: Bytes, plates: Sequence[Plate]) -> View:
    return compare(pixels, plates) or View.alone(pixels)
