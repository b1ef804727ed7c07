"""Real files of other trackers give their right values."""

import numpy as np
import polars as pl
import pytest

import phenomot
from phenomot import formats
from phenomot.corrections.editable_tracks import EditableTracks
from phenomot.corrections.queue.doubts import Doubts
from tests.shared import shared

pytestmark = pytest.mark.filterwarnings("ignore::phenomot.PhenomotWarning")


def read(name):
    return formats.read(shared(f"exports/{name}"))


@pytest.mark.parametrize(
    ("name", "tracks", "frames", "rate", "mm", "first"),
    [
        ("animalta-arenas.csv", 9, 19, 30, None, (557.46, 297.06)),
        ("deeplabcut-open-field.h5", 1, 2330, None, None, None),
        ("ethovision.xlsx", 1, 600, 15, 10, (-18.71, 19.50)),
        ("idtracker-spiders.txt", 2, 2351, None, None, (767.65, 686.75)),
        ("idtrackerai-fish.npy", 8, 508, 28, None, None),
        ("sleap-sowbugs.analysis.h5", 6, 27_000, None, None, None),
        ("sleap-three-flies.slp", 3, 128, None, None, None),
        ("toxtrac-spiders.txt", 16, 2017, None, None, (677.36, 574.51)),
        ("trackmate.xml", 7, 50, 1, 0.001, (63.77, 3.88)),
        ("tracktor-spiders.csv", 2, 2350, None, None, (1151.87, 171.99)),
        ("trex-beetle.csv", 1, 19, 30, 10, (9.419, 3.909)),
    ],
)
def test_identities_time_and_units(name, tracks, frames, rate, mm, first):
    kept = phenomot.track(read(name), "given")
    assert (kept.track_count, len(kept.clock), kept.facts.mm_per_pixel) == (tracks, frames, mm)
    seconds = kept.clock.seconds
    assert (seconds is None) if rate is None else np.diff(seconds) == pytest.approx(1 / rate, 0.002)
    if first:
        lowest = kept.rows.drop_nulls("track").sort("track", "frame")
        assert lowest.select("x", "y").row(0) == pytest.approx(first, abs=0.01)


def test_the_mouse_is_measured_and_not_its_maze():
    tables = phenomot.measure(read("deeplabcut-plus-maze.csv"), "animals").tables
    centre = tables["observations"].select(pl.median("cx_px", "cy_px")).row(0)
    assert centre == pytest.approx((640, 472), abs=3)
    # In the first third of the file the parts leap about, so its path is only roughly known.
    assert tables["objects"]["path_length_px"].item() == pytest.approx(4300, rel=0.2)


def test_spiders_that_mostly_sit_still_are_not_absurdly_far_away():
    tracks = phenomot.track(read("tracktor-spiders.csv"))
    assert not tracks.rows["reason"].str.contains("absurdly").any()


def test_three_flies_are_found_again():
    flies = read("sleap-three-flies.slp")
    hidden = flies.rows.with_columns(track=pl.lit(None, pl.Int64)).drop("individual")
    found = phenomot.track(flies.with_rows(hidden)).tracks
    assert len({*found}) == len({*zip(found, flies.tracks, strict=True)}) == 3


@pytest.mark.parametrize("seed", range(10))
def test_swaps_put_among_the_flies_are_the_first_questions(seed):
    flies, random = read("sleap-three-flies.slp"), np.random.default_rng(seed)
    tracks, starts = flies.tracks.copy(), random.choice(np.arange(8, 120, 12), 3, replace=False)
    for start in starts:
        pair = random.choice([1, 2, 3], 2, replace=False)
        later = (flies.frames >= start) & np.isin(tracks, pair)
        tracks[later] = pair.sum() - tracks[later]
    kept = phenomot.track(flies.with_rows(flies.rows.with_columns(track=tracks)), "given")
    editable = EditableTracks(kept)
    asked = sorted(
        editable.step[[one.before, one.after]].tolist() for one in Doubts(editable).ranked(20)[:3]
    )
    assert all(a < start <= b for (a, b), start in zip(asked, sorted(starts), strict=True))
