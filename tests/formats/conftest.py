import numpy as np
import pytest
from PIL import Image


@pytest.fixture
def saved(tmp_path):
    """Save text or bytes under a name, and return the path."""

    def save(content, name="found.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def pictured(tmp_path):
    """Save pixels, or a noisy photo of a (width, height), under a name, and return the path."""

    def save(pixels, name, **options):
        if isinstance(pixels, tuple):
            pixels = np.random.default_rng(0).integers(0, 255, (*pixels[::-1], 3), np.uint8)
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(
            path, **options
        )
        return path

    return save
