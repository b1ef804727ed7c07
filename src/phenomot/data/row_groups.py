"""Rows grouped by frame, or by any other small whole number (a CSR index)."""

import numpy as np

from phenomot.data.arrays import Bools, Ints


class RowGroups:
    """The rows that have each key from 0 to `count` - 1, in their own order.

    Attributes:
        order: (N,) rows, sorted by key.
        starts: (count + 1,) where each key's rows begin in `order`.
    """

    def __init__(self, keys: Ints, count: int, keep: Bools | None = None) -> None:
        rows = np.arange(len(keys)) if keep is None else np.flatnonzero(keep)
        self.order: Ints = rows[np.argsort(keys[rows], kind="stable")]
        self.starts: Ints = np.searchsorted(keys[self.order], np.arange(count + 1))

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, key: int) -> Ints:
        return self.order[self.starts[key] : self.starts[key + 1]]
