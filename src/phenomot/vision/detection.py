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
from phenomot.errors import InputError, PhenomotWarning
from phenomot.vision import models
from phenomot.vision.appearance.embedders import Embedder, default_embedder, load_embedder
from phenomot.vision.cache import Cache
from phenomot.vision.detectors import survey
from phenomot.vision.detectors.animals import AnimalDetector
from phenomot.vision.detectors.base import Detector
from phenomot.vision.detectors.leaves import LeafDetector
from phenomot.vision.known import Known
from phenomot.vision.pixel_cues import ScanResult, gather
from phenomot.vision.scan import Keys, Progress, Scan

_MOST_LISTED = 100  # skipped frames, in the notes


def detect(
    source: str | Path | media.Frames,
    model: str | Path | Detector | None = None,
    *,
    detector: str | None = None,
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
) -> ScanResult:
    """Find the objects in a video, a TIFF stack or a folder of photos.

    Args:
        model: A file from `phenomot train`, a YOLO export, or any `Detector`.
        detector: Without a model, "plants" or "animals"; None chooses from the frames.
        cues: Whether to add appearance and registration, for the tracker.
        embedder: A trained appearance model, in place of the pretrained one.
        condensed: Whether embeddings are fitted to the sequence, as `auto` wants them. The
            published methods' thresholds are for an embedder's own vectors.
        max_depth: Metres beyond which objects are rejected, if there are depth images. By default
            1.2 for a robot with odometry, and no limit otherwise.
        date_order, part, name_pattern: As for `phenomot.media.open_frames`.
        cache: A folder that keeps each frame's results, so that only new frames cost time.
        progress: Called with the number of frames done, and of all.
    """
    if model is not None and detector is not None:
        raise InputError("--model and --detector both say what finds the objects. Give only one.")
    frames = (
        source
        if isinstance(source, media.Frames)
        else media.open_frames(source, date_order, part, name_pattern)
    )
    with frames, Cache(Path(cache) if cache else None) as store:
        chosen, subject = _choose_detector(frames, model, detector, store)
        leaves = subject == "leaves" if model is None else survey.shows_plants(frames, store)
        scan = Scan(frames, store, chosen, _embedder(embedder) if cues else None, cues, leaves)
        keys, work = scan.run(threads or cores(), progress)
        result = gather(_table(scan, keys), scan, keys, max_depth, condensed)
    return _noted(result, frames, detector=chosen.name, subject=subject, work=dict(work))


def look(
    found: Detections,
    *,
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
        leaves = shaped and survey.shows_plants(frames, store)
        wanted = shaped and (leaves or EMBEDDING not in found.rows)
        scan = Scan(
            frames, store, Known(found), _embedder(embedder) if wanted else None, True, leaves
        )
        keys, work = scan.run(threads or cores(), progress)
        result = gather(
            found if found.facts.size else found.with_facts(size=frames.size),
            scan,
            keys,
            max_depth,
            condensed,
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
    }
    return lines + [f"{words}: {notes[key]:,}." for key, words in counts.items() if notes.get(key)]


def _choose_detector(
    frames: media.Frames, model: str | Path | Detector | None, kind: str | None, cache: Cache
) -> tuple[Detector, str | None]:
    """Return what finds the objects in some frames, and their subject if it knows that."""
    if model is None:
        detector = survey.choose_detector(frames, kind, cache)
    elif isinstance(model, str | Path):
        detector = models.load_detector(model).fitted(survey.glimpses(frames))
    else:
        detector = model
    if isinstance(detector, LeafDetector):
        return detector, "leaves"
    return detector, "animals" if isinstance(detector, AnimalDetector) else None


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
