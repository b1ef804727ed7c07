"""The measuring set-up travels with the tracks, and has one scale."""

from dataclasses import replace

import numpy as np
import pytest

import phenomot
from phenomot import traits
from phenomot.corrections import actions
from phenomot.data.facts import perspective_of
from phenomot.experiment.edits import Review, places
from tests.experiment.scenes import walkers

SLANTED = traits.Scale(np.array([[0.5, 0, 0], [0, 0.5, 0], [0.001, 0, 1]]), 0.5)
ZONE = {"kind": "zone", "name": "left", "box": [0, 0, 130, 200]}


def paths(measured):
    return measured.objects["path_length_mm"].to_list()


def paths_at(tracks, scale):
    return pytest.approx(paths(traits.measure(tracks, "animals", scale=scale)), rel=1e-3)


def slanted():
    table = walkers().with_facts(mm_per_pixel=0.5)
    return table.with_setup(perspective=perspective_of(SLANTED.matrix, 0.5))


def test_the_setup_outlives_a_file_and_is_shown_in_the_findings(tmp_path):
    tracks = phenomot.track(slanted(), subject="animals", active_speed=2)
    phenomot.write(tracks, tmp_path / "tracks.parquet")
    back = phenomot.read(tmp_path / "tracks.parquet")
    assert back.facts.setup == tracks.setup
    assert (back.setup.subject, back.setup.active_speed) == ("animals", "2.0mm/frame")
    assert paths(phenomot.measure(back)) == paths_at(tracks, SLANTED)
    assert back.found["measuring"]["subject"] == "animals"
    assert np.allclose(back.found["measuring"]["scale"]["matrix"], SLANTED.matrix)


def test_there_is_one_scale():
    tracks = phenomot.track(slanted(), subject="animals")
    doubled = phenomot.measure(tracks.with_facts(mm_per_pixel=1.0))
    assert paths(doubled) == pytest.approx(2 * np.array(paths(phenomot.measure(tracks))), rel=1e-3)
    assert "path_length_px" in phenomot.measure(tracks.with_facts(mm_per_pixel=None)).objects


def test_tracking_again_forgets_the_earlier_choices_but_not_the_scale():
    again = phenomot.track(phenomot.track(slanted(), subject="animals", active_speed=2))
    assert (again.setup, again.facts.mm_per_pixel) == (slanted().setup, 0.5)


def test_a_drawn_scale_replaces_the_perspective_and_other_edits_keep_it(tmp_path):
    phenomot.write(slanted(), source := tmp_path / "tray.parquet")
    (result,) = phenomot.run(source, out := tmp_path / "out", subject="animals").results
    session = Review(out).session("tray")
    session.edit(actions.split, track=1, step=5)
    session.save()
    assert paths(result.measure()) == paths_at(result.tracks(), SLANTED)
    session.edit(places.set_scale, line=(0, 0, 30, 40), mm=25)  # the very number that it had
    session.edit(places.set_regions, regions=[ZONE])
    for step in (session.save, session.solve):
        step()
        tracks = result.tracks()
        assert paths(result.measure()) == paths_at(tracks, traits.Scale.uniform(0.5))
        assert tracks.found["measuring"]["regions"] == tracks.setup.regions
        assert tracks.setup.regions["regions"] == [ZONE]


@pytest.mark.parametrize(("drawn", "scale"), [(0.5, SLANTED), (2.0, traits.Scale.uniform(2.0))])
def test_a_table_of_the_first_release_is_measured_as_it_was(drawn, scale):
    stored = {"format_version": 1, "matrix": SLANTED.matrix.tolist(), "mm_per_pixel": 0.5}
    found = {
        "measuring": {"subject": "animals", "regions": {"regions": []}, "scale": stored},
        "edits": {"regions": {"regions": [ZONE]}},
    }
    tracks = replace(walkers(), found=found).with_facts(mm_per_pixel=drawn)
    measured = phenomot.measure(tracks)
    assert paths(measured) == paths_at(tracks, scale)
    assert measured.tables["zones"]["zone"].unique().to_list() == ["left"]
