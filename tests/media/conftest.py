from fractions import Fraction

import av
import numpy as np
import pytest


def _numbered(number, size=(64, 48)):
    """A frame whose left half says its number, and whose right half keeps a codec busy."""
    pixels = np.full((size[1], size[0], 3), 4 * number, np.uint8)
    pixels[:, size[0] // 2 :] = np.random.default_rng(number).integers(0, 256, 3)
    pixels[number % size[1], size[0] // 2 :] = 255
    return pixels


@pytest.fixture
def number_of():
    return lambda pixels: round(pixels[:, :16].mean() / 4)


@pytest.fixture
def write_video(tmp_path):
    def write(name, count=50, codec="libx264", stamps=None, muxing=None, rotation=None):
        path = tmp_path / name
        with av.open(str(path), "w", options=muxing or {}) as container:
            stream = container.add_stream(codec, rate=25, width=64, height=48, gop_size=8)
            stream.codec_context.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
            stream.codec_context.qmax = 4
            if codec == "libx264":
                steady = "bframes=2:b-adapt=0:scenecut=0"
                stream.codec_context.options = {"crf": "10", "x264-params": steady}
            if stamps:
                stream.time_base = stream.codec_context.time_base = Fraction(1, 1000)
            if rotation:
                stream.set_display_rotation(rotation)
            for number in range(len(stamps) if stamps else count):
                frame = av.VideoFrame.from_ndarray(_numbered(number), "rgb24")
                frame.pts = stamps[number] if stamps else number
                container.mux(stream.encode(frame))
            container.mux(stream.encode())
        return path

    return write
