"""The page in Chromium, used as a person would use it."""

import json
from types import SimpleNamespace

import polars as pl
import pytest
from PIL import Image

import phenomot
from phenomot.data import masks
from tests.review.person import Person
from tests.review.scenes import (
    MEETING,
    Server,
    bouncing,
    files,
    lanes,
    leaf_photo,
    switches,
    tracked,
    write,
)


def write_days(folder, days):
    """Write a photo for each day, and the boxes of three leaves in it."""
    folder.mkdir(exist_ok=True)
    for day in days:
        Image.new("RGB", (120, 160), "grey").save(folder / f"2024-03-{day:02}.png")
    rows = [
        f"2024-03-{day:02}.png,{10 + day},{y},20,20,leaf" for day in days for y in (10, 60, 110)
    ]
    (folder / "days.csv").write_text("\n".join(["file,x,y,width,height,class", *rows]))
    return folder / "days.csv"


def write_plant(folder):
    """Write photos of three leaves. The first one's mask has the second too, and not the third."""
    folder.mkdir()
    pixels, leaves = leaf_photo()
    wrong = masks.encode(leaves[0] | leaves[1])
    names = [f"{frame}.png" for frame in range(1, 7)]
    for name in names:
        Image.fromarray(pixels).save(folder / name)
    box = dict(zip(("x", "y", "width", "height"), masks.boxes([wrong])[0], strict=True))
    pl.DataFrame({"file": names, **box, "mask": wrong}).write_csv(folder / "plant.csv")
    return folder / "plant.csv"


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """One server, and a sequence for each test."""
    folder = tmp_path_factory.mktemp("lab")
    scenes = {name: lanes() for name in ("tabs", "regions", "frames", "locked")}
    scenes |= {"a": bouncing(), "b": bouncing(), "c": bouncing(), "five": lanes(7, 10)}
    scenes |= {"crowd": [*lanes(200, 8), (4, 0, 900.0, 900.0)]}
    inputs = [write(folder / f"{name}.csv", rows) for name, rows in scenes.items()]
    inputs += [write_days(folder / "days", range(1, 8)), write_plant(folder / "plant")]
    (sheet := folder / "samples.csv").write_text("sequence,subject\nplant,leaves\n")
    assert not phenomot.run(inputs, folder / "out", workers=1, samples=sheet).failed
    with Server(folder / "out") as server:
        yield SimpleNamespace(folder=folder, out=folder / "out", server=server)


@pytest.fixture
def visit(lab, tab):
    def open_page(sequence, view="player", page=tab.page):
        return Person(page, f"{lab.server.url}/#view={view}&sequence={sequence}")

    return open_page


def tracks_of(lab, sequence):
    return pl.read_csv(lab.out / sequence / "tracks.csv", infer_schema_length=None)


def history_of(lab, *sequences):
    return [says for name in sequences for says in lab.server.get("state", name=name)["history"]]


def test_a_planted_swap_comes_first_is_fixed_by_a_key_and_stays_fixed(tmp_path, tab):
    out = tracked(tmp_path, bouncing())
    before = files(out)
    assert switches(out, bouncing()) == 2
    with Server(out) as server:
        me = Person(tab.page, server.url)
        assert "Possible swap" in me.read("#queue li:first-child")
        assert f"Frame {MEETING - 2}" in me.read("#before-caption")
        assert f"Frame {MEETING + 1}" in me.read("#after-caption")
        me.press("2")
        me.wait_until_saved()
        assert switches(out, bouncing()) == 0
        me.press("z")
        me.wait_until_saved()
        assert files(out) == before
        me.press("y")
        me.reload()
        me.press("p")
        assert me.read("#history").startswith("Swapped")
        assert all(url.startswith(server.url) for url in tab.requests)
        assert not tab.errors
        tab.page.goto("about:blank")
    assert switches(out, bouncing()) == 0
    assert switches(tracked(tmp_path, bouncing(50)), bouncing(50)) == 0
    with Server(out) as server:
        me = Person(tab.page, f"{server.url}/#view=player")
        assert me.read("#history").startswith("Swapped")
        me.press("z")
        me.wait_until_saved()
        assert switches(out, bouncing(50)) == 2
        me.press("ArrowDown")
    me.press("Shift+Delete")  # the server has stopped
    assert "not saved" in me.read("#toast")
    assert me.read("#saved") == "The last change was not saved"
    tab.page.wait_for_selector("#notices :text('does not answer')")
    assert "are saved" not in me.read("body")


