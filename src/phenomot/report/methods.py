"""The methods paragraphs, written from what was really run, with their sources and settings."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from phenomot.corrections.log import note_of
from phenomot.data.words import counted, listed, number, percent, plural
from phenomot.experiment import Result
from phenomot.experiment.measuring import PIXELS
from phenomot.experiment.settings import GIVEN
from phenomot.report.design import Design
from phenomot.report.parts import Table

_LEAF = (
    "Zhou D, Zhang C (2026). Biology-aware association for identity-consistent leaf tracking in "
    "top-down plant phenotyping. Frontiers in Plant Science. doi:10.3389/fpls.2026.1881413"
)
_PEPPER = (
    "Guclu E, Halstead M, Denman S, McCool C (2025). Weakly labelled spatial-temporal sweet pepper "
    "data: Enabling higher quality detection, segmentation, and tracking. The International "
    "Journal of Robotics Research. doi:10.1177/02783649251379093"
)
_WELCH = (
    "Welch BL (1947). The generalization of 'Student's' problem when several different population "
    "variances are involved. Biometrika 34(1-2):28-35. doi:10.1093/biomet/34.1-2.28"
)
_HOLM = (
    "Holm S (1979). A simple sequentially rejective multiple test procedure. Scandinavian Journal "
    "of Statistics 6(2):65-70."
)
_SILKWORM = (
    "Shi H, Li L, Zhu S, He H, Zhu M, Zhang J (2026). WormSORT: A detection-based multiple object "
    "tracking model for individual silkworms in breeding environments. PLOS Computational Biology "
    "22(6). doi:10.1371/journal.pcbi.1014410"
)
_PAPERS = {
    "wormsort": _SILKWORM,
    "leaftracknet": "Liu S, Babor M, Verduyn C, Vandenberghe B, Parodi BB, Weltzien C, Höhne MM-C "
    "(2025). LeafTrackNet: A deep learning framework for robust leaf tracking in top-down plant "
    "phenotyping. arXiv:2512.13130",
    **dict.fromkeys(("bioaware", "bioaware-adaptive", "leaf-iou"), _LEAF),
    **dict.fromkeys(("dynamic-radius", "dre-delta", "dre-sigma"), _PEPPER),
}
_AUTO = (
    "which needs no labelled tracks. It takes out motion that all objects share, prices each "
    "possible link as a likelihood ratio, accepts the surest links first, and refits its model to "
    "its own tracks"
)
_MOVEMENT = (
    "Paths were smoothed by a switching Kalman model of rest and movement, fitted to each track's "
    "own jitter, before their length and speed were taken, and long gaps were left out."
)
_TRAITS = {
    "leaves": "Leaves were ranked by their first sighting within each plant. Growth rates are "
    "least-squares slopes of area, or of its logarithm, on time. Covered and filled observations "
    "were left out of each leaf's fits.",
    "plants": "A plant's projected area is that of its pixels, and its compactness that area over "
    "its convex hull's. Greenness is green over the sum of red, green and blue. Germination is the "
    "first sighting. Growth rates are least-squares slopes of area, or of its logarithm, on time.",
    "fruit": "Each track was counted as one fruit, and given the class that won a vote of its "
    "sightings, weighted by score and size.",
    "animals": _MOVEMENT,
    "general": _MOVEMENT,
}


@dataclass(frozen=True)
class Methods:
    """Paragraphs that can be pasted into a paper, the sources that they number, and tables."""

    paragraphs: list[str]
    sources: list[str]
    tables: list[Table]


def methods_of(results: Sequence[Result], designs: Sequence[Design]) -> Methods:
    """Describe tracking, then each batch's measurements and statistics."""
    versions = listed(sorted({result.record["version"] for result in results}))
    sources = [f"The phenomot authors. phenomot {versions} (software)."]
    are_given = all(result.record["settings"]["method"] == GIVEN for result in results)
    made = "Measurements were" if are_given else "Tracks and traits were"
    tracking = [f"{made} made with phenomot {versions} [1]."]
    tracking += _detection(results)
    for method, own in _by(results, lambda record: record["settings"]["method"]).items():
        cited = f" {_cite(_PAPERS[method], sources)}" if method in _PAPERS else ""
        where = _where(own, results)
        if method == GIVEN:
            tracking.append(f"The identities{where} were those of the input files.")
            continue
        how = (
            f"the method auto, {_AUTO}"
            if method == "auto"
            else f"phenomot's version of {method}{cited}"
        )
        tracking.append(f"Detections{where} were linked by {how}.")
    if closed := sum("population" in result.record["settings"] for result in results):
        tracking.append(f"The number of individuals was given for {counted(closed, 'sequence')}.")
    if edited := sum(bool(note_of(result.record["found"]).get("shown")) for result in results):
        tracking.append(f"The tracks of {counted(edited, 'sequence')} were edited in review.")
    paragraphs = [" ".join(tracking)]
    paragraphs += dict.fromkeys(
        " ".join(_measuring(one, sources)) for one in designs if one.batch.count
    )
    return Methods(paragraphs, sources, [_settings(results), _definitions(designs)])


