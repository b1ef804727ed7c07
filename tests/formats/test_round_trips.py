"""A round trip through each format keeps all that the format can hold."""

import itertools

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from phenomot import formats
from phenomot.data import Clock, Detections, Facts, masks
from phenomot.formats.options import WRITABLE
from phenomot.formats.registry import FORMATS

BOX = ["x", "y", "width", "height"]
HOLDS = {
    "csv": [*BOX, "track", "score", "class", "note", "time"],
    "tsv": [*BOX, "track", "score", "class", "note", "time"],
    "parquet": [*BOX, "track", "score", "class", "note", "time"],
    "coco": [*BOX, "track", "score", "class", "note", "time"],
    "youtube-vis": [*BOX, "track", "score", "class", "time"],
    "cvat": [*BOX, "track", "score", "class", "note"],
    "cvat-boxes": [*BOX, "track", "score", "class", "note"],
    "via": [*BOX, "track", "score", "class"],
    "yolo-tracks": [*BOX, "track", "score", "class"],
    "yolo": [*BOX, "class"],
    "mot": [*BOX, "track", "score"],
    "mot-gt": [*BOX, "track"],
}
WITH_MASKS = ["csv", "parquet", "coco", "youtube-vis", "cvat", "yolo-tracks", "mots", "labels"]
TEXT = st.text("ab7é葉<>&\"',;=/\\", min_size=1, max_size=6)
COUNTER = itertools.count()
quick = settings(max_examples=15)


@st.composite
def clocks(draw):
    first, step = draw(st.sampled_from([(0, 1), (1, 1), (7, 1), (1_600_000_000_000_000, 66_667)]))
    count = draw(st.integers(1, 5))
    return Clock(first + step * np.arange(count), np.arange(count) * 0.25)


@st.composite
def box_tables(draw):
    clock = draw(clocks())
    ids = st.sampled_from([0, 1, 2, 300, 70_000])
    keys = sorted(draw(st.sets(st.tuples(st.sampled_from(clock.frames.tolist()), ids), min_size=1)))
    labels = {track: draw(TEXT) for _, track in keys}
    hundredths = st.integers(150, 30_000).map(lambda value: value / 100)
    rows = [
        {"frame": frame, "track": track, "class": labels[track], "note": draw(TEXT)}
        | {name: draw(hundredths) for name in BOX}
        | {"score": draw(st.integers(1, 1000)) / 1000}
        for frame, track in keys
    ]
    return Detections.from_rows(pl.DataFrame(rows), clock, Facts("pot", (640, 607)))


@st.composite
def mask_tables(draw):
    """Masks of any shape, with holes and several parts."""
    clock = draw(clocks())
    ids = draw(st.sampled_from([[0, 1, 2], [5, 300, 7], [1, 70_000, 3]]))
    images = draw(arrays(np.int8, (len(clock), 6, 7), elements=st.integers(0, 3)).filter(np.any))
    found = [
        (frame, track, masks.encode(image == value))
        for frame, image in zip(clock.frames, images, strict=True)
        for value, track in enumerate(ids, 1)
        if (image == value).any()
    ]
    frames, tracks, outlines = zip(*found, strict=True)
    return Detections.from_xywh(
        frames, masks.boxes(outlines), tracks=tracks, masks=outlines, clock=clock
    )


def through(table, name, folder):
    path = folder / f"{next(COUNTER)}" / f"out{FORMATS[name].suffix or ''}"
    formats.write(table, path, name)
    return formats.read(path)


def assert_same(table, back, columns):
    columns = ["frame", *columns]
    assert (
        back.rows.select(columns).sort(columns).rows()
        == table.rows.select(columns).sort(columns).rows()
    )


@pytest.mark.parametrize("name", HOLDS)
@quick
@given(table=box_tables())
def test_boxes_come_back(tmp_path, name, table):
    assert_same(table, through(table, name, tmp_path), HOLDS[name])


@pytest.mark.parametrize("name", WITH_MASKS)
@quick
@given(table=mask_tables())
def test_masks_come_back_to_the_pixel(tmp_path, name, table):
    assert_same(table, through(table, name, tmp_path), [*BOX, "track", "mask"])


@pytest.mark.parametrize("name", ["csv", "parquet", "mot", "cvat"])
def test_points_come_back_as_points(tmp_path, name):
    table = Detections.from_points([1, 2], [[1.5, 2], [3, 4]], tracks=[4, 4])
    back = through(table.with_facts(size=(9, 9)), name, tmp_path)
    assert back.geometry == "points"
    assert_same(table, back, [*BOX, "track", "class"])


@pytest.mark.parametrize("name", ["coco", "youtube-vis", "cvat", "yolo", "via"])
def test_no_class_stays_no_class(tmp_path, name):
    table = Detections.from_xywh([1], [[1, 2, 3, 4]], tracks=[1], facts=Facts(size=(9, 9)))
    assert_same(
        table, through(table, name, tmp_path), ["class", "score"][: 1 + (name != "youtube-vis")]
    )


@pytest.mark.parametrize("name", WRITABLE)
def test_an_empty_table_can_be_written_and_read(tmp_path, name):
    empty = Detections.from_xywh([], [], clock=Clock(np.arange(1, 3)), facts=Facts(size=(9, 9)))
    assert len(through(empty, name, tmp_path)) == 0


@quick
@given(table=box_tables())
def test_napari_gets_centres_by_track_with_y_first(tmp_path, table):
    formats.write(table, tmp_path / "points.csv", "napari")
    # napari opens a CSV file as points if it has columns of these names.
    assert (tmp_path / "points.csv").read_text().startswith("index,axis-0,axis-1,axis-2,track_id")
    back = formats.read(tmp_path / "points.csv")
    ordered = table.with_rows(table.rows.sort("track", "frame"))
    assert np.array_equal(back.centres, ordered.centres)
    data = formats.to_napari(table)["data"]
    assert np.array_equal(
        data, np.column_stack([ordered.tracks, back.frames, ordered.centres[:, ::-1]])
    )


@quick
@given(table=box_tables())
def test_data_frames_come_back(table):
    assert_same(table, formats.read(formats.to_pandas(table)), HOLDS["csv"])
    assert_same(table, formats.read(table.rows.lazy()), HOLDS["csv"])


@quick
@given(boxes=box_tables(), outlines=mask_tables())
def test_supervision_detections_come_back(boxes, outlines):
    assert_same(boxes, formats.read(formats.to_supervision(boxes)), HOLDS["cvat"])
    assert_same(outlines, formats.read(formats.to_supervision(outlines)), [*BOX, "track", "mask"])


@pytest.mark.parametrize("name", ["parquet", "coco", "youtube-vis", "cvat"])
def test_the_file_of_each_frame_comes_back(tmp_path, name):
    clock = Clock(np.array([2, 4]), names=("é 1.png", "é 2.png"))
    table = Detections.from_xywh(
        [4], [[1, 2, 3, 4]], tracks=[1], clock=clock, facts=Facts(size=(9, 9))
    )
    back = through(table, name, tmp_path)
    assert (back.frames.tolist(), back.clock.names) == ([4], clock.names)


def test_the_help_lists_every_writer():
    assert list(WRITABLE) == sorted(name for name, one in FORMATS.items() if one.write)
