"""Losses for the detector's embedding head: FairMOT's identity classifier, CTVIS's memory bank.

FairMOT is by Zhang et al. (2021), and CTVIS by Ying et al. (2023).
"""

from math import log, sqrt
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from phenomot.vision.models.card import EMBEDDING_SIZE
from phenomot.vision.training.losses import TargetBatch

_FEWEST_CELLS = 2  # an object that shows less of itself cannot be recognised


class Sightings(NamedTuple):
    """The N objects with a known identity in a batch, in the order of their crops."""

    vectors: Tensor  # (N, D) of length 1
    identities: Tensor  # (N,)
    crops: Tensor  # (N,) the position in the batch

    @classmethod
    def of(cls, embeddings: Tensor, batch: TargetBatch) -> Self:
        """Average a (B, D, s, s) map over the cells of each object."""
        crops, rows, columns = torch.nonzero(batch.identities >= 0, as_tuple=True)
        identities, cover = (
            batch.identities[crops, rows, columns],
            batch.cover[crops, rows, columns],
        )
        pairs, which = torch.unique(torch.stack([crops, identities]), dim=1, return_inverse=True)
        weighted = embeddings[crops, :, rows, columns].float() * cover[:, None]
        sums = weighted.new_zeros(pairs.shape[1], EMBEDDING_SIZE).index_add(0, which, weighted)
        seen = cover.new_zeros(pairs.shape[1]).index_add(0, which, cover) >= _FEWEST_CELLS
        return cls(functional.normalize(sums[seen]), pairs[1, seen], pairs[0, seen])


class IdentityClassifier(nn.Module):
    """FairMOT: each identity is a class, and the weights of the two tasks are learned."""

    clip_frames = 1

    def __init__(self, identities: int) -> None:
        super().__init__()
        self.classify = nn.Linear(EMBEDDING_SIZE, identities)
        self.scale = sqrt(2) * log(max(identities - 1, 2))
        self.log_variances = nn.Parameter(torch.tensor([-1.85, -1.05]))

    def forward(self, detection: Tensor, seen: Sightings) -> Tensor:
        """Return the loss of both tasks, given that of detection."""
        logits = self.classify(self.scale * seen.vectors)
        wrong = functional.cross_entropy(logits, seen.identities, reduction="sum")
        losses = torch.stack([detection, wrong / max(len(logits), 1)])
        return ((-self.log_variances).exp() * losses + self.log_variances).sum() / 2


class MemoryContrast(nn.Module):
    """CTVIS: along a clip, each object must pick itself out of a memory of the frames before.

    A batch holds whole clips, one after the other.
    """

    clip_frames = 3
    temperature = 0.1
    # The authors weight the two terms 2 and 3, beside a detection loss many times as large as ours.
    contrast_weight, cosine_weight = 0.2, 0.3

    def forward(self, detection: Tensor, seen: Sightings) -> Tensor:
        """Return the loss of both tasks, given that of detection."""
        clips, frames = seen.crops // self.clip_frames, seen.crops % self.clip_frames
        # One slot of the memory for each object of each clip.
        keys, slots = torch.unique(
            torch.stack([clips, seen.identities]), dim=1, return_inverse=True
        )
        memory = total = seen.vectors.new_zeros(keys.shape[1], EMBEDDING_SIZE)
        counts = seen.vectors.new_zeros(keys.shape[1])
        loss, anchors = seen.vectors.sum() * 0, 0
        for frame in range(self.clip_frames):
            now, own = seen.vectors[frames == frame], slots[frames == frame]
            known = counts[own] > 0
            if known.any():
                positive = functional.one_hot(own[known], len(counts)).bool()
                # The same object in another clip is neither a positive nor a negative.
                negative = (counts > 0) & (keys[1] != keys[1, own[known], None])
                cosines = now[known] @ functional.normalize(memory).T
                loss = loss + self._contrast(cosines, positive, negative)
                anchors += int(known.sum())
            # Similarity-guided fusion: an embedding that is unlike the earlier ones counts little.
            likeness = (now * total[own]).sum(1) / counts[own].clamp(min=1)
            rate = torch.where(known, likeness.detach().clamp(min=0), 1)
            memory = memory.index_add(0, own, rate[:, None] * (now - memory[own]))
            total = total.index_add(0, own, now)
            counts = counts + torch.bincount(own, minlength=len(counts))
        return detection + loss / max(anchors, 1)

    def _contrast(self, cosines: Tensor, positive: Tensor, negative: Tensor) -> Tensor:
        """Return the summed loss of A anchors, from (A, M) their cosines with the memory."""
        used = positive | negative
        chances = (cosines / self.temperature).masked_fill(~used, -torch.inf).log_softmax(1)
        errors = ((cosines - positive.float()) ** 2 * used).sum(1) / used.sum(1)
        return self.cosine_weight * errors.sum() - self.contrast_weight * chances[positive].sum()


IdentityLoss = IdentityClassifier | MemoryContrast
