"""The association steps of FairMOT and CTVIS, for a detector with an embedding head."""

from dataclasses import dataclass

import numpy as np

from phenomot.data.arrays import Ints
from phenomot.tracking.live.cues import GATE, GatedAppearance, Overlap
from phenomot.tracking.live.embeddings import EmbeddingBank, SimilarityGuidedBank
from phenomot.tracking.live.filtering import Kalman
from phenomot.tracking.live.parts import Costs, Cue, Life, Method, Positive, Share, Stage
from phenomot.tracking.live.presets.sort_family import APPEARANCE, Distance
from phenomot.tracking.live.state import LoopState

_LEAST_LOGIT = -700.0  # below this, exp gives zero


@dataclass(frozen=True)
class Bisoftmax(Cue):
    """1 - the mean of two softmaxes of similarity: over the tracks, and over the detections."""

    temperature: float

    def price(self, state: LoopState, rows: Ints, cols: Ints) -> Costs:
        logits = (state.similarity(rows, cols) - 1) / self.temperature
        odds = np.exp(logits.clip(_LEAST_LOGIT, 0))  # NaN, which forbids a pair, if unknown
        known = np.nan_to_num(odds)
        chances = odds / np.bincount(rows, known)[rows] + odds / np.bincount(cols, known)[cols]
        cost = 1 - chances / 2
        return cost, cost


def fairmot(
    *,
    max_distance: Distance = 0.4,
    rate: Share = 0.1,
    motion_weight: Share = 0.02,
    gate: Positive = GATE,
    min_iou: Share = 0.5,
    tentative_iou: Share = 0.3,
) -> Method:
    motion = Kalman("deepsort", freeze_lost=True)
    cue = GatedAppearance(motion, max_distance, motion_weight, gate)
    stages = [
        Stage(cue, max_distance, tracks="confirmed"),
        Stage(Overlap(), 1 - min_iou, tracks="confirmed", max_missed=0),
        Stage(Overlap(), 1 - tentative_iou, tracks="tentative"),
    ]
    life = Life(min_score=0.5, min_hits=2, warm_up=1, tentative_age=0)
    bank = EmbeddingBank(rate)
    return Method(stages, motion, life, bank, uses=APPEARANCE, fallback="motion and overlap")


def ctvis(*, min_match: Share = 0.2, temperature: Positive = 0.1) -> Method:
    stage = Stage(Bisoftmax(temperature), 1 - min_match)
    return Method([stage], life=Life(max_age=20), bank=SimilarityGuidedBank(), uses=APPEARANCE)
