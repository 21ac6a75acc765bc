"""A training job: the data, the plan and the rows to train on, from which it makes steps."""

import copy
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import torch
from torch import Tensor

from twoview.aliases import Rows
from twoview.data.items import pick
from twoview.encoders.base import Batch
from twoview.errors import InputError
from twoview.kinds.abilities import HasColumns
from twoview.kinds.base import COSTLY_BYTES
from twoview.objectives.base import Known, Metrics, Objective
from twoview.pairs import RULES, Draw, Rule, Source
from twoview.plan import Plan
from twoview.training import splitting
from twoview.training.loop import Step, Trainer, my_chunks
from twoview.training.monitor import Monitor
from twoview.training.network import Modules, Network, make_encoders
from twoview.training.optimiser import Optimiser
from twoview.training.processes import agreed, share_weights
from twoview.training.stopping import EarlyStop

MOST_SOLVED = 50_000  # Items that a closed form is fitted to


@dataclass(frozen=True)
class Job:
    source: Source
    plan: Plan
    rows: Rows  # Those to train on
    copies: Rows
    together: Rows  # Equal for items that stay on one side of a split
    device: torch.device
    objective: type[Objective]

    @classmethod
    def of(
        cls, source: Source, plan: Plan, device: torch.device, objective: type[Objective]
    ) -> "Job":
        """One that trains on all the items that the plan does not hold out."""
        copies, rows = (
            splitting.copies(source),
            np.delete(np.arange(len(source.data)), plan.held_out),
        )
        return cls(
            source,
            plan,
            rows,
            copies,
            splitting.together(source, copies, plan.rule == "labelled"),
            device,
            objective,
        )

    def rule(self, rows: Rows | list[int], size: int) -> Rule:
        masks = not self.objective.estimates_ratio and self._has_copies
        rows, ids = np.asarray(rows, np.int64), self.copies if masks else None
        return RULES[self.plan.rule](self.source.data, rows, size, self.plan.seed, ids)

    @cached_property
    def _has_copies(self) -> bool:
        return bool(self.copies.max() + 1 < len(self.copies))

    def sample(self, most: int) -> Rows:
        return pick(self.rows, most, [self.plan.seed, 4])

    def affordable(self, most: int) -> int:
        """How many items the checks may embed, so that they cost a small share of the training."""
        if self.cheap:
            return most
        return int(np.clip(self.plan.steps * self.plan.batch_size // 40, min(most, 64), most))

    @property
    def cheap(self) -> bool:
        return all(kind.item_bytes < COSTLY_BYTES for kind in self.source.kinds)

    def known(self, draw: Draw, gather: bool = False, where: slice = slice(None)) -> Known:
        ids, labels = (
            None
            if values is None
            else torch.from_numpy(values[where]).to(self.device, non_blocking=True)
            for values in (draw.ids, draw.labels)
        )
        return Known(ids, labels, gather)

    @torch.no_grad()
    def network(self, modules: Modules) -> Network:
        """The untrained network, the same in every process. This seeds torch's generator."""
        torch.default_generator.manual_seed(self.plan.seed)
        encoders = make_encoders(self.source.kinds, self.plan.shared, modules, fresh=True)
        for encoder, kind, prepared in zip(
            encoders, self.source.kinds, self.source.prepared, strict=False
        ):
            rows = self.sample(256)
            encoder.calibrate(
                kind.plain(prepared, rows[max(kind.batches(prepared, rows), key=len)])
            )
        network = (
            Network(encoders, self.plan, len(self.source.kinds), modules.objective)
            .to(self.device)
            .eval()
        )
        share_weights(network)
        return network

    def pieces(self, draw: Draw) -> list[list[Batch]]:
        """The draw's views on the device, a few at a time."""
        size = min(self.plan.chunk_size if self.plan.chunk_size > 16 else 16, 512)
        parts = (draw.part(slice(at, at + size)) for at in range(0, len(draw.first), size))
        return [[view.to(self.device) for view in self.source.views(part)] for part in parts]

    def _pinned(self, batch: Batch) -> Batch:
        """A copy to a GPU overlaps other work only from pinned memory."""
        return (
            batch.pin_memory()
            if self.device.type == "cuda" and isinstance(batch, Tensor)
            else batch
        )

    def trainer(self, network: Network) -> Trainer:
        plan, rule = self.plan, self.rule(self.rows, self.plan.batch_size)
        size, chunks = plan.chunk_size, my_chunks(rule.size, plan.chunk_size)
        mine = slice(chunks.start * size, chunks.stop * size)
        count = len(range(rule.size)[mine])

        def batch(step: int) -> Step:
            draw = rule.draw(step)
            # A process with no share still runs a chunk, so that it joins every collective.
            makers: dict[int, Callable[[], list[Batch]]] = {
                at: partial(self.source.views, draw.part(slice(at * size, (at + 1) * size)))
                for at in chunks or [0]
            }
            if len(makers) == 1:  # Made now, on the thread that runs ahead of the device
                makers = {at: [*map(self._pinned, make())].copy for at, make in makers.items()}

            def loss(outputs: Tensor) -> Metrics:
                return network.objective.loss(outputs[:count], self.known(draw, True, mine))

            return Step(makers, loss)

        optimiser = Optimiser(network.groups(), plan.weight_decay)
        if not optimiser.parameters:
            raise InputError("The encoder and head have nothing to train: choose another encoder.")
        return Trainer(network, optimiser, batch, network.after_step, plan, self.device)

    def steps_in(self, seconds: float, network: Network) -> int:
        """Time a few steps of a throwaway copy. The first ones compile and allocate."""
        trainer, stamps = self.trainer(copy.deepcopy(network)), [time.perf_counter()]
        least = 60 if self.device.type == "cuda" else 3

        def enough() -> bool:
            timed = stamps[-1] - stamps[min(2, len(stamps) - 1)]
            slow = len(stamps) > 2 and stamps[-1] - stamps[1] > seconds / 10
            return slow or (len(stamps) > least + 2 and timed > min(seconds / 25, 3))

        def hook(step: int, metrics: Metrics) -> bool:
            float(metrics["loss"])  # Waits for the device
            stamps.append(time.perf_counter())
            return agreed(enough)

        replace(trainer, plan=replace(self.plan, steps=10_000)).run(0, 10_000, hook)
        each = np.quantile(np.diff(stamps)[1:], 0.25)  # Early steps run slower than later ones
        return agreed(lambda: max(int(0.98 * seconds / each), 1))

    def monitor(self, network: Network) -> Monitor:
        if not self.plan.stop_early:
            return Monitor(self.trainer(network))
        draw = self.rule(self.plan.stopping_rows, 1000).draw(0)
        pieces, known = self.pieces(draw), self.known(draw)

        @torch.no_grad()
        def held_out_loss() -> float:
            outputs = torch.cat([network.eval()(views) for views in pieces])
            return float(network.objective.loss(outputs, known)["loss"])

        return Monitor(self.trainer(network), EarlyStop(network, held_out_loss, self.plan.steps))

    @torch.no_grad()
    def is_sound(self, network: Network) -> bool:
        [views] = self.pieces(self.rule(self.rows, 8).draw(0))
        return agreed(lambda: bool(network.eval()(views).square().sum().isfinite()))

    @torch.no_grad()
    def solve(self, network: Network) -> Callable[[], str]:
        """Fit a closed form. The result gives its summary."""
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
        names = [k.feature_names if isinstance(k, HasColumns) else [] for k in self.source.kinds]
        return network.objective.solve(features[0], features[1], self.together[rows], names)
