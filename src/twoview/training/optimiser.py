"""The update rules, with all their state in one flat dictionary of tensors.

Torch's optimiser classes import its compiler, which adds seconds to every start.
"""

import math

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

from twoview.encoders.base import Group
from twoview.plan import Plan

MOMENTUM = 0.9
MUON_RAMP = 16  # Steps. Its update is full-sized however small or noisy the first gradients are


def schedule(plan: Plan, step: int) -> float:
    """The share of the peak rate at this step."""
    rise = min((step + 1) / max(plan.warmup * plan.steps, 1), 1.0)
    done = step / max(plan.steps, 1)
    falls = {"linear": 1 - done, "cosine": (1 + math.cos(math.pi * done)) / 2, "constant": 1.0}
    return rise * falls[plan.schedule]


def _orthogonal(matrix: Tensor) -> Tensor:
    """Three Newton-Schulz steps towards equal singular values (Muon, Jordan et al. 2024)."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonal(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(3):
        gram = matrix @ matrix.T
        mix = torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        matrix = torch.addmm(matrix, mix, matrix, beta=3.4445)
    return matrix


class Optimiser:
    def __init__(self, groups: list[Group], weight_decay: float) -> None:
        self.groups, self.weight_decay = groups, weight_decay
        self.parameters = [weight for group in groups for weight in group.parameters]
        self._names = {id(weight): str(at) for at, weight in enumerate(self.parameters)}
        self.state: dict[str, Tensor] = {}

    def _slot(
        self, weight: nn.Parameter, name: str, shape: tuple[int, ...] | None = None
    ) -> Tensor:
        key = f"{self._names[id(weight)]}.{name}"
        if key not in self.state:
            self.state[key] = torch.zeros_like(weight) if shape is None else weight.new_zeros(shape)
        return self.state[key]

    def restore(self, state: dict[str, Tensor]) -> None:
        self.state = {}
        for key, saved in state.items():
            at, name = key.split(".")
            weight = self.parameters[int(at)]
            self._slot(weight, name, None if saved.shape == weight.shape else saved.shape).copy_(
                saved
            )

    @torch.no_grad()
    def step(self, step: int, share: float) -> None:
        for method, parameters, rate, _ in self.groups:
            moved = [weight for weight in parameters if weight.grad is not None]
            if method == "adam":
                self._adam([w for w in moved if w.ndim > 1], rate * share, self.weight_decay)
                self._adam([w for w in moved if w.ndim <= 1], rate * share, 0.0)
                continue
            ramp = min((step + 1) / MUON_RAMP, 1) if method == "muon" else 1
            for weight in moved:
                getattr(self, f"_{method}")(weight, weight.grad, rate * share * ramp)
        for weight in self.parameters:
            weight.grad = None

    def _adam(self, weights: list[nn.Parameter], rate: float, decay: float) -> None:
        if weights:
            adamw(
                list(weights),
                [weight.grad.to_dense() for weight in weights if weight.grad is not None],
                [self._slot(weight, "mean") for weight in weights],
                [self._slot(weight, "square") for weight in weights],
                [],
                [self._slot(weight, "count", ()) for weight in weights],
                fused=True,
                amsgrad=False,
                beta1=MOMENTUM,
                beta2=0.99,
                lr=rate,
                weight_decay=decay,
                eps=1e-8,
                maximize=False,
            )

    def _muon(self, weight: nn.Parameter, gradient: Tensor, rate: float) -> None:
        """Batch norm undoes a filter's scale, so the scale is fixed and the rate is an angle."""
        velocity = self._slot(weight, "velocity").mul_(MOMENTUM).add_(gradient)
        update = gradient.add_(velocity, alpha=MOMENTUM).movedim(1, -1)
        direction = _orthogonal(update.flatten(1)).reshape(update.shape).movedim(-1, 1)
        weight.mul_(len(weight) ** 0.5 / weight.norm()).sub_(direction, alpha=rate)

    def _rows(self, weight: nn.Parameter, gradient: Tensor, rate: float) -> None:
        """Adagrad with one sum for each row, on the rows of a sparse gradient alone."""
        if not gradient.is_sparse:  # As on Apple's GPU
            rows, values = torch.arange(len(weight), device=weight.device), gradient
        else:
            if not (gradient.is_cpu and bool((gradient._indices()[0].diff() > 0).all())):
                gradient = gradient.coalesce()
            rows, values = gradient._indices()[0], gradient._values()
        sums = self._slot(weight, "sums", weight.shape[:1])
        sums[rows] = total = sums[rows] + values.norm(dim=1).square_() / values.shape[1]
        weight.index_add_(0, rows, values.mul_((-rate / (total.sqrt() + 1e-10))[:, None]))

    def _sgd(self, weight: nn.Parameter, gradient: Tensor, rate: float, lars: bool = False) -> None:
        gradient = gradient.to_dense()
        if weight.ndim > 1:
            gradient.add_(weight, alpha=self.weight_decay)
            if lars:  # You et al. 2017, with SimCLR's coefficient
                ratio = weight.norm() / gradient.norm()
                gradient.mul_(torch.where(ratio.isfinite() & (ratio > 0), 1e-3 * ratio, 1.0))
        weight.sub_(self._slot(weight, "velocity").mul_(MOMENTUM).add_(gradient), alpha=rate)

    def _lars(self, weight: nn.Parameter, gradient: Tensor, rate: float) -> None:
        self._sgd(weight, gradient, rate, lars=True)
