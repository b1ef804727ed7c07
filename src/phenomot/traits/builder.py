"""The tables of one sequence while they are being filled."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from phenomot.data.arrays import Floats
from phenomot.traits.groupby import GroupBy
from phenomot.traits.schema import Units, Values, to_table
from phenomot.traits.tables import Traits


@dataclass
class TableBuilder:
    """Columns under their keys.

    Attributes:
        by_track: The rows of `Trajectories` behind each row of `objects`.
        by_frame: Those behind each row of `timeline`.
        by_bin: Those behind each row of the table `bins`, if there is one.
        observations: A value for each row of `Trajectories`.
        objects: A value for each track.
        sequence: One value.
        timeline: A value for each frame; for leaves and plants, for each plant and frame.
        others: The tables that only some subjects or regions have, by name.
        of_pixels: The tables whose areas are those of pixels, even where the rows are boxes.
    """

    by_track: GroupBy
    by_frame: GroupBy
    by_bin: GroupBy | None = None
    observations: Values = field(default_factory=dict)
    objects: Values = field(default_factory=dict)
    sequence: Values = field(default_factory=dict)
    timeline: Values = field(default_factory=dict)
    others: dict[str, Values] = field(default_factory=dict)
    of_pixels: tuple[str, ...] = ()

    def summarise(self, traits: Callable[[GroupBy], Values]) -> None:
        """Add the same traits for each whole track, and for each of its time bins."""
        self.objects |= traits(self.by_track)
        if self.by_bin:
            self.others["bins"] |= traits(self.by_bin)

    def observe(self, **columns: Floats) -> None:
        """Add measurements of each row, at the precision that they are written in."""
        self.observations |= {key: np.asarray(one, np.float32) for key, one in columns.items()}

    def build(self, units: Units) -> Traits:
        """Return the finished tables. This empties the builder, to spare memory."""
        every = {
            "observations": self.observations,
            "objects": self.objects,
            "sequence": {key: [value] for key, value in self.sequence.items()},
            "timeline": self.timeline,
            **self.others,
        }
        own = dict.fromkeys(self.of_pixels, replace(units, masks=True))
        return Traits({name: to_table(every[name], own.get(name, units)) for name in every})
