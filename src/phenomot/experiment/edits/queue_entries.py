"""A doubt in the terms of the result files, for a queue that spans sequences."""

from dataclasses import dataclass

from phenomot.corrections.editable_tracks import EditableTracks
from phenomot.corrections.queue.doubts import Doubt


@dataclass(frozen=True)
class QueueEntry:
    """One line of the queue. `before`, `after` and the steps are the tracks' own.

    Attributes:
        x, y: The centre of the earlier box, in pixels.
        file: The photo of `to_frame`, if frames are photos.
    """

    sequence: str
    kind: str
    before: int
    after: int
    from_step: int
    step: int
    from_frame: int
    to_frame: int
    track: int
    other_track: int | None
    chance_wrong: float
    boxes: int
    priority: float
    x: float
    y: float
    file: str | None

    @classmethod
    def of(cls, doubt: Doubt, tracks: EditableTracks, sequence: str) -> "QueueEntry":
        """Describe a doubt of some tracks."""
        clock, (first, step) = tracks.base.clock, tracks.step[[doubt.before, doubt.after]].tolist()
        other = doubt.after if doubt.kind == "break" else doubt.rival
        left, top, width, height = tracks.boxes[doubt.before].tolist()
        return cls(
            sequence=sequence,
            kind=doubt.kind,
            before=doubt.before,
            after=doubt.after,
            from_step=first,
            step=step,
            from_frame=int(clock.frames[first]),
            to_frame=int(clock.frames[step]),
            track=int(tracks.track[doubt.before]),
            other_track=int(tracks.track[other]) if other >= 0 else None,
            chance_wrong=round(doubt.chance, 3),
            boxes=doubt.boxes,
            priority=doubt.priority,
            x=round(left + width / 2, 1),
            y=round(top + height / 2, 1),
            file=clock.names[step] if clock.names else None,
        )
