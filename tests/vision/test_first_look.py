"""The quick guess that the set-up page shows until the real detector has been learned."""

import numpy as np
import pytest

from phenomot import media
from phenomot.vision.clicks import BACKGROUND, Click
from phenomot.vision.first_look import Correction, Glance
from tests.vision.footage import body, misses, noisy, tank
from tests.vision.frames import write_photos

SLEEPERS = np.array([[50.0, 170], [240, 175]])


def walkers(frame):
    return np.array([[30.0 + 25 * frame, 30], [270 - 25 * frame, 65]])


def bubbles(frame):
    return np.array([[40.0 + 22 * frame, 100], [260 - 22 * frame, 135]])


def picture(frame):
    pixels = tank([(x, y, 40 * i) for i, (x, y) in enumerate([*walkers(frame), *SLEEPERS])])
    for x, y in bubbles(frame):
        body(pixels, x, y, 0, (60, 120, 255), (9, 9))
    return noisy(pixels, np.random.default_rng(frame))


@pytest.fixture(scope="module")
def glance(tmp_path_factory):
    folder = write_photos(tmp_path_factory.mktemp("tank"), map(picture, range(9)))
    return Glance.of(media.open_frames(folder))


def centres(found):
    return found.boxes[:, :2] + found.boxes[:, 2:] / 2


def test_unaided_it_finds_all_that_moves(glance):
    assert misses(centres(glance.moving(picture(2))), [*walkers(2), *bubbles(2)]) == (0, 0)


def test_one_missed_and_one_false_click_correct_their_lookalikes_in_another_frame(glance):
    clicked, later = picture(2), picture(7)
    clicks = [
        Click(clicked, np.array([*SLEEPERS[0], 0, 0]), None),
        Click(clicked, np.array([*bubbles(2)[0], 0, 0]), BACKGROUND),
    ]
    found = Correction.fit(clicks, glance.moving(clicked))(later, glance.moving(later))
    assert misses(centres(found), [*walkers(7), *SLEEPERS], 10) == (0, 0)
