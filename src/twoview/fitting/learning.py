"""Joining a source, a plan and a network into something that the loop can train."""

import copy
import time
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from twoview.data.items import Rows
from twoview.encoders.base import Encoder
from twoview.errors import InputError
from twoview.model.network import Network
from twoview.objectives import OBJECTIVES
from twoview.objectives.base import Known, Metrics
from twoview.pairs import RULES, Draw, Rule, Source
from twoview.plan import Plan
from twoview.training.loop import Batch, Trainer, my_chunks
from twoview.training.optimiser import Optimiser
from twoview.training.processes import agreed
from twoview.training.stopping import EarlyStop
from twoview.training.watching import Watch

MOST_SOLVED = 50_000  # Items that a closed form is fitted to


@dataclass(frozen=True)
class Lesson:
    source: Source
    plan: Plan
    rows: Rows  # Those to train on
    copies: Rows
    together: Rows  # Equal for items that stay on one side of a split
    device: torch.device

    def rule(self, rows: Any, size: int) -> Rule:
        masks = not OBJECTIVES[self.plan.objective].estimates_ratio and self._has_copies
        rows, ids = np.asarray(rows, np.int64), self.copies if masks else None
        return RULES[self.plan.rule](self.source.data, rows, size, self.plan.seed, ids)

    @cached_property
    def _has_copies(self) -> bool:
        return bool(self.copies.max() + 1 < len(self.copies))

    def sample(self, most: int) -> Rows:
        return np.sort(np.random.default_rng([self.plan.seed, 4]).permutation(self.rows)[:most])

    def known(self, draw: Draw, gather: bool = False, where: slice = slice(None)) -> Known:
        ids, labels = (
            None
            if values is None
            else torch.from_numpy(values[where]).to(self.device, non_blocking=True)
            for values in (draw.ids, draw.labels)
        )
        return Known(ids, labels, gather)

    @torch.no_grad()
    def network(self, encoders: list[Encoder]) -> Network:
        """The untrained network. The caller has seeded torch's generator."""
        for encoder, kind, prepared in zip(
            encoders, self.source.kinds, self.source.prepared, strict=False
        ):
            rows = self.sample(256)
            encoder.calibrate(
                kind.plain(prepared, rows[max(kind.batches(prepared, rows), key=len)])
            )
        return Network(encoders, self.plan, len(self.source.kinds)).to(self.device).eval()

    def pieces(self, draw: Draw) -> list[list[Any]]:
        """The draw's views on the device, a few at a time."""
        size = min(self.plan.chunk_size if self.plan.chunk_size > 16 else 16, 512)
        parts = (draw.part(slice(at, at + size)) for at in range(0, len(draw.first), size))
        return [[view.to(self.device) for view in self.source.views(part)] for part in parts]

    def trainer(self, network: Network) -> Trainer:
        plan, rule = self.plan, self.rule(self.rows, self.plan.batch_size)
        size, chunks = plan.chunk_size, my_chunks(rule.size, plan.chunk_size)
        mine = slice(chunks.start * size, chunks.stop * size)
        count = len(range(rule.size)[mine])

        def batch(step: int) -> Batch:
            draw = rule.draw(step)
            # A process with no share still runs a chunk, so that it joins every collective.
            makers: dict[int, Any] = {
                at: partial(self.source.views, draw.part(slice(at * size, (at + 1) * size)))
                for at in chunks or [0]
            }
            if len(makers) == 1:  # Made now, on the thread that runs ahead of the device
                makers = {at: make().copy for at, make in makers.items()}

            def loss(outputs: Tensor) -> Metrics:
                return network.objective.loss(outputs[:count], self.known(draw, True, mine))

            return Batch(makers, loss)

        optimiser = Optimiser(network.groups(), plan.weight_decay)
        if not optimiser.parameters:
            raise InputError("The encoder and head have nothing to train: choose another encoder.")
        return Trainer(network, optimiser, batch, network.after_step, plan, self.device)

    def steps_in(self, seconds: float, network: Network) -> int:
        """Time a few steps of a throwaway copy. The first ones compile and allocate."""
        trainer, stamps = self.trainer(copy.deepcopy(network)), [time.monotonic()]
        least = 60 if self.device.type == "cuda" else 3

        def enough() -> bool:
            timed = stamps[-1] - stamps[min(2, len(stamps) - 1)]
            slow = len(stamps) > 2 and stamps[-1] - stamps[1] > seconds / 10
            return slow or (len(stamps) > least + 2 and timed > min(seconds / 25, 3))

        def hook(step: int, metrics: Metrics) -> bool:
            float(metrics["loss"])  # Waits for the device
            stamps.append(time.monotonic())
            return agreed(enough)

        replace(trainer, plan=replace(self.plan, steps=10_000)).run(0, 10_000, hook)
        each = np.quantile(np.diff(stamps)[1:], 0.25)  # Early steps run slower than later ones
        return agreed(lambda: max(int(0.98 * seconds / each), 1))

    def watch(self, network: Network) -> Watch:
        if not self.plan.stop_early:
            return Watch(self.trainer(network))
        draw = self.rule(self.plan.stopping_rows, 1000).draw(0)
        pieces, known = self.pieces(draw), self.known(draw)

        @torch.no_grad()
        def held_out_loss() -> float:
            outputs = torch.cat([network.eval()(views) for views in pieces])
            return float(network.objective.loss(outputs, known)["loss"])

        return Watch(self.trainer(network), EarlyStop(network, held_out_loss, self.plan.steps))

    @torch.no_grad()
    def is_sound(self, network: Network) -> bool:
        [views] = self.pieces(self.rule(self.rows, 8).draw(0))
        return agreed(lambda: bool(network.eval()(views).square().sum().isfinite()))

    @torch.no_grad()
    def solve(self, network: Network) -> str:
        rows, features = self.sample(MOST_SOLVED), []
        for side, (kind, prepared) in enumerate(
            zip(self.source.kinds, self.source.prepared, strict=True)
        ):
            parts = list(kind.batches(prepared, rows))
            found = [
                network.tower(side)(kind.plain(prepared, rows[p]).to(self.device)).cpu()
                for p in parts
            ]
            features.append(torch.cat(found)[np.argsort(np.concatenate(parts))])
        names = [kind.feature_names for kind in self.source.kinds]
        return network.objective.solve(features[0], features[1], self.together[rows], names)
