"""The `auto` tracker from end to end."""

import numpy as np

from phenomot.data import Detections, Hints
from phenomot.errors import InputError
from phenomot.tracking.auto.calibration import Calibration, calibrate, profile, sample
from phenomot.tracking.auto.chains import label_tracks
from phenomot.tracking.auto.filling import fill_gaps
from phenomot.tracking.auto.findings import findings
from phenomot.tracking.auto.handover import hand_over
from phenomot.tracking.auto.hinting import hinted_scene
from phenomot.tracking.auto.judging import realness
from phenomot.tracking.auto.linking import FULL, link, link_the_weak
from phenomot.tracking.auto.model import Model
from phenomot.tracking.auto.offers import Judge, learned_judge
from phenomot.tracking.auto.population import meet_head_count
from phenomot.tracking.auto.records import DOUBLE, LEFT_OVER, UNREAL
from phenomot.tracking.auto.revision import mend, revise
from phenomot.tracking.auto.scene import Scene
from phenomot.tracking.auto.shared_motion import find_shared_motion
from phenomot.tracking.auto.streaks import link_streaks
from phenomot.tracking.auto.uncrossing import uncross
from phenomot.tracking.auto.weaving import weave
from phenomot.tracking.result import Fills, Verdicts

_UNREAL = "its track is too short or too weak to be an object of its own"
_MANY_WEAK = 0.1  # share of rows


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
    calibration = calibration or Calibration(calibrate(sample(scene)), profile(found))
    solve(scene, calibration.model, learned_judge)
    fills = conclude(scene, calibration.model, population)
    return tabulate(verdicts, scene, fills, calibration, population)


def solve(scene: Scene, model: Model, judge: Judge | None) -> None:
    """Find the scene's shared motion and its links."""
    find_shared_motion(scene, model.noise)
    link(scene, model, FULL, judge)
    if has_many_weak(scene):
        revise(scene, model, judge, weak_too=False)
        link_the_weak(scene, model, judge)
    else:
        link_the_weak(scene, model, judge)
        revise(scene, model, judge, weak_too=True)


def has_many_weak(scene: Scene) -> bool:
    """Say whether the weak rows are so many that they have no say in the links of the strong."""
    return bool(np.count_nonzero(scene.rows["waiting"]) > _MANY_WEAK * len(scene.rows))


def conclude(scene: Scene, model: Model, population: int | None) -> Fills:
    """Drop a solved scene's false tracks, settle the others, and return boxes for their gaps."""
    rows = scene.rows
    link_streaks(scene)
    labels, real = label_tracks(rows)[0], realness(scene, model)
    taking_part = labels >= 0
    rows["realness"] = np.append(real, np.nan)[labels]
    # A head count vouches for that many tracks, however unlikely they look.
    bar = min(0.5, np.sort(real)[::-1][:population][-1]) if population else 0.5
    rows["dropped"] |= np.append(real < bar, True)[labels]
    rows["fate"] = taking_part * np.where(rows["dropped"], UNREAL, LEFT_OVER)
    mend(scene, model, learned_judge)
    hand_over(scene, model, learned_judge)
    weave(scene, model)
    uncross(scene, model)
    if population:
        rows["forced"][meet_head_count(scene, model, population)] = True
    spare = rows["dropped"] & taking_part
    spare[scene.parted] = False
    fills = fill_gaps(scene, model, spare)
    labels, heads, _ = label_tracks(rows)
    adopted = np.flatnonzero(spare & (labels >= 0))
    rows["realness"][adopted] = rows["realness"][heads[labels[adopted]]]
    return fills


def tabulate(
    verdicts: Verdicts, scene: Scene, fills: Fills, calibration: Calibration, population: int | None
) -> Detections:
    """Return the table of a concluded one-sequence scene."""
    rows, source = scene.rows, scene.source
    screened, fate = verdicts.open.copy(), rows["fate"] * rows["dropped"]
    screened[source] = False
    verdicts.ids[source] = np.where(rows["dropped"], -1, label_tracks(rows)[0] + 1)
    verdicts.reject(screened, "it repeats another box, or is absurdly large or far away")
    verdicts.reject(source[fate == UNREAL], _UNREAL)
    verdicts.reject(source[fate == DOUBLE], "it is a second box on an object that has a track")
    verdicts.reject(
        source[fate == LEFT_OVER], f"its track has no place in a population of {population}"
    )
    verdicts.realness[source], verdicts.forced[source] = rows["realness"], rows["forced"]
    linked, verdicts.sequel = rows["last"] >= 0, np.full(len(verdicts.ids), np.nan)
    verdicts.confidence[source] = np.where(linked, rows["confidence"], np.nan)
    verdicts.sequel[source] = np.where(linked | rows["dropped"], np.nan, rows["confidence"])
    return verdicts.table(findings(scene, calibration, population), fills)
