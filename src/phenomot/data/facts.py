"""What is known about a sequence besides its rows."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Facts:
    """Facts about one sequence. Each is None when unknown.

    Attributes:
        name: Names the sequence's result folder.
        size: (width, height) of the frames, in pixels.
        source: The file or folder that the rows were read from.
        media: The video, or the folder of images, that the rows describe.
        mm_per_pixel: The scale of the frames.
    """

    name: str | None = None
    size: tuple[int, int] | None = None
    source: str | None = None
    media: str | None = None
    mm_per_pixel: float | None = None
