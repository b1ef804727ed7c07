"""Which sequences a run finds in folders as labs, cameras and labelling tools lay them out."""

import json
import re
import shutil

import numpy as np
import polars as pl
import pytest
from PIL import ExifTags, Image

import phenomot
from phenomot import InputError, PhenomotWarning, media, simulate
from phenomot.experiment.inputs import find_inputs
from phenomot.experiment.settings import Settings
from tests.cli.conftest import cli  # noqa: F401
from tests.shared import shared

VOC = (
    "<annotation><size><width>16</width><height>16</height></size><object><name>leaf</name><bndbox>"
    "<xmin>0</xmin><ymin>0</ymin><xmax>8</xmax><ymax>8</ymax></bndbox></object></annotation>"
)
LABELME = {"imagePath": "", "shapes": [{"shape_type": "rectangle", "points": [[0, 0], [8, 8]]}]}
TEXTS = {".xml": VOC, ".json": json.dumps(LABELME), ".txt": "0 0.5 0.5 0.5 0.5\n"}
DAYS = (1, 2, 3)


def lay_out(folder, *layouts, subjects=(1, 2), days=DAYS, draw=False):
    """Write a file for each subject and day: an annotation, a mask, noise or a drawn plant."""
    for number, subject in enumerate(subjects):
        scene = simulate.rosette(seed=number) if draw else None
        for day in days:
            for layout in layouts:
                path = folder / layout.format(s=subject, d=day)
                path.parent.mkdir(parents=True, exist_ok=True)
                if path.suffix in TEXTS:
                    path.write_text(TEXTS[path.suffix])
                elif re.search("mask|_gt|_fg|label", layout):
                    Image.fromarray(np.pad(np.ones((8, 8), np.uint8), 4)).save(path)
                else:
                    noise = np.random.default_rng([number, day]).integers(
                        0, 256, (16, 16, 3), np.uint8
                    )
                    Image.fromarray(scene.draw(14 + day) if scene else noise).save(path)
    return folder


def sequences(path, **settings):
    """Return the number of frames of each sequence that a run would track."""
    chosen, counts = Settings(**settings), {}
    for one in find_inputs(path, chosen, path / "out"):
        if one.source:
            counts[one.name] = len(one.source.read().clock)
        else:
            counts[one.name] = len(
                media.open_frames(one.media, None, one.part, chosen.name_pattern)
            )
    return counts


def tracked(photos, **settings):
    """Run, and return the frames of each sequence in the pooled table."""
    out = photos.parent / "out"
    summary = phenomot.run(photos, out, pixels=False, **settings)
    frames = {one.name: one.counts["frames"] for one in summary.results}
    assert pl.read_csv(out / "tables/sequences.csv")["sequence"].to_list() == list(frames)
    return frames


def test_masks_beside_their_photos_are_not_frames(tmp_path):
    photos = lay_out(tmp_path / "in", "img_{d}.png", "img_{d}_mask.png", subjects=[1], draw=True)
    assert tracked(photos) == {"in": 3}


@pytest.mark.parametrize(
    "layouts",
    [
        ("img_{d}.jpg", "img_{d}_masks.tif"),
        ("img_{d}.jpg", "img_{d}.png"),
        ("img_{d}.png", "img_{d}-gt.png", "img_{d}_overlay.jpg"),
        ("frame{d}.png", "mask{d}.png"),
        ("plant00{d}_rgb.png", "plant00{d}_label.png", "plant00{d}_fg.png"),
        ("{d}_color.png", "{d}_depth.png"),
    ],
)
def test_nor_are_other_pictures_made_from_them(tmp_path, layouts):
    assert sequences(lay_out(tmp_path / "in", *layouts, subjects=[1])) == {"in": 3}


def test_a_genotype_named_like_a_mask_is_a_subject(tmp_path):
    assert sequences(lay_out(tmp_path, "{s}_day{d}.jpg", subjects=["gt", "wt"])) == {
        "gt": 3,
        "wt": 3,
    }


def test_genotypes_that_start_with_a_digit_are_two_sequences(tmp_path):
    photos = lay_out(tmp_path / "in", "{s}_day{d}.jpg", subjects=["35S", "7B"], draw=True)
    assert tracked(photos) == {"7B": 3, "35S": 3}


