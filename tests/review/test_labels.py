"""Labels under review: existing ones, in any format, and changes that other tools make."""

import json
import re
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

import phenomot
from phenomot.corrections import actions
from phenomot.data import Clock, Detections, Facts, masks
from phenomot.errors import InputError
from phenomot.experiment import learning
from phenomot.experiment.edits import Review, labels
from phenomot.experiment.learning.label_sets import read_sets
from phenomot.review.api import Api
from phenomot.vision.labelling import Outliner
from tests.review.person import Person
from tests.review.scenes import Server, leaf_photo

NAMES = ("pot_a.png", "pot_b.png", "pot_c.png")


def with_photos(folder):
    (folder / "images").mkdir(parents=True)
    for name in NAMES:
        Image.fromarray(leaf_photo()[0]).save(folder / "images" / name)
    return folder


def to_label(folder):
    (with_photos(folder) / learning.SUGGESTED).write_text("image\n" + "\n".join(NAMES))
    return folder


def leaves_in(folder):
    """Return the true masks of the first two leaves in each photo of a folder."""
    drawn = [masks.encode(leaf) for leaf in leaf_photo()[1][:2]] * 3
    return Detections.from_xywh(
        [1, 1, 2, 2, 3, 3],
        masks.boxes(drawn),
        masks=drawn,
        classes=["leaf"] * 6,
        clock=Clock(np.arange(1, 4), names=NAMES),
        facts=Facts(folder.name, (160, 130), media=str(with_photos(folder) / "images")),
    )


def labelled(folder):
    learning.write_labels(leaves_in(folder), [1, 2, 3], folder)
    return folder


def document_of(folder):
    return json.loads((folder / "labels.json").read_text())


def change_elsewhere(folder):
    """Add a box, an attribute and a licence, as another tool would."""
    document = document_of(folder)
    first = document["annotations"][0]
    first["attributes"] = {"diseased": True}
    document["annotations"].append(first | {"id": 99, "bbox": [1, 2, 3, 4], "segmentation": []})
    (folder / "labels.json").write_text(json.dumps(document | {"licenses": [{"name": "CC0"}]}))


def boxes_for_training(folder):
    return [box for one in read_sets([folder]) for box in one.table.boxes.round().tolist()]


def test_what_another_tool_wrote_is_kept_with_the_edits_that_were_not_yet_written(tmp_path):
    review = Review(folder := labelled(tmp_path / "set"))
    review.session("set").edit(actions.delete, row=5)
    review.save()
    review.session("set").edit(actions.draw, step=1, box=(5, 5, 9, 9), name="weed")
    review.session("set").edit(actions.move, row=0, box=(20, 22, 57, 57))
    change_elsewhere(folder)
    review.save()
    document, boxes = document_of(folder), boxes_for_training(folder)
    assert (len(boxes), [1, 2, 3, 4] in boxes, [5, 5, 9, 9] in boxes) == (7, True, True)
    (moved,) = [one for one in document["annotations"] if one["bbox"] == [20, 22, 57, 57]]
    assert (moved["attributes"], document["licenses"]) == ({"diseased": True}, [{"name": "CC0"}])
    session = Review(folder).session("set")
    for _ in range(2):
        session.undo()
    with pytest.raises(InputError, match="changed elsewhere"):
        session.undo()


def test_labels_that_the_first_release_wrote_keep_their_history(tmp_path):
    session = Review(folder := to_label(tmp_path / "set")).session("set")
    session.edit(actions.draw, step=0, box=(5, 5, 9, 9), name="leaf")
    session.edit(labels.finish, step=0)
    learning.write_labels(session.table(), [1], folder)  # and no record of having written them
    session = Review(folder).session("set")
    assert [session.undo(), session.undo()] == ["Finished frame 1", "Drew a box in frame 1"]


def test_a_damaged_file_is_left_alone(tmp_path):
    review = Review(folder := labelled(tmp_path / "set"))
    review.session("set").edit(actions.delete, row=0)
    (folder / "labels.json").write_text(half := '{"images": [')
    with pytest.raises(InputError, match="damaged"):
        review.save()
    assert (folder / "labels.json").read_text() == half


