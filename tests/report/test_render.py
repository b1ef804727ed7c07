import itertools

import av
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import phenomot
from phenomot import Clock, Detections, Facts, InputError, PhenomotWarning
from phenomot.data import masks
from phenomot.drawing import tags
from phenomot.drawing.colours import track_rgb
from phenomot.drawing.overlay import GROUND, Overlay, Viewport, view_of
from phenomot.report import movies, render
from tests.experiment.scenes import experiment, walkers

SIZE = (320, 240)
SECONDS = np.array([0, 0.033, 0.066, 0.5])


def mover(seconds=SECONDS, **facts):
    """Track 3 is a box of 40 px that moves 50 px to the right in each frame."""
    frames = np.arange(1, 5)
    boxes = [(50 * frame, 100, 40, 40) for frame in frames]
    clock, facts = Clock(frames, seconds), Facts(size=SIZE, **facts)
    return Detections.from_xywh(frames, boxes, tracks=[3] * 4, clock=clock, facts=facts)


def drawn(tracks, index=0, **options):
    return Overlay(tracks, Viewport(SIZE, 1.0), **options).draw(index).astype(int)


def test_oblong_pixels_are_stretched_with_what_is_drawn_on_them():
    tracks, frame = mover().with_setup(pixel_aspect=2.0), np.zeros((*SIZE[::-1], 3), np.uint8)
    frame[105:135, 55:85] = 255
    view = view_of(tracks, None, 640, (0, 0))
    picture = Overlay(tracks, view, labels="none").draw(0, frame)
    assert view.size == (640, 240) and picture[120, 112:168].min() == 255
    assert tuple(picture[120, 100]) == tuple(picture[120, 180]) == track_rgb(3)


def decoded(path):
    with av.open(path) as movie:
        return [(f.time, f.to_ndarray(format="rgb24").astype(int)) for f in movie.decode(video=0)]


def near(pixels, colour, slack=0):
    return np.abs(np.asarray(pixels, int) - colour).max(axis=-1) <= slack


@pytest.fixture
def video(tmp_path):
    """Four frames at uneven times, whose grey level is 50 times their number."""
    pictures = (np.full((*SIZE[::-1], 3), 50 * frame, np.uint8) for frame in range(1, 5))
    movies.write_mp4(tmp_path / "clip.mp4", pictures, np.append(SECONDS, 0.533), SIZE)
    return tmp_path / "clip.mp4"


def test_each_box_lies_on_its_own_frame_at_its_own_time(video, tmp_path):
    shown = decoded(render(mover(media=str(video)), tmp_path / "o.mp4", width=640, trail=0))
    assert [time for time, _ in shown] == pytest.approx(SECONDS, abs=1e-3)
    for frame, (_, pixels) in enumerate(shown, 1):
        assert near(pixels[400, 600], 50 * frame, 4)
        marked = np.flatnonzero(~near(pixels[240], 50 * frame, 20))
        assert (marked[0], marked[-1]) == pytest.approx((100 * frame, 100 * frame + 80), abs=3)


def test_a_gif_loops_keeps_the_track_colour_and_real_time(video, tmp_path):
    path = render(
        mover(np.array([0, 0.1, 0.2, 0.6]), media=str(video)), tmp_path / "o.gif", width=320
    )
    with Image.open(path) as gif:
        assert gif.info["loop"] == 0
        for frame, delay in enumerate([100, 100, 400, 100], 1):
            gif.seek(frame - 1)
            pixels = np.asarray(gif.convert("RGB"))
            assert gif.info["duration"] == delay
            assert near(pixels[130, 50 * frame], track_rgb(3), 4)
            assert near(pixels[220, 10], 50 * frame, 6)


def test_a_fast_video_loses_frames_in_a_gif_and_not_its_pace(tmp_path):
    tracks = walkers(frames=50)
    tracks = tracks.with_clock(tracks.clock.with_interval(0.01))
    times = [time for time, _ in decoded(render(tracks, tmp_path / "o.gif", width=128))]
    assert times == pytest.approx(np.arange(13) * 0.04)


@pytest.mark.parametrize(("rate", "step"), [(None, 0.25), (10, 0.1)])
def test_a_time_lapse_plays_in_seconds_and_a_missed_day_is_a_longer_frame(tmp_path, rate, step):
    path = render(mover(np.array([0, 1, 2, 4]) * 86400.0), tmp_path / "o.mp4", rate=rate, width=64)
    assert [time for time, _ in decoded(path)] == pytest.approx(np.array([0, 1, 2, 4]) * step)


def test_a_filled_box_is_dashed_and_a_rejected_one_is_shown_only_if_asked():
    tracks = mover()
    tracks = tracks.with_rows(
        tracks.rows.with_columns(
            status=pl.Series(["observed", "filled", "rejected", "observed"]),
            track=pl.Series([3, 3, None, 3]),
        )
    )
    seen, filled = (near(drawn(tracks, i)[98:142, 40:150], track_rgb(3)) for i in (0, 1))
    assert seen[41, 11:49].all()
    assert 0.3 < filled[40:, 61:99].any(axis=0).mean() < 0.8
    assert near(drawn(tracks, 2)[30:], GROUND).all()
    assert not near(drawn(tracks, 2, rejected=True)[30:], GROUND).all()


