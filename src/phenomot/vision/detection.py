"""The two ways in: frames alone, or detections that come with their frames."""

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
from phenomot.vision.appearance.embedders import Embedder, default_embedder, load_embedder
from phenomot.vision.cache import Cache
from phenomot.vision.detectors import survey
from phenomot.vision.detectors.animals import AnimalDetector
from phenomot.vision.detectors.base import Detector
from phenomot.vision.detectors.leaves import LeafDetector
from phenomot.vision.known import Known
from phenomot.vision.pixel_cues import Seen, gather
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
    cache: str | Path | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Seen:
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
        date_order, part: As for `phenomot.media.open_frames`.
        cache: A folder that keeps each frame's results, so that only new frames cost time.
        progress: Called with the number of frames done, and of all.
    """
    if model is not None and detector is not None:
        raise InputError("--model and --detector both say what finds the objects. Give only one.")
    frames = (
        source if isinstance(source, media.Frames) else media.open_frames(source, date_order, part)
    )
    with frames, Cache(Path(cache) if cache else None) as kept:
        if model is None:
            finder = survey.choose_detector(frames, detector, kept)
            leaves = isinstance(finder, LeafDetector)
        else:
            finder = _fitted(model, frames)
            leaves = survey.shows_plants(frames, kept)
        scan = Scan(frames, kept, finder, _embedder(embedder) if cues else None, cues, leaves)
        keys, work = scan.run(threads or cores(), progress)
        seen = gather(_table(scan, keys), scan, keys, max_depth, condensed)
    subject = "animals" if isinstance(finder, AnimalDetector) else None
    subject = "leaves" if isinstance(finder, LeafDetector) else subject
    return _noted(seen, frames, detector=finder.name, subject=subject, work=dict(work))


def look(
    found: Detections,
    *,
    embedder: str | Path | Embedder | None = None,
    condensed: bool = True,
    max_depth: float | None = None,
    cache: str | Path | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Seen:
    """Add what pixels can tell to detections whose `facts.media` names their frames.

    The rows keep their order and columns. If the frames are missing or are not these rows', the
    table comes back as it is. The keywords are those of `detect`.
    """
    if not len(found) or (frames := _frames_that_fit(found)) is None:
        return Seen(found)
    with frames, Cache(Path(cache) if cache else None) as kept:
        shaped = found.geometry != "points"
        leaves = shaped and survey.shows_plants(frames, kept)
        wanted = shaped and (leaves or EMBEDDING not in found.rows)
        scan = Scan(
            frames, kept, Known(found), _embedder(embedder) if wanted else None, True, leaves
        )
        keys, work = scan.run(threads or cores(), progress)
        seen = gather(
            found if found.facts.size else found.with_facts(size=frames.size),
            scan,
            keys,
            max_depth,
            condensed,
        )
    if EMBEDDING in found.rows:
        seen.notes.pop("appearance", None)
    return _noted(seen, frames, work=dict(work))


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


def _fitted(model: str | Path | Detector, frames: media.Frames) -> Detector:
    if not isinstance(model, str | Path):
        return model
    from phenomot.vision.models import load_detector

    return load_detector(model).fitted(survey.glimpses(frames))


def _embedder(given: str | Path | Embedder | None) -> Embedder:
    if given is None:
        return default_embedder()
    return given if isinstance(given, Embedder) else load_embedder(given)


def _frames_that_fit(found: Detections) -> media.Frames | None:
    try:
        if (frames := media.frames_of(found)) is None:
            return None
        with frames:
            width, height = frames.size
        centres = found.centres[found.usable]
        outside = np.mean((centres > (width, height)).any(1)) if len(centres) else 0
        if found.facts.size and np.abs(np.subtract(found.facts.size, frames.size)).max() > 4:
            given = "{}x{}".format(*found.facts.size)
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


def _noted(seen: Seen, frames: media.Frames, **notes: Any) -> Seen:
    if frames.skipped:
        listed = sorted(frames.skipped)[:_MOST_LISTED]
        notes |= {
            "skipped": len(frames.skipped),
            "skipped_frames": frames.clock.frames[listed].tolist(),
        }
    return replace(seen, notes=notes | seen.notes)
