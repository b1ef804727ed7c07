"""The `auto` tracker from end to end."""

import numpy as np

from phenomot.data import Detections, Hints
from phenomot.errors import InputError
from phenomot.tracking.auto.calibration import Calibration, calibrate, profile, sample
from phenomot.tracking.auto.chains import label_tracks
from phenomot.tracking.auto.filling import fill_gaps
from phenomot.tracking.auto.findings import findings
from phenomot.tracking.auto.hinting import hinted_scene
from phenomot.tracking.auto.judging import realness
from phenomot.tracking.auto.linking import FULL, link, link_the_weak
from phenomot.tracking.auto.model import Model
from phenomot.tracking.auto.offers import Judge, learned_judge
from phenomot.tracking.auto.population import meet_head_count
from phenomot.tracking.auto.revision import mend, revise
from phenomot.tracking.auto.scene import Scene
from phenomot.tracking.auto.shared_motion import find_shared_motion
from phenomot.tracking.result import Verdicts

_UNREAL = "its track is too short or too weak to be an object of its own"
_MANY_WEAK = 0.1  # share of rows from which the weak ones have no say in the links of the strong


def track(
    found: Detections,
    *,
    population: int | None = None,
    calibration: Calibration | None = None,
    hints: Hints | None = None,
) -> Detections:
    """Return the rows of `found` with their identities, followed by boxes for missed frames.

    Args:
        found: The detections of one sequence. Identities in it are not looked at.
        population: The scene is closed and holds this many individuals.
        calibration: What was learned on sequences like this one. By default it learns on this one.
        hints: What pixels, sensors, regions or a reviewer have to add.
    """
    if population is not None and population < 1:
        raise InputError(f"The population must be at least 1, not {population}.")
    verdicts = Verdicts(found, hints)
    if not verdicts.open.any():
        return verdicts.table({"method": "auto"})
    scene = hinted_scene(found, hints)
    rows, source = scene.rows, scene.source
    screened = verdicts.open.copy()
    screened[source] = False
    verdicts.reject(screened, "it repeats another box, or is absurdly large or far away")
    calibration = calibration or Calibration(calibrate(sample(scene)), profile(found))
    model = calibration.model
    solve(scene, model, learned_judge)

    labels, real = label_tracks(rows)[0], realness(scene, model)
    taking_part = labels >= 0
    row_realness = np.where(taking_part, real[labels], np.nan)
    # A head count vouches for that many tracks, however unlikely they look.
    bar = min(0.5, np.sort(real)[::-1][:population][-1]) if population else 0.5
    rows["dropped"] |= row_realness < bar
    unreal = rows["dropped"] & taking_part
    mend(scene, model, learned_judge)
    if population:
        verdicts.forced[source[meet_head_count(scene, model, population)]] = True
    spare = rows["dropped"] & taking_part
    spare[scene.parted] = False
    fills = fill_gaps(scene, model, spare)

    labels, heads, _ = label_tracks(rows)
    kept = labels >= 0
    verdicts.reject(source[unreal & ~kept], _UNREAL)
    left_over = taking_part & ~unreal & ~kept
    verdicts.reject(source[left_over], f"its track has no place in a population of {population}")
    verdicts.ids[source[kept]] = labels[kept] + 1
    row_realness[kept & spare] = row_realness[heads[labels[kept & spare]]]
    verdicts.realness[source] = row_realness
    verdicts.confidence[source] = np.where(rows["last"] >= 0, rows["confidence"], np.nan)
    return verdicts.table(findings(scene, calibration, population), fills)


def solve(scene: Scene, model: Model, judge: Judge | None) -> None:
    """Find the scene's shared motion and its links."""
    find_shared_motion(scene, model.noise)
    link(scene, model, FULL, judge)
    if scene.rows["waiting"].mean() > _MANY_WEAK:
        revise(scene, model, judge, weak_too=False)
        link_the_weak(scene, model, judge)
    else:
        link_the_weak(scene, model, judge)
        revise(scene, model, judge, weak_too=True)
