import csv
from datetime import datetime

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from phenomot import formats
from phenomot.data import Clock, Detections, Facts
from phenomot.data.table import COLUMNS
from phenomot.errors import InputError

CLEAN = (
    "frame,x,y,width,height,score,class,plant\n"
    "1,10.5,20,30,40,0.9,é,007\n"
    "2,1011.25,21,30,40,0.8,é,008\n"
)
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def assert_clean(table):
    assert table.frames.tolist() == [1, 2]
    assert table.boxes.tolist() == [[10.5, 20, 30, 40], [1011.25, 21, 30, 40]]
    assert table.scores.tolist() == [0.9, 0.8]
    assert table.rows["class"].to_list() == ["é", "é"]
    assert table.rows[:, 11].to_list() == ["007", "008"]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        EUROPEAN,
        EUROPEAN.replace("1011", "1.011"),
        "sep=;\n" + EUROPEAN,
        CLEAN.replace("1011.25", '"1,011.25"'),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("cp1252"),
        CLEAN.replace("é", "e\u0301", 1),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\n\n,,,,,,,\n"),
        CLEAN.replace(",", ", "),
        CLEAN.replace("frame,x,y,width,height", " Frame ,X (px),Y (px),Width,HEIGHT"),
        CLEAN.replace("plant\n", "plant\n,px,px,px,px,,,\n"),
        CLEAN.replace("007\n", "007\n" + CLEAN.splitlines()[0] + "\n"),
        "Trial 3, north bench\n\n" + CLEAN,
        "Trial 3;;;;;;;\n" + EUROPEAN,
    ],
)
def test_a_table_as_people_save_it_reads_like_the_clean_one(saved, content):
    assert_clean(formats.read(saved(content, "Größe [1]/été.csv")))


def test_a_workbook_reads_like_the_clean_table(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        book.add_worksheet("Notes").write_row(0, 0, ["By", "Anna"])
        sheet = book.add_worksheet("Boxes")
        sheet.write(0, 0, "Trial 3")
        sheet.write_row(2, 0, CLEAN.splitlines()[0].split(","))
        sheet.write_row(3, 0, [1, 10.5, 20, 30, 40, 0.9, "é", "007"])
        sheet.write_row(4, 0, [2, 1011.25, 21, 30, 40, 0.8, "é", "008"])
    table = formats.read(tmp_path / "a.xlsx")
    assert_clean(table)
    assert table.rows["_line"].to_list() == [4, 5]


@pytest.mark.parametrize(
    "text",
    [
        "frame,xmin,ymin,xmax,ymax\n1,10.1,20,40.3,60",
        "frame,x0,y0,x1,y1\n1,10.1,20,40.3,60",
        "frame_id,cx,cy,w,h\n1,25.2,40,30.2,40",
        "Frame,x_center,y_center,width,height\n1,25.2,40,30.2,40",
        "frame,bb_left,bb_top,bb_width,bb_height\n1,10.1,20,30.2,40",
        "Slice,X,Y,BX,BY,Width,Height\n1,24,41,10.1,20,30.2,40",
        "filename,width,height,xmin,ymin,xmax,ymax\na.jpg,640,480,10.1,20,40.3,60",
    ],
)
def test_usual_names_give_the_same_box(saved, text):
    assert formats.read(saved(text)).boxes.tolist() == [[10.1, 20, 30.2, 40]]


def test_columns_can_be_chosen(saved):
    path = saved("Bild,links,oben\n4,1,2\n")
    with pytest.raises(InputError, match="--columns"):
        formats.read(path)
    table = formats.read(path, columns={"frame": "bild", "x": "links", "y": "oben"})
    assert (table.geometry, table.rows.select("frame", "x", "y").row(0)) == ("points", (4, 1, 2))


def test_no_value_of_the_user_is_lost_to_a_column_of_ours(saved):
    table = formats.read(saved("frame,x,y,status,_line,id\n1,1,2,ripe,b,fish 2\n"))
    assert table.rows.select(table.own_columns).row(0) == ("ripe", "b", "fish 2")
    assert (table.rows["status"][0], table.rows["_line"][0], table.tracks[0]) == (None, 2, 1)


def test_lines_are_counted_past_cells_of_several_lines(saved):
    table = formats.read(saved('frame,x,y,note\n1,1,2,"a\nb"\n2,1,2,5" pot\n'))
    assert table.rows.select("_line", "note").rows() == [(2, "a\nb"), (4, '5" pot')]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('frame,x,y\n1,"1,234",5\n', "line 2: '1,234' in x .* --decimal"),
        ("frame;x;y\n1;987;5\n2;1.003;5\n", "line 3: '1.003' in x .* --decimal"),
        ("frame,x,y\n1,1,5\n2,1,5,5\n", "line 3: '5' has no column name"),
        ('frame,x,y,note\n1,1,5,"a\n2,1,5,b\n', "line 2: a quote is never closed"),
        ("x_min,y_min,x_max,y_max\n1,1,5,5\n", "no column says which frame"),
        ("frame,x,y,width\n1,1,5,5\n", "half of width and height"),
        ("frame,cx,cy,w,h\n1,.5,.5,.1,.1\n", "--image-size"),
        ("date,x,y\n03/04/2024,1,1\n04/04/2024,1,1\n", "3 April 2024 or 4 March .*--date-order"),
        ("date,x,y\n2024-03-04,1,1\n2024-02-31,1,1\n", "line 3: '2024-02-31'"),
        ("frame,time,x,y\n1,5,1,1\n2,4,1,1\n", "frame 2 has an earlier time"),
    ],
)
def test_what_the_data_cannot_settle_is_refused_with_the_remedy(saved, text, message):
    with pytest.raises(InputError, match=message):
        formats.read(saved(text))


