"""Each cost and gate against a value worked out by hand from its paper."""

import math

import numpy as np
import pytest

from phenomot.data import masks
from phenomot.matching import costs, kalman
from phenomot.tracking.live import LiveTracker
from phenomot.tracking.live.filtering import Kalman
from phenomot.tracking.live.loop import Hook, Loop
from phenomot.tracking.live.presets.registry import build
from phenomot.tracking.live.presets.weight_predictor import SHAPES, Predictor
from phenomot.tracking.live.state import Frame

pytestmark = pytest.mark.filterwarnings("ignore::phenomot.PhenomotWarning")
ONE = np.zeros(1, np.int64)


def look(similarity):
    """An embedding with this cosine similarity to look(1)."""
    return np.array([[similarity, math.sqrt(1 - similarity**2)]], np.float32)


def frame(box, similarity=None, score=1.0, **more):
    boxes = np.array([box] if box else [], float).reshape(-1, 4)
    embeddings = None if similarity is None else look(similarity)
    return Frame(boxes, np.full(len(boxes), score), embeddings=embeddings, **more)


def priced(method, frames, stage=0, **parameters):
    """Return what the last frame's box costs the one track that the other frames made."""

    class Probe(Hook):
        def before_matching(self, state):
            if state.number == len(frames):
                self.cost = loop.method.stages[stage].cue.price(state, ONE, ONE)[0][0]

    loop = Loop(method, build(method, parameters), [probe := Probe()], size=(1200, 1200))
    for each in frames:
        loop.step(each)
    return probe.cost


def links(method, frames, **parameters):
    """Return whether the last frame's box continues the first track."""
    loop = Loop(
        method, build(method, {"min_hits": 1, "match_from": 1} | parameters), size=(1200, 1200)
    )
    return [loop.step(each) for each in frames][-1].tolist() == [1]


BOX, GAP = (0, 0, 100, 100), frame(None)
# After two misses: half the area, with its centre 90 and 120 px away, so 150 px.
LEAF = [frame(BOX, 1), GAP, GAP, frame((115, 120, 50, 100), 0.8)]


@pytest.mark.parametrize(
    ("term", "value"),
    [("appearance", 0.2), ("position", 150 / 300), ("area", 0.5 - 0.3), ("life", 2 / 5 * 0.5)],
)
def test_each_leaf_term(term, value):
    weights = dict.fromkeys(("appearance", "position", "area", "life"), 0) | {term: 1}
    assert priced("bioaware", LEAF, **weights) == pytest.approx(value)


def test_leaf_sum_caps_and_growth():
    assert priced("bioaware", LEAF) == pytest.approx(0.2 + 0.3 * 0.5 + 0.2 * 0.2 + 0.1 * 0.2)
    assert priced("bioaware", [frame(BOX, 1), frame((800, 0, 300, 300), 1)]) == pytest.approx(0.3)


def test_both_acceptance_rules():
    assert links("bioaware", LEAF)
    assert not links("bioaware", LEAF, accept="cost")  # it costs 0.41
    assert links("bioaware", LEAF, accept="cost", max_cost=0.42)
    assert not links("bioaware", [frame(BOX, 1), frame(BOX, 0.39)])


@pytest.mark.parametrize("method", ["leaftracknet", "bioaware", "centroid"])
def test_a_leaf_may_be_missed_five_times(method):
    assert links(method, [frame(BOX, 1), *[GAP] * 5, frame(BOX, 1)])
    assert not links(method, [frame(BOX, 1), *[GAP] * 6, frame(BOX, 1)])


