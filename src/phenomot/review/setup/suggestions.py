"""What the page proposes from the footage, for the user to accept: a subject, arenas and pots."""

from typing import Any

import numpy as np

from phenomot import media, traits, vision
from phenomot.data import Clock, Detections, Facts
from phenomot.data.arrays import Floats
from phenomot.experiment import arenas
from phenomot.review.setup.stills import Stills
from phenomot.vision.detectors import survey
from phenomot.vision.first_look import Glance
from phenomot.vision.lattice import fit_lattice

_TRAY = 4  # patches of green from which they are plants rather than one plant's leaves
_WATCHED = 200  # frames in which animals may show a plate's walls
_RATE = 5.0  # of those frames, in a second at most


def subject_of(stills: Stills) -> str:
    """Return what a recording most likely shows."""
    glance = stills.glance
    if patches := len(glance.green(glance.samples[-1])):
        with stills.lock:
            if survey.shows_plants(stills.frames):
                return "plants" if patches >= _TRAY else "leaves"
    if glance.contrast:
        return "animals"
    return "general" if glance.plate else "fruit"


def pots_around(plants: Floats) -> list[dict[str, Any]]:
    """Return the pots of the grid on which (N, 4) boxes stand, empty ones too, as regions."""
    if (lattice := fit_lattice(plants[:, :2] + plants[:, 2:] / 2)) is None:
        return []
    return [
        traits.region_entry(traits.Region(name, "pot", cell.round(1)))
        for name, cell in zip(lattice.names, lattice.cells, strict=True)
    ]


def wells_in(frames: media.Frames, glance: Glance) -> list[dict[str, Any]]:
    """Return the wells or tubes that keep a recording's animals apart, as regions."""
    if glance.plate is None or glance.contrast is None or len(frames) < 3:
        return []
    seconds = frames.clock.seconds
    stride = 1 if seconds is None else int(1 / (_RATE * np.median(np.diff(seconds))))
    stride = max(min(stride, len(frames) // _WATCHED), 1)
    steps = range(0, len(frames), stride)[:_WATCHED]
    boxes = [glance.moving(pixels).boxes for _, pixels in frames.stream(steps)]
    numbers = np.arange(1, len(boxes) + 1)
    animals = Detections.from_xywh(
        np.repeat(numbers, [len(one) for one in boxes]),
        np.vstack(boxes),
        clock=Clock(numbers),
        facts=Facts(size=frames.size),
    )
    wells = vision.find_wells(glance.plate.pixels, animals)
    return [traits.region_entry(arenas.region_of(well)) for well in wells]
