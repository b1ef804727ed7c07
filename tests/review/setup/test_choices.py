"""The set-up's files: what is written, what is refused, and what is never overwritten."""

import base64

import pytest
from hypothesis import given
from hypothesis import strategies as st

from phenomot.corrections.log import ConflictError
from phenomot.errors import InputError
from phenomot.experiment.config import compose
from phenomot.review.setup.choices import Choices, Mark, Options, SetupFolder
from tests.review.scenes import Server, files
from tests.review.setup.visitor import write_tray


@pytest.fixture(scope="module")
def tray(tmp_path_factory):
    return write_tray(tmp_path_factory.mktemp("photos") / "tray")


@pytest.fixture
def setup(tray, tmp_path):
    return SetupFolder(tray, tmp_path / "out", {})


def choose(setup, **choices):
    setup.write(setup.read().revision, Choices(**choices))


def mark(**changes):
    return Mark(**{"sequence": "tray", "frame": 1, "cx": 70, "cy": 70} | changes)


_TENTHS = st.integers(1, 3000).map(lambda number: number / 10)
_MARKS = st.builds(
    lambda size, **rest: mark(width=size, height=size, **rest),
    size=st.just(0) | _TENTHS,
    cx=_TENTHS,
    cy=_TENTHS,
    file=st.sampled_from([None, "2025-05-01.png"]),
    name=st.sampled_from([None, "ripe", "007", "mûr, très", "=1+1", "-x", "background"]),
)


@given(st.lists(_MARKS, max_size=4))
def test_clicks_come_back_as_they_were_made(setup, marks):
    choose(setup, marks=[mark(), *marks])
    assert setup.read().choices.marks == (mark(), *marks)


def test_settings_and_comments_that_were_added_by_hand_are_kept(setup):
    seen = setup.read().revision
    with setup.path.open("a") as file:
        file.write('time-bin = "1h"  # as last year\nmarker-mm = 20\n')
    with pytest.raises(ConflictError):
        setup.write(seen, Choices(options=Options(subject="plants")))
    choose(setup, options=Options(subject="leaves", mm_per_pixel=0.5))
    settings = compose([], setup.path, {}).settings
    assert (settings.time_bin, settings.marker_mm, settings.mm_per_pixel) == ("1h", None, 0.5)
    assert "# as last year" in setup.path.read_text()


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({"options": Options(frames="9:2")}, "not a span"),
        ({"options": Options(subject="cars")}, "cars"),
        ({"options": Options(population=0)}, "above zero"),
        ({"options": Options(scale_points="1,1,1,1,5")}, "two that differ"),
        ({"marks": [mark(name="background")]}, "Add a right one first"),
        ({"marks": [mark(frame=None)]}, "names no frame"),
        ({"regions": [{"kind": "pot", "name": "a", "box": [0, 0, 9, 9]}] * 2}, "two regions"),
    ],
)
def test_a_choice_that_a_run_would_refuse_changes_nothing(setup, choices, message):
    choose(setup, marks=[mark(cx=5)], regions=[{"kind": "zone", "circle": [9, 9, 5]}])
    before = files(setup.out)
    with pytest.raises(InputError, match=message):
        choose(setup, **choices)
    assert files(setup.out) == before


def test_a_set_up_follows_its_footage_when_that_moves_and_serves_no_other(tray, tmp_path):
    first = write_tray(tmp_path / "tray")
    choose(SetupFolder(first, tmp_path / "out", {}), marks=[mark()])
    with pytest.raises(InputError, match="is set up for"):
        SetupFolder(tray, tmp_path / "out", {})
    moved = SetupFolder(first.rename(tmp_path / "moved"), tmp_path / "out", {})
    assert moved.read().choices.marks == (mark(sequence="moved"),)
    assert compose([], moved.path, {}).inputs == [tmp_path / "moved"]