@pytest.mark.parametrize(
    ("format", "place"),
    [("yolo", ""), ("cvat", "annotations.xml"), ("coco", "train.json"), ("labels", "labels")],
)
def test_labels_of_any_format_are_corrected_in_a_copy_that_follows_them(
    tmp_path, cli, format, place
):
    table = leaves_in(folder := tmp_path / "set")
    table = table.with_rows(table.rows.with_columns(track=np.array([1, 2] * 3)))

    def write(rows):
        phenomot.write(table.filter(np.arange(6) < rows), tmp_path / "new" / place, format)
        shutil.copytree(tmp_path / "new", folder, dirs_exist_ok=True)
        shutil.rmtree(tmp_path / "new")

    write(6)
    before = {path: path.read_bytes() for path in folder.rglob("*.*")}
    assert "set-corrected" in cli("review", folder, "--export-truth", tmp_path / "truth").err
    review = Review(folder)
    (name,) = review.folders
    assert len(review.session(name).tracks.members) == 6
    review.session(name).edit(actions.delete, row=0)
    review.save()
    assert (review.out, len(boxes_for_training(review.out))) == (tmp_path / "set-corrected", 5)
    assert {path: path.read_bytes() for path in folder.rglob("*.*")} == before

    write(5)
    assert len(Review(folder).session(name).tracks.members) == 4


def test_an_outline_that_changes_within_its_box_in_the_originals_reaches_the_copy(tmp_path):
    table = leaves_in(folder := tmp_path / "set")
    phenomot.write(table, folder / "train.json", "coco")
    copy = Review(folder).out
    holed = leaf_photo()[1][0]
    holed[45:55, 45:55] = False
    drawn = table.rows["mask"].scatter(0, masks.encode(holed))
    phenomot.write(table.with_rows(table.rows.with_columns(drawn)), folder / "train.json", "coco")
    Review(folder)
    assert sorted(read_sets([copy])[0].table.rows["mask"]) == sorted(drawn)


def test_an_outline_that_is_mended_again_after_a_change_elsewhere_is_written(tmp_path):
    review = Review(folder := labelled(tmp_path / "set"))
    leaf = leaf_photo()[1][0]
    for left in (40, 55):
        leaf[45:55, left : left + 5] = False
        session, mask = review.session("set"), masks.encode(leaf)
        box = masks.boxes([mask])[0]
        rows = session.tracks.detections_at(0)
        rows = rows[session.tracks.track[rows] >= 0]
        row = rows[np.abs(session.tracks.boxes[rows] - box).sum(axis=1).argmin()]
        session.edit(actions.move, row=int(row), box=tuple(box), mask=mask)
        review.save()
        assert mask in read_sets([folder])[0].table.rows["mask"]
        (folder / "labels.json").write_text(json.dumps(document_of(folder), indent=1))


def test_the_real_sam_outlines_a_drawn_box(tmp_path):
    if not Outliner.available():
        pytest.skip('needs the "label" extra')
    api, leaf = Api(Review(to_label(tmp_path / "set"))), masks.encode(leaf_photo()[1][2])

    def edit(action, **given):
        return api.edit("set", api.state("set")["revision"], action, given)

    drawn = edit("draw", step=0, box=(29, 74, 42, 42))["drawn"]
    try:
        found = api.outline("set", 0, drawn["box"])
    except InputError as error:
        pytest.skip(f"needs to download SAM: {error}")
    row = edit("outline", **drawn, **found)["drawn"]["row"]
    assert masks.overlaps([api.review.session("set").tracks.mask_of(row)], [leaf]) > 0.85


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    """One server, and a set of photos for each test."""
    folder = tmp_path_factory.mktemp("sets")
    for name in ("new", "sam", "sizes"):
        (to_label(folder / name) / "labels.json").write_text('{"images": [], "annotations": []}')
    Image.new("RGB", (400, 500), "grey").save(folder / "sizes/images" / NAMES[1])
    labelled(folder / "old")
    with Server(folder) as server:
        yield SimpleNamespace(folder=folder, server=server)


