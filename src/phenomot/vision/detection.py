"""The two ways into a scan: `detect` in frames, or `look` at the frames of known detections."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from phenomot import media
from phenomot.cores import cores
from phenomot.data import Detections, Facts
from phenomot.data.table import EMBEDDING
from phenomot.errors import InputError, PhenomotWarning, first_few
from phenomot.memory import release_freed
from phenomot.vision.appearance.embedders import Embedder, default_embedder, load_embedder
from phenomot.vision.cache import Cache
from phenomot.vision.clicks import Click, clicks_on, read_examples
from phenomot.vision.cross_check import mirrored_look
from phenomot.vision.detectors import survey
from phenomot.vision.detectors.base import FrameDetector
from phenomot.vision.detectors.cropped import Crop
from phenomot.vision.detectors.selection import Search, choose_detector
from phenomot.vision.known import Known
from phenomot.vision.pixel_cues import ScanResult, gather
from phenomot.vision.plants.canopy import plant_areas
from phenomot.vision.plants.detector import Tray
from phenomot.vision.plants.series import PLANT, with_identities
from phenomot.vision.scan import EMBEDDING_HEAD, Keys, Progress, Scan
from phenomot.vision.self_training.arenas import Arena
from phenomot.vision.self_training.detector import Learned

_BRISK = 20  # frames per second
_MOST_LISTED = 100  # skipped frames, in the notes


def detect(
    source: str | Path | media.Frames,
    model: str | Path | FrameDetector | Learned | None = None,
    *,
    detector: str | None = None,
    subject: str | None = None,
    examples: str | Path | Sequence[Click] = (),
    teacher: media.Frames | None = None,
    classes: Sequence[str] | None = None,
    arenas: Sequence[Arena] = (),
    population: int | None = None,
    span: tuple[int | None, int | None] = (None, None),
    crop: Crop | None = None,
    cues: bool = True,
    embedder: str | Path | Embedder | None = None,
    condensed: bool = True,
    max_depth: float | None = None,
    date_order: str | None = None,
    part: str | None = None,
    name_pattern: str | None = None,
    cache: str | Path | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
    learning: Progress | None = None,
) -> ScanResult:
    """Find the objects in a video, a TIFF stack or a folder of photos.

    Args:
        model: What `--model` takes, or any `FrameDetector`.
        detector: Without a model, "plants" or "animals"; None goes by `subject`, or by the frames.
        examples: A file of clicks, from which the objects' look is learned.
        teacher: The recording that the clicks are on, if it is another.
        classes: Those to keep, of a model's or the examples'.
        arenas, population: Where animals can be, and how many there are.
        span: The numbers of the first and last frame to look at.
        crop: Left, top, width and height of the part to look at. Positions stay the whole frame's.
        cues: Whether to add appearance and registration, for the tracker.
        embedder: A trained appearance model, in place of the pretrained one or of the model's
            embedding head.
        condensed: Whether embeddings are fitted to the sequence, as `auto` wants them. The
            published methods' thresholds are for an embedder's own vectors.
        max_depth: Metres beyond which objects are rejected, if there are depth images. By default
            1.2 for a robot with odometry, and no limit otherwise.
        date_order, part, name_pattern: As for `phenomot.media.open_frames`.
        cache: A folder that keeps each frame's results, so that only new frames cost time.
        progress, learning: Called with the frames, or the steps of learning, done; and with all.
    """
    whole = (
        source
        if isinstance(source, media.Frames)
        else media.open_frames(source, date_order, part, name_pattern)
    )
    with whole, Cache(Path(cache) if cache else None) as store:
        if isinstance(examples, str | Path):
            examples = clicks_on(teacher or whole, read_examples(Path(examples)), Path(examples))
        search = Search(
            model, detector, subject, examples, classes, arenas, population, crop, learning, teacher
        )
        frames = whole.section(*span)
        choice = choose_detector(frames, search, store)
        release_freed()
        subject = choice.subject or subject
        leaves = subject == "leaves" or (subject is None and survey.shows_plants(frames, store))
        cues = cues and not choice.tray  # whole plants are known by their places
        # For `auto`, leaves are described upright, which is how a turned pot is found.
        if choice.embeds and embedder is None and not (leaves and condensed):
            embedder = EMBEDDING_HEAD
        portrayed = cues and condensed and not leaves and subject != "fruit"
        # A pretrained network costs far more than portraits. It cannot tell animals of one kind
        # apart, and where frames come quickly, position already decides what it could.
        needless = condensed and not leaves and (choice.subject == "animals" or _is_brisk(frames))
        embedded = cues and (embedder is not None or not needless)
        describer = _embedder(embedder) if embedded else None
        scan = Scan(frames, store, choice.detector, describer, cues, leaves, portrayed)
        keys, work = scan.run(threads or cores(), progress)
        scan, keys, unseen = _judged(scan, keys)
        table, canopy = _table(scan, keys), None
        if subject == "leaves":
            canopy = plant_areas(scan.frames, table, store, crop, threads or cores())
        result = gather(table, scan, keys, max_depth, condensed, canopy)
        goes_by_place = choice.subject in ("animals", "plants") or crop or arenas or callable(model)
        if not goes_by_place and (again := mirrored_look(choice.detector, scan.frames, store)):
            result.notes["mirrored"] = again
    release_freed()
    if choice.tray:
        result = _in_pots(result, choice.tray)
    notes = {"unseen": len(unseen), "unseen_frames": unseen[:_MOST_LISTED]} if unseen else {}
    if choice.subject == "animals":
        notes["splits_bodies"] = True
    return _noted(
        replace(result, learned=choice.learned.to_bytes() if choice.learned else None),
        frames,
        detector=choice.detector.name,
        subject=choice.subject,
        work=dict(work),
        **notes,
    )


def look(
    found: Detections,
    *,
    subject: str | None = None,
    embedder: str | Path | Embedder | None = None,
    condensed: bool = True,
    max_depth: float | None = None,
    cache: str | Path | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> ScanResult:
    """Add what pixels can tell to detections whose `facts.media` names their frames.

    The rows keep their order and columns. If the frames are missing or are not these rows', the
    table comes back as it is. The keywords are those of `detect`.
    """
    if not len(found) or (frames := _frames_that_fit(found)) is None:
        return ScanResult(found)
    with frames, Cache(Path(cache) if cache else None) as store:
        shaped = found.geometry != "points"
        of_leaves = (subject or found.setup.subject) == "leaves"
        leaves = shaped and (of_leaves or survey.shows_plants(frames, store))
        wanted = shaped and (leaves or EMBEDDING not in found.rows)
        scan = Scan(
            frames, store, Known(found), _embedder(embedder) if wanted else None, True, leaves
        )
        scan = replace(scan, portrayed=wanted and condensed and not leaves)
        keys, work = scan.run(threads or cores(), progress)
        canopy = None
        if shaped and of_leaves:
            canopy = plant_areas(frames, found, store, None, threads or cores())
        result = gather(
            found if found.facts.size else found.with_facts(size=frames.size),
            scan,
            keys,
            max_depth,
            condensed,
            canopy,
        )
    if EMBEDDING in found.rows:
        result.notes.pop("appearance", None)
    return _noted(result, frames, work=dict(work))


def describe(notes: Mapping[str, Any]) -> list[str]:
    """Say in a few plain lines what was taken from the pixels."""
    lines = [f"Detector: {notes['detector']}."] if "detector" in notes else []
    cues = {
        f"appearance by {notes.get('appearance')}": "appearance",
        "image registration": "registered",
        "depth": "depth",
        "odometry": "odometry",
    }
    if used := [words for words, key in cues.items() if notes.get(key)]:
        lines.append(f"Cues from the frames: {', '.join(used)}.")
    counts = {
        "plants": "Plants in the tray",
        "turns": "Turns of a pot seen in the photos",
        "too_far": "Detections beyond the depth limit",
        "skipped": "Frames that could not be read",
        "unseen": "Frames that were dark or hidden, and not looked at",
    }
    return lines + [f"{words}: {notes[key]:,}." for key, words in counts.items() if notes.get(key)]


def _is_brisk(frames: media.Frames) -> bool:
    seconds = frames.clock.seconds
    return seconds is not None and len(seconds) - 1 > _BRISK * (seconds[-1] - seconds[0])


def _judged(scan: Scan, keys: Sequence[Keys]) -> tuple[Scan, list[Keys], list[int]]:
    """Return a scan without the frames that the detector could not look at, and their numbers.

    They leave the clock, so that nothing downstream takes them for frames with no objects.
    """
    frames = scan.frames
    judged = np.array([scan.judged(own) for own in keys])
    if judged.all():
        return scan, list(keys), []
    if not judged.any():
        raise InputError(f"{frames.path}: every frame is dark, hidden or damaged.")
    unread = np.isin(np.arange(len(frames)), list(frames.skipped))
    if unseen := frames.clock.frames[~judged & ~unread].tolist():
        warnings.warn(
            f"{frames.path}: frame {first_few([str(number) for number in unseen])} is dark or "
            "hidden, and was not looked at.",
            PhenomotWarning,
            stacklevel=3,
        )
    kept = np.flatnonzero(judged)
    return replace(scan, frames=frames.take(kept)), [keys[i] for i in kept.tolist()], unseen


def _in_pots(result: ScanResult, tray: Tray) -> ScanResult:
    table, hints = with_identities(result.found, result.hints)
    notes = {
        "plants": table.rows[PLANT].n_unique(),
        "empty_pots": tray.empty,
        "doubts": tray.doubts,
    }
    return replace(result, found=table, hints=hints, notes=result.notes | notes)


def _embedder(given: str | Path | Embedder | None) -> Embedder:
    if given is None:
        return default_embedder()
    return given if isinstance(given, Embedder) else load_embedder(given)


def _frames_that_fit(detections: Detections) -> media.Frames | None:
    try:
        if (frames := media.frames_of(detections)) is None:
            return None
        with frames:
            width, height = frames.size
        centres = detections.centres[detections.usable]
        outside = np.mean((centres > (width, height)).any(1)) if len(centres) else 0
        if (
            detections.facts.size
            and np.abs(np.subtract(detections.facts.size, frames.size)).max() > 4
        ):
            given = "{}x{}".format(*detections.facts.size)
            raise InputError(f"{frames.path}: its frames are {width}x{height}, not {given}.")
        if outside > 0.1:
            raise InputError(f"{frames.path}: many boxes lie outside its {width}x{height} frames.")
        if 2 * sum(not frames.stamp(index) for index in range(len(frames))) > len(frames):
            raise InputError(f"{frames.path}: it lacks most of the frames that the rows name.")
    except InputError as error:
        warnings.warn(f"{error} The boxes are tracked without it.", PhenomotWarning, stacklevel=3)
        return None
    return frames


def _table(scan: Scan, keys: Sequence[Keys]) -> Detections:
    """Return the objects of all frames as one table."""
    frames = scan.frames
    recording = media.Recording.of(frames.path)
    facts = Facts(recording.name, frames.size, str(recording.path), str(recording.path))
    parts = []
    # In stretches, since Python's own objects take many times the room of a column.
    for start in range(0, len(keys), 500):
        stretch = [scan.found(own) for own in keys[start : start + 500]]
        classes = [c for one in stretch for c in one.classes or repeat(None, len(one))]
        masks = [m for one in stretch for m in one.masks or repeat(None, len(one))]
        table = Detections.from_xywh(
            np.repeat(frames.clock.frames[start : start + 500], [len(one) for one in stretch]),
            np.vstack([one.boxes for one in stretch]),
            scores=np.concatenate([one.scores for one in stretch]),
            classes=classes,
            masks=masks if any(masks) else None,
            clock=frames.clock,
        )
        parts.append(table.rows)
    return Detections(pl.concat(parts, how="diagonal"), frames.clock, facts)


def _noted(result: ScanResult, frames: media.Frames, **notes: Any) -> ScanResult:
    if frames.skipped:
        listed = sorted(frames.skipped)[:_MOST_LISTED]
        notes |= {
            "skipped": len(frames.skipped),
            "skipped_frames": frames.clock.frames[listed].tolist(),
        }
    return replace(result, notes=notes | result.notes)
