"""From the signs of error in a run to its verdict, in plain words."""

from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl

from phenomot.data import Detections
from phenomot.data.words import listed, percent
from phenomot.quality.model import NoisyOr
from phenomot.quality.signs import Evidence
from phenomot.quality.verdict import CHECK, GOOD, POOR, Verdict

_MOST_REASONS = 3
_WORTH_SAYING = 0.2  # the chance of an error by one sign alone

_FIND = (
    "Click on a few of the missed objects in one frame, and give the clicks as --examples. If that "
    "fails, label about ten frames for phenomot train."
)
_SPARE = (
    "Click on a few true objects, and on false ones with the class background, and give the clicks "
    "as --examples; or mark what to ignore in --regions."
)
_JOIN = (
    "If nothing comes or goes, give the number as --population. Or join tracks in phenomot review."
)
_REVIEW = "Go through the doubts in phenomot review. Frames that are closer in time link better."
_DETECTOR = (
    "Check the detections themselves. With the video or photos, phenomot can find the objects from "
    "a few clicks (--examples)."
)
#: What each sign says, given its size, and what to try.
_WORDS = {
    "missed": ("{} of the positions were not detected, and had to be filled in.", _FIND),
    "rejected": ("{} of the detections were rejected as clutter or as doubles.", _SPARE),
    "unreal": ("About {} of the tracks may be no real objects.", _SPARE),
    "guessed": ("About {} of the links between sightings are likely to be wrong.", _REVIEW),
    "brief": ("{} of the tracks have only one or two sightings.", _SPARE),
    "broken": ("{} of the tracks start and end in mid view.", _REVIEW),
    "vanished": ("{} of the plants vanish before the last photo.", _FIND),
    "surplus": ("{} of the tracks are beyond the number that is in view at once.", _JOIN),
    "drift": ("The number in view drifts by {}, though little comes or goes at the edge.", _FIND),
    "shrinking": ("In {} of their sightings, plants are far smaller than they were before.", _FIND),
    "small": ("{} of the tracks are much smaller than the rest, and may be pieces.", _SPARE),
    "large": ("{} of the tracks are much larger than the rest, and may be two objects.", _FIND),
    "attached": ("{} of the tracks never leave another, and may be part of its body.", _SPARE),
    "huddled": ("{} of the tracks lie still against another, and may be part of it.", _SPARE),
    "doubled": ("{} of the tracks lie on another nearly all the time.", _SPARE),
    "crowded": ("{} of the plants stand far closer to another than is usual here.", _SPARE),
    "bare": ("{} of the tracked objects have the colours of the background.", _SPARE),
    "moving": ("{} of what moves in the sampled frames has no track.", _FIND),
    "alike": ("{} of what looks like the objects in the sampled frames has no track.", _FIND),
    "foliage": ("{} of what has the plants' colour in the sampled frames has no track.", _FIND),
    "unlike": ("{} of the tracked objects look unlike the others.", _SPARE),
    "motionless": ("{} of the tracked objects are part of the still scene.", _SPARE),
    "mirrored": ("A second look at mirrored frames disagrees on {} of the objects.", _FIND),
}
SIGNS = tuple(_WORDS)


def assess(tracks: Detections, tables: Mapping[str, pl.DataFrame]) -> Verdict:
    """Judge a run by its tracks, what it saw in the frames, and its trait tables."""
    is_poor, reasons = _weighed(tracks)
    if not (reasons := reasons + list(_plain_faults(tracks, tables))):
        return Verdict(GOOD)
    advice = reasons[0][1]
    if advice in (_FIND, _SPARE) and not _is_ours(tracks):
        advice = _DETECTOR
    return Verdict(POOR if is_poor else CHECK, " ".join(reason for reason, _ in reasons), advice)


def _is_ours(tracks: Detections) -> bool:
    """Return whether the run found the objects itself."""
    return "detector" in tracks.found.get("pixels", {})


def _weighed(tracks: Detections) -> tuple[bool, list[tuple[str, str]]]:
    """Return whether the signs make a run poor, and the reasons if they call for a check."""
    seen = tracks.rows["status"].ne_missing("filled").to_numpy()
    if not np.any(seen & tracks.usable & (tracks.tracks >= 0)):
        return False, []
    evidence, wrong = Evidence(tracks), NoisyOr.shipped("wrong")
    own, kind = evidence.track_signs(), evidence.kind
    signs = own | evidence.pixel_signs()
    if not wrong.holds(signs, kind):
        return False, []
    chances = wrong.chances(signs, kind)
    worst, *rest = sorted(chances, key=lambda name: -chances[name])[:_MOST_REASONS]
    told = [worst, *(name for name in rest if chances[name] >= _WORTH_SAYING)]
    reasons = [(_WORDS[name][0].format(percent(signs[name])), _WORDS[name][1]) for name in told]
    # Whoever made the detections may have left some objects out on purpose.
    return NoisyOr.shipped("far off").holds(signs if _is_ours(tracks) else own, kind), reasons


def _plain_faults(
    tracks: Detections, tables: Mapping[str, pl.DataFrame]
) -> Iterator[tuple[str, str]]:
    """Yield what calls for a check whatever the signs say, each with what to try."""
    pixels, population = tracks.found.get("pixels", {}), tracks.found.get("population")
    if not tracks.track_count:
        yield "Nothing was tracked, which is right only if the scene is empty.", _FIND
    elif population and tracks.track_count < population:
        yield f"Only {tracks.track_count:,} of a population of {population:,} were found.", _FIND
    for doubt in pixels.get("doubts", ()):
        yield doubt, _FIND
    # Nights are a usual share of a time lapse.
    if (lost := pixels.get("unseen", 0) + pixels.get("skipped", 0)) > 2 * len(tracks.clock):
        share = percent(lost, lost + len(tracks.clock))
        yield (
            f"{share} of the frames were dark, hidden or damaged.",
            "Check the light and the files.",
        )
    if (arenas := tables.get("arenas")) is not None:
        spare = (pl.col("occupancy") == "empty") & pl.col("head_count").is_null()
        if len(odd := arenas.filter(pl.col("occupancy") != "as expected", ~spare)):
            names = listed(odd["arena"].to_list())
            yield (
                f"These arenas hold more or fewer animals than they should: {names}.",
                'Look at them, and correct their "count" in the regions file if it is wrong.',
            )
    if tables["sequence"].row(0, named=True).get("camera") == "may have moved":
        yield (
            "The objects move as one, so their paths may be the camera's.",
            "Give the video or photos, to have the camera's motion measured.",
        )