@pytest.mark.parametrize(
    ("first", "second", "options"),
    [
        ("2024-03-12", "2024-03-14", {}),
        ("20240312", "20240314", {}),
        ("12.03.2024", "14.03.2024", {}),
        ("12/03/2024", "14/03/2024", {}),
        ("3/12/24 12:00 AM", "3/14/24 12:00 AM", {}),
        ("12 Mar 2024", "March 14 2024", {}),
        ("2024:03:12 00:00:00", "2024:03:14 00:00:00", {}),
        ("45363", "45365", {}),
        ("12-03-24", "14-03-24", {"date_order": "dmy"}),
    ],
)
def test_dates_in_any_spelling_give_the_same_clock(saved, first, second, options):
    table = formats.read(saved(f"Date,x,y\n{second},1,1\n{first},2,2\n"), **options)
    assert table.rows.select("frame", "time").rows() == [(2, 2 * 86400), (1, 0)]
    assert table.clock.start == datetime(2024, 3, 12)


@pytest.mark.parametrize(
    ("header", "first", "second"),
    [
        ("time", "0", "90"),
        ("time_ms", "0", "90000"),
        ("Time (min)", "0", "1.5"),
        ("time", "00:00:00", "00:01:30"),
        ("timestamp", "1700000000000", "1700000090000"),
        ("date,time", "2024-03-12,23:59:00", "2024-03-13,00:00:30"),
    ],
)
def test_time_is_in_seconds(saved, header, first, second):
    table = formats.read(saved(f"frame,{header},x,y\n1,{first},1,1\n2,{second},1,1\n"))
    assert table.rows["time"].to_list() == [0, 90]


def test_file_names_find_their_photos(saved, pictured, tmp_path):
    for name in "abc":
        pictured((8, 8), f"images/{name}.jpg")
    (source,) = formats.find(saved("filename,x,y\nc.jpg,1,1\na.jpg,1,1\n"))
    table = source.read()
    assert (table.frames.tolist(), table.clock.names) == ([3, 1], ("a.jpg", "b.jpg", "c.jpg"))
    assert table.facts.media == str(source.media()) == str(tmp_path / "images")


def test_a_name_that_looks_like_a_pattern_is_only_a_name(saved):
    path = saved("frame,x,y,*,^x.*$\n1,1,1,a,b\n")
    assert (
        formats.read(path).own_columns
        == formats.read_table(path).columns[3:5]
        == ["column_*", "column_^x.*$"]
    )


def test_file_names_are_counted_as_people_count(saved):
    table = formats.read(saved("image,x,y\n10.png,1,1\n1.png,1,1\n2.png,1,1\n"))
    assert table.frames.tolist() == [10, 1, 2]


@given(st.lists(st.text("=+-@'\t\r\n\" ,;a7é", min_size=1), min_size=1, max_size=5))
def test_text_stays_text_in_a_spreadsheet_and_comes_back(tmp_path, notes):
    rows = pl.DataFrame({"frame": 1, "x": -1.0, "y": 2.0, "=note": notes})
    formats.write(Detections.from_rows(rows), tmp_path / "tracks.csv")
    with (tmp_path / "tracks.csv").open(newline="", encoding="utf-8") as file:
        written = [row[-1] for row in csv.reader(file)]
    for cell in written:
        assert cell[0] not in "=+-@\t\r" or not cell[1:].strip("7,")
    assert formats.read(tmp_path / "tracks.csv").rows["=note"].to_list() == notes


def test_tracks_csv_has_the_fixed_columns_and_stable_order(saved, tmp_path):
    table = formats.read(saved("frame,x,y,plant\n2,1,1,a\n1,9,9,c\n1,5,5,b\n"))
    formats.write(table, tmp_path / "tracks.csv")
    written = pl.read_csv(tmp_path / "tracks.csv")
    assert written.columns == [*COLUMNS, "plant"]
    assert written["plant"].to_list() == ["c", "b", "a"]


