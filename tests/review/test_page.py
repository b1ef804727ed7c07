"""The page in Chromium, used as a person would use it."""

import json

import polars as pl
import pytest
from PIL import Image

from phenomot import formats, simulate
from tests.review.scenes import MEETING, Server, bouncing, files, lanes, switches, tracked


class Person:
    def __init__(self, page, url):
        self.page = page
        page.goto(url)
        self.wait()

    def wait(self):
        self.page.wait_for_selector("body[aria-busy=false]")

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
            self.wait()

    def fill(self, key, text):
        """Press a key that opens a form, unless one is open, and answer its first field."""
        if key:
            self.page.keyboard.press(key)
        self.page.wait_for_selector("dialog[open]")
        self.page.keyboard.type(text)
        self.page.keyboard.press("Enter")
        self.page.wait_for_selector("dialog", state="hidden")
        self.wait()

    def place(self, point):
        """Return where a point of the frame is on the screen."""
        place = """async (point) => {
            const { viewer: stage } = await import("./frames.js");
            const { left, top } = stage.canvas.getBoundingClientRect();
            return [left, top].map((edge, i) => edge + stage.origin[i] + point[i] * stage.scale);
        }"""
        return self.page.evaluate(place, point)

    def drag(self, start, end):
        mouse = self.page.mouse
        mouse.move(*self.place(start))
        mouse.down()
        mouse.move(*self.place(end), steps=2)
        mouse.up()

    def read(self, selector):
        return self.page.inner_text(selector)

    def wait_until_saved(self):
        self.page.wait_for_selector("#saved:text-is('All saved')")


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
        tab.page.reload()
        me.wait()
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
    assert switches(out, bouncing(50)) == 2


def test_every_correction_by_keyboard_among_200_tracks(tmp_path, tab):
    out = tracked(tmp_path, [*lanes(200, 8), (4, 0, 900.0, 900.0)])
    with Server(out) as server:
        me = Person(tab.page, f"{server.url}/#view=player")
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
        assert not tab.errors
    rows = pl.read_csv(out / "tray/tracks.csv", infer_schema_length=None)
    assert rows.filter(track=150)["y"].n_unique() == 2
    assert 7 not in rows["track"]


def test_a_second_tab_cannot_edit_what_it_has_not_seen(tmp_path, tab):
    with Server(tracked(tmp_path, lanes())) as server:
        pulses = []
        tab.page.route("**/api/pulse*", pulses.append)  # held, so that the tab stays behind
        me = Person(tab.page, f"{server.url}/#view=player")
        other = Person(tab.page.context.new_page(), f"{server.url}/#view=player")
        me.press("ArrowDown")
        other.press("ArrowDown", "ArrowDown", "Shift+Delete")
        me.press("Shift+Delete")
        assert "nothing was done" in me.read("#toast")
        assert me.read("#history") == "Deleted track 2"
        me.press("Shift+Delete")
        other.page.wait_for_selector("#history li:text-is('Deleted track 1')")


def test_regions_and_the_scale_are_drawn_on_a_frame(tmp_path, tab):
    out = tracked(tmp_path, lanes())
    with Server(out) as server:
        me = Person(tab.page, f"{server.url}/#view=regions")
        me.drag((12, 12), (60, 45))
        me.fill(None, "feeder")
        me.press("c")
        me.drag((50, 60), (60, 60))
        me.fill(None, "dish")
        me.press("n")
        for corner in [(20, 85), (70, 85), (45, 108)]:
            tab.page.mouse.click(*me.place(corner))
        me.fill("Enter", "nest")
        me.press("l")
        me.drag((50, 12), (50, 75))
        me.fill(None, "gate")
        me.press("s")
        me.drag((20, 20), (70, 20))
        me.fill(None, "100")
        assert "mm per pixel" in me.read("#scale")
        assert not tab.errors
    zones = pl.read_csv(out / "tray/zones.csv").filter(pl.col("visits") > 0)
    assert zones.select("track", "zone").sort("track").rows() == [
        (1, "feeder"),
        (2, "dish"),
        (3, "nest"),
    ]
    assert sorted(pl.read_csv(out / "tray/crossings.csv")["track"]) == [1, 2]
    assert pl.read_csv(out / "tray/sequence.csv")["mm_per_pixel"][0] == pytest.approx(2, rel=0.02)


def test_photos_with_no_detections_become_labels_that_training_reads(tmp_path, tab, cli):
    scene = simulate.rosette(frames=4, pot_size=160)
    (tmp_path / "photos").mkdir()
    for index in range(4):
        Image.fromarray(scene.draw(index)).save(tmp_path / f"photos/{index}.png")
    labels = tmp_path / "labels"
    assert cli("label", tmp_path / "photos", "-o", labels, "--count", 2).code == 0
    with Server(labels) as server:
        me = Person(tab.page, server.url)
        if ": on" in me.read("#keys"):
            me.press("o")
        me.fill("c", "leaf")
        for corners in [((20, 30), (60, 50)), ((90, 90), (120, 140))]:
            me.drag(*corners)
            me.wait()
        me.press("Enter")
        me.drag((10, 10), (30, 30))
        me.wait()
        assert "1 of 2 frames finished" in me.read("#side").lower()
        assert not tab.errors
    assert len(json.loads((labels / "labels.json").read_text())["images"]) == 1
    (source,) = formats.find(labels, truth=True)
    table = source.read()
    assert table.boxes.round().tolist() == [[20, 30, 40, 20], [90, 90, 30, 50]]
    assert table.rows["class"].to_list() == ["leaf", "leaf"]
