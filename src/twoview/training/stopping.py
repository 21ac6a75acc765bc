"""Weight averaging, and stopping when the held-out loss of the average no longer falls."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from twoview.encoders.base import prefixed, section
from twoview.training.processes import agreed

PACE = 0.2  # Of the moving average, at each check
PATIENCE = 12  # Checks


class EarlyStop:
    def __init__(self, module: nn.Module, held_out_loss: Callable[[], float], steps: int) -> None:
        self.module, self.held_out_loss = module, held_out_loss
        self.every = min(max(steps // 20, 1), 20)
        self.average, self.best = self._copy(), self._copy()
        self.record = torch.tensor([torch.inf, 0.0])  # The lowest loss, and the checks since

    def _copy(self) -> dict[str, Tensor]:
        return {name: value.clone() for name, value in self.module.state_dict().items()}

    def state(self) -> dict[str, Tensor]:
        return (
            prefixed("average", self.average)
            | prefixed("best", self.best)
            | {"record": self.record}
        )

    def restore(self, state: dict[str, Tensor]) -> None:
        for name, kept in (("average", self.average), ("best", self.best)):
            for key, value in section(state, name).items():
                kept[key].copy_(value)
        self.record = state["record"].clone()

    @property
    def done(self) -> bool:
        return bool(self.record[1] >= PATIENCE)

    def check(self, done_steps: int) -> None:
        if done_steps % self.every:
            return
        current, pace = self._copy(), max(PACE, self.every / done_steps)
        for name, value in current.items():
            if value.is_floating_point():
                self.average[name].lerp_(value, pace)
        self.module.load_state_dict(self.average)
        loss = agreed(self.held_out_loss)
        self.record[1] += 1
        if loss < self.record[0]:
            self.best, self.record = self._copy(), torch.tensor([loss, 0.0])
        self.module.load_state_dict(current)
        self.module.train()

    def finish(self) -> None:
        if self.record[0].isfinite():
            self.module.load_state_dict(self.best)