def test_parquet_loses_nothing(tmp_path):
    clock = Clock(
        np.array([1, 2, 2**60]), np.array([0, 0.1, 7]), datetime(2024, 1, 1), tuple("abc")
    )
    facts = Facts("pot", (4, 4), "here", "there", 0.25)
    table = Detections.from_xywh(
        [2], [[1, 1, 2, 2]], masks=["4x4:52203"], embeddings=[[1, 2]], clock=clock, facts=facts
    )
    formats.write(Detections(table.rows, clock, facts, {"step": [1.5]}), tmp_path / "t.parquet")
    back = formats.read(tmp_path / "t.parquet")
    assert back.rows.equals(table.rows) and back.rows.schema == table.rows.schema
    assert (back.facts, back.found) == (facts, {"step": [1.5]})
    assert (back.clock.start, back.clock.names) == (clock.start, clock.names)
    assert np.array_equal(back.clock.frames, clock.frames)
    assert np.array_equal(back.clock.seconds, clock.seconds)


def test_a_sample_sheet_is_read_as_trimmed_text(saved):
    path = saved("Trial 3;;\n;;\nSequence ;Genotype;FPS\n007; Col-0 ;2,5\n008;;\n")
    table = formats.read_table(path, expect=["sequence", "fps"])
    assert table.columns == ["sequence", "Genotype", "fps", "_line"]
    assert formats.to_numbers(table, ["fps"], path).rows() == [
        ("007", "Col-0", 2.5, 4),
        ("008", None, None, 5),
    ]


def test_a_failed_write_leaves_the_earlier_file_whole(saved):
    from phenomot.formats.atomic import replacing

    path = saved("earlier")
    with pytest.raises(KeyboardInterrupt), replacing(path) as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert [(p.name, p.read_text()) for p in path.parent.iterdir()] == [(path.name, "earlier")]


@pytest.mark.parametrize(
    ("content", "box"),
    [
        ("frame,x1,y1,x2,y2\n1,0.0,0.1,1.002,0.2\n", [0, 10, 1002, 10]),
        ("frame,x,y\n1,0.25,0.5\n", [250, 50, 0, 0]),
        ("1,-1,0.1,0.1,0.2,0.2,0.9\n", [100, 10, 200, 20]),
    ],
)
def test_fractions_of_every_kind_are_scaled_by_the_image_size(saved, content, box):
    assert formats.read(saved(content), image_size="1000x100").boxes.tolist() == [box]


@pytest.mark.parametrize(
    ("content", "box"),
    [
        (
            "LABEL,ID,TRACK_ID,POSITION_X,POSITION_Y,FRAME\n"
            + "Label,Spot ID,Track ID,X,Y,Frame\n" * 2
            + ",,,(pixel),(pixel),\nID0,0,1,20,30,7\n",
            [20, 30, 0, 0],
        ),
        (" ,Track n°,Slice n°,X,Y\n1,1,7,20,30\n", [20, 30, 0, 0]),
        (" ,Label,X,Y,Slice\n1,stack.tif:7,20,30,7\n", [20, 30, 0, 0]),
        (
            '[{"x_min": 20, "y_min": 30, "x_max": 24, "y_max": 36, "tracker_id": "", "frame": 7}]',
            [20, 30, 4, 6],
        ),
        (
            "frame,x,y,width,height,confidence,class_id,detection_id\n7,22,33,4,6,0.9,,a\n",
            [20, 30, 4, 6],
        ),
    ],
    ids=["TrackMate", "Manual Tracking", "ImageJ", "supervision", "Roboflow"],
)
def test_tables_of_other_tools(saved, content, box):
    table = formats.read(saved(content))
    assert (table.frames.tolist(), table.boxes.tolist()) == ([7], [box])
    assert table.rows["class"].to_list() == [None]


def two_videos():
    return pl.DataFrame(
        {"video": [*"aaabbb"], "frame": [1, 2, 3] * 2, "x": [10, 11, 12, 50, 51, 52], "y": 5}
    )


def test_a_parquet_table_of_several_videos_is_a_sequence_for_each(tmp_path):
    two_videos().write_parquet(tmp_path / "all.parquet")
    tables = formats.read_all(tmp_path / "all.parquet")
    assert {t.facts.name: t.rows["x"].to_list() for t in tables} == {
        "a": [10, 11, 12],
        "b": [50, 51, 52],
    }


def test_a_parquet_table_finds_its_photos_before_it_is_read(tmp_path, pictured):
    names = [pictured((8, 6), f"images/img_{i}.png").name for i in (1, 2)]
    pl.DataFrame({"filename": names, "x": 3, "y": 4}).write_parquet(tmp_path / "all.parquet")
    assert formats.find(tmp_path / "all.parquet")[0].media() == tmp_path / "images"


def test_rows_of_no_video_do_not_bring_all_the_others_with_them(tmp_path):
    rows = two_videos().with_columns(video=pl.Series(["a", "a", None, "b", "b", "b"]))
    rows.write_csv(tmp_path / "all.csv")
    tables = formats.read_all(tmp_path / "all.csv")
    assert {t.facts.name: len(t) for t in tables} == {"a": 2, "b": 3, "others": 1}


def test_whole_keeps_the_videos_of_a_data_frame_together():
    assert len(formats.read(two_videos(), sequence="whole")) == 6
