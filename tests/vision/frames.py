"""Simulated scenes as files, for the tests of detectors and cues."""

import cv2
import numpy as np


def write_photos(folder, pictures, names=None):
    folder.mkdir(parents=True, exist_ok=True)
    for index, pixels in enumerate(pictures):
        name = names[index] if names else f"{index + 1:04}.png"
        cv2.imwrite(str(folder / name), pixels[..., ::-1], [cv2.IMWRITE_PNG_COMPRESSION, 1])
    return folder


def photographed(scene, folder):
    """Return a scene's detections, with its frames as photos in `folder`."""
    write_photos(folder, map(scene.draw, range(len(scene))))
    return scene.detections.with_facts(media=str(folder))


def texture(width, height, seed=0):
    coarse = np.random.default_rng(seed).integers(0, 256, (height // 6, width // 6), np.uint8)
    return np.dstack([cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)] * 3)