def test_leaftracknet_prototypes():
    seen = [frame(BOX, 1), frame(BOX, 1), frame(BOX, 0.6), frame((900, 900, 9, 9), 1)]
    assert priced("leaftracknet", seen) == pytest.approx(1 - 2.6 / math.hypot(2.6, 0.8), abs=1e-6)
    moving = priced("leaftracknet", seen, prototype="moving")
    assert moving == pytest.approx(1 - 0.8 / math.hypot(0.8, 0.4), abs=1e-6)
    assert links("leaftracknet", [frame(BOX, 1), frame((900, 900, 9, 9), 0.41)])
    assert not links("leaftracknet", [frame(BOX, 1), frame(BOX, 0.39)])


def test_leaves_are_assigned_first_and_judged_afterwards():
    # Similarities are [[0.5, 0.35], [0.35, 0.0]]: the crossed pairs are assigned, and both fail.
    tracker = LiveTracker("leaftracknet")
    tracker.update([BOX, BOX], embeddings=np.eye(3)[:2])
    later = [[0.5, 0.35, math.sqrt(0.6275)], [0.35, 0, math.sqrt(0.8775)]]
    assert tracker.update([BOX, BOX], embeddings=later).tolist() == [3, 4]


def test_adaptive_features_and_weights():
    boxes = (np.array([BOX], float), np.array([0.4]), LEAF[-1].boxes)
    features = costs.leaf_features(*boxes, ONE, ONE, 1200.0, 4 / 31)
    assert features[0] == pytest.approx([0.5 / 4, (1 - 0.5) / 2, 150 / 1200, 0.4, 4 / 31])
    arrays = {name: np.zeros(shape, np.float32) for name, shape in SHAPES.items()}
    assert sum(values.size for values in arrays.values()) == 2788
    arrays["bias3"][1] = math.log(3)  # 2 * sigmoid gives 1.5 here, and 1 for the others
    cost = priced("bioaware-adaptive", LEAF, predictor=Predictor(arrays))
    assert cost == pytest.approx(0.2 + 1.5 * 0.5 + 0.2 + 0.2)


def test_centroid_gate():
    assert priced("centroid", LEAF) == pytest.approx(0.5)
    assert links("centroid", [frame(BOX), frame((120, 0, 100, 100))])
    assert not links("centroid", [frame(BOX), frame((121, 0, 100, 100))])


def peppers(*lefts):
    return [frame((x, 0, 20, 40)) for x in lefts]


def test_pepper_costs():
    assert priced("iou", peppers(0, 10)) == pytest.approx(2 / 3)
    assert priced("dynamic-radius", peppers(0, 60)) == pytest.approx(60 / 40)
    assert priced("dynamic-radius", peppers(0, 60), side="shorter") == pytest.approx(60 / 20)
    steps = peppers(0, 30, 80, 140)  # 30 and 50, then a detection 60 further
    assert priced("dre-delta", steps, steps=2) == pytest.approx((60 / 80) ** 2)
    assert priced("dre-delta", steps) == pytest.approx((60 / (40 + (20 + 30 + 50) / 3)) ** 2)
    assert priced("dre-delta", peppers(0, 30), mode="maximum") == pytest.approx((30 / 40) ** 2)
    assert priced("dre-delta", peppers(0, 30), mode="default") == pytest.approx((30 / 20) ** 2)
    assert priced("dre-delta", peppers(0, 30), host="bytetrack") == pytest.approx(1)
    down = [frame((0, 0, 20, 40)), frame((30, 40, 20, 40))]
    assert priced("dre-delta", down) == pytest.approx((30 / 60) ** 2 + (40 / 80) ** 2)


def test_dre_sigma():
    sigma = 20 * math.sqrt(1 / 5**2 + 1 / 8**2 + 1 / 10**2)  # first place, first speed, one step
    assert priced("dre-sigma", peppers(0, 15)) == pytest.approx((15 / (0.5 * (40 + sigma))) ** 2)
    assert priced("dre-sigma", peppers(0, 15), mode="maximum") == pytest.approx((15 / 20) ** 2)
    sigma = 600 * math.sqrt(1 / 10**2 + 1 / 16**2 + 1 / 20**2)  # the centre is at x = 600
    released = priced("dre-sigma", peppers(590, 605), filter="released")
    assert released == pytest.approx((15 / (0.5 * (40 + sigma))) ** 2)


