import cv2
import numpy as np
import pytest

from phenomot.data import masks
from phenomot.vision.appearance.portraits import LENGTH, portrait_stride, portraits


def portrait(angle, spot, colour=(120, 120, 120)):
    """That of an oblong body with a dark spot, `spot` pixels ahead of its middle."""
    picture, body = np.full((100, 120, 3), 200, np.uint8), np.zeros((100, 120), np.uint8)
    cv2.ellipse(body, ((60, 50), (60, 18), angle), 1, -1)
    picture[body > 0] = colour
    at = 60 + 50j + spot * np.exp(1j * np.radians(angle))
    cv2.circle(picture, (round(at.real), round(at.imag)), 4, (20, 20, 20), -1)
    mask = masks.encode(body > 0)
    return portraits(picture, masks.boxes([mask]), [mask]).reshape(2, -1).astype(float)


def distance(first, second):
    return min(np.linalg.norm(first - second), np.linalg.norm(first - second[::-1]))


@pytest.mark.parametrize("angle", [37, 90, 180, 251])
def test_a_portrait_shows_the_marks_and_not_the_heading(angle):
    own = portrait(0, 15)
    assert distance(own, portrait(angle, 15)) < 0.5 * distance(own, portrait(angle, 5))


def test_colours_of_one_brightness_are_told_apart():
    assert distance(portrait(0, 15), portrait(0, 15, (180, 90, 120))) > 50


def test_any_box_has_a_portrait():
    boxes = np.array([[5, 5, 9, 9], [-50, 90, 400, 20], [np.nan, 0, 1, 1], [3, 3, 0, 0]])
    grey = np.full((20, 30), 77, np.uint8)
    taken = portraits(grey, boxes, [masks.encode(np.ones((4, 4), bool)), None, None, None])
    assert taken[:, 0].tolist() == [77, 77, 0, 0]
    assert portraits(grey, boxes[:0]).shape == (0, LENGTH)


def test_long_recordings_are_sampled():
    assert [portrait_stride(n) for n in (1, 19_999, 20_000, 108_000)] == [1, 1, 2, 8]
