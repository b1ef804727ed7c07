import numpy as np
import polars as pl
import pytest

from phenomot import Detections, Hints, InputError, PhenomotWarning, evaluate, read, simulate
from phenomot.data import Clock
from phenomot.tracking import live
from tests.shared import shared

SOME = ["live-auto", "bytetrack", "centroid"]


def walkers(frames=10, **more):
    """Two objects; row 2t is the first in frame t, and row 2t + 1 the second."""
    boxes = [[x + 2 * t, 50, 40, 40] for t in range(frames) for x in (0, 500)]
    return Detections.from_xywh(np.repeat(np.arange(frames), 2), boxes, **more)


@pytest.mark.filterwarnings("ignore::phenomot.PhenomotWarning")
@pytest.mark.parametrize("method", ["live-auto", "ocsort", "dre-delta", "bioaware-adaptive"])
def test_rows_come_back_whole_whatever_their_order(method):
    detections = simulate.larvae_tray(animals=8, frames=30).detections
    detections = detections.with_rows(
        detections.rows.with_row_index("mine").select(pl.exclude("mine"), "mine")
    )
    shuffled = detections.with_rows(detections.rows.sample(fraction=1, shuffle=True, seed=1))
    tracks = live.track(detections, method)
    assert tracks.rows.select("x", "score", "mine").equals(
        detections.rows.select("x", "score", "mine")
    )
    assert tracks.rows["track"].is_null().equals(tracks.rows["reason"].is_not_null())
    assert live.track(shuffled, method).rows.sort("mine").equals(tracks.rows)


def test_confirmed_tracks_are_back_filled_and_the_rest_explained():
    boxes = [[0, 0, 9, 9]] * 3 + [[50, 0, 9, 9], [90, 0, 9, 9], [0, 0, 9, 0]]
    detections = Detections.from_xywh([3, 4, 5, 4, 4, 4], boxes, scores=[1, 1, 1, 1, 0.25, 1])
    tracks = live.track(detections, "sort", {"min_hits": "3"})
    assert tracks.tracks.tolist() == [1, 1, 1, -1, -1, -1]
    assert tracks.rows["reason"][3:5].to_list() == [
        "its track was seen in 1 frame(s); min_hits is 3",
        "its score 0.25 is below min_score 0.5",
    ]
    assert live.track(detections, "sort", {"min_hits": 3}, backfill=False).tracks[0] == -1


def test_low_scores_throughout_give_a_hint():
    with pytest.warns(PhenomotWarning, match=r"rejected 20 of 20 rows.*0\.2.*0\.7"):
        tracks = live.track(walkers(scores=[0.2] * 20), "bytetrack")
    assert "below new_score 0.7" in tracks.rows["reason"][0]
    assert live.track(walkers(scores=[0.2] * 20), "live-auto").tracks.tolist() == [1, 2] * 10


@pytest.mark.parametrize("method", live.METHODS)
def test_an_empty_table(method):
    assert len(live.track(Detections.from_xywh([], []), method, population=2)) == 0


def test_points():
    points = Detections.from_points(walkers().frames, walkers().centres)
    for method in ("centroid", "live-auto"):
        assert live.track(points, method).tracks.tolist() == [1, 2] * 10
    with pytest.raises(InputError, match="these are points"):
        live.track(points, "iou")


@pytest.mark.parametrize("method", SOME)
def test_review_edits_are_obeyed(method):
    def tracks(**hints):
        return live.track(walkers(), method, hints=Hints(**hints)).tracks

    swapped = tracks(joined=np.array([[8, 11], [9, 10]]))
    assert swapped[8] == swapped[11] == 1 and swapped[9] == swapped[10] == 2
    split = tracks(parted=np.array([[2, 12]]), joined=np.array([[10, 12]]))
    assert split[2] != split[12] == split[10] > 0
    assert tracks(rejected=np.array([None] * 19 + ["a stone"]))[19] == -1
    weak = walkers(scores=[1.0] * 19 + [0.01])
    assert live.track(weak, method, hints=Hints(kept=np.arange(20) == 19)).tracks[19] == 2


@pytest.mark.parametrize("method", SOME)
def test_regions_and_top_speed_are_obeyed(method):
    detections = walkers()

    def count(detections, **hints):
        return live.track(detections, method, {"min_hits": 1}, hints=Hints(**hints)).track_count

    assert count(detections, group=(detections.frames > 4) * 1) == 4
    assert (count(detections, top_speed=2.0), count(detections, top_speed=1.9)) == (2, 20)
    gap = detections.filter(detections.frames != 5)
    assert (count(gap, exits=gap.frames == 3), count(gap, exits=gap.frames == 4)) == (2, 4)


@pytest.mark.parametrize("method", SOME)
def test_a_population_is_never_exceeded(method):
    detections = walkers(300)
    detections = detections.filter(
        (detections.frames < 10) | (detections.frames > 280) | (np.arange(600) % 2 == 0)
    )
    tracks = live.track(detections, method, population=2)
    assert tracks.tracks[-2:].tolist() == [1, 2] and tracks.rows["_forced"].sum() == 1
    alone = live.track(detections, method, population=1)
    assert alone.track_count == 1 and "population of 1" in alone.rows["reason"][1]
    parted = Hints(parted=np.array([[1, len(detections) - 1]]))
    assert live.track(detections, method, population=2, hints=parted).tracks[[1, -1]].tolist() == [
        -1,
        2,
    ]


def test_a_cue_sees_the_columns_of_the_table():
    def same_class(tracks, detections):
        return np.where(tracks.data["class"][:, None] == detections.data["class"], 0, np.inf)

    detections = walkers(classes=["green"] * 10 + ["red"] * 10)
    assert live.track(detections, "iou", cues=[same_class]).track_count == 4
    with pytest.raises(InputError, match=r"returned shape \(\)"):
        live.track(detections, "iou", cues=[lambda tracks, detections: 0])


@pytest.mark.parametrize(
    ("method", "suite", "least"),
    [
        ("sort", "bees", 78),
        ("bytetrack", "people", 53),
        ("ocsort", "people", 51),
        ("live-auto", "fish-tank", 69),
        ("live-auto", "grape-rows", 90),
    ],
)
@pytest.mark.filterwarnings("ignore::phenomot.PhenomotWarning")
def test_scores_do_not_drop(method, suite, least):
    folders = sorted(shared(f"bench/{suite}").iterdir())
    tracks = [live.track(read(folder), method, backfill=False) for folder in folders]
    assert least < evaluate([read(folder, truth=True) for folder in folders], tracks).HOTA


def test_a_head_count_bridges_a_long_absence_among_many_broken_tracks():
    frames = np.arange(2400)
    blinking, absent = frames[frames % 6 < 2], frames[(frames < 10) | (frames > 2390)]
    places = np.repeat([0, 500], [len(blinking), len(absent)])
    boxes = np.column_stack([places, places, np.full((len(places), 2), 20)])
    clock = Clock(frames)
    detections = Detections.from_xywh(np.append(blinking, absent), boxes, clock=clock)
    assert live.track(detections, "iou").track_count > 400
    tracks = live.track(detections, "iou", population=2).tracks
    assert set(zip(places, tracks, strict=True)) == {(0, 1), (500, 2)}