def test_a_day_that_occurs_twice_stops_the_command_until_a_pattern_is_given(tmp_path, cli):  # noqa: F811
    photos = lay_out(tmp_path / "in", "2025-05-0{d}_{s}.jpg", draw=True)
    stopped = cli("track", photos, "-o", tmp_path / "out")
    assert stopped.code == 1
    assert '--name-pattern "{time}_{sequence}" for 2' in " ".join(
        (stopped.out + stopped.err).split()
    )
    cli("detect", photos, "-o", tmp_path / "saved", "--name-pattern", "{time}_{sequence}")
    clocks = [one.clock for one in phenomot.read_all(tmp_path / "saved")]
    assert [(clock.seconds / 86400).tolist() for clock in clocks] == [[0, 1, 2]] * 2
    assert tracked(photos, name_pattern="{time}_{sequence}") == {"in-1": 3, "in-2": 3}


def test_two_real_series_in_one_folder_are_not_merged(tmp_path):
    for folder in ("img11", "img17"):
        shutil.copytree(shared("data/arabidopsis") / folder, tmp_path / "in", dirs_exist_ok=True)
    (stopped,) = phenomot.run(tmp_path / "in", tmp_path / "out").outcomes
    pattern = re.search(r'--name-pattern "(.*?)"', stopped.error)[1]
    assert sequences(tmp_path / "in", name_pattern=pattern) == {"img11": 11, "img17": 12}


@pytest.mark.parametrize(
    ("collection", "folders"),
    [("footage", "*/photos"), ("data", "arabidopsis/*"), ("data", "**/images")],
)
def test_real_series_are_one_sequence_each_with_no_question(collection, folders):
    places = [place for place in shared(collection).glob(folders) if place.is_dir()]
    assert places
    for place in places:
        (recording,) = media.find(place)
        assert len(media.open_frames(recording.path)) == len(list(place.iterdir()))


def test_annotations_in_a_folder_for_each_day_are_a_sequence_for_each_plant(tmp_path):
    assert tracked(lay_out(tmp_path / "in", "day{d}/plant{s}.xml")) == {"plant1": 3, "plant2": 3}


@pytest.mark.parametrize("days", [(1,), DAYS])
@pytest.mark.parametrize(
    "layouts",
    [
        ("day{d}/plant{s}.json",),
        ("day{d}/plant{s}_mask.png",),
        ("day{d}/plant{s}.xml", "day{d}/plant{s}.jpg"),
        ("2025-05-0{d}/plant{s}.txt", "2025-05-0{d}/plant{s}.jpg"),
        ("day{d}/plant{s}.jpg", "day{d}/plant{s}_mask.png"),
        ("day{d}/images/plant{s}.jpg", "day{d}/labels/plant{s}.txt"),
        ("day{d}/plant{s}/top.jpg",),
        ("plant{s}/day{d}/top.jpg",),
        ("plant{s}/day{d}.xml",),
        ("plant{s}_day{d}.jpg",),
    ],
)
def test_plants_are_told_apart_from_their_first_day_on(tmp_path, layouts, days):
    counts = sequences(lay_out(tmp_path, *layouts, days=days))
    assert {name.removesuffix("_mask"): n for name, n in counts.items()} == dict.fromkeys(
        ["plant1", "plant2"], len(days)
    )


def test_annotations_in_day_folders_find_their_photos_and_dates(tmp_path):
    lay_out(tmp_path, "2025-05-0{d}/p{s}.xml", "2025-05-0{d}/p{s}.jpg", days=(1, 2, 5))
    second = phenomot.read_all(tmp_path)[1]
    assert (second.clock.seconds / 86400).tolist() == [0, 1, 4]
    last = media.read_image(tmp_path / "2025-05-05/p2.jpg")
    assert np.array_equal(media.frames_of(second).read(2), last)


@pytest.mark.parametrize(("layout", "first"), [("plant{s}", 2), ("{s}", 1)])
def test_no_sequence_is_left_over_as_each_days_folder_arrives(tmp_path, layout, first):
    photos, names = tmp_path / "in", f"2025-05-0{{d}}/{layout}.jpg"
    assert len(tracked(lay_out(photos, names, days=[1], draw=True))) == first
    pattern = "{time}/{sequence}" if first == 1 else None
    counts = tracked(lay_out(photos, names, days=[2], draw=True), name_pattern=pattern)
    assert list(counts.values()) == [2, 2]


def test_folders_of_one_photo_are_sequences(tmp_path):
    photos = lay_out(tmp_path / "in", "p{s}/{d}.png", subjects=[1, 2, 3], days=[1], draw=True)
    assert tracked(photos) == {"p1": 1, "p2": 1, "p3": 1}
    lay_out(photos, "p1/2.png", "figures/plot.png", subjects=[1])
    assert sequences(photos) == {"p1": 2, "p2": 1, "p3": 1}


