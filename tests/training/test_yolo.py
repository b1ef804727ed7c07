"""Small ONNX graphs with the layouts of YOLO and RT-DETR exports."""

import numpy as np
import pytest

from phenomot import InputError, PhenomotWarning
from phenomot.data import masks
from phenomot.vision.models import keep_classes, load_detector

onnx = pytest.importorskip("onnx")
helper = onnx.helper

NAMES = "{0: 'green', 1: 'red'}"
FRAME = np.zeros((64, 128, 3), np.uint8)  # goes into 64 x 64 at half size, 16 px from the top


def export(path, *outputs, shape=(1, 3, 64, 64), nodes=(), **metadata):
    """Write a model with constant outputs, or with `nodes` that end in output0."""
    nodes = [*nodes, *(constant(f"output{i}", value[None]) for i, value in enumerate(outputs))]
    made = [helper.make_tensor_value_info(f"output{i}", 1, None) for i in range(len(outputs) or 1)]
    graph = helper.make_graph(
        nodes, "yolo", [helper.make_tensor_value_info("images", 1, shape)], made
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    helper.set_model_props(model, metadata)
    onnx.save(model, path)
    return path


def constant(name, value, kind=np.float32):
    return helper.make_node(
        "Constant", [], [name], value=onnx.numpy_helper.from_array(np.array(value, kind))
    )


def anchors(*rows):
    return np.pad(np.array(rows), [(0, 84 - len(rows)), (0, 0)]).T


def test_a_detect_export_is_suppressed_across_classes_and_mapped_to_the_frame(tmp_path):
    rows = anchors([20, 30, 10, 8, 0.1, 0.9], [20, 30.5, 10, 8, 0.6, 0], [50, 30, 4, 4, 0.2, 0])
    found = load_detector(export(tmp_path / "m.onnx", rows, names=NAMES))(FRAME)
    assert found.boxes.tolist() == [[30, 20, 20, 16]]
    assert (found.classes, found.masks) == (["red"], None)


def test_a_segment_export_gives_masks_cut_to_their_boxes(tmp_path):
    prototypes = np.ones((1, 16, 16))
    prototypes[:, :, 5:] = -1
    model = export(
        tmp_path / "m.onnx", anchors([20, 30, 10, 8, 0.9, 0, 1]), prototypes, names=NAMES
    )
    assert masks.boxes(load_detector(model)(FRAME).masks).tolist() == [[30, 20, 10, 16]]


def test_an_end_to_end_export_gives_corners(tmp_path):
    rows = anchors([15, 26, 25, 34, 0.9, 1], [0, 20, 9, 29, 0.1, 0]).T
    found = load_detector(export(tmp_path / "m.onnx", rows, names=NAMES))(FRAME)
    assert (found.boxes.tolist(), found.classes) == ([[30, 20, 20, 16]], ["red"])


def test_an_export_with_nms_counts_a_half_ripe_fruit_once(tmp_path):
    green, red = [10, 20, 35, 45, 0.6, 0], [10, 20, 35, 43, 0.8, 1]  # IoU 0.92
    close_pair = [40, 20, 60, 40, 0.9, 0], [42, 20, 62, 40, 0.7, 0]  # IoU 0.82
    model = export(tmp_path / "m.onnx", anchors(green, red, *close_pair).T, names=NAMES)
    objects = load_detector(model)(FRAME)
    assert objects.classes == ["green", "red", "green"]
    assert objects.boxes[:, 0].tolist() == [80, 20, 84]


@pytest.mark.parametrize(
    ("last", "metadata"),
    [
        ([0.9, 1], {"names": NAMES, "head": "RTDETRDecoder"}),
        ([0.9, 1], {"names": NAMES}),
        ([0.1, 0.9], {"names": NAMES}),
        ([0.1, 0.9, 0.2], {"names": "{0: 'green', 1: 'red', 2: 'rotten'}"}),
    ],
)
def test_rt_detr_gives_fractions_of_the_stretched_frame(tmp_path, last, metadata):
    rows = np.pad([[0.5, 0.25, 0.25, 0.125, *last]], [(0, 299), (0, 0)])
    detector = load_detector(export(tmp_path / "m.onnx", rows, **metadata))
    objects = detector(FRAME)
    assert (objects.boxes.tolist(), objects.classes) == ([[48, 12, 32, 8]], ["red"])
    assert objects.scores == pytest.approx([0.9])
    assert "RT-DETR" in detector.name


def square_finder(*more):
    """The nodes of a real detector, of bright squares of 4 px, which end in (1, 5, A) anchors."""
    y, x = np.mgrid[:61, :61].reshape(2, 1, 1, -1) + 2
    return [
        constant("filter", np.full((1, 3, 4, 4), 1 / 48)),
        constant("flat", [1, 1, -1], np.int64),
        constant("power", 12),
        constant("boxes", np.hstack([x, y, 0 * x + 4, 0 * x + 4])),
        helper.make_node("Conv", ["images", "filter"], ["mean"]),
        helper.make_node("Pow", ["mean", "power"], ["map"]),
        helper.make_node("Reshape", ["map", "flat"], ["scores"]),
        helper.make_node("Concat", ["boxes", "scores"], ["all" if more else "output0"], axis=1),
        *more,
    ]


def capped_square_finder(path, max_det):
    """The same, with only the best `max_det` rows of corners, score and class."""
    to_corners = [
        [1, 0, 1, 0, 0, 0],
        [0, 1, 0, 1, 0, 0],
        [-0.5, 0, 0.5, 0, 0, 0],
        [0, -0.5, 0, 0.5, 0, 0],
        [0, 0, 0, 0, 1, 0],
    ]
    nodes = square_finder(
        constant("count", [max_det], np.int64),
        constant("line", [-1], np.int64),
        constant("to_corners", to_corners),
        helper.make_node("Reshape", ["scores", "line"], ["each"]),
        helper.make_node("TopK", ["each", "count"], ["best", "which"]),
        helper.make_node("Gather", ["all", "which"], ["kept"], axis=2),
        helper.make_node("Transpose", ["kept"], ["rows"], perm=[0, 2, 1]),
        helper.make_node("MatMul", ["rows", "to_corners"], ["output0"]),
    )
    return load_detector(export(path, nodes=nodes, names="{0: 'dot'}"))


def crowd():
    frame = np.zeros((64, 64, 3), np.uint8)
    corners = [[x, y] for x in range(3, 60, 9) for y in range(3, 60, 9)]  # some lie on the seams
    for left, top in corners:
        frame[top : top + 4, left : left + 4] = 255
    return frame, corners


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("max_det", [12, 30, 100])
def test_a_crowd_beyond_max_det_is_found_whole(tmp_path, max_det):
    frame, corners = crowd()
    objects = capped_square_finder(tmp_path / "m.onnx", max_det)(frame)
    assert sorted(objects.boxes[:, :2].tolist()) == corners


def test_an_output_that_stays_full_is_reported_before_any_frame_is_cached(tmp_path):
    with pytest.warns(PhenomotWarning, match="room for 3 objects.*larger max_det"):
        capped_square_finder(tmp_path / "m.onnx", 3).fitted([crowd()[0]])


def test_only_the_named_classes_are_kept(tmp_path):
    rows = anchors([20, 30, 10, 8, 0.1, 0.9, 1], [50, 30, 4, 4, 0.8, 0, 1])
    detector = load_detector(export(tmp_path / "m.onnx", rows, np.ones((1, 16, 16)), names=NAMES))
    green = keep_classes(detector, ["green"])
    objects = green(FRAME)
    assert objects.classes == ["green"]
    assert objects.boxes.tolist() == masks.boxes(objects.masks).tolist() == [[96, 24, 8, 8]]
    assert len({detector.key, green.key, keep_classes(detector, ["red"]).key}) == 3
    assert keep_classes(detector, None) is detector
    with pytest.raises(InputError, match=r"no class 'ripe'\. Choose from: green, red\."):
        keep_classes(detector, ["red", "ripe"])


def test_classes_that_a_detector_does_not_list_are_checked_on_frames(tmp_path):
    detector = load_detector(export(tmp_path / "m.onnx", anchors([15, 26, 25, 34, 0.9, 7]).T))
    assert len(keep_classes(detector, ["7", "8"], [FRAME])(FRAME)) == 1
    with pytest.raises(InputError, match=r"found no class 'red'\. Choose from: 7\."):
        keep_classes(detector, ["red"], [FRAME])


def test_tiles_are_chosen_for_small_objects_and_count_each_once(tmp_path):
    detector = load_detector(export(tmp_path / "m.onnx", nodes=square_finder(), names="{0: 'dot'}"))
    frame, corners = (
        np.zeros((256, 256, 3), np.uint8),
        [[i, 11 * i % 250] for i in range(1, 250, 12)],
    )
    for left, top in corners:
        frame[top : top + 4, left : left + 4] = 255
    assert len(detector(frame)) == 0
    assert sorted(detector.fitted([frame])(frame).boxes[:, :2].tolist()) == corners
    assert detector.fitted([np.zeros_like(frame)]).tile is None


@pytest.mark.parametrize(
    ("output", "options", "message"),
    [
        (np.zeros(1000), {}, r"output \[1, 1000\] is not that of YOLO"),
        (np.zeros((252, 6)), {"names": "{0: 'a'}"}, "not that of YOLO v8"),
        (np.tile([0.1, 0.1, 0.3, 0.3, 0.9, 0], (300, 1)), {}, "not that of YOLO"),
        (np.zeros((56, 84)), {"task": "pose"}, "task is 'pose'"),
        (np.zeros(3), {"shape": (1, 8)}, r"not a detector of RGB images; it takes \[1, 8\]"),
    ],
)
def test_other_networks_are_refused(tmp_path, output, options, message):
    with pytest.raises(InputError, match=message):
        load_detector(export(tmp_path / "m.onnx", output, **options))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("best.pt", b"PK\3\4", "PyTorch checkpoint"),
        ("cut.onnx", b"\x08\x08\x12", "not an ONNX model"),
        ("empty.onnx", b"", "not an ONNX model"),
        ("absent.onnx", None, "cannot be read"),
    ],
)
def test_other_files_are_refused_in_one_line(tmp_path, name, content, message):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name}: .*{message}") as error:
        load_detector(tmp_path / name)
    assert "\n" not in str(error.value)
