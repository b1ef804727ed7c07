"""Learns a scene in rounds: from sure examples, and then from what its tracks confirm."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import count

import numpy as np
from threadpoolctl import threadpool_limits

from phenomot.cores import cores
from phenomot.data.arrays import Bytes
from phenomot.vision.motion.registration import register
from phenomot.vision.resize import resized
from phenomot.vision.self_training import maps
from phenomot.vision.self_training.arenas import Arena, Enclosures
from phenomot.vision.self_training.background import OUTLINE, View, compare
from phenomot.vision.self_training.blobs import Blob
from phenomot.vision.self_training.copy_paste import Canvas, Composer
from phenomot.vision.self_training.detector import Learned, SceneDetector
from phenomot.vision.self_training.discriminant import Discriminant
from phenomot.vision.self_training.examples import DECOY, Example
from phenomot.vision.self_training.features import Features, backbone
from phenomot.vision.self_training.footage import Footage
from phenomot.vision.self_training.likeness import Likeness
from phenomot.vision.self_training.lookalikes import lookalikes
from phenomot.vision.self_training.model import Model
from phenomot.vision.self_training.pseudo_labels import Labeller, confirmed
from phenomot.vision.self_training.seeds import Seeds
from phenomot.vision.self_training.training import train

_STEPS = 250, 250  # of each round
_STEPS_BY_LOOKS = 100, 100, 100, 200  # without motion, examples are few and spread step by step
_FARTHEST = 3.0  # from the sure examples in size, shape and colour, for a find to become one
_MOST_ZOOM = 3.5  # enlarging further shows nothing more
# Pixels from which shrinking and comparing outweigh the rest, and how many more for each object.
_LARGE, _EACH = 400_000, 15_000
_MOST_LOST = 1.6  # the factor of detail that is given up there


def learn(
    footage: Footage,
    seeds: Seeds,
    name: str,
    arenas: Sequence[Arena] = (),
    population: int | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> SceneDetector:
    """Train a detector for a recording. The same input gives the same detector.

    Args:
        name: The class of the objects to which the user gave none.
    """
    steps, rounds = count(1), _STEPS if seeds.plates else _STEPS_BY_LOOKS

    def done() -> None:
        if progress:
            progress(next(steps), sum(rounds))

    sharp = seeds.views
    (width, height), zoom = _working_size(footage, seeds)
    seeds = seeds.resized((width, height))
    census = Enclosures.of(arenas, population, footage.frame_size, seeds.size)
    classes = tuple(one or name for one in seeds.names)
    with threadpool_limits(1):  # sums then come in one order, whatever the machine's cores
        composer, look, alike = _first_examples(seeds, zoom, footage.contrast)
        distinct = [one for one in dict.fromkeys(composer.examples) if one.kind != DECOY]
        likeness = Likeness.of(distinct, look.palette)
        decoys = _no_animals(seeds, likeness)
        intruder = _intruder(seeds.views, look.features, seeds.area)
        labeller = Labeller(look, seeds.area, intruder, decoys)
        canvases = [labeller.canvas(view, seeds.of(view), _of(view, alike)) for view in seeds.views]
        head = train(replace(composer, canvases=canvases), None, len(classes), rounds[0], done)
        learned = Learned(
            Model(look.features, head, zoom),
            likeness,
            classes,
            width / footage.frame_size[0],
            seeds.plates[0].brightness if seeds.plates else None,
            _origin(seeds),
        )

        clicked = [one.blob.grown(1, (height, width)) for one in seeds.sleepers]
        plates = [plate.without(clicked) for plate in seeds.plates]
        detector = SceneDetector(learned, plates, census, intruder).without_sleepers(sharp, decoys)

        for length in rounds[1:]:
            canvases, more = _tracked(detector, seeds, labeller, alike)
            wider = replace(composer, canvases=canvases, examples=_mixed(composer.examples, more))
            head = train(wider, head, len(classes), length, done)
            learned = replace(learned, model=replace(learned.model, head=head))
            detector = replace(detector, learned=learned)
        return detector.without_sleepers(sharp, decoys).hastened(footage.samples)


def _working_size(footage: Footage, seeds: Seeds) -> tuple[tuple[int, int], float]:
    """Return the size at which frames are searched, and the zoom from there to the network's.

    A large picture with few objects is searched at the next octave down, if that loses little:
    halving is the quickest way to shrink, and the network enlarges only the parts that it is shown.
    """
    wanted = min(maps.BODY / np.sqrt(seeds.area), _MOST_ZOOM) * np.array(footage.size)
    size = np.minimum(wanted, footage.size)
    whole = np.array(footage.frame_size)
    octave = whole * 2 ** np.floor(np.log2(size[0] / whole[0]))
    large = _LARGE + _EACH * len(seeds.moving) / len(seeds.views)
    if seeds.plates and size.prod() > large and wanted[0] < _MOST_LOST * octave[0]:
        size = octave
    width, height = np.maximum(size.round(), 1).astype(int).tolist()
    return (width, height), float(wanted[0] / size[0])


def _first_examples(
    seeds: Seeds, zoom: float, contrast: float | None
) -> tuple[Composer, Discriminant, list[Example]]:
    """Return what pastes the first examples, their look, and any lookalikes of the clicks."""
    steady, others = bool(seeds.plates), seeds.moving
    real = [one for one in (*seeds.marked, *others) if one.kind != DECOY]
    features = _features(real, contrast if steady else None)
    sure = np.ones(seeds.size[::-1], np.uint8)
    bare = [Canvas(View.alone(view.empty), [], sure) for view in seeds.views]
    composer = Composer(bare, _mixed(seeds.marked, others), features, zoom, steady)
    look = Discriminant.fit(composer)
    if steady:
        return composer, look, []
    alike = lookalikes(look, seeds.views, seeds.marked)
    composer = replace(composer, examples=_mixed(seeds.marked, alike))
    return composer, Discriminant.fit(composer), alike


def _no_animals(seeds: Seeds, likeness: Likeness) -> list[Blob]:
    """Return what the clicks rule out in a steady scene: counter-examples, and sleepers' legs."""
    if not seeds.plates:
        return []
    blobs = [one.blob for one in seeds.marked if one.kind == DECOY]
    blobs += [likeness.limbs(one) for one in seeds.sleepers]
    return [blob.grown(2, seeds.size[::-1]) for blob in blobs]


