"""How far to trust the answer: doubtful links, identities, rejected rows and calibration."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from phenomot.corrections.editable_tracks import EditableTracks
from phenomot.corrections.queue.doubts import Doubts
from phenomot.data import Detections
from phenomot.data.table import DOUBTFUL
from phenomot.data.words import counted, listed, number, percent
from phenomot.drawing.colours import GROUP_COLOURS
from phenomot.experiment import Result
from phenomot.experiment.edits.carrying import decisions_in
from phenomot.experiment.edits.review import DEPTH
from phenomot.experiment.results import links_of
from phenomot.report import charts
from phenomot.report.batches import Batch
from phenomot.report.notices import without_folders
from phenomot.report.parts import PagePicture, Section, Table, Tile

_BANDS = {0.99: "0.99 and above", DOUBTFUL: "0.9 to 0.99", 0.5: "0.5 to 0.9", 0.0: "below 0.5"}
_LISTED, _DOUBTS_LISTED = 10, 6
_SURPLUS = 1.2  # identities for each animal seen at once, from which tracks have surely broken


@dataclass(frozen=True)
class Audit:
    """What is in doubt in one sequence.

    Attributes:
        bands: How many links have a confidence in each of `_BANDS`; all 0 if none has one.
        doubts: The links below `DOUBTFUL`, and those forced by a head count.
        queue: The top of the review's queue, as each doubt's priority and its row in the table.
        reasons: How many rows were rejected for each reason.
    """

    result: Result
    links: int
    bands: list[int]
    doubts: pl.DataFrame
    queue: list[tuple[float, list[str]]]
    reasons: Counter[str]

    @classmethod
    def of(cls, result: Result, tracks: Detections) -> "Audit":
        """Go through a sequence's table."""
        links, confidence = links_of(tracks), pl.col("confidence")
        counts = np.histogram(links["confidence"].drop_nulls(), [*sorted(_BANDS), np.inf])[0]
        doubts = links.filter((confidence < DOUBTFUL) | pl.col("forced"))
        # What stands in brackets, such as a line number, would make every reason a different one.
        reasons = tracks.rows["reason"].drop_nulls().str.replace(r" \(.*\)$", "").value_counts()
        bands, queue = counts[::-1].tolist(), _queue_of(result, tracks)
        return cls(result, len(links), bands, doubts, queue, Counter(dict(reasons.rows())))

    @property
    def touched(self) -> int:
        """The number of tracks that have a link in doubt."""
        return self.doubts["track"].n_unique()

    @property
    def is_rated(self) -> bool:
        """Whether its method says how sure each link is."""
        return sum(self.bands) > 0 or not self.links


def section(batches: Sequence[Batch], audits: Mapping[str, Audit]) -> Section:
    """Sum up the doubts of all sequences, and list the worst."""
    every = sorted(audits.values(), key=lambda one: -len(one.doubts) / max(one.links, 1))
    rows: Counter[str] = Counter()
    for one in every:
        rows.update(one.result.counts)
    pictures = [_identities(batch, every) for batch in batches if batch.count]
    if any(sum(one.bands) for one in every):
        pictures.append(_confidences(every))
    tables = [_to_check(every), _reasons(every), *_sequences(batches, every)]
    answer = [_links(every), *_limits(rows)]
    notes = [*_surpluses(batches), *_warnings(every)]
    return Section("How far to trust it", answer, notes, _tiles(every, rows), pictures, tables)


def _links(every: Sequence[Audit]) -> str:
    rated = [one for one in every if one.is_rated]
    links, doubts = sum(one.links for one in rated), sum(len(one.doubts) for one in rated)
    if not any(one.links for one in every):
        return "No two sightings were linked, so there is no link to doubt."
    if not links:
        return "This method does not say how sure its links are, so wrong ones cannot be counted."
    if doubts:
        tracks = sum(one.result.counts["tracks"] for one in rated)
        clean = tracks - sum(one.touched for one in rated)
        text = (
            f"Of {counted(links, 'link')} from one sighting to the next, {doubts:,} "
            f"({percent(doubts, links)}) {'is' if doubts == 1 else 'are'} in doubt. "
            f"{clean:,} of {counted(tracks, 'track')} {'has' if clean == 1 else 'have'} none."
        )
    else:
        text = f"None of the {counted(links, 'link')} from one sighting to the next is in doubt."
    unrated = counted(len(every) - len(rated), "sequence")
    if len(rated) < len(every):
        text += f" That leaves out {unrated} without confidences."
    return text


