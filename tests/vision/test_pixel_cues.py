import numpy as np
import pytest

import phenomot
from phenomot import simulate, vision
from phenomot.data import Detections, Facts
from phenomot.errors import InputError, PhenomotWarning
from phenomot.vision.appearance import embedders, mobilenet
from tests.shared import shared
from tests.vision.frames import photographed, texture, write_photos


def angles_of(camera):
    return np.nan_to_num(np.arctan2(camera[:, 0, 1, 0], camera[:, 0, 0, 0]))


def degrees_apart(first, second):
    return np.abs(np.angle(np.exp(1j * (first - second)), deg=True))


@pytest.mark.parametrize("masks", [True, False])
def test_a_pot_that_turns_against_a_still_background_is_followed(tmp_path, masks):
    scene = simulate.rosette(frames=24, turned=0.4, masks=masks, pot_size=240, seed=1)
    seen = vision.look(photographed(scene, tmp_path))
    true = np.diff(scene.turns[:, 0], prepend=scene.turns[0, 0])
    assert np.count_nonzero(degrees_apart(true, 0) > 30) >= 5
    assert np.count_nonzero(degrees_apart(angles_of(seen.hints.camera), true) > 20) <= 1


def test_each_pot_of_a_tray_turns_on_its_own(tmp_path):
    perfect = simulate.Detector.perfect()
    scene = simulate.rosette(frames=20, plants=4, turned=0.3, pot_size=200, detector=perfect)
    seen = vision.look(photographed(scene, tmp_path))
    found, moved = seen.found, np.flatnonzero(np.isfinite(seen.hints.shift[:, 0]))
    later = {
        (f - 1, o): c for f, o, c in zip(found.frames, scene.origins, found.centres, strict=True)
    }
    misses = [
        np.linalg.norm(found.centres[i] + seen.hints.shift[i] - later[key])
        for i in moved
        if (key := (found.frames[i], scene.origins[i])) in later
    ]
    assert len(misses) > 40 and np.quantile(misses, 0.8) < 8


def test_the_turns_of_leaf_turned_are_those_of_its_true_tracks():
    misses = []
    for folder in sorted(shared("bench/leaf-turned").iterdir())[::4]:
        truth = phenomot.read(folder, truth=True)
        at = dict(
            zip(zip(truth.frames, truth.tracks, strict=True), truth.centres @ [1, 1j], strict=True)
        )
        angles = angles_of(vision.look(phenomot.read(folder)).hints.camera)
        for frame in truth.clock.frames[1:]:
            ends = np.array(
                [(at[f - 1, t], z) for (f, t), z in at.items() if f == frame and (f - 1, t) in at]
            )
            ends -= ends.mean(0)
            misses.append(degrees_apart(angles[frame - 1], np.angle(np.vdot(*ends.T))))
    assert max(misses) < 30 and np.median(misses) < 6


def test_camera_motion_is_measured_and_a_black_frame_is_survived(tmp_path):
    wall, lefts = texture(1400, 360), [0, 3, 63, 200, 260, 320, 300]
    pictures = [wall[:, left : left + 640] * np.uint8(left != 260) for left in lefts]
    facts = Facts(media=str(write_photos(tmp_path, pictures)))
    found = Detections.from_xywh(range(1, 8), [[10, 10, 20, 20]] * 7, facts=facts)
    with pytest.warns(PhenomotWarning, match="frame 5 shows nothing"):
        shifts = vision.look(found).hints.camera[:, 0, 0, 2]
    assert shifts == pytest.approx([np.nan, -3, -60, -137, np.nan, np.nan, 20], abs=1, nan_ok=True)
    assert vision.register(pictures[0], pictures[0]) == pytest.approx(np.eye(2, 3))


@pytest.fixture
def offline(monkeypatch, tmp_path):
    monkeypatch.setenv("PHENOMOT_CACHE", str(tmp_path / "nothing"))
    monkeypatch.setattr(mobilenet, "_fetch", lambda: None)


def right_links(found, origins):
    """Return the share of objects whose most alike one in the next frame is themselves."""
    hits = []
    for frame in found.clock.frames[:-1]:
        now, then = found.frames == frame, found.frames == frame + 1
        nearest = (found.embeddings[now] @ found.embeddings[then].T).argmax(1)
        hits.extend(origins[then][nearest] == origins[now])
    return np.mean(hits)


@pytest.mark.parametrize("network", [True, False])
def test_a_leaf_looks_like_itself_however_the_pot_is_turned(tmp_path, request, network):
    if not network:
        request.getfixturevalue("offline")
    elif mobilenet.graph() is None:
        pytest.skip("needs MobileNetV3's weights from Hugging Face")
    scene = simulate.rosette(frames=20, turned=1.0, detector=simulate.Detector.perfect())
    seen = vision.look(photographed(scene, tmp_path / "pot"))
    assert ("appearance by a pretrained" in vision.describe(seen.notes)[0]) == network
    assert right_links(seen.found, scene.origins) > 0.6


def test_the_graph_computes_what_timm_does():
    timm, torch = pytest.importorskip("timm"), pytest.importorskip("torch")
    network = timm.create_model("mobilenetv3_small_100").eval()
    torch.manual_seed(0)
    for name, values in network.state_dict().items():
        if "bn" in name and values.ndim:
            values.uniform_(0.5, 1.0)
    graph = mobilenet.build({k: v.numpy() for k, v in network.state_dict().items()})
    crops = np.random.default_rng(0).integers(0, 256, (2, 64, 64, 3), np.uint8)
    x = (crops / 255 - network.default_cfg["mean"]) / network.default_cfg["std"]
    with torch.no_grad():
        early = network.blocks[:2](
            network.bn1(network.conv_stem(torch.tensor(x).float().permute(0, 3, 1, 2)))
        )
        maps = early, network.blocks[2:4](early)
    expected = np.hstack([torch.nn.functional.adaptive_avg_pool2d(m, 2).flatten(1) for m in maps])
    assert embedders._network(graph)[0](crops) == pytest.approx(expected, rel=1e-3, abs=1e-3)


def test_a_wrong_appearance_model_gets_a_clear_error(tmp_path):
    (tmp_path / "a.onnx").write_text("no model")
    with pytest.raises(InputError, match=r"a\.onnx: this is not an appearance model"):
        embedders.load_embedder(tmp_path / "a.onnx")


def test_live_embeddings_have_one_length_even_for_an_empty_frame(offline):
    embed, pixels = vision.embedding(), texture(120, 120)
    some = embed(pixels, np.array([[10.0, 10, 30, 40]]))
    assert embed(pixels, np.zeros((0, 4))).shape == (0, some.shape[1])
    assert np.linalg.norm(some) == pytest.approx(1, abs=1e-5)
