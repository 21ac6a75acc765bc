"""The loop.

A batch is cut into chunks, and the chunk is the unit: batch norm and dropout see one chunk,
seeded by step and chunk, and a process takes whole chunks. A process with several of them caches
gradients (Gao et al. 2021): it finds all outputs without a graph, differentiates the loss with
respect to those, and then replays one chunk at a time. Only a step's first chunk updates buffers.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn

from twoview.encoders.base import Batch, prefixed, section
from twoview.hardware import ahead, seed
from twoview.losses.gathering import place
from twoview.plan import Plan
from twoview.training.optimiser import Optimiser, schedule
from twoview.training.processes import average_gradients

Metrics = dict[str, Tensor]


class Step(NamedTuple):
    """This process's share of a step."""

    chunks: dict[int, Callable[[], list[Batch]]]  # The module's input, by the chunk's number
    loss: Callable[[Tensor], Metrics]  # Of all those chunks' outputs


def my_chunks(size: int, chunk_size: int) -> range:
    rank, world = place()
    count = -(-size // chunk_size)
    return range(-(-count * rank // world), -(-count * (rank + 1) // world))


@contextmanager
def buffers_kept(module: nn.Module) -> Iterator[None]:
    before = [(buffer, buffer.clone()) for buffer in module.buffers()]
    yield
    for buffer, saved in before:
        buffer.copy_(saved)


@dataclass
class Trainer:
    module: nn.Module
    optimiser: Optimiser
    batch: Callable[[int], Step]
    after_step: Callable[[float], None]
    plan: Plan
    device: torch.device

    def state(self) -> dict[str, Tensor]:
        weights = prefixed("module", self.module.state_dict())
        return weights | prefixed("optimiser", self.optimiser.state)

    def restore(self, state: dict[str, Tensor]) -> None:
        self.module.load_state_dict(section(state, "module"))
        self.optimiser.restore(section(state, "optimiser"))

    def _forward(self, step: int, batch: Step, chunk: int) -> Tensor:
        views = [view.to(self.device, non_blocking=True) for view in batch.chunks[chunk]()]
        seed(self.device, hash((self.plan.seed, step, chunk)) % (1 << 63))
        with torch.autocast(self.device.type, torch.bfloat16, self.plan.precision == "bfloat16"):
            outputs: Tensor = self.module(views)
        return outputs.float()

    def backpropagate(self, step: int, batch: Step) -> Metrics:
        """Leave the whole batch's gradient on the parameters."""
        if len(batch.chunks) == 1:
            outputs = self._forward(step, batch, *batch.chunks)
            metrics = batch.loss(outputs)
            metrics["loss"].backward()
        else:
            with torch.no_grad(), buffers_kept(self.module):
                parts = [self._forward(step, batch, chunk) for chunk in batch.chunks]
            sizes, outputs = [len(part) for part in parts], torch.cat(parts).requires_grad_()
            del parts
            metrics = batch.loss(outputs)
            metrics["loss"].backward()
            assert outputs.grad is not None
            for chunk, gradient in zip(batch.chunks, outputs.grad.split(sizes), strict=True):
                with buffers_kept(self.module) if chunk else nullcontext():
                    self._forward(step, batch, chunk).backward(gradient)
        average_gradients(self.optimiser.parameters)
        # Outputs whose squares overflow would pass through a normalising loss unnoticed.
        overflow = 0 * outputs.detach().square().sum()
        return {name: value.detach() for name, value in metrics.items()} | {
            "loss": metrics["loss"].detach() + overflow
        }

    def run(self, start: int, stop: int, hook: Callable[[int, Metrics], bool]) -> None:
        """Train until `stop`, or until the hook, called after each step, returns True."""
        # A CPU's cores are all needed for the step itself.
        threads = min(torch.get_num_threads(), 8) if self.device.type == "cuda" else 1
        self.module.train()
        steps = range(start, stop)
        for step, batch in zip(steps, ahead(self.batch, steps, threads), strict=True):
            with torch.enable_grad():
                metrics = self.backpropagate(step, batch)
            self.optimiser.step(step, schedule(self.plan, step))
            with torch.no_grad():
                self.after_step(step / max(self.plan.steps, 1))
            if hook(step, metrics):
                break
        self.module.eval()