def test_a_trail_reaches_back_so_many_frames_and_never_to_another_track():
    other = Detections.from_xywh([1], [(10, 200, 10, 10)], tracks=[2]).rows
    tracks = mover().with_rows(pl.concat([mover().rows, other]))
    for trail, start in ((1, 170), (2, 120), (99, 70)):
        marked = ~near(drawn(tracks, 3, trail=trail), GROUND)
        assert np.flatnonzero(marked[120])[0] == pytest.approx(start, abs=2)
        assert not marked[145:].any()


def test_a_mask_is_tinted_in_all_its_parts_but_not_in_its_hole():
    pixels = np.zeros(SIZE[::-1], bool)
    pixels[100:160, 100:160] = pixels[100:120, 200:220] = True
    pixels[120:140, 120:140] = False
    tracks = Detections.from_xywh(
        [1], [(100, 100, 120, 60)], tracks=[1], masks=[masks.encode(pixels)]
    )
    picture = drawn(tracks, labels="none")
    tinted = [
        not near(picture[y, x], GROUND) for x, y in ((110, 110), (210, 110), (130, 130), (180, 150))
    ]
    assert tinted == [True, True, False, False]


@given(st.integers(0, 10_000))
def test_the_tags_of_100_animals_stay_in_the_picture_and_off_each_other(seed):
    rng = np.random.default_rng(seed)
    corners = rng.uniform(0, (1240, 680), (100, 2))
    boxes = np.hstack([corners, corners + rng.uniform(12, 40, (100, 2))])
    chosen, frame = np.full(100, -1), np.array([1280.0, 720.0])
    arguments = (np.tile([28.0, 15.0], (100, 1)), chosen, False, np.zeros(4), frame)
    placed = tags.place(boxes, *arguments)
    assert (placed[:, :2] >= 0).all() and (placed[:, 2:] <= frame).all()
    for a, b in itertools.combinations(placed.tolist(), 2):
        assert a[2] <= b[0] or b[2] <= a[0] or a[3] <= b[1] or b[3] <= a[1]
    before = chosen.copy()
    tags.place(boxes + rng.normal(0, 0.3, boxes.shape), *arguments)
    assert np.mean(chosen == before) >= 0.9  # jitter does not make them flicker


def test_points_beyond_the_origin_are_drawn_without_a_frame_size(tmp_path):
    tracks = Detections.from_points([1, 1], [(-3.0, -2.0), (4.0, 1.5)], tracks=[1, 2])
    pixels = np.asarray(Image.open(render(tracks, tmp_path / "o.png", labels="none")))
    assert all(near(pixels, track_rgb(track)).sum() > 20 for track in (1, 2))


def test_a_sheet_shows_frames_from_the_first_to_the_last_of_a_range(video, tmp_path):
    path = render(mover(), tmp_path / "o.png", media=video, frames="2:", tiles=2, width=320)
    pixels = np.asarray(Image.open(path))
    assert near(pixels[230, 5], 100, 4) and near(pixels[-5, -5], 200, 4)


def test_a_damaged_photo_and_moved_photos_give_the_plain_ground(tmp_path):
    (photos := tmp_path / "photos").mkdir()
    for frame in range(1, 5):
        Image.new("RGB", SIZE, (200, 200, 200)).save(photos / f"{frame}.png")
    (photos / "2.png").write_bytes(b"cut off")
    with pytest.warns(PhenomotWarning, match="2.png"):
        shown = decoded(render(mover(media=str(photos)), tmp_path / "o.mp4", width=320))
    assert [near(pixels[-5, 5], GROUND, 6) for _, pixels in shown] == [False, True, False, False]
    with pytest.warns(PhenomotWarning, match="no longer there"):
        render(mover(media=str(tmp_path / "gone")), tmp_path / "o.png")


def test_original_frames_are_never_replaced(video, tmp_path):
    before = video.read_bytes()
    with pytest.raises(InputError, match="would replace original"):
        render(mover(media=str(video)), video, plain=True)
    assert video.read_bytes() == before
    with pytest.raises(InputError, match="taken for one of the photos"):
        render(mover(media=str(tmp_path)), tmp_path / "sheet.png")


def test_the_command_draws_every_sequence_or_one_file(cli, tmp_path):
    out = tmp_path / "out"
    phenomot.run(experiment(tmp_path / "in", count=2), out, workers=1)
    assert cli("render", out, "--width", 128).out.split() == [
        str(out / name / "overlay.mp4") for name in ("plant0", "plant1")
    ]
    assert len(decoded(out / "plant1/overlay.mp4")) == 12
    assert cli("render", out, "--format", "sheet", "-o", tmp_path / "sheets").code == 0
    assert (tmp_path / "sheets/plant0-overlay.jpg").is_file()
    assert cli("render", out / "plant0/tracks.txt", "-o", tmp_path / "a.gif").code == 0
    assert "holds 2 sequences" in cli("render", out, "-o", tmp_path / "a.mp4").err


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["-o", "x.avi"], "end the name in .mp4"),
        (["--frames", "50:60"], "holds none of its frames, 1 to 12"),
        (["--frames", "5-9"], "is no range"),
        (["--width", "0"], "--width must be"),
        (["--media", "nothing.mp4"], "no such file"),
    ],
)
def test_bad_choices_are_named_and_leave_no_file(cli, tmp_path, monkeypatch, words, message):
    monkeypatch.chdir(tmp_path)
    phenomot.write(walkers(), "t.txt")
    done = cli("render", "t.txt", *words)
    assert done.code == 1 and message in done.err
    assert [path.name for path in tmp_path.iterdir()] == ["t.txt"]
