"""The rows of a table, frame by frame."""

import numpy as np

from phenomot.data import Detections
from phenomot.data.arrays import Ints
from phenomot.data.row_groups import RowGroups
from phenomot.data.table import MASK
from phenomot.vision.detectors.base import Found


class Known:
    """The usable rows of a table, by position in its clock.

    Attributes:
        index: (N,) the position of each row's frame.
    """

    def __init__(self, table: Detections) -> None:
        self.table = table
        self.index = table.clock.index(table.frames)
        self._boxes = table.boxes
        self._by_frame = RowGroups(self.index, len(table.clock), table.usable)
        self._masks = table.rows[MASK] if table.geometry == "masks" else None

    def rows(self, index: int) -> Ints:
        """Return the rows of one frame."""
        return self._by_frame[index]

    def at(self, index: int) -> Found:
        """Return the boxes and masks of one frame's rows."""
        rows = self.rows(index)
        masks = None if self._masks is None else self._masks.gather(rows).to_list()
        return Found(self._boxes[rows], np.ones(len(rows)), None, masks)
