import cv2
import numpy as np
import pytest

from phenomot.vision.training.camera_style import CameraStyle, restyled
from phenomot.vision.training.samples import Sample


def disc(radius, colour=(60, 140, 50), ground=(200, 190, 190), blur=0.7, outlined=True):
    instances = cv2.circle(np.zeros((128, 128), np.uint16), (64, 64), radius, 1, -1)
    image = np.where(instances[..., None], colour, ground).astype(np.float32)
    image += np.random.default_rng(radius).normal(0, 3, image.shape)
    image = cv2.GaussianBlur(image, (0, 0), blur).round().astype(np.uint8)
    box = 64.0 + radius * np.array([[-1, -1, 1, 1]])
    return Sample(image, box, np.array([-1]), instances if outlined else None)


@pytest.mark.parametrize("outlined", [True, False])
def test_labelled_frames_take_on_the_tones_of_another_camera(outlined):
    source = disc(20, outlined=outlined)
    target = disc(20, (30, 70, 40), (240, 240, 235), outlined=outlined)
    styled = CameraStyle.between([source], [target])(source.image)
    assert np.abs(styled - target.image.astype(int)).mean() < 3


def test_a_larger_plant_is_not_a_darker_camera():
    source = disc(12)
    styled = CameraStyle.between([source], [disc(40)])(source.image)
    assert np.abs(styled - source.image.astype(int)).mean() < 3


def test_sharpness_is_matched_both_ways():
    sharp, soft = [disc(20, blur=0.7)], [disc(20, blur=1.3)]
    assert CameraStyle.between(sharp, soft).sharpening < -0.4
    assert CameraStyle.between(soft, sharp).sharpening > 0.4


def test_hues_stay_where_they_may_tell_classes_apart():
    green, red = disc(20), disc(20, (170, 40, 40))
    styled = CameraStyle.between([green], [red], keep_hues=True)(green.image)
    assert styled[64, 64].argmax() == 1


def test_frames_without_objects_give_no_style():
    empty = Sample(disc(20).image, np.zeros((0, 4)), np.zeros(0, np.int64), None)
    assert CameraStyle.between([disc(20)], [empty]) is None


def test_many_frames_are_shared_out_among_the_styles():
    styles = [CameraStyle(np.full((256, 3), level, np.uint8)) for level in range(3)]
    samples = [disc(radius) for radius in range(10, 16)]
    assert len(restyled(samples, styles, most=100)) == 18
    copies = restyled(samples, styles, most=6)
    assert [one.image[0, 0, 0] for one in copies] == [0, 0, 1, 1, 2, 2]
    assert len({one.boxes[0, 0] for one in copies}) == 6
