"""Measurements from tracks: growth, counts and activity, as tidy tables in real units."""

from typing import TYPE_CHECKING

from phenomot.lazy import exports

if TYPE_CHECKING:
    from phenomot.traits.correction import correct_counts
    from phenomot.traits.measuring import measure
    from phenomot.traits.naming import column, columns, describe, dictionary
    from phenomot.traits.ranking import rank, ranking_weights
    from phenomot.traits.region_file import parse_regions, read_regions, region_entry, write_regions
    from phenomot.traits.regions import Region, Regions
    from phenomot.traits.samples import Samples, read_samples
    from phenomot.traits.scale import Scale, top_speed_in_pixels
    from phenomot.traits.summary import summarise
    from phenomot.traits.tables import Traits, read_table
else:
    __getattr__ = exports(
        __name__,
        {
            ".correction": "correct_counts",
            ".measuring": "measure",
            ".naming": "column columns describe dictionary",
            ".ranking": "rank ranking_weights",
            ".region_file": "parse_regions read_regions region_entry write_regions",
            ".regions": "Region Regions",
            ".samples": "Samples read_samples",
            ".scale": "Scale top_speed_in_pixels",
            ".summary": "summarise",
            ".tables": "Traits read_table",
        },
    )

SUBJECTS = ("general", "leaves", "fruit", "animals")

__all__ = [
    "SUBJECTS",
    "Region",
    "Regions",
    "Samples",
    "Scale",
    "Traits",
    "column",
    "columns",
    "correct_counts",
    "describe",
    "dictionary",
    "measure",
    "parse_regions",
    "rank",
    "ranking_weights",
    "read_regions",
    "read_samples",
    "read_table",
    "region_entry",
    "summarise",
    "top_speed_in_pixels",
    "write_regions",
]
