"""The answer for animals, and for subjects of no stated kind: how many, and how they moved."""

import polars as pl

from phenomot.data.words import counted, duration, listed, number
from phenomot.report import charts
from phenomot.report.batches import by_trait
from phenomot.report.comparisons import GroupComparison
from phenomot.report.design import Design
from phenomot.report.measures import Measure, dot_chart, measures, over_time, tiles_of
from phenomot.report.parts import PagePicture, Section, Table
from phenomot.report.trait_tables import bin_table, class_table, region_tables, trait_table

_RANKED = 10
_MOST_PAIRS = 30
_BEHAVIOUR = {
    "immobile_share": "Time immobile",
    "centre_share": "Time in the centre",
    "together_share": "Time together",
    "group_spread": "Group spread",
    "polarisation": "Polarisation",
}
_HABITS = {
    "track": "Track",
    "top_speed": "Top speed",
    "active_bouts": "Bouts",
    "mean_resting_bout": "Mean rest",
    "movement_latency": "First move after",
    "turning_rate": "Turning",
    "bending": "Bending",
}
_CAMERA = {
    "may have moved": "the camera moves, or everything moves together. Speeds and paths are those "
    "in the image, and include that motion.",
    "bumps removed": "still objects all jumped at once. That was taken for a bump of the camera, "
    "and is in no path.",
}


def section(design: Design) -> Section:
    """Describe one recording by its individuals, and several by group."""
    batch, animals = design.batch, design.batch.subject == "animals"
    noun = "animal" if animals else "object"
    length = "Body length" if batch.units.masks else "Box diagonal"
    labels = {"mean_speed": "Mean speed", "count": "Tracks"}
    timeline = {"visible_count": "Objects in view", "mean_speed": "Mean speed"}
    if animals:
        labels = {
            "mean_speed": "Mean speed",
            "active_share": "Time active",
            "nearest_neighbour": "Nearest neighbour",
            "length": length,
        }
        timeline = {"mean_speed": "Mean speed", "active_share": "Animals active"}
        timeline |= {"length": length} if batch.units.masks else {}
    # A sequence's own means cannot tell its arenas apart.
    main = measures(design, "objects" if batch.home else "sequences", labels)
    pictures = [one for m in measures(design, "timeline", timeline) for one in over_time(m)]
    for place, measure in enumerate(main[:2]):
        pictures[2 * place + 1 : 2 * place + 1] = dot_chart(measure)
    if not (design.by or batch.home):
        for measure in measures(design, "objects", {"mean_speed": "Mean speed"}):
            pictures += _spread(measure, noun)
    behaviour = _behaviour(design)
    more = measures(design, "objects" if batch.home else "sequences", behaviour)
    comparison = GroupComparison(design, main[:1], [*main[1:], *more])
    tables = comparison.tables(main) + comparison.tables(more, "behaviour")
    tables += class_table(design, "Tracks by class") + _individuals(design, length)
    if animals:
        shares = {key: label for key, label in behaviour.items() if key.endswith("_share")}
        tables += trait_table(design, "objects", "How each animal behaved", _HABITS | shares)
    binned = {"mean_speed": "Mean speed", "active_share": "Time active", **behaviour}
    tables += bin_table(design, "bins", "In time bins", binned) + _pairs(design)
    if len(batch.results) > 1:
        title = f"Each {'recording' if animals else 'sequence'}"
        rows = design.table("sequences").drop("count_low", strict=False)
        tables += trait_table(design, "sequences", title, {"count": "Tracks"} | labels, rows=rows)
    verdict = comparison.answer()
    answer = [*verdict, _overall(design, noun, [] if verdict else main)]
    title, tiles = "Activity" if animals else "Counts and movement", tiles_of(main)
    tiles += tiles_of(more)
    notes, tables = comparison.notes() + _notes(design), tables + region_tables(design)
    return Section(title, answer, notes, tiles, pictures, tables, comparison.claims)


def _behaviour(design: Design) -> dict[str, str]:
    """Return the further traits that these recordings are long or crowded enough to show."""
    batch, labels = design.batch, dict(_BEHAVIOUR)
    sequences = batch.tables["sequences"]
    if (
        "immobile_after" not in sequences
        or (sequences["duration"] < sequences["immobile_after"]).all()
    ):
        del labels["immobile_share"]
    if not batch.has("objects", "nearest_neighbour"):
        del labels["together_share"]
    return labels


