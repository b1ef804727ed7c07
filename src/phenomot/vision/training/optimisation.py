"""Gradient descent within a budget, with warm-up and linear decay, and the Muon optimiser."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

Progress = Callable[[float], None]


@dataclass(frozen=True)
class Budget:
    """How long to train: `steps` if given, which is repeatable, else until `deadline`.

    `deadline` is a reading of `time.monotonic`.
    """

    deadline: float
    steps: int | None = None

    def share(self, fraction: float) -> "Budget":
        """Return the first part of what is left."""
        now = time.monotonic()
        steps = None if self.steps is None else max(round(self.steps * fraction), 1)
        return Budget(now + (self.deadline - now) * fraction, steps)

    def spent(self, start: float, steps: int) -> float:
        """Return the part that is used up after some steps, which began at `start`."""
        if self.steps is not None:
            return steps / self.steps
        return (time.monotonic() - start) / max(self.deadline - start, 1e-6)


def has_bfloat16(device: torch.device) -> bool:
    """Whether the device computes in bfloat16 itself. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and bool(torch.cpu._is_avx512_bf16_supported())


def optimise(
    optimisers: list[torch.optim.Optimizer],
    loss: Callable[[float], Tensor],
    budget: Budget,
    progress: Progress | None = None,
    steps: int = 0,
) -> int:
    """Lower `loss(share of the budget spent)` until all is spent; return the number of steps.

    The learning rate rises briefly and falls to zero exactly as the budget ends. `steps` of the
    budget have been taken already.
    """
    groups = [group for optimiser in optimisers for group in optimiser.param_groups]
    peaks = [group["lr"] for group in groups]
    parameters = [p for group in groups for p in group["params"]]
    start = time.monotonic()
    spent = budget.spent(start, steps) if steps else 0.0
    while spent < 1:
        for group, peak in zip(groups, peaks, strict=True):
            group["lr"] = peak * min((steps + 1) / 20, 1, (1 - spent) / 0.7)
        torch.autograd.backward(loss(spent))
        nn.utils.clip_grad_norm_(parameters, 5.0)
        for optimiser in optimisers:
            optimiser.step()
            optimiser.zero_grad()
        steps += 1
        spent = budget.spent(start, steps)
        if progress:
            progress(min(spent, 1.0))
    return steps


class Muon(torch.optim.Optimizer):
    """Muon (Jordan et al., 2024) for convolutions: momentum with its singular values made equal.

    In a training of minutes it gets much further than Adam. torch's own takes only matrices.
    """

    def __init__(self, groups: Iterable[dict[str, object]], half: bool) -> None:
        super().__init__(groups, {})
        self.precision = torch.bfloat16 if half else torch.float32

    def step(self, closure: None = None) -> None:  # type: ignore[override]
        """Move each weight by `lr` times its own size."""
        with torch.no_grad():
            for group in self.param_groups:
                for weight in group["params"]:
                    state = self.state[weight]
                    if not state:
                        state.update(mean=torch.zeros_like(weight), size=weight.norm().item())
                    state["mean"].lerp_(weight.grad, 0.1)
                    ahead = weight.grad.lerp(state["mean"], 0.9).flatten(1)
                    move = _orthogonalise(ahead.to(self.precision)).reshape(weight.shape)
                    weight.sub_(move, alpha=group["lr"] * state["size"] / min(ahead.shape) ** 0.5)


def _orthogonalise(matrix: Tensor) -> Tensor:
    """Bring all singular values near 1, by the Newton-Schulz iteration."""
    if len(matrix) > matrix.shape[1]:
        return _orthogonalise(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(4):
        gram = matrix @ matrix.T
        factor = torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        matrix = torch.addmm(matrix, factor, matrix, beta=3.4445)
    return matrix
