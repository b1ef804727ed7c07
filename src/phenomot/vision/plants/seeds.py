"""Which candidates are surely plants: the green, those that grow or repeat, and the clicked.

They label the pixels from which the scene's classifier learns (self-training).
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from phenomot.data.arrays import Floats, Floats32
from phenomot.vision.plants.candidates import Candidate, candidates_in, green_of

_LEAST_GREEN, _TINT = 6.0, 2.0  # CIELAB units; the second is how far the grey point may be off
#: Shares of the plants' usual contrast in green. Algae and moss lie below the first.
_MAYBE, _SURELY = 0.4, 0.65
_LOBED, _IRREGULAR = 0.05, 0.03
_OTHER_CHANNELS = ("dark", "bright", "red")
_WIRY = 0.75  # lobedness of cables and rims, but also of grasses
_STRIKING = 22.0  # CIELAB units from the ground, for a second colour of plant
_GROWN = 1.3  # in area, from the first sample to the last
_ALIKE = 12.0  # CIELAB units between two plants of one kind


@dataclass(frozen=True, eq=False)
class SampleFrame:
    """One photo that the scene is learned from.

    Attributes:
        lab: (H, W, 3) CIELAB at the working size.
        clicks, decoys: (N, 2) x, y of plants that the user marked, and of what is no plant.
    """

    lab: Floats32
    clicks: Floats = field(default_factory=lambda: np.zeros((0, 2)))
    decoys: Floats = field(default_factory=lambda: np.zeros((0, 2)))

    @cached_property
    def candidates(self) -> list[Candidate]:
        return candidates_in(self.lab)

    @cached_property
    def neutral(self) -> float:
        """How green a grey thing is in this light; below 0 under a purple or blue cast."""
        some = self.lab[::4, ::4].reshape(-1, 3)
        brightest = some[some[:, 0] >= np.quantile(some[:, 0], 0.98)]
        return min(max(float(np.median(green_of(one))) for one in (some, brightest)), 0.0)

    def is_tray(self, one: Candidate) -> bool:
        """Return whether a candidate is too large and plain for a plant, unless plainly green."""
        large = one.patch.area > 0.2 * self.lab[..., 0].size and one.patch.lobedness < 0.2
        return large and bool(green_of(one.colour) < 1.5 * _LEAST_GREEN)

    def is_whole(self, one: Candidate) -> bool:
        """Return whether a candidate lies inside the picture, but for a leaf's tip or two."""
        cut = one.patch.cut_by(self.lab.shape)
        return cut < 0.5 or (
            cut < 1 and 0.15 < one.patch.lobedness < 0.5 and one.patch.elongation < 1.5
        )


@dataclass(frozen=True, eq=False)
class SurePlants:
    """What is known of the candidates of some samples.

    Attributes:
        sure: Plants, or parts of them.
        green: Those of them that were known by their green.
        maybe: Those that must not be learned as background.
        basis: In words, what marked the sure ones out.
        guessed: Whether that was little more than that they stand out.
    """

    sure: set[Candidate]
    green: set[Candidate]
    maybe: set[Candidate]
    basis: list[str]
    guessed: bool


def find_seeds(samples: Sequence[SampleFrame]) -> SurePlants:
    """Return the seeds of samples that are in order of time."""
    sure, maybe = _green(samples)
    families = [_family(samples, channel, sure) for channel in _OTHER_CHANNELS]
    convincing = [one for one in families if _is_convincing(one, sure)]
    if convincing and _is_film(sure, _members(max(convincing, key=_salience))):
        sure, maybe = set(), set()
        families = [_family(samples, channel, sure) for channel in _OTHER_CHANNELS]
        convincing = [one for one in families if _is_convincing(one, sure)]
    green, basis = set(sure), ["green"] if sure else []
    if not sure:  # the gaps between plants are a family too
        convincing = sorted(convincing, key=_salience)[-1:]
    for family in convincing:
        sure |= set(_members(family))
        maybe |= _dwarfs(samples, _members(family))
        basis.append("growing" if _growth(family) > _GROWN else "plant-shaped")
    if clicked := _clicked(samples, sure, maybe):
        sure |= clicked
        basis.append("clicked")
    guessed = not sure or (basis == ["plant-shaped"] and len(sure) < 3)
    if not sure:
        sure = set(_members(max(families, key=_salience)))
        basis = ["conspicuous"]
    refused = _refused(samples, sure | maybe, clicked)
    return SurePlants(
        sure - refused, green - refused, maybe - refused, list(dict.fromkeys(basis)), guessed
    )


def _weighted_median(values: Sequence[float], weights: Sequence[float]) -> float:
    return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))


