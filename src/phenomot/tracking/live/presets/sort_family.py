"""SORT, DeepSORT, StrongSORT, ByteTrack, BoT-SORT, OC-SORT and WormSORT; see docs/methods.md."""

import math
from dataclasses import replace
from typing import Annotated

from pydantic import Field

from phenomot.errors import InputError
from phenomot.tracking.live.cues import (
    GATE,
    Appearance,
    GatedAppearance,
    Momentum,
    Overlap,
    OverlapOrAppearance,
    Padded,
)
from phenomot.tracking.live.embeddings import EmbeddingBank, EmbeddingGallery
from phenomot.tracking.live.filtering import Kalman
from phenomot.tracking.live.parts import (
    Count,
    Cue,
    Frames,
    Life,
    Method,
    Positive,
    Score,
    Share,
    Stage,
    Weight,
)

Distance = Annotated[float, Field(ge=0, le=2)]  # 1 - cosine similarity
APPEARANCE = frozenset({"appearance"})
APPEARANCE_AND_CAMERA = frozenset({"appearance", "camera"})


def sort(*, min_iou: Share = 0.3) -> Method:
    stage = Stage(Overlap(), 1 - min_iou, ceiling=1)
    return Method([stage], Kalman("sort"), Life(min_score=0.5, max_age=20))


def byte(cue: Cue, motion: Kalman, high_score: float, limits: tuple[float, float, float]) -> Method:
    """Return ByteTrack around any cue. `limits` are for sure, unsure and unconfirmed matches."""
    high, low = (high_score, math.inf), (-math.inf, high_score)
    stages = [
        Stage(cue, limits[0], scores=high, tracks="confirmed"),
        Stage(cue, limits[1], scores=low, tracks="confirmed", max_missed=0),
        Stage(cue, limits[2], scores=high, tracks="tentative"),
    ]
    new_score = round(high_score + 0.1, 9) if high_score <= 0.9 else high_score
    life = Life(min(0.1, high_score), new_score, min_hits=2, warm_up=1, tentative_age=0)
    return Method(stages, motion, life)


def bytetrack(
    *,
    high_score: Score = 0.6,
    min_iou: Share = 0.2,
    low_iou: Share = 0.5,
    tentative_iou: Share = 0.3,
) -> Method:
    limits = (1 - min_iou, 1 - low_iou, 1 - tentative_iou)
    return byte(Overlap(), Kalman("deepsort", freeze_lost=True), high_score, limits)


def botsort(
    *,
    high_score: Score = 0.6,
    min_iou: Share = 0.2,
    low_iou: Share = 0.5,
    tentative_iou: Share = 0.3,
    max_distance: Distance = 0.25,
    proximity: Share = 0.5,
    rate: Share = 0.1,
    camera: bool = True,
) -> Method:
    cue = OverlapOrAppearance(max_distance=max_distance, max_overlap_cost=proximity)
    motion = Kalman("botsort", freeze_lost=True, camera=camera)
    method = byte(cue, motion, high_score, (1 - min_iou, 1 - low_iou, 1 - tentative_iou))
    first, second, third = method.stages
    return replace(
        method,
        stages=[first, replace(second, cue=Overlap()), third],
        bank=EmbeddingBank(rate),
        uses=APPEARANCE_AND_CAMERA if camera else APPEARANCE,
        fallback="overlap alone",
    )


def ocsort(
    *,
    high_score: Score = 0.7,
    min_iou: Share = 0.3,
    inertia: Weight = 0.2,
    span: Count = 1,
    use_byte: bool = True,
) -> Method:
    high, low, limit = (high_score, math.inf), (-math.inf, high_score), 1 - min_iou
    stages = [Stage(Momentum(inertia=inertia, span=span), limit, 1 + inertia / 2, high)]
    if use_byte:
        stages.append(Stage(Overlap(), limit, 1, low))
    stages.append(Stage(Overlap(last=True), limit, 1, high))
    life = Life(min(0.1, high_score) if use_byte else high_score, high_score, max_age=20)
    return Method(stages, Kalman("sort", replay=True), life, trail=span + 1)


def _deep(
    cue: GatedAppearance, min_iou: float, cascade: bool, bank: EmbeddingBank, camera: bool
) -> Method:
    stages = [
        Stage(cue, cue.limit, tracks="confirmed", cascade=cascade),
        Stage(Overlap(), 1 - min_iou, max_missed=0),
    ]
    life = Life(min_score=0.5, min_hits=3, tentative_age=0, max_overlap=0.5)
    uses = APPEARANCE_AND_CAMERA if camera else APPEARANCE
    return Method(stages, cue.motion, life, bank, uses=uses, fallback="motion and overlap")


def deepsort(
    *,
    max_distance: Distance = 0.3,
    budget: Count = 100,
    motion_weight: Share = 0.0,
    gate: Positive = GATE,
    min_iou: Share = 0.3,
) -> Method:
    cue = GatedAppearance(Kalman("deepsort"), max_distance, motion_weight, gate)
    return _deep(cue, min_iou, True, EmbeddingGallery(budget), False)


def strongsort(
    *,
    max_distance: Distance = 0.4,
    rate: Share = 0.1,
    motion_weight: Share = 0.02,
    gate: Positive = GATE,
    min_iou: Share = 0.3,
    camera: bool = True,
) -> Method:
    motion = Kalman("deepsort", camera=camera, by_score=True)
    cue = GatedAppearance(motion, max_distance, motion_weight, gate)
    return _deep(cue, min_iou, False, EmbeddingBank(rate), camera)


def wormsort(
    *,
    iou_stage: bool = True,
    feature_stage: bool = True,
    iou_padding: bool = True,
    feature_padding: bool = True,
    min_iou: Share = 0.3,
    max_distance: Distance = 0.4,
    padding_frames: Frames = 10,
    padding_pixels: Weight = 5.0,
    padding_similarity: Share = 0.8,
    budget: Count = 100,
) -> Method:
    if not (iou_stage or feature_stage):
        raise InputError("wormsort needs iou_stage or feature_stage. Switch one of them on.")
    by_overlap = Stage(
        Padded(Overlap(), padding_pixels),
        1 - min_iou,
        max_missed=padding_frames if iou_padding else 0,
    )
    by_appearance = Stage(
        Padded(Appearance(), 1 - padding_similarity),
        max_distance,
        max_missed=padding_frames if feature_padding else 0,
    )
    return Method(
        [stage for stage, on in ((by_overlap, iou_stage), (by_appearance, feature_stage)) if on],
        Kalman("deepsort"),
        Life(min_score=0.3, match_from=3),
        EmbeddingGallery(budget) if feature_stage else None,
        uses=APPEARANCE if feature_stage else frozenset(),
        fallback="overlap alone" if iou_stage else None,
    )