@pytest.mark.parametrize(
    ("method", "inside", "outside"),
    [("iou", 16, 17), ("dynamic-radius", 40, 41), ("dre-delta", 60, 61), ("dre-sigma", 22, 23),
     ("sort", 10, 11), ("bytetrack", 13, 14), ("botsort", 13, 14), ("ocsort", 10, 11),
     ("wormsort", 10, 11), ("deepsort", 16, 17), ("strongsort", 16, 17)],
)  # fmt: skip
def test_gates(method, inside, outside):
    assert links(method, peppers(0, inside))
    assert not links(method, peppers(0, outside))


def test_the_offline_tracker_ends_a_track_at_three_misses():
    assert links("iou", [frame(BOX), GAP, GAP, frame(BOX)])
    assert not links("iou", [frame(BOX), GAP, GAP, GAP, frame(BOX)])


def test_a_still_object_keeps_its_ellipse():
    assert links("dre-delta", peppers(*[0] * 6), mode="default")


def test_iou_takes_masks():
    upper = np.triu(np.ones((10, 10), bool))
    seen = [
        frame((0, 0, 10, 10), data={"mask": np.array([masks.encode(pixels)], object)})
        for pixels in (upper, upper.T)
    ]
    assert priced("iou", seen) == pytest.approx(1 - 10 / 100)
    assert priced("iou", seen, masks=False) == 0


def test_deepsort_and_strongsort():
    # With height 100, x varies by 10² + 6.25² + 5² after one step, and is measured to 5².
    far, moved = 20**2 / (100 + 39.0625 + 25 + 25), [frame(BOX, 1), frame((20, 0, 100, 100), 0.9)]
    assert priced("deepsort", moved) == pytest.approx(0.1)
    assert priced("strongsort", moved) == pytest.approx(0.02 * far + 0.98 * 0.1)
    assert priced("deepsort", [frame(BOX, 1), frame((43, 0, 100, 100), 1)]) == math.inf
    changed = [frame(BOX, 1), frame(BOX, 0.6), frame(BOX, 1)]
    assert priced("deepsort", changed) == pytest.approx(0)
    assert priced("deepsort", changed, budget=1) == pytest.approx(0.4)


def test_the_cascade_serves_fresh_tracks_first():
    for method, expected in (("deepsort", 1), ("strongsort", 2)):
        tracker = LiveTracker(method, min_hits=1, max_overlap=1)
        tracker.update([BOX, BOX], embeddings=np.vstack([look(0.8), look(1)]))
        tracker.update([BOX], embeddings=look(0.8))
        assert tracker.update([BOX], embeddings=look(1)).tolist() == [expected]


def test_botsort_fuses_only_near_and_alike_pairs():
    def cost(shift, similarity):
        return priced("botsort", [frame(BOX, 1), frame((shift, 0, 100, 100), similarity)])

    assert cost(25, 0.8) == pytest.approx(0.1)
    assert cost(25, 0.7) == pytest.approx(1 - 75 / 125)
    assert cost(50, 0.8) == pytest.approx(1 - 50 / 150)


def test_camera_motion_carries_tracks():
    pan = np.array([[[1.0, 0, 300], [0, 1, 0]]])
    seen = [frame(BOX), frame((300, 0, 100, 100), camera=pan)]
    assert links("botsort", seen) and links("strongsort", seen)
    assert not links("botsort", seen, camera=False)


def test_bytetrack_keeps_but_never_starts_on_low_scores():
    assert links("bytetrack", [frame(BOX), frame(BOX, score=0.2)])
    assert not links("bytetrack", [frame(BOX), frame((40, 0, 100, 100), score=0.2)])
    assert not links("bytetrack", [frame(BOX), GAP, frame(BOX, score=0.2)])
    assert not links("bytetrack", [frame(BOX, score=0.69)])


