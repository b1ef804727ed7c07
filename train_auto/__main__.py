"""Trains the link, track, join, fill and swap MLPs, and writes them into the package.

The tracker is run on random simulated scenes, stage by stage. Each network learns from the choices
that the stages before it leave, with their networks as they then stand. No real data is read.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file

from phenomot.data.arrays import Floats
from phenomot.tracking.auto.linking.candidates import CandidateLinks, LinkScorer, mlp_link_scorer
from phenomot.tracking.auto.networks import mlp
from phenomot.tracking.auto.networks.mlp import MLP, WEIGHTS_FILE, load_mlp
from phenomot.tracking.auto.refine.false_tracks import reject_false_tracks
from phenomot.tracking.auto.refine.fast_objects import link_fast_objects
from phenomot.tracking.auto.refine.objective import join_tracklets, proposed_joins
from phenomot.tracking.auto.tracker import associate
from phenomot.tracking.population import HeadCount
from train_auto.fit import TrainingSamples, fit_mlp
from train_auto.lessons import Lesson, calibrated
from train_auto.link_samples import join_samples, link_samples
from train_auto.swap_samples import swap_samples
from train_auto.track_samples import fill_samples, track_samples

_WEIGHTS = Path(mlp.__file__).with_name(WEIGHTS_FILE)
_OPEN = HeadCount()
#: For each network: its hidden layers, its steps, and the decay of its weights. More decay carries
#: over better to real scenes.
_RECIPES = {
    "links": ((64, 32), 6000, 0.3),
    "tracks": ((32, 16), 5000, 0.1),
    "joins": ((32, 16), 5000, 0.3),
    "fills": ((32, 16), 3000, 0.1),
    "swaps": ((32, 16), 3000, 0.8),
}
#: Seeds from here on are never trained on; `python -m benchmarks held_out` scores them.
HELD_OUT_SEED = 1_000_000


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m train_auto", description=__doc__)
    parser.add_argument("--experiments", type=int, default=4620)
    parser.add_argument(
        "--fresh",
        nargs="*",
        choices=_RECIPES,
        default=["tracks", "joins"],
        help="networks that start from random weights, as one must whose features have changed; "
        "the others go on from where they are (default: %(default)s)",
    )
    arguments = parser.parse_args()
    seeds = range(min(arguments.experiments, HELD_OUT_SEED))
    scorer = None if "links" in arguments.fresh else mlp_link_scorer
    fresh = set(arguments.fresh)
    for name, samples in stages(seeds, scorer):
        print(f"Fitting the network for {name}", flush=True)
        hidden, steps, decay = _RECIPES[name]
        start = hidden if name in fresh else load_mlp(name)
        fresh.discard(name)
        _store(name, fit_mlp(TrainingSamples.concat(samples), start, steps, decay))


def stages(seeds: range, scorer: LinkScorer | None) -> Iterator[tuple[str, list[TrainingSamples]]]:
    """Track some experiments, and yield the samples of each network before it is first used."""
    rng, on_links = np.random.default_rng(0), list[TrainingSamples]()
    lessons = [lesson for seed in seeds if (lesson := calibrated(seed, scorer))]
    for lesson in lessons:
        on_links += _link(lesson, scorer, rng)
    yield "links", on_links
    for lesson in lessons:
        link_fast_objects(lesson.scene)
    yield "tracks", [track_samples(lesson) for lesson in lessons]
    # Joins are met twice: on the linked tracks, and on those that a first round has left.
    on_joins = []
    for _ in range(2):
        for lesson in lessons:
            reject_false_tracks(lesson.scene, lesson.model, _OPEN)
        lessons = [lesson for lesson in lessons if not lesson.scene.rows["dropped"].all()]
        proposed = ((proposed_joins(one.scene, one.model, _OPEN), one) for one in lessons)
        on_joins += [join_samples(joins, one, rng) for joins, one in proposed if len(joins.later)]
        yield "joins", on_joins
        for lesson in lessons:
            join_tracklets(lesson.scene, lesson.model, _OPEN)
    yield "fills", [fill_samples(lesson) for lesson in lessons]
    yield "swaps", [samples for lesson in lessons for samples in swap_samples(lesson)]


def _link(
    lesson: Lesson, scorer: LinkScorer | None, rng: np.random.Generator
) -> list[TrainingSamples]:
    """Link a lesson's scene, and return samples of the choices in each pass."""
    samples = []

    def recording(candidates: CandidateLinks) -> Floats:
        correction = scorer(candidates) if scorer else np.zeros(len(candidates.edges))
        log_odds = candidates.log_odds + correction
        samples.append(link_samples(candidates, log_odds, lesson.origins, rng))
        return correction

    associate(lesson.scene, lesson.model, recording)
    return samples


def _store(name: str, network: MLP) -> None:
    layers = {f"{name}{k}": np.ascontiguousarray(one) for k, one in enumerate(network.layers)}
    save_file(load_file(_WEIGHTS) | layers, _WEIGHTS)
    load_mlp.cache_clear()


if __name__ == "__main__":
    main()