def _cite(paper: str, sources: list[str]) -> str:
    if paper not in sources:
        sources.append(paper)
    return f"[{sources.index(paper) + 1}]"


def _where(some: Sequence[Result], results: Sequence[Result]) -> str:
    return f" in {counted(len(some), 'sequence')}" if len(some) < len(results) else ""


def _by(results: Iterable[Result], key: Callable[[Any], Any]) -> dict[Any, list[Result]]:
    grouped = defaultdict(list)
    for result in results:
        grouped[key(result.record)].append(result)
    return grouped


def _detection(results: Sequence[Result]) -> Iterable[str]:
    groups = _by(results, lambda record: (record["found"].get(PIXELS) or {}).get("detector"))
    for detector, own in groups.items():
        where = _where(own, results)
        yield (
            f"Objects{where} were found by this detector: {detector}."
            if detector
            else f"The detections{where} were made beforehand, and read from files."
        )


def _measuring(design: Design, sources: list[str]) -> Iterable[str]:
    batch, sequences = design.batch, design.batch.tables["sequences"]
    if batch.subject == "leaves":
        yield (
            f"As in {_cite(_LEAF, sources)}, a leaf's emergence is its first appearance, and its "
            "lifespan the time for which it is visible."
        )
    yield _TRAITS[batch.subject]
    if "active_speed" in sequences:
        unit = batch.unit("sequences", "active_speed")
        yield f"An animal counted as active above {_range(sequences['active_speed'])} {unit}."
    if "camera" in sequences and (measured := (sequences["camera"] == "measured").sum()):
        yield (
            f"In {counted(int(measured), 'sequence')}, the camera's motion was measured by "
            "registering the ground between frames, and any was taken out of the paths."
        )
    if batch.units.length == "px":
        yield "Lengths are in pixels."
    elif "mm_per_pixel" in sequences:
        yield f"The scale was {_range(sequences['mm_per_pixel'])} mm per pixel."
    else:
        yield "Sizes come from depth."
    if batch.subject == "fruit" and "count_low" in sequences:
        yield (
            "A row's 90% interval follows from the confidence of its links, the chance that its "
            "tracks are real, and tracks that break off in mid view."
        )
    if design.table("plants" if batch.home == "plant" else "objects")["unit"].n_unique() > 1:
        yield (
            f"The {design.noun} was the unit of replication: values were first averaged within "
            f"each, and 95% intervals of means are Student's t over {plural(design.noun)}, "
            "cut off at what a trait can be."
        )
    if batch.has("objects", "followed"):
        yield "In a mean, each track was weighted by the time for which it was followed."
    if design.by:
        yield (
            f"Groups by {design.factor} were compared with {design.groups[0]} by Welch's test "
            f"{_cite(_WELCH, sources)}, and each difference has its own 95% interval. One was "
            f"called clear if it passed Holm's weighted correction {_cite(_HOLM, sources)} over "
            f"all traits and groups at {percent(design.level)}, with half of the weight on the "
            "leading trait."
        )
    if design.common:
        yield "Replicates of unequal length were compared over the time that they share."


def _range(values: Any) -> str:
    return " to ".join(dict.fromkeys([number(values.min()), number(values.max())]))


def _settings(results: Sequence[Result]) -> Table:
    users: dict[tuple[str, str], list[str]] = defaultdict(list)
    for result in results:
        settings = dict(result.record["settings"])
        settings |= {f"set {k}": v for k, v in (settings.pop("parameters", None) or {}).items()}
        for name, value in settings.items():
            # The page is made to be sent, so it does not say where files lie on this computer.
            is_path = isinstance(value, str) and PurePath(value).is_absolute()
            users[name, PurePath(value).name if is_path else str(value)].append(result.name)
    rows = [
        [
            f"--{name.replace('_', '-')}",
            value,
            "all" if len(names) == len(results) else listed(names),
        ]
        for (name, value), names in sorted(users.items())
    ]
    note = "All other settings were at their defaults. Each sequence's run.json repeats its run."
    header = ["Setting", "Value", "Sequences"]
    return Table("Settings", header, rows, note, words=3, folded=len(rows) > 12)


def _definitions(designs: Sequence[Design]) -> Table:
    columns = {
        (column.name, column.meaning): column
        for design in designs
        for column in design.batch.about.values()
        if not column.is_key
    }
    rows = [[one.name, one.meaning, one.method] for _, one in sorted(columns.items())]
    header = ["Column", "Meaning", "Method"]
    return Table("How each trait is defined", header, rows, words=3, folded=True)