def usual_area(some: Sequence[Candidate] | set[Candidate]) -> float:
    """Return the area of the patches that most of their pixels' outline belongs to."""
    areas = [one.patch.area for one in some]
    return _weighted_median(areas, np.sqrt(areas).tolist())


def _green(samples: Sequence[SampleFrame]) -> tuple[set[Candidate], set[Candidate]]:
    """Return the candidates that are about as green as the greenest, and those that may be."""
    # Green is against the surroundings and against grey: a white gap between red heads is only one.
    green = {
        one: min(one.greener, float(green_of(one.colour)) - sample.neutral + _TINT)
        for sample in samples
        for one in sample.candidates
        if one.channel in ("green", "dark") and not (one.patch.is_rectangle or sample.is_tray(one))
    }
    whole = {one for sample in samples for one in sample.candidates if sample.is_whole(one)}
    leafy = [
        one
        for one in green
        if green[one] > _LEAST_GREEN
        and one.patch.elongation < 6
        and not one.patch.is_ring
        and (one.patch.lobedness < _WIRY or green[one] > 2.5 * _LEAST_GREEN)
        and (one in whole or (one.patch.lobedness > 0.15 and green[one] > 2.5 * _LEAST_GREEN))
        # Leaves are yellower than grey, or at least than what they lie on.
        and one.colour[2] > min(0, one.around[2])
    ]
    if not leafy:
        return set(), set()
    weights = [one.patch.area**0.75 * green[one] ** 2 for one in leafy]
    usual = _weighted_median([green[one] for one in leafy], weights)
    sure = {one for one in leafy if green[one] > _SURELY * usual}
    # A duller cultivar is as large and as sharply edged as the rest, which a film of algae is not.
    area = usual_area(sure)
    sharp = np.median([one.edge / one.greener for one in sure if one.channel == "green"] or [0])
    maybe = {one for one in green if green[one] > _MAYBE * usual and one in whole}
    sure |= {
        one
        for one in maybe.intersection(leafy)
        if one.channel == "green"
        and one.patch.area > 0.3 * area
        and one.edge / one.greener > 0.8 * sharp
    }
    return sure, maybe


def _family(
    samples: Sequence[SampleFrame], channel: str, green: set[Candidate]
) -> list[list[Candidate]]:
    """Return each sample's largest compact candidates of a channel, away from the green ones."""
    family = []
    for sample in samples:
        taken = np.zeros(sample.lab.shape[:2], np.bool_)
        for one in green.intersection(sample.candidates):
            taken[one.patch.window] |= one.patch.mask
        own = [
            one
            for one in sample.candidates
            if one.channel == channel
            and sample.is_whole(one)
            and one.patch.elongation < 2.5
            and not (one.patch.is_rectangle or one.patch.is_ring or sample.is_tray(one))
            and np.linalg.norm(one.colour - one.around) > _ALIKE
            and taken[one.patch.window].sum() < 0.03 * one.patch.area
        ]
        if own:
            weights = [_weight(one) for one in own]
            area = _weighted_median([one.patch.area for one in own], weights)
            edge = _weighted_median([one.edge for one in own], weights)
            own = [one for one in own if one.patch.area > area / 4 and one.edge > edge / 2]
            if sum(one.patch.irregularity > _IRREGULAR for one in own) > 2:  # then holes are not
                own = [one for one in own if one.patch.irregularity > _IRREGULAR / 3]
        family.append(own)
    return family


def _members(family: list[list[Candidate]]) -> list[Candidate]:
    return [one for own in family for one in own]


def _dwarfs(samples: Sequence[SampleFrame], members: Sequence[Candidate]) -> set[Candidate]:
    """Return small candidates that have a family's colour, and are no round holes."""
    colour, area = np.median([one.colour for one in members], axis=0), usual_area(members)
    return {
        one
        for sample in samples
        for one in sample.candidates
        if one.channel == members[0].channel
        and sample.is_whole(one)
        and one.patch.area < 2 * area
        and (one.channel != "bright" or one.clutter < 0.5)
        and np.linalg.norm(one.colour - colour) < _ALIKE
        and one.patch.irregularity > _IRREGULAR
        and one.patch.elongation < 2
        and not one.patch.is_rectangle
    }


def _is_film(green: set[Candidate], others: Sequence[Candidate]) -> bool:
    """Return whether the green is so faint and diffuse beside other plants that it is algae."""
    if not green:
        return False
    edges = [np.median([one.edge for one in some]) for some in (green, others)]
    return bool(
        np.median([one.greener for one in green]) < 2 * _LEAST_GREEN and edges[0] < 0.6 * edges[1]
    )


