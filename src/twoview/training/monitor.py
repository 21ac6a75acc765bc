"""What happens between steps: the history, divergence, interrupts and checkpoints."""

import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import Tensor

from twoview.encoders.base import prefixed, section
from twoview.errors import TrainingError
from twoview.training import processes
from twoview.training.loop import Metrics, Trainer
from twoview.training.stopping import EarlyStop

History = dict[str, list[float]]
State = dict[str, Tensor]
GPU_STEPS_A_LOOK = 25  # Reading a number makes the host wait for the device
CHECKPOINT_SECONDS = 3.0
CHECKPOINT_SHARE = 0.03  # Of the time, at most


@dataclass
class Monitor:
    trainer: Trainer
    stopper: EarlyStop | None = None
    checkpoint: Callable[[History, State], None] | None = None
    listeners: list[Callable[[dict[str, float]], Any]] = field(default_factory=list)
    history: History = field(default_factory=lambda: {"loss": [], "seconds": []})
    seconds: float | None = None  # If the machine slows down, steps are dropped to keep to this

    def __post_init__(self) -> None:
        self._unread: list[Metrics] = []
        self._planned = self.trainer.plan.steps
        self._signal = 0
        self._due = 0.0
        self._diverged: int | None = None
        # A state counts as good only once a step from it has given a finite loss.
        self._good: tuple[int, State] | None = None
        self._candidate: tuple[int, State] | None = None

    @property
    def done(self) -> int:
        return len(self.history["loss"])

    def _state(self) -> State:
        return self.trainer.state() | prefixed("stop", self.stopper.state() if self.stopper else {})

    def restore(self, history: History, state: State) -> None:
        self.history = history
        self.trainer.restore(state)
        if self.stopper:
            self.stopper.restore(section(state, "stop"))

    def _save(self, done: int, state: State) -> None:
        if self.checkpoint and processes.leads():
            self.checkpoint({name: values[:done] for name, values in self.history.items()}, state)

    def _snapshot(self) -> None:
        self._candidate = self.done, {name: value.clone() for name, value in self._state().items()}

    def _read(self) -> None:
        names = list(self._unread[0])
        rows = torch.stack([value for found in self._unread for value in found.values()])
        self._unread = []
        for values in rows.view(-1, len(names)).tolist():
            if not math.isfinite(values[0]):
                self._diverged = self.done + 1
                return
            metrics = dict(zip(names, values, strict=True))
            metrics["seconds"] = time.perf_counter() - self._began
            for name, value in metrics.items():
                self.history.setdefault(name, []).append(round(value, 5))
            for listener in self.listeners:
                listener({"step": self.done} | metrics)

    def _affordable_steps(self) -> int:
        """The schedule follows the new end, so the rate still falls to 0."""
        stamps = self.history["seconds"][-30:]
        if not self.seconds or len(stamps) < 2:
            return self._planned
        each = max((stamps[-1] - stamps[0]) / (len(stamps) - 1), 1e-6)
        left = int((1.05 * self.seconds - stamps[-1]) / each)
        return min(self._planned, self.done + max(left, 0))

    def _hook(self, step: int, metrics: Metrics) -> bool:
        self._unread.append(metrics)
        if self.stopper:
            self.stopper.check(step + 1)
        finished = step + 1 >= self.trainer.plan.steps or bool(self.stopper and self.stopper.done)
        if self.trainer.device.type != "cpu" and (step + 1) % GPU_STEPS_A_LOOK and not finished:
            return False
        self._read()
        if self.seconds and not finished:
            steps = processes.agreed(self._affordable_steps)
            self.trainer.plan, finished = replace(self.trainer.plan, steps=steps), step + 1 >= steps
        now = time.perf_counter()
        # Snapshots are taken at the same step everywhere, so all processes fall back alike.
        urge = 3 if self._diverged else 2 if self._signal else int(now > self._due)
        urge = processes.highest(urge, self.trainer.device)
        if urge == 3:
            self._diverged = self._diverged or self.done
            return True
        if self._candidate:
            self._good, self._candidate = self._candidate, None
            self._save(*self._good)
            self._due = now + max(
                CHECKPOINT_SECONDS, (time.perf_counter() - now) / CHECKPOINT_SHARE
            )
        elif urge:
            self._snapshot()
        self._signal = self._signal or (signal.SIGTERM if urge == 2 else 0)
        return finished or urge == 2

    @contextmanager
    def _interrupts_deferred(self) -> Iterator[None]:
        """Ctrl-C and SIGTERM wait for the step to end. A second one does not."""

        def note(number: int, _: object) -> None:
            if self._signal == number == signal.SIGINT:
                raise KeyboardInterrupt
            self._signal = number

        in_main = threading.current_thread() is threading.main_thread()
        numbers = (signal.SIGINT, signal.SIGTERM) if in_main else ()
        before = {number: signal.signal(number, note) for number in numbers}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, signal.SIG_DFL if handler is None else handler)

    def run(self, is_sound: Callable[[], bool]) -> BaseException | None:
        """Train what is left of the plan. Gives the reason if it had to stop short."""
        self._began = time.perf_counter() - (self.history["seconds"] or [0.0])[-1]
        self._snapshot()
        self._good = self._candidate
        if not (self.stopper and self.stopper.done):
            with self._interrupts_deferred():
                self.trainer.run(self.done, self.trainer.plan.steps, self._hook)
        processes.share_buffers(self.trainer.module)
        reason: BaseException | None = None
        if self._diverged or not is_sound():
            assert self._good
            done, state = self._good
            reason = TrainingError(
                f"Training diverged at step {self._diverged or self.done}, and the state from "
                f"step {done} is kept: lower learning_rate."
            )
            self.restore({name: values[:done] for name, values in self.history.items()}, state)
        elif self._signal:
            self._save(self.done, self._state())
            reason = KeyboardInterrupt() if self._signal == signal.SIGINT else SystemExit(143)
        if self.stopper:
            self.stopper.finish()
            processes.share_buffers(self.trainer.module)
        return reason
