"""The tables of one sequence while they are being filled."""

from dataclasses import dataclass, field

from phenomot.traits.naming import Draft


@dataclass
class Drafts:
    """Columns under their keys.

    Attributes:
        observations: A value for each row of `Sightings`.
        objects: A value for each track.
        sequence: One value.
        timeline: A value for each frame; for leaves, for each plant and frame.
        others: The tables that only some subjects or regions have, by name.
    """

    observations: Draft = field(default_factory=dict)
    objects: Draft = field(default_factory=dict)
    sequence: Draft = field(default_factory=dict)
    timeline: Draft = field(default_factory=dict)
    others: dict[str, Draft] = field(default_factory=dict)