def test_the_users_own_files_are_never_taken_for_a_set_up(tray, tmp_path):
    (tmp_path / "setup").mkdir()
    (tmp_path / "setup/settings.toml").write_text("fps = 3\n")
    with pytest.raises(InputError, match="not written by phenomot review"):
        SetupFolder(tray, tmp_path, {})
    assert files(tmp_path) == {"setup/settings.toml": b"fps = 3\n"}


def test_a_recording_named_like_the_set_up_gets_another_folder(tmp_path):
    setup = SetupFolder(write_tray(tmp_path / "lab/setup"), tmp_path / "out", {})
    assert list(setup.recordings) == ["lab-setup"]


def test_results_may_lie_among_the_footage(tmp_path):
    photos = write_tray(tmp_path / "tray")
    choose(SetupFolder(photos, photos / "out", {}), marks=[mark()])
    assert list(SetupFolder(photos, photos / "out", {}).recordings) == ["tray"]


def test_the_command_says_what_to_do_with_the_wrong_input(cli, tray, tmp_path):
    (tmp_path / "a.csv").write_text("frame,x,y,width,height\n1,5,5,9,9\n")
    assert "add -o OUT" in cli("review", tray).err
    assert "phenomot track first" in cli("review", tmp_path / "a.csv", "-o", tmp_path / "out").err
    assert "no such file" in cli("review", tmp_path / "none.mp4", "-o", tmp_path / "out").err


@pytest.fixture(scope="module")
def server(tray):
    (tray.parent / "private.csv").write_text("secret\n1\n")
    with Server(tray, "-o", tray.parent / "out") as server:
        yield server


def state_of(server):
    return server.request("/setup/api/state")[1]


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "elsewhere.example"},
        {"Origin": "http://elsewhere.example"},
        {"Sec-Fetch-Site": "cross-site"},
    ],
)
def test_another_page_can_neither_see_the_footage_nor_start_a_run(server, headers):
    revision = state_of(server)["revision"]
    for path in ("picture?name=tray&step=0", "state", "report"):
        assert server.request(f"/setup/api/{path}", headers=headers)[0] == 403
    assert server.request("/setup/api/run", {"revision": revision}, headers)[0] == 403
    assert not server.request("/setup/api/results")[1]["running"]


def test_the_server_listens_on_the_loopback_address_alone(server):
    psutil = pytest.importorskip("psutil")
    sockets = psutil.Process(server.process.pid).net_connections()
    assert [one.laddr.ip for one in sockets if one.status == "LISTEN"] == ["127.0.0.1"]


def test_no_request_can_name_a_file_outside_the_footage_and_the_results(server, tray):
    private, tables = tray.parent / "private.csv", tray.parent / "out/tables"
    tables.mkdir()
    (tables / "linked.csv").symlink_to(private)
    for path in ("../private.csv", private, "tables/../../private.csv", "tables/linked.csv"):
        assert server.request(f"/setup/api/file?path={path}")[0] == 400
    assert b"linked.csv" not in server.request("/setup/api/tables")[1]
    for request in ("picture?step=0&", "found?step=0&", "footage?", "pulse?", "suggestions?"):
        assert "has no recording" in server.request(f"/setup/api/{request}name=../tray")[1]["error"]

    revision = state_of(server)["revision"]
    choices = {"options": {"samples": str(private)}}
    assert server.request("/setup/api/choose", {"revision": revision, "choices": choices})[0] == 400
    sheet = base64.b64encode(b"sequence,genotype\ntray,wt\n").decode()
    given = {"revision": revision, "name": "../../private.csv", "content": sheet}
    assert server.request("/setup/api/sheet", given)[1]["sheet"] == "samples.csv"
    assert private.read_text() == "secret\n1\n"


def test_the_set_up_cannot_change_under_a_run(server):
    state = state_of(server)
    given = {"revision": state["revision"], "choices": state["choices"]}
    assert server.request("/setup/api/run", {"revision": state["revision"]})[1]["running"]
    assert server.request("/setup/api/choose", given)[0] == 409
    assert server.request("/setup/api/cancel", {})[1]["cancelled"]
    assert server.request("/setup/api/choose", given)[0] == 200