def test_every_correction_by_keyboard_among_200_tracks(lab, visit, tab):
    me = visit("crowd")
    me.fill("t", "150")
    me.fill("g", "4")
    me.press("s", "Enter", "ArrowRight", "x", "m", "Enter")
    me.fill("c", "<b>pupa</b>")
    me.press("v", "Shift+ArrowRight", "Enter", "ArrowLeft", "Delete")
    me.press("Escape", "ArrowUp")
    assert "deleted in review" in me.read("#chosen") or "too short" in me.read("#chosen")
    me.press("u", "Escape", "b", "ArrowDown", "Enter")
    me.fill("t", "7")
    me.press("Shift+Delete")
    said = [line.split()[0] for line in me.read("#history").splitlines()[::-1]]
    assert " ".join(said) == "Swapped Split Merged Set Moved Deleted Restored Drew Deleted"
    assert "<b>pupa</b>" in me.read("#history")
    me.wait_until_saved()
    assert not tab.errors
    rows = tracks_of(lab, "crowd")
    assert rows.filter(track=150)["y"].n_unique() == 2
    assert 7 not in rows["track"]


def test_a_second_tab_cannot_edit_or_undo_what_it_has_not_seen(lab, visit, tab):
    pulses = []
    tab.page.route("**/api/pulse*", pulses.append)  # held, so that the tab stays behind
    me, other = visit("tabs"), visit("tabs", page=tab.page.context.new_page())
    me.press("ArrowDown")
    other.press("ArrowDown", "ArrowDown", "Shift+Delete")
    me.press("Shift+Delete")
    assert "nothing was done" in me.read("#toast")
    assert me.read("#history") == "Deleted track 2"
    me.press("Shift+Delete")
    other.page.wait_for_selector("#history li:text-is('Deleted track 1')")
    other.press("ArrowDown", "Shift+Delete")
    me.press("z")
    assert "nothing was done" in me.read("#toast")
    assert len(history_of(lab, "tabs")) == 3


def ask_about(me, sequence):
    me.page.select_option("#sequence", sequence)
    me.wait()
    assert me.page.input_value("#sequence") == sequence


@pytest.mark.parametrize("twice", ["button", "key"])
def test_an_answer_given_twice_in_haste_counts_once(lab, visit, twice):
    me, before = visit("a", "doubts"), history_of(lab, "a", "b", "c")
    ask_about(me, "a")
    if twice == "button":
        me.page.dblclick("#prompt button:nth-child(2)", delay=40)
    else:
        me.page.keyboard.type("22")
    me.wait()
    assert len(history_of(lab, "a", "b", "c")) == len(before) + 1
    me.press("z")


def test_undo_takes_back_the_last_answer_of_any_sequence_after_a_reload(lab, visit):
    me = visit("a", "doubts")
    for name in "ba":
        ask_about(me, name)
        me.press("2")
    me.page.goto("about:blank")
    me = visit("b")
    me.press("q", "z")
    assert [len(history_of(lab, name)) for name in "ab"] == [0, 1]
    assert me.page.input_value("#sequence") == "a"  # the question is back on show
    assert f"Frame {MEETING + 1}" in me.read("#after-caption")
    me.press("z", "y")
    assert [len(history_of(lab, name)) for name in "ab"] == [0, 1]
    me.press("z")


def test_both_links_of_a_swap_that_was_an_answer_bind_the_next_run(lab, visit):
    me = visit("c", "doubts")
    ask_about(me, "c")
    me.press("2")
    edit = json.loads((lab.out / "c/edits/log.jsonl").read_text().splitlines()[-1])
    bound = [one["boxes"] for one in edit["changes"] if one["do"] in ("join", "hold")]
    assert [later[0] for _, later in bound].count(MEETING) == 2
    me.page.goto("about:blank")
    me = visit("c")
    me.press("Shift+R")
    assert switches(lab.out, bouncing(), "c") == 0
    me.press("z")


