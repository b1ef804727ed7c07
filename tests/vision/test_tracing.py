import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from phenomot.data import masks
from phenomot.vision import run_lengths
from phenomot.vision.self_training.tracing import regions_of


@given(arrays(np.bool_, (9, 12)))
def test_regions_are_the_connected_components_and_trace_back_to_themselves(mask):
    regions = regions_of(mask)
    assert regions.count == cv2.connectedComponents(mask.view(np.uint8))[0] - 1
    every, field = np.arange(regions.count), mask * np.uint8(200)
    placing = np.full(regions.count, 100.0), np.zeros((regions.count, 2)), np.ones(2), (12, 9)
    for label, outline in enumerate(regions.outlines(every, field, *placing), 1):
        assert outline.mask == masks.encode(regions.labels == label)


@given(st.floats(1, 7), st.floats(-20, 20), st.floats(3, 9))
def test_an_enlarged_disc_has_its_area_and_centre(zoom, shift, radius):
    y, x = np.mgrid[:24, :30] + 0.5
    field = (128 + 20 * (radius - np.hypot(x - 14, y - 12))).clip(0, 255).round().astype(np.uint8)
    corner = np.array([[30 + shift, 30]])
    (outline,) = regions_of(field > 128).outlines(
        np.zeros(1, int), field, np.array([128.0]), corner, np.full(2, zoom), (300, 300)
    )
    assert np.abs(outline.centre + 0.5 - corner[0] - zoom * np.array([14, 12])).max() < 0.5
    assert abs(np.sqrt(outline.blob.area / np.pi) - radius * zoom) < 0.3 + 0.1 * zoom
    assert np.array_equal(outline.box, masks.boxes([outline.mask])[0])


@given(st.lists(arrays(np.bool_, (7, 5)), max_size=4), st.integers(0, 3000), st.integers(0, 3000))
def test_many_masks_move_into_a_frame_as_each_would(crops, x, y):
    for size in (x + 5, y + 7), (x + 900, y + 2000):
        expected = [masks.encode(crop, (x, y), size) for crop in crops]
        assert run_lengths.moved([masks.encode(crop) for crop in crops], (x, y), size) == expected
