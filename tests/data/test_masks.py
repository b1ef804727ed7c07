import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from pycocotools import mask as coco

from phenomot.data import masks

pixels = arrays(np.bool_, array_shapes(min_dims=2, max_dims=2, max_side=40))


@given(pixels)
def test_text_is_what_pycocotools_writes_and_decodes_back(mask):
    text = masks.encode(mask)
    assert text == masks.from_coco(coco.encode(np.asfortranarray(mask, np.uint8)))
    assert np.array_equal(masks.decode(text), mask)


@given(pixels, st.integers(0, 900), st.integers(0, 900))
def test_a_crop_encodes_like_the_whole_frame(crop, x, y):
    frame = np.zeros((940, 950), bool)
    frame[y : y + crop.shape[0], x : x + crop.shape[1]] = crop
    text = masks.encode(crop, (x, y), (950, 940))
    assert text == masks.encode(frame)
    inside, corner = masks.decode_crop(text)
    assert [*corner, *inside.shape[::-1]] == masks.boxes([text])[0].tolist()
    assert inside.sum() == masks.areas([text])[0] == crop.sum()


def test_overlap_of_two_squares():
    first = masks.encode(np.ones((2, 2), bool), (0, 0), (4, 4))
    second = masks.encode(np.ones((2, 2), bool), (1, 1), (4, 4))
    assert second == "4x4:52203"
    assert masks.overlaps([first], [first, second]).tolist() == [[1, 1 / 7]]


@given(st.lists(st.none() | pixels, max_size=5))
def test_column_spans_cover_each_mask_exactly(given_masks):
    spans, bounds = masks.column_spans([m if m is None else masks.encode(m) for m in given_masks])
    assert len(bounds) == len(given_masks) + 1
    for mask, first, last in zip(given_masks, bounds, bounds[1:], strict=False):
        covered = [(x, y) for x, top, bottom in spans[first:last] for y in range(top, bottom)]
        assert covered == ([] if mask is None else list(map(tuple, np.argwhere(mask.T))))