def test_ocsort_rewards_going_straight():
    def reward(x, y):
        seen = [frame((k, 0, 100, 100)) for k in (0, 10)] + [frame((x, y, 100, 100), score=0.9)]
        return priced("ocsort", seen, inertia=0) - priced("ocsort", seen)

    assert reward(20, 0) == pytest.approx(0.2 * 0.9 * 0.5)
    assert reward(20, 20) == pytest.approx(0.2 * 0.9 * 0.25)
    assert reward(-20, 0) == pytest.approx(-0.2 * 0.9 * 0.5)


def test_ocsort_recovers_a_stopped_object_and_replays_gaps():
    stopped = [*peppers(0, 10, 20, 30), GAP, GAP, *peppers(30)]
    assert links("ocsort", stopped) and not links("sort", stopped)
    filters = []
    for seen in (peppers(0, 2, 4, 6, 8), [*peppers(0, 2), GAP, GAP, *peppers(8)]):
        loop = Loop("ocsort", build("ocsort"))
        for each in seen:
            loop.step(each)
        filters.append(loop.method.motion.filters[0])
    assert filters[0] == pytest.approx(filters[1])


def test_wormsort_stages_and_padding():
    def back(shift, similarity, missed=3, **parameters):
        seen = [frame(BOX, 1), *[GAP] * missed, frame((shift, 0, 100, 100), similarity)]
        return links("wormsort", seen, **parameters)

    assert back(500, 0.61, missed=0) and not back(500, 0.59, missed=0)
    assert not back(500, 1, missed=0, feature_stage=False)
    assert not back(0, 0, missed=0, iou_stage=False)
    assert back(5, 0) and not back(6, 0) and not back(5, 0, iou_padding=False)
    assert back(500, 0.81) and not back(500, 0.79) and not back(500, 1, feature_padding=False)
    assert back(0, 1, missed=10) and not back(0, 1, missed=11)


@pytest.mark.parametrize("model", ["sort", "deepsort", "botsort"])
def test_four_small_filters_equal_the_textbook_one(model):
    motion, filters = Kalman(model), np.zeros((1, 4, 5))
    boxes = np.array([[0, 0, 20, 40], [7, 3, 22, 41]], float)
    first, second = (kalman.coordinates(boxes, j, motion.layout) for j in (0, 1))
    if model == "sort":
        start = [10] * 4 + [1e4] * 3 + [0]
        step, measured = [1] * 4 + [0.01, 0.01, 1e-4, 0], [1, 1, 10, 10]
    else:
        sides = np.array([40, 40, 0, 40] if model == "deepsort" else [20, 40, 20, 40])
        aspect = (sides == 0) * 1.0
        start = np.append(sides / 10 + aspect / 100, sides / 16 + aspect * 1e-5) ** 2
        step = np.append(sides / 20 + aspect / 100, sides / 160 + aspect * 1e-5) ** 2
        measured = (sides / 20 + aspect / 10) ** 2
    move, see = np.eye(8) + 3 * np.eye(8, k=4), np.eye(4, 8)
    spread = move @ np.diag(start) @ move.T + 3 * np.diag(step)
    gain = spread @ see.T @ np.linalg.inv(see @ spread @ see.T + np.diag(measured))
    kalman.start(filters, 0, first, motion.noise)
    kalman.predict(filters, 0, 3.0, motion.noise)
    kalman.correct(filters, 0, second, motion.noise, 1.0)
    mean = see.T @ first + gain @ np.subtract(second, first)
    assert filters[0, :, :2].T.ravel() == pytest.approx(mean, abs=1e-6)
    variances = np.diag(spread - gain @ see @ spread)
    assert filters[0, :, [kalman.PP, kalman.SS]].ravel() == pytest.approx(variances, abs=1e-6)
