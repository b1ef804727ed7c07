"""The answer for whole plants: their size, shape, colour, germination and growth."""

import polars as pl

from phenomot.data.words import counted, listed
from phenomot.report.batches import Batch
from phenomot.report.comparisons import GroupComparison
from phenomot.report.design import Design
from phenomot.report.measures import dot_chart, measures, over_time, tiles_of
from phenomot.report.parts import Section
from phenomot.report.trait_tables import region_tables, trait_table

_CHARTED = ("relative_growth_rate", "germination", "compactness", "greenness")


def section(design: Design) -> Section:
    """Compare plants by group, at the end and over time."""
    batch = design.batch
    area = "projected area" if batch.units.masks else "box area"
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
    pictures = [picture for one in curves for picture in over_time(one)]
    comparison = GroupComparison(design, main[:1], main[1:])
    answer = [*comparison.answer(), _census(batch)]
    for measure in main:
        if measure.key == "total_area" or (design.by and measure.key in _CHARTED):
            pictures += dot_chart(measure)
    tables = comparison.tables(main) + trait_table(design, "plants", "Each plant", labels)
    tiles = tiles_of(main)
    notes, tables = comparison.notes() + _notes(batch), tables + region_tables(design)
    return Section("Plant growth", answer, notes, tiles, pictures, tables, comparison.claims)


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
        "Plants that vanish before their series ends: {}.": objects.filter(still_present=False)
        if len(objects)
        else objects,
    }
    return [
        text.format(listed(rows.select(place).to_series().to_list()))
        for text, rows in cases.items()
        if len(rows)
    ]
