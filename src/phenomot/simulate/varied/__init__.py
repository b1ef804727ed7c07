"""Random scenes under random detectors, as boxes alone: what the networks learn from.

Every habit of animal, camera and detector is drawn from a wide range, so that no one kind of
scene is learned.
"""

from dataclasses import replace

from phenomot.simulate.varied.animals import animals
from phenomot.simulate.varied.detector import Trial, observe
from phenomot.simulate.varied.perspective import fruit, walkers
from phenomot.simulate.varied.rosettes import rosettes
from phenomot.simulate.varied.world import Dice, World

__all__ = ["KINDS", "Trial", "experiment"]

KINDS = (
    *("animals", "fruit", "animals", "walkers"),
    *("animals", "rosettes", "fruit", "walkers", "rosettes"),
)


def experiment(seed: int, budget: int = 3500) -> list[Trial]:
    """Return the sequences of one experiment, about `budget` boxes. Seeds take KINDS in turn."""
    dice, kind = Dice(seed), KINDS[seed % len(KINDS)]
    if kind == "rosettes":
        worlds = rosettes(dice, budget)
    else:
        worlds = [{"animals": animals, "fruit": fruit, "walkers": walkers}[kind](dice, budget)]
    backwards, upright = dice.chance(0.1 if kind == "rosettes" else 0.4), dice.chance(0.8)
    flawless = dice.chance(0.5 if kind == "rosettes" else 0.12)
    trials = [
        observe(_turn(world, backwards, upright), Dice(seed, 1), dice, flawless) for world in worlds
    ]
    return [trial for trial in trials if len(trial.detections) and len(trial.truth)]


def _turn(world: World, backwards: bool, upright: bool) -> World:
    if backwards:
        world = World(world.boxes[::-1], world.present[::-1], world.depth[::-1], world.view)
    if upright:
        return world
    return replace(world, boxes=world.boxes[..., [1, 0, 3, 2]], view=world.view[::-1])
