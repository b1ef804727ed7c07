import json

import numpy as np
import pytest

import phenomot
from phenomot.errors import InputError
from phenomot.traits import Region, parse_regions, read_regions, write_regions
from tests.traits.tracks import line, walkers

UNSEEN = [(np.nan, np.nan)]


def regions(*entries, **more):
    return parse_regions({"regions": list(entries), **more}, "regions.json")


def tracked(found, given):
    return phenomot.track(found, hints=given.hints(found))


def test_no_track_goes_from_one_pot_to_the_next():
    found = walkers(line((60, 50), (4, 0), 20))
    assert phenomot.track(found).track_count == 1
    pots = regions({"kind": "pot", "box": [0, 0, 198, 100], "grid": [2, 1]})
    assert tracked(found, pots).track_count == 2


def test_what_comes_out_of_an_exit_is_not_what_went_in():
    found = walkers([*line((80, 50), (2, 0), 10), *UNSEEN * 3, *line((106, 50), (2, 0), 10)])
    assert phenomot.track(found).track_count == 1
    assert tracked(found, regions({"kind": "exit", "circle": [102, 50, 7]})).track_count == 2


def test_ignored_rows_are_rejected_with_the_regions_name():
    found = walkers([(20, 20)] * 5, [(90, 20)] * 5)
    label = {"name": "label", "kind": "ignore", "polygon": [[0, 0], [60, 0], [0, 60]]}
    reasons = tracked(found, regions(label)).rows["reason"].to_list()
    assert reasons == ["it lies in the ignored region 'label'"] * 5 + [None] * 5


def test_a_point_outside_every_pot_belongs_to_the_nearest():
    pots = regions(
        {"kind": "pot", "circle": [0, 0, 10]}, {"kind": "pot", "box": [40, -30, 200, 60]}
    )
    assert pots.hints(walkers([(24, 0)], [(26, 0)], [(5, 5)])).group.tolist() == [0, 1, 0]


def test_a_hollow_in_a_polygon_is_outside():
    bay = Region(
        "u", "zone", np.array([[0.0, 0], [9, 0], [9, 9], [6, 9], [6, 3], [3, 3], [3, 9], [0, 9]])
    )
    points = np.array([[1, 8], [4.5, 8], [4.5, 1], [np.nan, 1]])
    assert bay.contains(points).tolist() == [True, False, True, False]


def test_regions_follow_the_frame_size_and_their_sequences():
    given = regions(
        {"kind": "zone", "box": [10, 10, 20, 20]},
        {"kind": "exit", "circle": [5, 5, 5], "sequences": ["other"]},
        size=[100, 50],
    )
    (zone,) = given.of(walkers([(5, 5)]).with_facts(name="one", size=(200, 100)))
    assert zone.outline.max() == 60
    with pytest.raises(InputError, match="100x50, but one has 100x100"):
        given.of(walkers([(5, 5)]).with_facts(name="one", size=(100, 100)))


def test_a_file_comes_back_as_it_was_written(tmp_path):
    given = regions(
        {"kind": "arena", "box": [0, 0, 90, 60], "grid": [3, 2]},
        {"name": "Töpfchen", "kind": "pot", "circle": [5, 6, 7], "sequences": ["a"]},
        {"kind": "line", "line": [[1, 2], [3, 4]]},
    )
    write_regions(given, tmp_path / "r.json")
    again = read_regions(tmp_path / "r.json")
    assert [r.name for r in again.regions] == [
        "A1",
        "A2",
        "A3",
        "B1",
        "B2",
        "B3",
        "Töpfchen",
        "line1",
    ]
    for one, other in zip(given.regions, again.regions, strict=True):
        assert one.outline == pytest.approx(other.outline)
        assert (one.kind, one.is_round, one.sequences) == (
            other.kind,
            other.is_round,
            other.sequences,
        )


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("{", "not JSON"),
        ({"format_version": 3, "new": 1}, "Upgrade phenomot"),
        ({"regions": [{"kind": "pott", "box": [0, 0, 1, 1]}]}, "region 1, kind: .*'pot', 'arena'"),
        ({"regions": [{"kind": "pot"}]}, "region 1: give exactly one of"),
        ({"regions": [{"kind": "pot", "circle": [1, 1, 0]}]}, "region 1, circle: .*greater than 0"),
        (
            {"regions": [{"name": "a", "kind": "pot", "circle": [1, 1, 1]}] * 2},
            "two regions are named",
        ),
    ],
)
def test_a_bad_file_is_refused_with_its_place(tmp_path, content, words):
    path = tmp_path / "r.json"
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    with pytest.raises(InputError, match=rf"r\.json: .*{words}"):
        read_regions(path)
