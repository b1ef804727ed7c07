import json

import numpy as np
import polars as pl
import pytest

from phenomot import Detections, Facts, InputError, simulate, studies
from phenomot.studies import Case, Perturbation, diagnostics, leaf_calibration, strata, training
from phenomot.studies.statistics import paired_test
from phenomot.tracking import live
from phenomot.tracking.live.presets.weight_predictor import Predictor

pytestmark = pytest.mark.filterwarnings("ignore::phenomot.PhenomotWarning")


@pytest.fixture(scope="module")
def plants():
    scenes = [
        simulate.rosette(seed=n, frames=12, masks=False, name=f"p{n // 2}-v{n}") for n in range(4)
    ]
    return [Case.of(scene.truth) for scene in scenes]


def crowd(count=100, frames=30):
    boxes = np.tile([[x * 50, 100, 40, 10] for x in range(count)], (frames, 1))
    ids, looks = np.tile(np.arange(count), frames), np.ones((count * frames, 3))
    steps = np.repeat(np.arange(frames), count)
    return Case.of(Detections.from_xywh(steps, boxes, tracks=ids, embeddings=looks))


def test_trackers_get_no_trace_of_the_answers(plants):
    assert plants[0].detections.track_count == 0 and plants[0].detections.own_columns == []
    assert len(plants[0].detections) == len(plants[0].truth)


def test_perturbations_have_their_stated_size():
    case = crowd()
    moved = Perturbation(jitter=0.1).apply(case).detections
    assert np.std(moved.centres - case.detections.centres) == pytest.approx(0.1 * 20, rel=0.05)
    assert np.std(moved.boxes[:, 2] / 40) == pytest.approx(0.05, rel=0.05)
    assert len(Perturbation(drop=0.2).apply(case).detections) == pytest.approx(2400, rel=0.03)
    false = Perturbation(false=0.1).apply(case)
    assert (len(false.detections), len(false.truth)) == (3300, 3000)
    assert np.isfinite(false.detections.embeddings).all()
    sparse = Perturbation(every=10).apply(case)
    assert (
        sparse.truth.clock.frames.tolist() == sparse.detections.clock.frames.tolist() == [0, 10, 20]
    )
    skipped = Perturbation(poisson=1).apply(crowd(1, 2000))
    assert np.diff(skipped.detections.frames).mean() == pytest.approx(2, rel=0.05)
    assert np.array_equal(skipped.detections.frames, skipped.truth.frames)


def test_perturbations_are_seeded():
    every = Perturbation.parse("jitter=0.1, drop=0.1,false=0.1,poisson=1")
    first, again, other = (every.apply(crowd(), seed).detections.rows for seed in (1, 1, 2))
    assert first.equals(again) and not first.equals(other)


def test_sweeps_and_ablations():
    entries = studies.list_entries(["auto", "sort:min_iou=0.1", "centroid"], ["reach=0.1,0.2"])
    labels = ["auto", "sort:min_iou=0.1", "centroid:reach=0.1", "centroid:reach=0.2"]
    assert [entry.label for entry in entries] == labels
    assert len(studies.list_entries(["wormsort"], ablate=True)) == 4
    assert len(studies.list_entries(["all"], ablate=True)) > len(live.METHODS)
    with pytest.raises(InputError, match=r"'beta' to sweep\. Choose from: min_iou"):
        studies.list_entries(["sort"], ["beta=1,2"])
    with pytest.raises(InputError, match="Choose from: jitter, drop"):
        Perturbation.parse("blur=1")


def test_the_paired_test():
    # Six gains out of six: 2 of the 64 patterns of signs are as extreme.
    result = paired_test(np.array([1.0, 2, 3, 4, 5, 9, 0]))
    assert (result["p"], result["median_difference"]) == (pytest.approx(2 / 64), 3)
    assert 0 <= result["low"] < 3 < result["high"] <= 9
    assert paired_test(np.zeros(5))["p"] == 1


def test_difficulty_by_hand():
    boxes = [[0, 0, 10, 10], [5, 0, 10, 10], [0, 0, 10, 15], [45, 0, 10, 15]]
    truth = Detections.from_xywh(
        [1, 1, 2, 2], boxes, tracks=[1, 2, 1, 2], facts=Facts(size=(60, 80))
    )
    expected = {"density": 2, "overlap": 0.5, "growth": 0.5, "ambiguity": 1 - 25 / 100}
    assert strata.difficulty(truth) == pytest.approx(expected)
    rated = strata.rate([crowd(n, 2) for n in range(1, 7)]).filter(factor="density")
    assert rated["stratum"].to_list() == ["low"] * 2 + ["medium"] * 2 + ["high"] * 2


