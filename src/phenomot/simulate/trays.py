"""Renders series of photos of trays, rafts and plates, with each plant's pixels as the truth."""

from dataclasses import dataclass
from typing import Literal, Self

import cv2
import numpy as np

from phenomot.data.arrays import Bytes, Floats, Floats32, Ints
from phenomot.data.site_names import site_name

Ground = Literal["soil", "raft", "plate"]
Colour = tuple[float, float, float]
GREEN, DARK_GREEN, OLIVE = (85, 160, 55), (45, 90, 45), (135, 150, 50)
BLUE_GREEN, RED, PURPLE = (95, 140, 115), (120, 45, 45), (75, 40, 70)
_GOLDEN_ANGLE = np.radians(137.5)


@dataclass(frozen=True)
class TrayScene:
    """What a rendered series shows.

    Attributes:
        pitch: Pixels from one pot to the next.
        cultivars: The RGB of plants, in blocks of columns from the left.
        reach: The radius of a usual plant in the last photo, in pitches. Over 0.5 they touch.
        stalk, breadth: The share of a leaf's length that is stalk, and a blade's width over length.
        empty, dwarfs, late: The shares of pots with no plant, a tiny one, and one that comes late.
        unsown: The names of further pots with no plant.
        scatter: How far plants stand from the middle of their pots, in pitches.
        algae, perlite: How much of each there is on soil, from 0 to 1.
        cast: The factors by which the light tints red, green and blue.
        grey: Whether the camera sees no colour, and foliage bright on soil, as in the infrared.
        jolt: How far the tray is moved between photos, in pitches.
    """

    rows: int = 3
    columns: int = 4
    pitch: int = 100
    photos: int = 1
    ground: Ground = "soil"
    cultivars: tuple[Colour, ...] = (GREEN,)
    reach: float = 0.35
    stalk: float = 0.35
    breadth: float = 0.65
    empty: float = 0.0
    dwarfs: float = 0.0
    late: float = 0.0
    scatter: float = 0.05
    algae: float = 0.0
    perlite: float = 0.5
    cast: Colour = (1.0, 1.0, 1.0)
    grey: bool = False
    jolt: float = 0.0
    seed: int = 0
    unsown: tuple[str, ...] = ()

    @classmethod
    def random(cls, seed: int) -> Self:
        """Return a scene of which every property is drawn at random."""
        rng = np.random.default_rng(seed)
        grounds: tuple[Ground, ...] = ("soil", "soil", "soil", "raft", "plate")
        ground, photos = grounds[rng.integers(5)], (1, 1, 4)[rng.integers(3)]
        greens = [GREEN, GREEN, DARK_GREEN, OLIVE, BLUE_GREEN]
        cultivars: list[Colour] = [greens[rng.integers(5)]]
        if rng.random() < 0.3:
            cultivars = [*cultivars[: rng.integers(2)], RED if ground == "soil" else PURPLE]
        red, green, blue = np.exp(rng.normal(0, 0.07, 3)).tolist()
        return cls(
            rows=int(rng.integers(2, 6)),
            columns=int(rng.integers(3, 7)),
            pitch=int(rng.uniform(55, 130)),
            photos=photos,
            ground=ground,
            cultivars=tuple(cultivars),
            reach=rng.uniform(0.15, 0.58) if photos == 1 else rng.uniform(0.35, 0.75),
            stalk=rng.uniform(0.0, 0.5),
            breadth=rng.uniform(0.4, 0.95),
            empty=rng.uniform(0, 0.15),
            dwarfs=rng.uniform(0, 0.15),
            late=rng.uniform(0, 0.2),
            scatter=rng.uniform(0.02, 0.09),
            algae=max(rng.uniform(-0.5, 1), 0),
            perlite=max(rng.uniform(-0.3, 1), 0),
            cast=(red, green, blue),
            grey=bool(rng.random() < 0.15),
            jolt=rng.uniform(0, 0.1),
            seed=seed,
        )