def _pairs(design: Design) -> list[Table]:
    """List the pairs that kept closest. Their table lies in each sequence's folder."""
    batch = design.batch
    paired = [one for one in batch.results if "pairs" in one.tables and one.name in batch.measured]
    paired = paired[:_MOST_PAIRS]
    rows = []
    for result in paired:
        pairs = (
            by_trait(result.table("pairs")).sort("mean_distance").head(_MOST_PAIRS // len(paired))
        )
        for pair in pairs.iter_rows(named=True):
            names = [result.name] if len(batch.results) > 1 else []
            distances = [number(pair[key]) for key in ("mean_distance", "min_distance")]
            together = number(pair.get("time_together"))
            rows.append(
                [*names, f"{pair['track']} and {pair['other_track']}", *distances, together]
            )
    words = ["Sequence", "Tracks"] if len(batch.results) > 1 else ["Tracks"]
    header = [(label, batch.units.length) for label in ("Mean distance", "Least distance")]
    header.append(("Time together", batch.units.time))
    note = "Distances are between centres. Each sequence's pairs.csv has every pair."
    return [Table("Closest pairs", [*words, *header], rows, note, len(words), len(rows) > _RANKED)]


def _overall(design: Design, noun: str, main: list[Measure]) -> str:
    batch = design.batch
    if len(batch.results) > 1:
        sequences = counted(len(batch.results), "recording" if noun == "animal" else "sequence")
        return f"There are {counted(batch.count, 'track')} in {sequences}."
    row = batch.tables["sequences"].row(0, named=True)
    span = duration(row["duration"]) if batch.units.time == "s" else counted(row["frames"], "frame")
    peak = int(batch.tables["timeline"]["visible_count"].to_numpy().max())
    text = (
        f"In {span} there {'was' if batch.count == 1 else 'were'} {counted(batch.count, 'track')}"
    )
    text += f", with up to {counted(peak, noun)} in view at once."
    means = {m.key: m.text(m.means[""]["mean"], True) for m in main if "" in m.means}
    if "mean_speed" in means:
        text += f" They moved at {means['mean_speed']} on average"
        if "active_share" in means:
            text += f", and were active {means['active_share']} of the time"
        text += "."
    return text


def _notes(design: Design) -> list[str]:
    batch, notes = design.batch, []
    cameras = dict.fromkeys(batch.names, "assumed still")
    if batch.has("sequences", "camera"):
        cameras = dict(batch.tables["sequences"].select("sequence", "camera").iter_rows())
    for result in batch.results:
        found = result.record["found"]
        moves = found.get("moving_frames", 0) > found.get("frames", 0) / 5
        if moves and cameras[result.name] != "measured":
            cameras[result.name] = "may have moved"
    for state, words in _CAMERA.items():
        if names := [name for name, own in cameras.items() if own == state]:
            notes.append(f"In {listed(names)}, {words}")
    if batch.has("sequences", "active_speed"):
        limits = batch.tables["sequences"]["active_speed"].drop_nulls().to_numpy()
        if limits.max() > 1.2 * limits.min():
            notes.append(
                f"An animal counts as active from {number(limits.min())} to {number(limits.max())} "
                f"{batch.unit('sequences', 'active_speed')}, depending on its recording. Track "
                "with --active-speed to hold all to one limit."
            )
    return notes


def _spread(measure: Measure, noun: str) -> list[PagePicture]:
    if len(values := measure.rows["value"].drop_nulls()) < 5:
        return []
    return [
        charts.chart(
            "speed-of-individuals",
            f"How {noun}s differ in speed",
            "Each track counts once, however long it is.",
            lambda axes: charts.histogram(axes, values, measure.titled, "Tracks"),
        )
    ]


def _individuals(design: Design, length: str) -> list[Table]:
    batch, rows = design.batch, design.table("objects")
    labels = {
        "track": "Track",
        "followed": "Followed for",
        "path_length": "Path length",
        "mean_speed": "Mean speed",
        "active_share": "Time active",
        "length": length,
    }
    if not batch.has("objects", "selection_rank"):
        rows = rows.sort("sightings", descending=True, maintain_order=True)
        return trait_table(design, "objects", "Each track, longest first", labels, rows=rows)
    each = max(_RANKED // len(batch.results), 3)
    labels = {"selection_rank": "Rank", **labels, "selection_index": "Index"}
    rows = rows.filter(pl.col("selection_rank") <= each).sort("selection_rank")
    order = {name: i for i, name in enumerate(batch.names)}
    rows = rows.sort(pl.col("sequence").replace_strict(order), maintain_order=True)
    weights = batch.results[0].record["settings"].get("rank_by")
    note = (
        f"The index is a mean of standard scores within the recording: of "
        f"{weights or 'length, mean speed and time active'}. objects.csv ranks them all."
    )
    return trait_table(
        design, "objects", "Highest ranked individuals", labels, rows=rows, note=note
    )
