"""A method is a motion model, some stages of matching, and a life cycle."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from phenomot.data.arrays import Floats, Ints
from phenomot.tracking.live.embeddings import EmbeddingBank
from phenomot.tracking.live.state import LoopState

# The ranges of parameters.
Share = Annotated[float, Field(ge=0, le=1)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Weight = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Score = Annotated[float, Field(le=math.inf)]
Count = Annotated[int, Field(ge=1, le=10**6)]
Frames = Annotated[int, Field(ge=0, le=10**12)]

#: For E pairs: what the assignment minimises, and what the stage's limit is applied to.
Costs = tuple[Floats, Floats]
_FAR = 1e15


class Motion:
    """Says where each track is expected. This one expects it where it was last seen."""

    def predict(self, state: LoopState) -> None:
        """Set `state.predicted`."""
        state.predicted = state.last

    def update(self, state: LoopState) -> None:
        """Take in the frame's matches. A track with no hits yet was born in this frame."""


class Cue:
    """Says what it costs to match a track with a detection."""

    def windows(self, state: LoopState) -> Floats:
        """Return (T, 4) a box for each track; detections that do not touch it are not costed."""
        everywhere = np.empty((len(state.tracks), 4))
        everywhere[:] = -_FAR, -_FAR, 2 * _FAR, 2 * _FAR
        return everywhere

    def price(self, state: LoopState, rows: Ints, cols: Ints) -> Costs:
        """Cost each pair of track `rows[e]` and detection `cols[e]`. NaN or inf forbids one."""
        raise NotImplementedError


@dataclass(frozen=True)
class Stage:
    """One assignment, among the tracks and detections that earlier stages left.

    Attributes:
        limit: The most that a match may cost.
        ceiling: What staying unmatched costs. By default `limit`. With more, pairs over the limit
            are first assigned and then dropped, as in SORT.
        scores: It takes detections from the first score up to, not including, the second.
        tracks: Which tracks it takes.
        max_missed: It takes those missed in at most this many frames in a row.
        cascade: Tracks that were seen more lately choose first, as in DeepSORT.
    """

    cue: Cue
    limit: float
    ceiling: float | None = None
    scores: tuple[float, float] = (-math.inf, math.inf)
    tracks: Literal["all", "confirmed", "tentative"] = "all"
    max_missed: int = 2**62
    cascade: bool = False


@dataclass(frozen=True)
class Life:
    """When tracks start, count and end. Every method takes these as parameters.

    Attributes:
        min_score: Detections below it take no part.
        new_score: Unmatched detections below it start no track.
        min_hits: The detections that confirm a track, which then gets its identity.
        warm_up: In this many first frames, tracks are confirmed at once.
        max_age: A confirmed track ends when it is missed in more frames than this in a row.
        tentative_age: The same before it is confirmed. None for `max_age`.
        max_overlap: A detection with a larger IoU with a better one takes no part (NMS).
        match_from: Before this frame nothing is matched: each detection starts a track of its own,
            which is confirmed only when it is seen again.
    """

    min_score: Score = -math.inf
    new_score: Score = -math.inf
    min_hits: Count = 1
    warm_up: Frames = 0
    max_age: Frames = 30
    tentative_age: Frames | None = None
    max_overlap: Share = 1.0
    match_from: Count = 1


@dataclass(frozen=True)
class Method:
    """The parts of one tracker. They may hold state, so each loop works on its own copy.

    Attributes:
        bank: Remembers appearance, if a cue asks for it.
        trail: How many past detections of a track the cues need.
        uses: What it can use besides boxes: "appearance", "camera", "masks", "points".
        fallback: What it does without appearance. None if it cannot run then, and empty if
            there is nothing to say.
    """

    stages: Sequence[Stage]
    motion: Motion = field(default_factory=Motion)
    life: Life = Life()
    bank: EmbeddingBank | None = None
    trail: int = 1
    uses: frozenset[str] = frozenset()
    fallback: str | None = None
