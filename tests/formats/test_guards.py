"""Limits, damaged files, and names that must not lead anywhere."""

import json
import struct
import zlib

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from phenomot import formats
from phenomot.data import Clock, Detections, Facts, masks
from phenomot.errors import InputError
from phenomot.formats import limits, segmentations
from phenomot.formats.conversion import convert


def coco(**annotation):
    image = {"id": 1, "file_name": "a.png", "width": 4, "height": 4}
    return json.dumps({"images": [image], "annotations": [{"image_id": 1, **annotation}]})


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.xml", '<!DOCTYPE a [<!ENTITY e "x">]><annotations>&e;</annotations>', "entities"),
        (
            "a.xml",
            '<!DOCTYPE a [<!ENTITY e SYSTEM "b.txt">]><annotation>&e;</annotation>',
            "entities",
        ),
        ("a.xml", f"<annotations>{'<a>' * 500}{'</a>' * 500}</annotations>", "limit of 200 levels"),
        ("a.xml", "<annotations>\n<track>", "damaged.*line 2"),
        ("a.json", "[" * 100_000, "limit of 200 levels"),
        ("a.json", coco()[:-9], "damaged.*line 1 column"),
        ("a.json", '{"genotype": 1}', "not a format"),
        ("a.json", coco(bbox=[1, 2]), "damaged"),
        ("a.json", coco(image_id=5), "image 5 has annotations but is not in"),
        ("a.json", coco(segmentation={"size": [4, 4], "counts": "5220"}), "does not fill"),
        ("a.json", coco(segmentation={"size": [4, 4], "counts": [5, -2, 13]}), "does not fill"),
        ("a.json", coco(segmentation={"size": [10**6] * 2, "counts": "0"}), "pixels in a frame"),
        ("a.json", coco(segmentation=[[0, 0, 1e9, 0, 0, 1e9]]), "far outside"),
        ("a.txt", "1 1001 1 4 4 52oo3\n", "does not fill"),
        ("a.csv", "frame,x,y,mask\n1,1,1,4x4:5\n", "does not fill"),
        ("a.parquet", b"PAR1 and no more", "damaged"),
        ("a.xlsx", b"PK\x03\x04 and no more", "cannot be opened"),
        ("1.pkl", b"\x80\x04}", "cut short"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_damaged_or_outsized_file_gets_one_line(saved, name, content, message):
    with pytest.raises(InputError, match=f"{name}.*{message}") as caught:
        formats.read(saved(content, name))
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize("side", [13_300, 100_000])
def test_a_huge_image_is_refused_from_its_header(saved, side):
    def chunk(kind, body):
        return (
            struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))
        )

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", side, side, 8, 0, 0, 0, 0))
    path = saved(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", b""), "labels/1.png")
    with pytest.raises(InputError, match="175,000,000"):
        formats.read(path.parent)


@pytest.mark.parametrize(
    ("limit", "message"),
    [("ROWS", "3 rows"), ("BOXES_PER_FRAME", "3 boxes in frame 1"), ("FILE_BYTES", "bytes")],
)
def test_counts_past_a_limit_are_refused(saved, monkeypatch, limit, message):
    monkeypatch.setattr(limits, limit, 2)
    with pytest.raises(InputError, match=f"{message}, and the limit is 2"):
        formats.read(saved("1,-1,1,1,5,5,1\n" * 3, "a.txt"))


@given(st.lists(st.lists(st.integers(0, 5000), min_size=1, max_size=9), min_size=1, max_size=4))
def test_run_lengths_pass_the_check_only_if_they_fill_their_frame(batch):
    counts = [
        masks.to_coco(masks.from_coco({"size": [1, 1], "counts": runs}))["counts"] for runs in batch
    ]
    pixels = np.array([sum(runs) for runs in batch])
    assert segmentations.fills(counts, pixels)
    assert [
        one["counts"] for one in segmentations.uncompressed([f"1x1:{text}" for text in counts])
    ] == batch
    assert not segmentations.fills(counts, pixels + (np.arange(len(batch)) == len(batch) - 1))


NAMES = ("../../up.png", "/top/a.png", "C:\\b\\..\\c.png", "..", "nul.png")


@pytest.mark.parametrize("format", ["yolo", "labels"])
def test_frame_names_cannot_lead_out_of_the_folder(tmp_path, format):
    clock = Clock(np.arange(len(NAMES)), names=NAMES)
    table = Detections.from_xywh([0], [[1, 1, 2, 2]], masks=["4x4:52203"], clock=clock)
    out = tmp_path / "a" / "b" / "out"
    formats.write(table, out, format)
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert len(files) == len(NAMES) + 1
    assert all(out in path.parents for path in files)


def test_sequence_names_cannot_lead_out_of_the_folder(saved, tmp_path):
    rows = "".join(f"{name},{frame},1,1\n" for name in (*NAMES, "A", "a") for frame in (1, 2))
    out = tmp_path / "a" / "b" / "out"
    written = [
        path for _, path in convert(formats.find(saved("video,frame,x,y\n" + rows)), out, "csv")
    ]
    assert len({path.name.casefold() for path in written}) == len(NAMES) + 2
    assert all(path.resolve().parent == out and path.name[0] != "." for path in written)


def test_markup_stays_text_in_xml(tmp_path):
    text = '"/><track id="9">&amp;]]>\n\t<b>'
    rows = pl.DataFrame(
        {"frame": 1, "track": 1, "x": 1, "y": 1, "class": text, text: text + "\x07"}
    )
    formats.write(Detections.from_rows(rows, facts=Facts(text, (9, 9))), tmp_path / "a.xml")
    back = formats.read(tmp_path / "a.xml")
    assert back.rows.select("class", *back.own_columns).to_dicts() == [
        {"class": text, text: text + "\ufffd"}
    ]


def test_a_folder_of_the_user_is_never_replaced(saved):
    notes = saved("mine", "out/notes.txt")
    with pytest.raises(InputError, match="not empty"):
        formats.write(Detections.from_xywh([], []), notes.parent, "yolo")
    assert notes.read_text() == "mine"


def test_a_folder_of_mixed_files_gives_only_its_detections(saved, tmp_path):
    saved("1,-1,1,1,5,5,1\n", "det.txt")
    saved("frame,x,y\n1,1,1\n", "pot2.csv")
    saved("frame,x,y\n1,1,1\n", "old/pot2.csv")
    saved("1,1,1,1,5,5,1,1,1\n", "pot2_gt.txt")
    saved("sequence,genotype\npot2,Col-0\n", "samples.csv")
    saved("Notes, from Monday.", "README.txt")
    saved("frame,x,y\n1,1,1\n", "out/pot2/tracks.csv")
    saved("{}", "out/pot2/run.json")
    saved(b"", "Thumbs.db")
    (tmp_path / "loop").symlink_to(tmp_path)
    assert [one.name for one in formats.find(tmp_path)] == [
        "det",
        f"{tmp_path.name}-pot2",
        "old-pot2",
    ]


def test_one_damaged_file_does_not_hide_its_neighbours(saved, tmp_path):
    saved(coco()[:-9], "a.json")
    saved(b"PK\x03\x04 and no more", "b.xlsx")
    saved(bytes(range(256)), "c.txt")
    saved("this is, sadly, all that is left", "d.txt")
    saved("frame,x,width,height\n1,1,1,1\n", "e.csv")
    saved("1,-1,1,1,5,5,1\n", "f.txt")
    saved('{"focal": 900}', "camera.json")
    *damaged, whole = formats.find(tmp_path)
    assert ([one.name for one in damaged], len(whole.read())) == (list("abcde"), 1)
    for one in damaged:
        with pytest.raises(InputError, match=one.path.name):
            one.read()


@pytest.mark.filterwarnings("ignore::phenomot.errors.PhenomotWarning")
@pytest.mark.parametrize(
    "format", ["mot", "csv", "coco", "youtube-vis", "cvat", "mots", "via", "yolo-tracks", "labels"]
)
def test_random_damage_is_read_or_refused_in_one_line(tmp_path, format):
    table = Detections.from_xywh([1, 2], [[1, 1, 2, 2]] * 2, tracks=[1, 1], masks=["4x4:52203"] * 2)
    formats.write(table.with_clock(table.clock.with_interval(2)), tmp_path / "out", format)
    path = max(path for path in tmp_path.rglob("*") if path.is_file() and path.suffix != ".json")
    whole, random, refused = path.read_bytes(), np.random.default_rng(0), 0
    for _ in range(20):
        at, cut = random.integers(len(whole)), random.choice([0, 1, 3, 9999])
        put = random.choice(["", "9", "-", ",", '"', " ", "\n", "e99", "null", "[", "9" * 12])
        path.write_bytes(whole[:at] + put.encode() + whole[at + cut :])
        try:
            formats.read(tmp_path / "out")
        except InputError as error:
            refused += 1
            assert "\n" not in str(error)
    assert refused