def test_cost_shares_and_identities_by_hand():
    boxes, looks = [[0, 0, 100, 100], [150, 0, 100, 100]], [[1, 0], [0.8, 0.6]]
    facts = Facts(size=(1200, 1200))
    truth = Detections.from_xywh([1, 2], boxes, tracks=[1, 1], embeddings=looks, facts=facts)
    shares = [row["share"] for row in diagnostics.cost_shares(Case.of(truth), "bioaware", {})]
    assert shares == pytest.approx([100 * 0.2 / 0.35, 100 * 0.15 / 0.35, 0, 0])
    tracks = Detections.from_xywh([1, 1, 3], [boxes[0]] * 3, tracks=[1, 2, 3])
    assert diagnostics.identities(tracks).rows() == [(1, 2, 2), (2, 0, 2), (3, 1, 3)]


def test_slopes_and_outputs_equal_those_of_torch():
    torch = pytest.importorskip("torch")
    rng = np.random.default_rng(0)
    arrays = {
        n: v + rng.normal(0, 0.1, v.shape).astype("f4") for n, v in Predictor.load().arrays.items()
    }
    features, terms = rng.random((2, 64, 5)), rng.random((2, 64, 4))
    own = {
        name: torch.tensor(v, dtype=torch.float64, requires_grad=True) for name, v in arrays.items()
    }
    values = torch.tensor(features)
    for k in "12":
        values = values @ own[f"weights{k}"] + own[f"bias{k}"]
        values = torch.layer_norm(
            values, values.shape[2:], own[f"gain{k}"], own[f"shift{k}"]
        ).relu()
    costs = (2 * (values @ own["weights3"] + own["bias3"]).sigmoid() * torch.tensor(terms)).sum(2)
    (expected := (costs[0] - costs[1] + 0.1).relu().mean()).backward()
    loss, slopes = training.ranking_loss(Predictor(arrays), features, terms)
    assert loss == pytest.approx(expected.item(), rel=1e-4)
    for name, slope in slopes.items():
        assert slope == pytest.approx(own[name].grad.numpy(), abs=1e-5)


def test_training_ranks_unseen_pairs_and_reaches_across_gaps(plants, tmp_path):
    # In a wide image the leaves are so close that equal weights leave too small a margin.
    *truths, unseen = (case.truth.with_facts(size=(4000, 4000)) for case in plants)

    def pairs(gaps):
        parts = training.triplets(unseen, gaps, np.random.default_rng(0))
        return [np.concatenate(side, axis=1) for side in zip(*parts, strict=True)]

    assert not pairs(0)[1][..., 3].any() and pairs(5)[1][..., 3].any()
    untrained, trained = (studies.train_predictor(truths, epochs=n) for n in (0, 20))
    before, after = (training.ranking_loss(one, *pairs(5))[0] for one in (untrained, trained))
    assert after < before / 2
    trained.save(tmp_path / "p.json")
    stored = Predictor.load(tmp_path / "p.json").arrays
    assert all(np.array_equal(stored[name], values) for name, values in trained.arrays.items())


def test_calibration_never_sees_the_plant_that_it_is_scored_on(plants, monkeypatch, tmp_path):
    trained_on = {}

    def train(truths, **options):
        predictor = studies.train_predictor(truths, epochs=1, **options)
        trained_on[predictor] = {truth.facts.name for truth in truths}
        return predictor

    monkeypatch.setattr(leaf_calibration, "train_predictor", train)
    monkeypatch.setattr(leaf_calibration, "_WEIGHTS", {"position": (900.0, 0.3)})
    fit = studies.calibrate_leaves(plants, r"p\d")
    assert trained_on[fit.entries[1].own["p0-v1"]["predictor"]] == {"p1-v2", "p1-v3"}
    assert fit.fixed["position"] == 0.3
    fit.write(tmp_path)
    stored = json.loads((tmp_path / "calibration.json").read_text())
    live.check("bioaware", stored["bioaware"])
    live.check("bioaware-adaptive", {"predictor": tmp_path / "predictor.json"})
    with pytest.raises(InputError, match="two or more plants"):
        studies.calibrate_leaves(plants, "p")


def test_a_comparison(plants):
    perfect = studies.Entry("perfect", finished={case.name: case.truth for case in plants})
    entries = [*studies.list_entries(["leaftracknet", "iou:min_iou=0.9", "bioaware"]), perfect]
    result = studies.compare(plants, entries, [Perturbation(drop=0.3)], seeds=[1, 2])
    best = result.summary.row(by_predicate=pl.col("method") == "perfect", named=True)
    assert [best[k] for k in ("HOTA", "HOTA_at_IoU_0.05", "video_AP", "image_AP")] == [100] * 4
    assert (best["emergence_mae"], best["purity"]) == (0, 1)
    assert len(result.scores) == 4 * (3 + 2 * 2)
    assert any("leaftracknet" in note and "no other cue" in note for note in result.notes)
    clean = result.tests.filter(condition="clean")
    gain = clean.filter(method="perfect", score="HOTA").row(0, named=True)
    assert (gain["baseline"], gain["p"]) == ("iou:min_iou=0.9", pytest.approx(2 / 16))
    assert gain["low"] > 0 and gain["p_bonferroni"] == 1
    assert result.strata.filter(factor="growth", method="perfect")["sequences"].sum() == 4
