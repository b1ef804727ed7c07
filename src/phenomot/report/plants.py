"""The answer for whole plants: their size, shape, colour, germination and growth."""

import polars as pl

from phenomot.data.words import counted, listed, number
from phenomot.report import comparisons
from phenomot.report.batches import Batch
from phenomot.report.comparisons import measures
from phenomot.report.design import Design
from phenomot.report.parts import Section
from phenomot.report.trait_tables import region_tables, trait_table

_CHARTED = ("relative_growth_rate", "germination", "compactness", "greenness")
_UNEVEN = 0.9  # the shortest series over the longest, below which final sizes do not compare


def section(design: Design) -> Section:
    """Compare plants by group, at the end and over time."""
    batch = design.batch
    area = "projected area" if batch.masks else "box area"
    series = batch.tables["timeline"]["frame"].n_unique() > 1
    labels = {
        "total_area": f"Final {area}" if series else area.capitalize(),
        "relative_growth_rate": "Relative growth rate",
        "diameter": "Diameter",
        "compactness": "Compactness",
        "growth_rate": "Growth rate",
        "germination": "Time to germination",
        "hull_area": "Convex hull area",
        "greenness": "Greenness",
    }
    main = measures(design, "plants", labels)
    curves = measures(design, "timeline", {"total_area": f"{area.capitalize()} per plant"})
    pictures = [picture for one in curves for picture in comparisons.over_time(one)]
    answer = [_census(batch)]
    for measure in main:
        if measure.key == "total_area" or (design.by and measure.key in _CHARTED):
            pictures += comparisons.dot_chart(measure)
        if measure.key == "total_area" or (design.by and measure.key == "relative_growth_rate"):
            answer += comparisons.verdict(measure)
    tables = comparisons.group_tables(main) + trait_table(design, "plants", "Each plant", labels)
    tiles = comparisons.tiles(main)
    return Section(
        "Plant growth", answer, _notes(batch), tiles, pictures, tables + region_tables(design)
    )


def _census(batch: Batch) -> str:
    objects = batch.tables["objects"]
    sentence = f"{counted(len(objects), 'plant')} {'was' if len(objects) == 1 else 'were'} measured"
    if batch.has("objects", "germination"):
        sentence += f", of which {objects['germination'].count():,} came up after the first photo"
    return f"{sentence}."


def _notes(batch: Batch) -> list[str]:
    pots, objects = batch.tables["plants"], batch.tables["objects"]
    place = (
        pl.format("{} in {}", "plant", "sequence") if len(batch.results) > 1 else pl.col("plant")
    )
    cases = {
        "Pots without a plant: {}. They are left out of sizes and rates.": pots.filter(
            plant_count=0
        ),
        "Pots with several plants: {}. Their areas are summed, and their shape and colour are "
        "those of the largest.": pots.filter(pl.col("plant_count") > 1),
        "Plants that vanish before their series ends: {}. Their final area is the last that was "
        "seen.": objects.filter(still_present=False) if len(objects) else objects,
    }
    notes = [
        text.format(listed(rows.select(place).to_series().to_list()))
        for text, rows in cases.items()
        if len(rows)
    ]
    spans = batch.tables["sequences"]["duration"].drop_nulls().to_numpy()
    if spans.min() < _UNEVEN * spans.max():
        notes.append(
            f"The series last from {number(spans.min())} to {number(spans.max())} "
            f"{batch.time_unit}. Final sizes are taken at the end of each, so compare plants by "
            "their curves."
        )
    return notes