def test_none_as_an_answer_names_the_frame_at_which_it_cuts(tmp_path, tab):
    out = tracked(tmp_path, [row for row in bouncing() if row[:2] != (MEETING - 1, 1)])
    with Server(out) as server:
        me = Person(tab.page, server.url)
        assert me.read("#after-caption") == f"After · Frame {MEETING + 1}"
        me.press("x")
        frame = int(me.read("#toast").split()[-1])
    assert pl.read_csv(out / "tray/tracks.csv").filter(track=6)["frame"].min() == frame <= MEETING


def test_a_deleted_leaf_and_a_class_hold_in_a_photo_that_comes_later(lab, visit):
    me = visit("days")
    me.press("ArrowDown", "Shift+Delete", "ArrowDown")
    me.fill("c", "cotyledon")
    write_days(lab.folder / "days", range(1, 10))
    me.press("Shift+R", "End")
    assert "2024-03-09" in me.read("#caption")
    last = tracks_of(lab, "days").filter(frame=9).sort("y")
    assert last.select("track", "class", "reason").rows() == [
        (None, "leaf", "deleted in review"),
        (2, "cotyledon", None),
        (3, "leaf", None),
    ]


def test_the_other_tracks_keep_their_numbers_when_one_is_deleted(lab, visit):
    def numbers():
        return tracks_of(lab, "five").filter(frame=1).sort("y")["track"].to_list()

    me = visit("five")
    me.fill("t", "5")
    me.press("Shift+Delete", "Shift+R")
    assert numbers() == [1, 2, 3, 4, None, 6, 7]
    me.press("z")
    assert numbers() == [1, 2, 3, 4, 5, 6, 7]


def test_nothing_changes_in_a_frame_that_is_not_on_show(lab, visit):
    me = visit("frames")
    me.press("ArrowDown", "v")
    me.page.locator("#scrub").fill("20")
    me.wait()
    me.drag((30, 40), (45, 48))  # pans: the move ended with its frame
    me.press("0")
    me.drag((60, 20), (70, 30), meanwhile=lambda: me.press("ArrowRight"))
    assert "nothing was done" in me.read("#toast")
    assert history_of(lab, "frames") == []
    me.press("Delete", "Home", "z")
    assert me.read("#caption") == "Frame 22"


def test_a_mask_is_mended_by_clicks_and_a_brush_and_moves_with_its_box(lab, visit, tab):
    def mask():
        me.wait_until_saved()
        return masks.decode(tracks_of(lab, "plant").filter(frame=1, track=1)["mask"].item())

    me, (_, leaves) = visit("plant"), leaf_photo()
    me.press("ArrowDown", "n")
    me.click((110, 50))
    me.click((50, 95))
    wanted = leaves[0] | leaves[2]
    assert (mask() & wanted).sum() > 0.9 * (mask() | wanted).sum()
    me.drag((50, 50), (50, 12))
    me.press("x")
    me.drag((40, 95), (60, 95))
    assert (mask()[15, 50], mask()[95, 50]) == (True, False)
    mended = mask()
    me.press("Enter")
    me.drag((50, 50), (70, 50))
    assert (mask()[:, 20:] & mended[:, :-20]).sum() > 0.95 * mended.sum()
    assert not tab.errors


