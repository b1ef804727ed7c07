import numpy as np
import pytest

from phenomot.vision.lattice import fit_lattice


def tray(rng, rows, columns, *, down=1.0, stagger=0.0, turn=0.0, tilt=0.0, jitter=0.04):
    """Return the points of a grid with a pitch of 80 px, and their names."""
    row, column = np.mgrid[:rows, :columns].reshape(2, -1)
    at = column + stagger * (row % 2) + 1j * down * row
    at = at - at.mean() + jitter * (rng.normal(size=(len(at), 2)) @ [1, 1j])
    at = at / (1 + tilt * at.imag / max(rows * down, columns)) * np.exp(1j * np.radians(turn))
    names = [f"{'ABCDEFGHIJKLMNOP'[r]}{c + 1}" for r, c in zip(row, column, strict=True)]
    return np.c_[at.real, at.imag] * 80 + 700, np.array(names)


def named(points):
    lattice = fit_lattice(points)
    return lattice and [lattice.names[site] if site >= 0 else None for site in lattice.site_of]


@pytest.mark.parametrize(
    ("rows", "columns", "options"),
    [
        (2, 2, {"jitter": 0.01}),
        (2, 3, {}),
        (1, 6, {"turn": 8}),
        (6, 1, {}),
        (8, 12, {"turn": -30}),
        (16, 24, {"turn": 3}),
        (5, 8, {"tilt": 0.3, "turn": 10}),
        (4, 5, {"jitter": 0.07}),
        (2, 10, {"down": 9}),
        (5, 8, {"stagger": 0.5, "down": 0.866, "turn": 5}),
        (4, 6, {"stagger": -0.5, "down": 1.3, "tilt": 0.15}),
    ],
)
@pytest.mark.parametrize("seed", range(3))
def test_sites_are_named_by_row_and_column(seed, rows, columns, options):
    rng = np.random.default_rng(seed)
    points, names = tray(rng, rows, columns, **options)
    order = rng.permutation(len(points))
    assert named(points[order]) == names[order].tolist()


@pytest.mark.parametrize("stagger", [0, 0.5])
@pytest.mark.parametrize("seed", range(8))
def test_missing_sites_and_stray_points_shift_no_name(seed, stagger):
    rng = np.random.default_rng(seed)
    around, _ = tray(rng, 9, 10, stagger=stagger, turn=rng.uniform(-20, 20), tilt=0.15)
    points, names = around.reshape(9, 10, 2)[2:-2, 1:-1].reshape(-1, 2), tray(rng, 5, 8)[1]
    kept = (names != "A1") & ((rng.random(40) > 0.2) | (names == "C1"))
    strays = rng.uniform(200, 1200, (40, 2))
    strays = strays[np.linalg.norm(strays[:, None] - around, axis=2).min(axis=1) > 30][:4]
    assert named(np.r_[points[kept], strays])[: kept.sum()] == names[kept].tolist()


def test_a_stray_in_line_with_the_tray_starts_no_row_but_a_part_full_last_row_counts():
    points, names = tray(np.random.default_rng(0), 5, 6)
    above = points[2] - [0, 160]
    assert named(np.r_[points[:25], [above]]) == [*names[:25], None]


def test_an_empty_site_has_its_name_place_and_cell():
    points, _ = tray(np.random.default_rng(0), 3, 4, jitter=0)
    lattice = fit_lattice(np.delete(points, 5, axis=0))
    assert (lattice.shape, lattice.names[5], lattice.staggered) == ((3, 4), "B2", False)
    assert lattice.pitch == pytest.approx(80, abs=0.1)
    assert lattice.centres == pytest.approx(points, abs=0.1)
    corners = points[5] + [[-40, -40], [40, -40], [40, 40], [-40, 40]]
    assert lattice.cells[5] == pytest.approx(corners, abs=0.1)


def test_staggered_columns_are_named_like_staggered_rows():
    points, _ = tray(np.random.default_rng(0), 4, 3, stagger=0.5, down=0.866)
    assert named(points[:, ::-1]) == [f"{row}{column}" for column in "1234" for row in "ABC"]


def test_many_points_at_random_show_no_grid():
    rng = np.random.default_rng(0)
    found = [fit_lattice(rng.uniform(0, 900, (count, 2))) for count in [0, 3, 20, 30, 50] * 4]
    assert found == [None] * 20
    assert fit_lattice(np.ones((9, 2))) is None
