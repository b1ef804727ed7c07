from dataclasses import replace

import numpy as np
from PIL import Image, ImageDraw

from phenomot import Clock, Detections, Facts


def photographed(scene, folder):
    """Save a simulated scene's frames, and return its truth with them as its media."""
    folder.mkdir(parents=True)
    names = tuple(f"shot{i + 1}.png" for i in range(len(scene)))
    for i, name in enumerate(names):
        Image.fromarray(scene.draw(i)).save(folder / name)
    truth = scene.truth.with_clock(replace(scene.truth.clock, names=names))
    return truth.with_facts(media=str(folder), name="plant")


def discs(folder, shuffled=False):
    """Save eight photos of a red, a green and a blue disc, and return their boxes.

    If `shuffled`, each takes another's column in every photo.
    """
    folder.mkdir()
    colours, boxes = ["red", "green", "blue"], []
    names = tuple(f"shot{i}.png" for i in range(8))
    for i, name in enumerate(names):
        picture = Image.new("RGB", (192, 128), "lightgrey")
        for k, colour in enumerate(colours):
            x, y = 15 + 60 * ((k + i) % 3 if shuffled else k), 20 + (9 * i + 25 * k) % 60
            ImageDraw.Draw(picture).ellipse([x, y, x + 31, y + 31], colour)
            boxes.append([x, y, 32, 32])
        picture.save(folder / name)
    frames = np.arange(1, 9)
    return Detections.from_xywh(
        frames.repeat(3),
        boxes,
        tracks=[1, 2, 3] * 8,
        classes=colours * 8,
        clock=Clock(frames, names=names),
        facts=Facts("discs", media=str(folder)),
    )