@pytest.fixture
def visit(bench, tab):
    def open_page(name, has_sam=False):
        run = bench.server.get("run") | {"outliner": has_sam}
        tab.page.route(re.compile(r"/api/run\b"), lambda route: route.fulfill(json=run))
        return Person(tab.page, f"{bench.server.url}/#sequence={name}")

    return open_page


def test_photos_become_labels_and_a_restart_goes_on_where_it_was(bench, visit, tab):
    me = visit("new")
    me.fill("c", "cotyledon")
    me.drag((20, 30), (60, 50))
    me.fill("c", "leaf")
    me.drag((90, 60), (120, 110))
    me.press("Enter")
    me.drag((10, 10), (30, 30))
    me.wait_until_saved()
    assert boxes_for_training(bench.folder / "new") == [[20, 30, 40, 20], [90, 60, 30, 50]]
    me.reload()
    assert "1 of 3 frames finished" in me.read("#side").lower()
    assert (NAMES[1] in me.read("#caption"), "Class: leaf" in me.read("#keys")) == (True, True)
    assert not tab.errors


def test_existing_labels_are_shown_and_a_change_made_elsewhere_comes_in(bench, visit):
    me, folder = visit("old"), bench.folder / "old"
    assert me.read("#side li:first-child small") == "2 objects"
    me.drag((28, 72), (72, 116))  # the others have masks, so this gets one
    me.wait_until_saved()
    mask = masks.from_coco(document_of(folder)["annotations"][2]["segmentation"])
    assert masks.overlaps([mask], [masks.encode(leaf_photo()[1][2])]) > 0.7
    change_elsewhere(folder)
    me.page.wait_for_selector("#side li:first-child small:text-is('4 objects')")
    assert "1 box has no outline" in me.read("#prompt")
    me.press("ArrowRight", "ArrowDown", "Delete")
    me.wait_until_saved()
    assert len(boxes := boxes_for_training(folder)) == 7
    assert [1, 2, 3, 4] in boxes


def test_a_box_is_kept_while_sam_is_busy_and_when_it_cannot_load(bench, visit, tab):
    me, asked = visit("sam", has_sam=True), []
    tab.page.route("**/api/outline", lambda route: asked.append(route))
    me.drag((20, 20), (80, 80))
    me.drag((90, 20), (130, 80))
    assert len(bench.server.get("frame", name="sam", step=0)["boxes"]) == 2
    asked[0].fulfill(json={"mask": masks.encode(leaf_photo()[1][0])})
    tab.page.wait_for_selector("#toast:text('Outlined')")
    asked[1].fulfill(status=400, json={"error": "SAM could not be loaded."})
    tab.page.wait_for_selector("#toast:text('The box is kept')")
    boxes = bench.server.get("frame", name="sam", step=0)["boxes"]
    assert sorted(one["outline"] is None for one in boxes) == [False, True]


def test_an_empty_frame_is_asked_about_and_boxes_fit_each_photo(bench, visit):
    me = visit("sizes")
    me.press("Enter")
    assert "Is this frame empty?" in me.read("dialog")
    me.press("Escape")
    assert "0 of 3 frames finished" in me.read("#side").lower()
    me.drag((150, 100), (175, 120))
    me.press("Enter")
    stage = me.page.locator("#stage").bounding_box()
    assert me.place((400, 500))[1] == pytest.approx(stage["y"] + stage["height"], abs=1)
    me.drag((300, 400), (450, 450))
    me.press("Enter")
    me.wait_until_saved()
    document = document_of(bench.folder / "sizes")
    assert [image["width"] for image in document["images"]] == [160, 400]
    boxes = np.array([one["bbox"] for one in document["annotations"]])
    assert (boxes[:, 0] + boxes[:, 2]).tolist() == pytest.approx([160, 400])
