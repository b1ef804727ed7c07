"""The stages of identification, in order: cut, learn, calibrate, assign, relabel."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from phenomot.data import Detections, Hints
from phenomot.data.arrays import Ints
from phenomot.tracking.identity.assignment import Solution, assign, refine
from phenomot.tracking.identity.constraints import Constraints
from phenomot.tracking.identity.fragments import (
    Fragments,
    changes_of_look,
    doubtful_links,
    with_encounters,
)
from phenomot.tracking.identity.individuals import Gallery, Reliability
from phenomot.tracking.identity.paths import Paths, fit_motion
from phenomot.tracking.identity.plda import Plda
from phenomot.tracking.identity.relabel import relabel
from phenomot.tracking.identity.search import LinkSearch
from phenomot.tracking.identity.views import Views
from phenomot.tracking.population import HeadCount
from phenomot.tracking.user_cues import UserCue

_FEWEST_VIEWS = 50
_LEAST_LINKED = 0.6  # the share of sightings that continue a track
_MOST_SCORES = 40_000_000  # fragments times individuals, which bounds the memory
# The quality of a calibration from which it is worth learning on, and from which it is acted on.
_PROMISING, _TRUSTED = 0.65, 0.8


def identify(
    tracks: Detections,
    hints: Hints | None = None,
    population: int | None = None,
    cues: Sequence[UserCue] = (),
) -> Detections:
    """Return `auto`'s tracks with the identities that their portraits or embeddings show.

    Where those do not tell the individuals apart, the tracks stay as they are. The other arguments
    are those that `auto` was given.
    """
    hints = hints or Hints()
    solutions: list[Solution] = []
    arenas = []
    for rows, most in _arenas(tracks, hints, HeadCount.of(population, hints)):
        paths = Paths.of(tracks, rows)
        constraints = Constraints(tracks, paths, hints, cues, most)
        if outcome := _identify(tracks, paths, constraints):
            calibration, solution = outcome
            arenas.append(asdict(calibration) | {"individuals": solution and solution.individuals})
            solutions += [solution] if solution else []
    if not arenas:
        return tracks
    changed = sum(solution.changed_links for solution in solutions)
    tracks = relabel(tracks, solutions) if solutions else tracks
    return tracks.with_findings({"identity": {"arenas": arenas, "changed_links": changed}})


def _arenas(
    tracks: Detections, hints: Hints, head_count: HeadCount
) -> list[tuple[Ints, int | None]]:
    """Return the tracked rows of each pot or arena, and the most identities that it may have."""
    ids = tracks.tracks
    rows = np.flatnonzero((ids >= 0) & (tracks.rows["status"] != "filled").to_numpy())
    names, track = np.unique(ids[rows], return_inverse=True)
    groups = np.full(len(names), -1)
    if hints.group is not None:
        np.maximum.at(groups, track, hints.group[rows])
    counted = np.zeros(len(names), np.bool_)
    for members, _ in head_count.quotas(groups):
        counted |= members
    arenas = []
    for group in np.unique(groups):
        own = groups == group
        if (count := int(own.sum())) > 1:
            arenas.append((rows[own[track]], count if counted[own].any() else None))
    return arenas


def _identify(
    tracks: Detections, paths: Paths, constraints: Constraints
) -> tuple[Reliability, Solution | None] | None:
    """Return how good the evidence is and, if it is good, what follows. None if there is none."""
    if len(paths) < _FEWEST_VIEWS or np.mean(paths.previous >= 0) < _LEAST_LINKED:
        return None
    if (views := Views.of(tracks, paths.rows)) is None or len(views) < _FEWEST_VIEWS:
        return None
    motion = fit_motion(paths)
    doubtful = doubtful_links(paths, motion)
    doubtful |= changes_of_look(paths, views, doubtful)
    begins = with_encounters(paths, motion, doubtful) & ~constraints.pinned
    gallery = Gallery(Fragments(paths, begins, np.cumsum(doubtful)), views)
    if not gallery.has_rivals:
        return None
    labels = gallery.cluster(Plda.fit(views, gallery.fragments.tracklets[views.sightings]))
    if len(labels) * labels.max() > _MOST_SCORES:
        return None
    evidence, calibration = gallery.evidence(labels)
    if calibration.quality < _PROMISING:
        return calibration, None
    search = LinkSearch(gallery.fragments, motion, constraints.times, constraints.hints)
    evidence, calibration = refine(gallery, search, evidence)
    if calibration.quality < _TRUSTED:
        return calibration, None
    return calibration, assign(gallery, search, constraints, evidence, calibration)


def describe(findings: Mapping[str, Any]) -> list[str]:
    """Say in a plain line what `identify` found."""
    arenas = findings["arenas"]
    counts = [arena["individuals"] for arena in arenas if arena["individuals"]]
    if not counts:
        return ["The individuals cannot be told apart by their looks, so position decides."]
    where = f" in {len(counts)} of {len(arenas)} arenas" if len(arenas) > 1 else ""
    return [
        f"{sum(counts)} individuals{where} are known by their looks, which changed "
        f"{findings['changed_links']:,} links."
    ]