@dataclass(frozen=True, eq=False)
class TrayPhotos:
    """A rendered series.

    Attributes:
        photos: (H, W, 3) RGB, in order of time.
        labels: For each, (H, W) the number from 1 of the pot whose plant shows there; else 0.
        names: Of all pots, row by row.
    """

    photos: list[Bytes]
    labels: list[Ints]
    names: list[str]


def render_tray(scene: TrayScene) -> TrayPhotos:
    """Return the photos of a scene. The same scene gives the same photos."""
    rng = np.random.default_rng(scene.seed)
    cells = np.argwhere(np.ones((scene.rows, scene.columns)))
    pots = (cells[:, ::-1] + 1.0) * scene.pitch
    ground = _ground(scene, pots, rng)
    hearts = pots + rng.normal(0, scene.scatter * scene.pitch, pots.shape)
    radii = scene.reach * scene.pitch * np.exp(rng.normal(0, 0.12, len(pots)))
    fate = rng.permutation(len(pots)) / len(pots) + 0.5 / len(pots)
    radii[fate < scene.empty + scene.dwarfs] *= 0.3
    names = [site_name(row, column) for row, column in cells.tolist()]
    radii[(fate < scene.empty) | np.isin(names, scene.unsown)] = 0
    starts = np.where(fate > 1 - scene.late, scene.photos // 2, 0)
    photos, labels = [], []
    for t in range(scene.photos):
        picture, owners = ground.copy(), np.zeros(ground.shape[:2], np.int32)
        age = (t + 1) / scene.photos
        for i in np.flatnonzero((radii > 0) & (starts <= t)).tolist():
            colour = scene.cultivars[cells[i, 1] * len(scene.cultivars) // scene.columns]
            if scene.grey and scene.ground == "soil":
                colour = (175, 175, 175)
            radius = max(radii[i] * (0.15 + 0.85 * age), 4)
            _rosette(picture, owners, i + 1, hearts[i], radius, int(3 + 9 * age), colour, scene)
        shift = np.c_[np.eye(2), np.round(rng.normal(0, scene.jolt * scene.pitch, 2))]
        size = owners.shape[::-1]
        photos.append(_photograph(cv2.warpAffine(picture, shift, size, borderMode=1), scene, rng))
        labels.append(cv2.warpAffine(owners.astype(np.float32), shift, size).astype(np.int64))
    return TrayPhotos(photos, labels, names)


def _noise(shape: tuple[int, ...], grain: float, rng: np.random.Generator) -> Floats32:
    """Return (H, W, 1) smooth noise with a deviation near 1."""
    coarse = rng.standard_normal([int(side / grain) + 2 for side in shape[:2]], np.float32)
    fine = cv2.resize(coarse, shape[1::-1], interpolation=cv2.INTER_CUBIC)
    return np.asarray(fine, np.float32)[..., None]


def _ground(scene: TrayScene, pots: Floats, rng: np.random.Generator) -> Floats32:
    pitch = scene.pitch
    shape = (scene.rows + 1) * pitch, (scene.columns + 1) * pitch, 3
    picture = np.full(shape, rng.uniform(60, 220) + rng.normal(0, 5, 3), np.float32)
    corner, far = (0.4 * pitch + np.zeros(2)).astype(int), np.subtract(shape[1::-1], 0.4 * pitch)
    body = rng.choice([35, 70, 210]) if scene.ground == "soil" else rng.uniform(205, 240)
    cv2.rectangle(picture, corner.tolist(), far.astype(int).tolist(), [float(body)] * 3, -1)
    inside, half, is_round = np.zeros(shape[:2], np.uint8), int(0.44 * pitch), rng.random() < 0.4
    for x, y in pots.astype(int).tolist():
        if scene.ground == "raft":  # spare holes, as dark as red leaves
            cv2.circle(picture, (x + half, y + half // 2), max(pitch // 18, 2), (45, 30, 30), -1)
        elif scene.ground == "plate":
            low, high = (x - pitch // 2, y - pitch // 2), (x + pitch // 2, y + pitch // 2)
            cv2.rectangle(picture, low, high, [float(body - 25)] * 3, 1)
        elif is_round:
            cv2.circle(inside, (x, y), half, 1, -1)
        else:
            cv2.rectangle(inside, (x - half, y - half), (x + half, y + half), 1, -1)
    if scene.ground == "soil":
        picture = np.where(inside[..., None] > 0, _soil(scene, shape, rng), picture)
    for colour in ((245, 245, 240), (240, 215, 40), (50, 170, 80))[: rng.integers(4)]:
        x, y = rng.uniform(0.5, scene.columns) * pitch, rng.choice([0.3, scene.rows + 0.7]) * pitch
        label = cv2.boxPoints(((x, y), (0.4 * pitch, 0.15 * pitch), rng.uniform(-20, 20)))
        cv2.fillConvexPoly(picture, label.astype(np.int32), colour)
    return np.asarray(picture, np.float32)


def _soil(scene: TrayScene, shape: tuple[int, ...], rng: np.random.Generator) -> Floats32:
    pitch = scene.pitch
    brown = rng.uniform(35, 85) * np.array([rng.uniform(1.05, 1.35), 1, rng.uniform(0.7, 1)])
    soil = brown.astype(np.float32) * np.exp(0.2 * _noise(shape, pitch / 50, rng))
    crumbs = _noise(shape, max(pitch / 45, 1.5), rng) > 2.7 - 1.3 * scene.perlite
    soil = np.where(crumbs, (205, 190, 165), soil)
    film = (_noise(shape, pitch / 3, rng) + 0.4 * _noise(shape, 2, rng) - 0.6).clip(0, 1)
    return np.asarray(soil * (1 + scene.algae * film * np.array([-0.2, 0.15, -0.35])), np.float32)


def _rosette(
    picture: Floats32,
    owners: np.ndarray,
    number: int,
    heart: Floats,
    radius: float,
    leaves: int,
    colour: Colour,
    scene: TrayScene,
) -> None:
    """Draw one plant, its oldest leaves first. Its shape is the same in every photo."""
    rng = np.random.default_rng([scene.seed, number])
    tint, bearing = np.multiply(colour, np.exp(rng.normal(0, 0.04, 3))), rng.uniform(0, 2 * np.pi)
    along = (1 - np.cos(np.linspace(0, np.pi, 12))) / 2
    for leaf in range(leaves):
        length = radius * (1 - 0.75 * (leaf / leaves) ** 2) * rng.uniform(0.8, 1)
        turn = np.exp(1j * (bearing + leaf * _GOLDEN_ANGLE + rng.normal(0, 0.12)))
        blade = length * (1 - scene.stalk)
        width = scene.breadth * blade * np.sqrt(along * (1 - along)) + 0.02 * length
        side = np.append(0.02j * length, length - blade + blade * along + 1j * width)
        points = complex(*heart) + turn * np.append(side, side[::-1].conj())
        outline = [np.round(16 * np.column_stack([points.real, points.imag])).astype(np.int32)]
        shade = tint * rng.uniform(0.8, 1.15)
        cv2.fillPoly(picture, outline, shade.tolist(), shift=4)
        cv2.fillPoly(owners, outline, number, shift=4)
        tip = complex(*heart) + 0.85 * length * turn
        cv2.line(
            picture,
            heart.astype(int).tolist(),
            (int(tip.real), int(tip.imag)),
            (1.15 * shade).tolist(),
        )


def _photograph(picture: np.ndarray, scene: TrayScene, rng: np.random.Generator) -> Bytes:
    """Return a picture as a camera gives it: unevenly lit, a little soft, noisy and compressed."""
    light = np.exp(0.07 * _noise(picture.shape, 3 * scene.pitch, rng) + rng.normal(0, 0.06))
    picture = cv2.GaussianBlur(picture * light * np.array(scene.cast, np.float32), (0, 0), 0.7)
    pixels = (picture + 2.5 * _noise(picture.shape, 1, rng)).clip(0, 255).astype(np.uint8)
    coded = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY if scene.grey else cv2.COLOR_RGB2BGR)
    stored = cv2.imencode(".jpg", coded, [cv2.IMWRITE_JPEG_QUALITY, 88])[1]
    return np.asarray(cv2.imdecode(stored, cv2.IMREAD_COLOR), np.uint8)[..., ::-1].copy()
