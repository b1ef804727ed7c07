"""The tables of one sequence while they are being filled."""

from dataclasses import dataclass, field

from phenomot.traits.naming import Values


@dataclass
class TableBuilder:
    """Columns under their keys.

    Attributes:
        observations: A value for each row of `Trajectories`.
        objects: A value for each track.
        sequence: One value.
        timeline: A value for each frame; for leaves, for each plant and frame.
        others: The tables that only some subjects or regions have, by name.
    """

    observations: Values = field(default_factory=dict)
    objects: Values = field(default_factory=dict)
    sequence: Values = field(default_factory=dict)
    timeline: Values = field(default_factory=dict)
    others: dict[str, Values] = field(default_factory=dict)