def _limits(rows: Counter[str]) -> list[str]:
    if not rows["tracks"]:
        return []
    text = (
        "This section rests on the tracker's own findings, not on a comparison with true tracks. "
        "It says nothing of objects that were never detected: look for those in the pictures."
    )
    if rows["edited"]:
        text += f" {counted(rows['edited'], 'row')} had a correction in review."
    return [text]


def _tiles(every: Sequence[Audit], rows: Counter[str]) -> list[Tile]:
    given = rows["observed"] + rows["edited"] + rows["rejected"]
    kept = rows["observed"] + rows["edited"] + rows["filled"]
    links = sum(one.links for one in every if one.is_rated)
    doubts = sum(len(one.doubts) for one in every if one.is_rated)
    forced = sum(int(one.doubts["forced"].sum()) for one in every)
    tiles = [
        Tile("Links in doubt", f"{doubts:,}", f"of {links:,}", f"confidence below {DOUBTFUL}"),
        Tile("Detections rejected", f"{rows['rejected']:,}", f"of {given:,}", "in no track"),
        Tile("Positions filled in", f"{rows['filled']:,}", f"of {kept:,}", "inferred, not seen"),
        Tile("Joins forced", f"{forced:,}", "", "to meet the given head count"),
    ]
    return [tile for tile, shown in zip(tiles, (links, given, kept, forced), strict=True) if shown]


def _surpluses(batches: Sequence[Batch]) -> Iterable[str]:
    for batch in (one for one in batches if one.subject == "animals" and one.count):
        peaks = batch.tables["timeline"].group_by("sequence", maintain_order=True)
        counts = peaks.agg(pl.max("visible_count", "cumulative_count")).rows()
        if names := [
            f"{n} ({ids:,} for {most:,})" for n, most, ids in counts if ids > _SURPLUS * most
        ]:
            yield (
                f"There are more tracks than animals ever seen at once in {listed(names, 4)}. If "
                "none came or went, tracks have broken, and some individuals appear twice. Track "
                "with --population to join them."
            )


def _warnings(every: Sequence[Audit]) -> Iterable[str]:
    said = [
        f"{one.result.name}: {without_folders(text, _places(one.result))}"
        for one in every
        for text in one.result.record["warnings"]
    ]
    yield from said[:5]
    if len(said) > 5:
        yield f"{counted(len(said) - 5, 'more warning')} can be found in the sequences' run.json."


def _places(result: Result) -> list[str | None]:
    return [one.get(key) for one in result.record["inputs"] for key in ("path", "media")]


def _most_doubtful(batch: Batch, every: Sequence[Audit]) -> str:
    return next(one.result.name for one in every if one.result.name in batch.measured)


def _identities(batch: Batch, every: Sequence[Audit]) -> PagePicture:
    name = _most_doubtful(batch, every)
    rows = batch.tables["timeline"].filter(pl.col("sequence") == name)
    rows = rows.group_by("time").agg(pl.sum("visible_count", "cumulative_count")).sort("time")
    rows = rows.group_by(pl.int_range(pl.len()) * 600 // pl.len(), maintain_order=True).agg(
        pl.mean("time", "visible_count"), pl.max("cumulative_count")
    )
    label, step = batch.time_axis

    def draw(axes: Axes) -> None:
        time, dot = rows["time"] / step, "o" if len(rows) == 1 else ""
        blue, red = GROUP_COLOURS[:2]
        lines = axes.plot(time, rows["visible_count"], c=blue, lw=1, marker=dot, ds="steps-mid")
        lines += axes.plot(time, rows["cumulative_count"], c=red, lw=2, ls="--", ds="steps-mid")
        charts.legend(axes, lines, ["In view", "Identities so far"])
        axes.margins(x=0.005)
        charts.frame(axes, label, "Count", whole="y")

    meaning = {
        "leaves": "The gap between the lines should grow only as leaves die or are covered.",
        "plants": "The lines should rise together as plants come up, and part only if one dies.",
        "fruit": "Identities should rise steadily as the camera passes new fruit.",
    }.get(batch.subject, "If nothing comes or goes, each rise in identities is a broken track.")
    ranked = len(batch.results) > 1 and any(
        len(one.doubts) for one in every if one.result.name == name
    )
    if ranked:
        meaning += " This is the sequence with the largest share of links in doubt."
    title = f"Identities in {charts.short(name, 40)}"
    return charts.chart(f"identities-{batch.subject}", title, meaning, draw, 2.6)