def _weight(one: Candidate) -> float:
    """Return how much a candidate draws the eye as a plant would."""
    lobed = (
        0.05 + min(one.patch.lobedness / _LOBED, 1) + 0.3 * (one.patch.irregularity > _IRREGULAR)
    )
    return float(one.patch.area**0.75 * one.edge * lobed / (1 + 5 * one.clutter))


def _salience(family: list[list[Candidate]]) -> float:
    return sum(_weight(one) for one in _members(family)) * min(_growth(family), 2)


def _growth(family: list[list[Candidate]]) -> float:
    """Return the usual factor by which the first members had grown when they were last seen."""
    filled = [own for own in family if own]
    factors = []
    for early in filled[0] if filled else []:
        later = [
            late.patch.area / early.patch.area
            for own in filled[1:]
            for late in own
            if np.linalg.norm(late.patch.centre - early.patch.centre) < 0.5 * late.patch.area**0.5
        ]
        factors += later[-1:]
    return float(np.median(factors)) if factors else 1.0


def _is_convincing(family: list[list[Candidate]], green: set[Candidate]) -> bool:
    """Return whether a family is of plants. Beside green ones, it must be of several as large."""
    members = _members(family)
    if not members or np.median([one.clutter for one in members]) > 0.35:
        return False
    area = usual_area(members)
    if area < 120 or (green and (max(map(len, family)) < 3 or area < 0.3 * usual_area(green))):
        return False
    if _growth(family) > _GROWN:
        return True
    contrast = np.median([np.linalg.norm(one.colour - one.around) for one in members])
    if green and (members[0].channel == "bright" or contrast < _STRIKING):
        return False  # perlite and labels, or damp soil
    lobed = np.median([one.patch.lobedness for one in members]) > _LOBED
    # Compact heads are nearly as round as pots, but no two are of one size.
    low, high = np.quantile([one.patch.area for one in members], [0.25, 0.75])
    irregular = np.median([one.patch.irregularity for one in members]) > _IRREGULAR
    return bool(lobed or (irregular and high > 1.15 * low))


def _under(point: Floats, some: Sequence[Candidate]) -> list[Candidate]:
    """Return the candidates that a click may mean. A rosette's middle can be bare."""
    return [
        one
        for one in some
        if np.linalg.norm(one.patch.centre - point) < 1.2 * np.sqrt(one.patch.area) + 3
        and one.patch.distance_to(point) < 0.5 * np.sqrt(one.patch.area) + 2
    ]


def _clicked(
    samples: Sequence[SampleFrame], sure: set[Candidate], maybe: set[Candidate]
) -> set[Candidate]:
    """Return the candidates under clicks, and all that look like those that were not known."""
    clicked, new = set(), []
    for sample in samples:
        for point in sample.clicks:
            under = _under(point, sample.candidates)
            if known := sure.intersection(under) or maybe.intersection(under):
                clicked |= known
            elif under := [one for one in under if sample.is_whole(one) and not one.patch.is_ring]:
                on = [one for one in under if one.patch.distance_to(point) < 2]
                new.append(max(on or under, key=lambda one: one.edge * one.patch.area**0.25))
    # One odd click among known plants is a stunted one, and says little of what others look like.
    if 2 * len(new) > sum(len(sample.clicks) for sample in samples):
        clicked |= {
            one
            for sample in samples
            for one in sample.candidates
            if sample.is_whole(one) and any(_resembles(one, other) for other in new)
        }
    return clicked | set(new)


def _resembles(one: Candidate, other: Candidate) -> bool:
    return (
        one.channel == other.channel
        and float(np.linalg.norm(one.colour - other.colour)) < _ALIKE
        and 0.4 < one.patch.area / other.patch.area < 6
        and one.patch.elongation < 2 * other.patch.elongation
        and one.patch.is_rectangle == other.patch.is_rectangle
    )


def _refused(
    samples: Sequence[SampleFrame], known: set[Candidate], clicked: set[Candidate]
) -> set[Candidate]:
    """Return the seeds under decoys, and those that are nearer to them in colour than to plants."""
    decoys = {
        one
        for sample in samples
        for point in sample.decoys
        for one in known.intersection(sample.candidates) - clicked
        if one.patch.distance_to(point) < 3
    }

    def gap(one: Candidate, others: set[Candidate]) -> float:
        return min((float(np.linalg.norm(one.colour - o.colour)) for o in others), default=np.inf)

    return decoys | {one for one in known if gap(one, decoys) < min(gap(one, clicked), _ALIKE / 2)}
