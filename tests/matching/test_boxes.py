import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from phenomot.matching.boxes import intersection, iou

whole_boxes = st.tuples(*[st.integers(0, 6)] * 4)


@pytest.mark.parametrize(
    ("other", "expected"),
    [
        ((0, 0, 10, 10), 1),
        ((5, 0, 10, 10), 1 / 3),
        ((2, 2, 5, 5), 1 / 4),
        ((10, 0, 10, 10), 0),
        ((20, 20, 10, 10), 0),
        ((5, 5, 0, 0), 0),
    ],
)
def test_known_overlaps(other, expected):
    boxes = np.array([(0, 0, 10, 10), other], np.float64)
    assert iou(boxes, 0, boxes, 1) == iou(boxes, 1, boxes, 0) == pytest.approx(expected)


@given(whole_boxes, whole_boxes)
def test_agrees_with_counting_pixels(first, second):
    pixels = np.zeros((2, 12, 12), bool)
    for image, (x, y, width, height) in zip(pixels, (first, second), strict=True):
        image[y : y + height, x : x + width] = True
    shared, either = pixels.all(axis=0).sum(), pixels.any(axis=0).sum()
    boxes = np.array([first, second], np.float64)
    assert intersection(boxes, 0, boxes, 1) == shared
    assert iou(boxes, 0, boxes, 1) == pytest.approx(shared / max(either, 1))