def test_one_unclear_date_in_every_name_needs_no_date_order(tmp_path):
    photos = lay_out(
        tmp_path / "in", "03-04-2025_{d}.png", subjects=[1], days=(1, 2, 10), draw=True
    )
    assert tracked(photos) == {"in": 3}
    assert media.open_frames(photos).clock.names[-1] == "03-04-2025_10.png"
    clock = media.open_frames(lay_out(tmp_path / "hours", "03-04-2025_0{d}-30.png")).clock
    assert (clock.seconds.tolist(), clock.start) == ([0, 3600, 7200], None)


@pytest.mark.parametrize("form", ["images", "video"])
def test_a_cvat_export_is_one_sequence(tmp_path, form):
    export = lay_out(tmp_path / "in", "images/frame_00000{d}.png", subjects=[1], days=range(4))
    box = '<box label="leaf" frame="{0}" outside="0" xtl="4" ytl="4" xbr="12" ybr="12"/>'
    entry = f'<image name="frame_00000{{0}}.png">{box}</image>' if form == "images" else box
    body = "".join(map(entry.format, range(4)))
    body = body if form == "images" else f'<track id="0" label="leaf">{body}</track>'
    (export / "annotations.xml").write_text(f"<annotations>{body}</annotations>")
    assert tracked(export) == {"annotations": 4}
    assert phenomot.read(export).facts.media == str(export / "images")


@pytest.mark.parametrize(
    "layout", ["visit{d}/plant{s}.jpg", "{d}/plant{s}.jpg", "day{d}/{s}.jpg", "day{d}/{s}.xml"]
)
def test_folders_that_may_be_times_or_subjects_are_asked_about(tmp_path, layout):
    lay_out(tmp_path, layout)
    with pytest.raises(InputError, match="--name-pattern"):
        sequences(tmp_path)
    assert list(sequences(tmp_path, name_pattern="{time}/{sequence}").values()) == [3, 3]
    assert list(sequences(tmp_path, name_pattern="{sequence}/{time}").values()) == [2, 2, 2]


def test_a_cameras_numbers_that_were_taken_in_rounds_are_asked_about(tmp_path):
    for number in range(6):
        exif = Image.Exif()
        taken = f"2025:05:0{1 + number // 3} 10:0{number % 3}:00"
        exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = taken
        Image.new("L", (8, 8)).save(tmp_path / f"IMG_000{number}.JPG", exif=exif)
    with pytest.raises(InputError, match=r"rounds.*--name-pattern"):
        sequences(tmp_path)
    assert sequences(tmp_path, name_pattern="*") == {tmp_path.name: 6}


def test_a_pattern_gives_the_order_and_names_what_it_leaves_out(tmp_path):
    for name in ("x_1", "a_2", "m_10", "ruler"):
        lay_out(tmp_path, f"{name}.png")
    with pytest.warns(PhenomotWarning, match="ruler.png is left out"):
        clock = media.open_frames(tmp_path, name_pattern="*_{time}").clock
    assert clock.names == ("x_1.png", "a_2.png", "m_10.png")
    with pytest.raises(InputError, match="fits none of the names"):
        sequences(tmp_path, name_pattern="{sequence}_day{time}")


def test_a_table_with_unclear_names_takes_a_pattern_too(tmp_path):
    rows = [f"{plant}_{day}.jpg,4,4,8,8\n" for plant in (1, 2) for day in DAYS]
    (tmp_path / "boxes.csv").write_text("file,x,y,w,h\n" + "".join(rows))
    with pytest.raises(InputError, match="--name-pattern"):
        sequences(tmp_path)
    assert sequences(tmp_path, name_pattern="{sequence}_{time}") == {"1": 3, "2": 3}
    assert sequences(tmp_path, sequence="whole") == {"boxes": 6}


def test_a_cvat_job_that_takes_every_second_frame_is_paired_with_them(tmp_path):
    lay_out(tmp_path, "images/frame_00000{d}.png", subjects=[1], days=(2, 4, 6))
    job = "<size>3</size><start_frame>2</start_frame><frame_filter>step=2</frame_filter>"
    box = '<box frame="2" outside="0" xtl="4" ytl="4" xbr="12" ybr="12"/>'
    body = f'<meta><job>{job}</job></meta><track id="0" label="leaf">{box}</track>'
    (tmp_path / "annotations.xml").write_text(f"<annotations>{body}</annotations>")
    middle = media.read_image(tmp_path / "images/frame_000004.png")
    assert np.array_equal(media.frames_of(phenomot.read(tmp_path)).read(1), middle)
