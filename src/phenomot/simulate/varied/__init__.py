"""Random scenes under random detectors, as boxes alone: what the networks learn from.

Every habit of animal, camera and detector is drawn from a wide range, so that no one kind of
scene is learned.
"""

from dataclasses import replace

import numpy as np

from phenomot.simulate.varied.animals import animals
from phenomot.simulate.varied.detector import Trial, observe
from phenomot.simulate.varied.perspective import fruit, sparse_fruit, walkers
from phenomot.simulate.varied.rosettes import rosettes
from phenomot.simulate.varied.visits import residents, visitors
from phenomot.simulate.varied.world import Dice, World

__all__ = ["KINDS", "Trial", "experiment"]

KINDS = (
    *("animals", "fruit", "animals", "walkers", "animals", "rosettes", "fruit", "walkers"),
    *("rosettes", "visitors", "residents", "sparse fruit", "visitors", "residents", "visitors"),
)
_WORLDS = {
    "animals": animals,
    "fruit": fruit,
    "sparse fruit": sparse_fruit,
    "walkers": walkers,
    "visitors": visitors,
    "residents": residents,
}
_FLAWLESS = {"rosettes": 0.5, "visitors": 0.35, "residents": 0.35, "sparse fruit": 0.2}


def experiment(seed: int, budget: int = 3500) -> list[Trial]:
    """Return the sequences of one experiment, about `budget` boxes. Seeds take KINDS in turn."""
    dice, kind = Dice(seed), KINDS[seed % len(KINDS)]
    worlds = rosettes(dice, budget) if kind == "rosettes" else [_WORLDS[kind](dice, budget)]
    backwards, upright = dice.chance(0.1 if kind == "rosettes" else 0.4), dice.chance(0.8)
    flawless = dice.chance(_FLAWLESS.get(kind, 0.12))
    if kind in ("animals", "residents") and dice.chance(0.2):
        worlds = [_with_nights(world, dice) for world in worlds]
    trials = [
        observe(_turn(world, backwards, upright), Dice(seed, 1), dice, flawless) for world in worlds
    ]
    return [trial for trial in trials if len(trial.detections) and len(trial.truth)]


def _with_nights(world: World, dice: Dice) -> World:
    """Put the lights out: once, or day after day where there are several to see go together."""
    frames, count = world.present.shape
    days = 1 if count == 1 or dice.chance(0.5) else int(dice.scale(2, 9))
    time_of_day = np.arange(frames) * days / frames % 1
    dark = np.abs(time_of_day - 0.5) < dice.scale(0.03, 0.45)
    return replace(world, present=world.present & ~dark[:, None])


def _turn(world: World, backwards: bool, upright: bool) -> World:
    if backwards:
        identities = None if world.identities is None else world.identities[::-1]
        world = World(
            world.boxes[::-1], world.present[::-1], world.depth[::-1], world.view, identities
        )
    if upright:
        return world
    return replace(world, boxes=world.boxes[..., [1, 0, 3, 2]], view=world.view[::-1])
