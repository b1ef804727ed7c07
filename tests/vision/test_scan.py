import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

import phenomot
from phenomot import simulate, vision
from phenomot.cli.app import app
from phenomot.errors import InputError, PhenomotWarning
from tests.vision.frames import photographed, write_photos


@pytest.fixture(scope="module")
def scene():
    return simulate.rosette(frames=7, interval=3 * 86400, pot_size=200)


@pytest.fixture
def photos(scene, tmp_path):
    return write_photos(tmp_path / "pot", map(scene.draw, range(6)))


def test_tomorrows_photo_alone_goes_through_the_detector(scene, photos, tmp_path):
    cache = tmp_path / "cache"
    first = vision.detect(photos, cache=cache)
    again = vision.detect(photos, cache=cache)
    assert (first.notes["work"], again.notes["work"]) == ({"read": 6, "detected": 6}, {})
    assert again.found.rows.equals(first.found.rows)
    write_photos(photos, [scene.draw(6)], ["0007.png"])
    grown = vision.detect(photos, cache=cache)
    assert grown.notes["work"] == {"read": 1, "detected": 1}
    assert grown.found.rows.equals(vision.detect(photos).found.rows)


def test_a_replaced_photo_is_looked_at_again(scene, photos, tmp_path):
    vision.detect(photos, cache=tmp_path / "cache")
    write_photos(photos, [scene.draw(6)], ["0003.png"])
    seen = vision.detect(photos, cache=tmp_path / "cache")
    assert seen.notes["work"]["detected"] == 1
    assert seen.found.rows.equals(vision.detect(photos).found.rows)


def test_a_damaged_cache_is_made_again(photos, tmp_path):
    first = vision.detect(photos, cache=tmp_path / "cache")
    for file in (tmp_path / "cache").iterdir():
        file.write_bytes(file.read_bytes()[:5000])
    assert vision.detect(photos, cache=tmp_path / "cache").found.rows.equals(first.found.rows)


def test_results_are_the_same_on_any_number_of_threads(photos):
    one, three = (vision.detect(photos, threads=n) for n in (1, 3))
    assert one.found.rows.equals(three.found.rows)
    assert np.array_equal(one.hints.camera, three.hints.camera, equal_nan=True)


def test_a_corrupt_photo_is_named_and_costs_only_its_own_frame(photos):
    (photos / "0003.png").write_bytes(b"not a photo")
    with pytest.warns(PhenomotWarning, match="0003.png"):
        seen = vision.detect(photos)
    assert set(seen.found.frames) == {1, 2, 4, 5, 6}
    assert seen.notes["skipped_frames"] == [3]


def test_given_rows_come_back_untouched_and_in_their_order(scene, tmp_path):
    found = photographed(scene, tmp_path)
    rows = found.rows.sample(fraction=1, shuffle=True, seed=0).with_row_index("mine")
    rows = rows.select(pl.exclude("mine"), "mine").with_columns(
        width=pl.when(pl.col("mine") == 0).then(np.nan).otherwise("width"),
        x=pl.when(pl.col("mine") == 1).then(-500.0).otherwise("x"),
    )
    seen = vision.look(found.with_rows(rows))
    assert seen.found.rows.drop("_embedding").equals(rows)
    lengths = np.linalg.norm(seen.found.embeddings, axis=1)
    assert np.isnan(lengths[:2]).all() and lengths[2:] == pytest.approx(1, abs=1e-4)


def test_frames_that_are_not_the_rows_own_are_not_used(scene, tmp_path):
    found = photographed(scene, tmp_path).with_facts(size=(1920, 1080))
    with pytest.warns(PhenomotWarning, match="not 1920x1080.*without it"):
        assert vision.look(found).hints is None


def test_detect_saves_detections_and_replaces_nothing_unasked(photos, tmp_path):
    words = ["detect", str(photos), "-o", str(tmp_path / "found")]
    result = CliRunner().invoke(app, words)
    saved = phenomot.read(tmp_path / "found" / "pot.parquet")
    assert f"{len(saved)} detections in 6 frames" in result.output
    assert "leaf segmenter" in result.output
    assert saved.rows["mask"].equals(vision.detect(photos).found.rows["mask"])
    error = CliRunner().invoke(app, words).exception
    assert isinstance(error, InputError) and "--overwrite" in str(error)
