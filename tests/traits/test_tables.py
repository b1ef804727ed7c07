import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from phenomot.data import Detections
from phenomot.errors import InputError
from phenomot.simulate import rosette
from phenomot.traits import (
    SUBJECTS,
    Region,
    Regions,
    column,
    describe,
    measure,
    read_table,
    summarise,
)
from tests.traits.tracks import line, walkers

EVERYWHERE = Regions(
    [
        Region.box("=pot", "pot", 0, 0, 50, 50),
        Region.circle("middle", "zone", 30, 30, 20),
        Region("gate", "line", np.array([[30.0, 0], [30, 99]])),
    ]
)
ROWS = st.lists(
    st.tuples(
        st.integers(0, 12), st.integers(-1, 3), st.floats(0, 60), st.sampled_from([0, 5, 9, np.nan])
    ),
    unique_by=lambda row: row[:2],
    max_size=30,
)


@pytest.mark.filterwarnings("ignore::phenomot.errors.PhenomotWarning")
@pytest.mark.parametrize("subject", SUBJECTS)
@pytest.mark.parametrize("points", [False, True])
@settings(max_examples=15)
@given(rows=ROWS, regions=st.sampled_from([None, EVERYWHERE]))
def test_any_table_is_measured_whatever_its_order(subject, points, rows, regions):
    def measured(rows):
        frames, ids, x, size = np.array(rows).reshape(-1, 4).T
        make = Detections.from_points if points else Detections.from_xywh
        table = make(frames, np.c_[x, x, size, size][:, : 2 if points else 4], tracks=ids)
        return table, measure(table, subject, regions=regions, time_bin="3frames")

    table, traits = measured(rows)
    assert len(traits.observations) + traits.sequence["rejected_rows"][0] == len(rows)
    assert len(traits.objects) == table.filter(table.usable).track_count
    assert "sample" not in traits.dictionary()["trait"]
    assert traits.long()["value"].is_finite().all()
    assert measured(rows[::-1])[1].objects.equals(traits.objects)


def test_units_are_in_the_names():
    table = walkers(line((0, 0), (3, 4), 5))
    assert measure(table).objects["mean_speed_px_per_frame"][0] == 5
    timed = table.with_clock(table.clock.with_interval(0.5)).with_facts(mm_per_pixel=0.1)
    objects = measure(timed).objects
    assert objects[column(objects, "mean_speed")].to_frame().to_dicts() == [
        {"mean_speed_mm_per_s": 1}
    ]
    assert not [name for name in objects.columns if "px" in name]
    units = {
        "growth_rate_mm2_per_day": "mm²/day",
        "leaf_rate_per_day": "1/day",
        "frames": "",
        "mm_per_pixel": "",
    }
    assert {name: describe(name).unit for name in units} == units


def test_frames_keep_their_own_numbers():
    stamps = 1_700_000_000_000_000_001 + np.array([0, 10**9, 5 * 10**9])
    table = Detections.from_xywh(stamps, [(0, 0, 5, 5)] * 3, tracks=[7] * 3)
    assert measure(table).observations["frame"].to_list() == stamps.tolist()


def test_tables_come_back_from_disk_as_they_were(tmp_path):
    traits = measure(rosette(frames=8, pot_size=96).truth, "leaves", regions=EVERYWHERE)
    traits.write(tmp_path)
    assert "'=pot" in (tmp_path / "objects.csv").read_text()
    for name, table in traits.tables.items():
        again = read_table(tmp_path, name)
        assert again.cast(table.schema).equals(table)
    assert read_table(tmp_path, "bouts") is None


def test_an_experiment_keeps_sequences_of_different_units_apart(tmp_path):
    table = walkers(line((0, 0), (3, 4), 5))
    for name, one in (("a", table), ("b", table.with_facts(mm_per_pixel=2))):
        measure(one).write(tmp_path / name)
    tables = summarise({name: tmp_path / name for name in "ab"})
    paths = tables["traits"].filter(pl.col("trait").str.starts_with("path_length"))
    assert paths.select("sequence", "value", "unit").sort("sequence").rows() == [
        ("a", 20, "px"),
        ("b", 40, "mm"),
    ]
    explained = set(tables["dictionary"].select("table", "column").rows())
    assert {
        ("observations", "cx_mm"),
        ("objects", "path_length_px"),
        ("traits", "value"),
    } <= explained


def test_a_sequence_without_objects_shifts_no_rows_to_its_neighbours(tmp_path):
    table = walkers([(5, 5)], [(50, 5)])
    for name, ids in (("a", [1]), ("b", []), ("c", [1, 2])):
        measure(table.filter(pl.col("track").is_in(ids))).write(tmp_path / name)
    tables = summarise({name: tmp_path / name for name in "abc"})
    assert tables["objects"]["sequence"].to_list() == ["a", "c", "c"]
    assert tables["sequences"]["count"].to_list() == [1, 0, 2]


def test_bad_input_is_named():
    with pytest.raises(InputError, match=r"Unknown subject 'leaf'\. Choose from: general, leaves"):
        measure(walkers([(5, 5)]), "leaf")
    with pytest.raises(InputError, match="track 1 is in frame 3 twice"):
        measure(Detections.from_xywh([3, 3], [(0, 0, 5, 5)] * 2, tracks=[1, 1]))