def test_regions_are_drawn_chosen_moved_and_changed(lab, visit, tab):
    me = visit("regions", "regions")
    me.drag((12, 12), (60, 45))
    me.fill(None, "feeder")
    me.press("c")
    me.drag((50, 20), (60, 20))
    me.fill(None, "feeder")
    assert "two regions are named" in me.read("dialog")
    me.fill(None, "bowl")
    me.click((50, 20))
    me.drag((50, 20), (50, 60))
    me.fill("Enter", "dish")
    me.press("n")
    for corner in [(20, 85), (70, 85), (45, 108)]:
        me.click(corner)
    me.fill("Enter", "nest")
    me.press("l")
    me.drag((50, 12), (50, 75))
    me.fill(None, "gate")
    me.press("s")
    me.drag((20, 20), (70, 20))
    me.fill(None, "100")
    me.wait_until_saved()
    zones = pl.read_csv(lab.out / "regions/zones.csv").filter(pl.col("visits") > 0)
    assert zones.sort("track")["zone"].to_list() == ["feeder", "dish", "nest"]
    assert pl.read_csv(lab.out / "regions/lines.csv")["net"].to_list() == [2]
    scale = pl.read_csv(lab.out / "regions/sequence.csv")["mm_per_pixel"][0]
    assert scale == pytest.approx(2, rel=0.02)

    me.page.click("#regions :text('gate')")
    me.press("f")
    me.page.click("#regions :text('feeder')")
    me.drag((60, 45), (85, 112))
    me.fill("Enter", "plate", rows=3, kind="arena", count=1)
    me.wait_until_saved()
    assert pl.read_csv(lab.out / "regions/lines.csv")["net"].to_list() == [-2]
    assert "arena, 1 × 3, holds 1" in me.read("#regions")  # noqa: RUF001
    assert {"A1", "B1", "C1", "100 mm"} <= written_on_canvas(me)
    assert [error for error in tab.errors if "400" not in error] == []


def test_a_grid_on_leaves_is_of_pots_and_is_exported_with_the_frames_size(lab, visit):
    me = visit("plant", "regions")
    me.drag((5, 5), (155, 125))
    me.fill(None, "tray", columns=2)
    me.press("e")
    me.page.select_option("dialog select", "regions")
    me.fill(None, "")
    exported = json.loads((lab.out / "review-export/regions/plant.json").read_text())
    assert exported["size"] == [160, 130]
    cells = [(one["name"], one["kind"]) for one in exported["regions"]]
    assert cells == [("tray-A1", "pot"), ("tray-A2", "pot")]


def written_on_canvas(me):
    """Return the texts that the page draws after a reload."""
    me.page.add_init_script("""
        const { fillText } = CanvasRenderingContext2D.prototype;
        window.texts = [];
        CanvasRenderingContext2D.prototype.fillText = function (...given) {
            texts.push(given[0]);
            fillText.apply(this, given);
        };""")
    me.reload()
    return set(me.page.evaluate("texts"))


def test_a_file_that_cannot_be_written_is_never_called_saved(lab, visit):
    # A folder in a file's place refuses to be replaced, as a file that is open in Excel does.
    me, table, lock = (
        visit("locked"),
        lab.out / "locked/objects.csv",
        lab.out / "locked/edits/.lock",
    )
    lock.mkdir(parents=True)
    me.press("ArrowDown", "Shift+Delete")
    assert me.read("#saved") == "The last change was not saved"
    assert history_of(lab, "locked") == []
    lock.rmdir()
    table.unlink()
    (table / "held").mkdir(parents=True)
    me.press("Shift+Delete")
    me.page.wait_for_selector("#notices :text('objects.csv')")
    assert me.read("#saved") == "Edits saved, but not the tables"
    me.press("ArrowDown", "Shift+Delete")  # editing goes on meanwhile
    assert history_of(lab, "locked") == ["Deleted track 1", "Deleted track 2"]
    (table / "held").rmdir()
    table.rmdir()
    me.wait_until_saved()
    assert pl.read_csv(table)["track"].to_list() == [3]
    assert me.read("#notices") == ""


def test_each_sequence_shows_its_verdict(lab, visit):
    record = json.loads((run := lab.out / "b/run.json").read_text())
    verdict = {"quality": "poor", "quality_reasons": "Few <b>last</b>.", "quality_advice": "Click."}
    run.write_text(json.dumps(record | verdict))
    me = visit("b")
    assert (me.read("#quality"), me.read("#verdict")) == ("Poor", "Few <b>last</b>. Click.")
    assert "b (poor)" in me.read("#sequence")
    run.write_text(json.dumps(record))