def _of(view: View, examples: Sequence[Example]) -> list[Example]:
    return [one for one in examples if one.view is view]


def _mixed(surer: Sequence[Example], others: Sequence[Example]) -> list[Example]:
    """Return examples to draw from, of which the surer ones make up half at least."""
    return [*surer] * (1 + len(others) // max(len(surer), 1)) + [*others]


def adopt(
    learned: Learned, footage: Footage, arenas: Sequence[Arena] = (), population: int | None = None
) -> SceneDetector:
    """Return the detector of another recording of the same experiment."""
    width, height = (max(round(side * learned.shrink), 1) for side in footage.frame_size)
    census = Enclosures.of(arenas, population, footage.frame_size, (width, height))
    if learned.brightness is None or not footage.plates:
        return SceneDetector(learned, [], census, 0)
    # Each frame is brought to its plate's exposure, and so to that at which the model learned.
    plates = [plate.exposed(learned.brightness) for plate in footage.plates]
    sharp = [view for sample in footage.samples if (view := compare(sample, plates))]
    plates = [plate.resized((width, height)) for plate in plates]
    views = [
        view for one in sharp if (view := compare(resized(one.pixels, (width, height)), plates))
    ]
    intruder = _intruder(views, learned.model.features, learned.area)
    detector = SceneDetector(learned, plates, census, intruder)
    return detector.without_sleepers(sharp).hastened(footage.samples)


def _features(examples: Sequence[Example], contrast: float | None) -> Features:
    some = examples[:: 1 + len(examples) // 100]
    pixels = np.vstack([one.surroundings.reshape(-1, 3) for one in some])
    red, green, blue = pixels.mean(0).astype(int).tolist()
    spread = max(float((pixels - pixels.mean(0)).std()), 10)
    return Features((red, green, blue), spread, contrast or 2 * spread, backbone() is not None)


def _intruder(views: Sequence[View], features: Features, area: float) -> float:
    """Return an area of change that the animals of these views would never make."""
    changed = [np.count_nonzero(view.change > OUTLINE * features.contrast) for view in views]
    return float(4 * np.median(changed or 0) + 25 * area)


def _tracked(
    detector: SceneDetector, seeds: Seeds, labeller: Labeller, alike: Sequence[Example]
) -> tuple[list[Canvas], list[Example]]:
    """Return the views labelled by the model's own short tracks, and the new examples in them."""

    def labelled(view: View, follower: Bytes | None) -> tuple[Canvas, list[Example]]:
        now, known = compare(view.pixels, detector.plates) or view, seeds.of(view)
        guessed = _of(view, alike)
        found = [
            one for one in detector.sightings(now) or () if not _is_known(one.blob, known + guessed)
        ]
        new = []
        if found and follower is not None:
            camera = None if detector.plates else register(view.pixels, follower)
            later = detector.sightings(compare(follower, detector.plates)) or []
            new = [Example(now, one.blob) for one in confirmed(found, later, camera)]
            new = [one for one in new if detector.learned.likeness.distance(one) < _FARTHEST]
        maybe = [one.blob for one in found if one.mass > 0.3]
        return labeller.canvas(now, known, guessed + new, maybe), new

    with ThreadPoolExecutor(cores()) as pool:
        done = list(pool.map(labelled, seeds.views, seeds.followers))
    more = [one for _, new in done for one in new if not one.blob.touches_edge(seeds.size[::-1])]
    return [canvas for canvas, _ in done], more


def _is_known(blob: Blob, known: Sequence[Example]) -> bool:
    return any(one.blob.holds(blob.centre) or blob.holds(one.blob.centre) for one in known)


def _origin(seeds: Seeds) -> str:
    clicks = len(seeds.marked)
    sources = [f"{clicks} example{'s' if clicks > 1 else ''}"] if clicks else []
    return " and ".join([*sources, "what moves"] if seeds.plates else sources)