def _confidences(every: Sequence[Audit]) -> PagePicture:
    counts = np.sum([one.bands for one in every], axis=0)

    def draw(axes: Axes) -> None:
        colours = [GROUP_COLOURS[edge < DOUBTFUL] for edge in _BANDS]
        bars = axes.barh(range(len(counts)), counts, 0.6, color=colours)
        axes.bar_label(bars, [f"{count:,}" for count in counts], padding=4)
        charts.name_rows(axes, list(_BANDS.values()), "")
        charts.frame(axes, "Links", "", whole="x", zero="")
        axes.set_xlim(0, 1.22 * counts.max())

    caption = (
        "The tracker's chance that a link is right. The lower two bars are the links in doubt."
    )
    return charts.chart("link-confidence", "Confidence of links", caption, draw, 2.6)


def _queue_of(result: Result, table: Detections) -> list[tuple[float, list[str]]]:
    """Rank a sequence's doubts as the review does, without those that a reviewer has settled."""
    if not table.track_count:
        return []
    tracks = EditableTracks(table)
    tracks.parted = dict.fromkeys(decisions_in(result.folder).parted(tracks), True)
    queue = []
    for doubt in Doubts(tracks).ranked(DEPTH)[:_DOUBTS_LISTED]:
        first, last = table.clock.frames[tracks.step[[doubt.before, doubt.after]]]
        where = [str(tracks.track[doubt.before]), f"{first} to {last}"]
        row = [result.name, doubt.kind.capitalize(), *where, percent(doubt.chance)]
        queue.append((doubt.priority, row))
    return queue


def _to_check(every: Sequence[Audit]) -> Table:
    queue = sorted(
        (entry for one in every for entry in one.queue), key=lambda entry: (-entry[0], entry[1][0])
    )
    header = ["Sequence", "Doubt", "Track", "Frames", "Chance of an error"]
    note = (
        "The command phenomot review asks about these first. It also weighs rival links, and how "
        "many boxes an error would change. links.csv has the confidence of every link."
    )
    rows = [row for _, row in queue[:_DOUBTS_LISTED]]
    return Table("What to check first", header, rows, note, words=2)


def _reasons(every: Sequence[Audit]) -> Table:
    reasons = sum((one.reasons for one in every), Counter[str]())
    ranked = sorted(reasons.items(), key=lambda pair: (-pair[1], pair[0]))
    if rest := sum(count for _, count in ranked[_LISTED:]):
        ranked[_LISTED:] = [("other reasons", rest)]
    rows = [[reason[:1].upper() + reason[1:], f"{count:,}"] for reason, count in ranked]
    note = "They are kept in tracks.csv, each with its reason."
    return Table("Why detections were rejected", ["Reason", "Rows"], rows, note)


def _sequences(batches: Sequence[Batch], every: Sequence[Audit]) -> list[Table]:
    findings = [[one.result.name, " ".join(one.result.record["summary"])] for one in every]
    header = ["Sequence", "Findings"]
    worst = {_most_doubtful(batch, every) for batch in batches}
    tables = [
        Table("What calibration found", header, [r for r in findings if r[0] in worst], words=2)
    ]
    if others := [row for row in findings if row[0] not in worst]:
        title = f"What it found in {counted(len(others), 'other sequence')}"
        tables.append(Table(title, header, others, words=2, folded=True))
    if len(every) > 1:
        rows = [
            [
                one.result.name,
                *(
                    f"{one.result.counts[key]:,}"
                    for key in ("frames", "tracks", "rejected", "filled")
                ),
                f"{len(one.doubts):,} ({percent(len(one.doubts), one.links)})"
                if one.is_rated
                else number(None),
            ]
            for one in every
        ]
        header = ["Sequence", "Frames", "Tracks", "Rejected", "Filled in", "Links in doubt"]
        tables.append(Table("Each sequence, most doubtful first", header, rows, folded=True))
    return tables
