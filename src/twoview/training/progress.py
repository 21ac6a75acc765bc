"""Showing progress: a bar in a terminal, plain lines elsewhere, and TensorBoard on request."""

import sys
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from twoview.errors import optional
from twoview.messages import LINE_SECONDS, say
from twoview.plan import Plan

Listener = Callable[[dict[str, float]], None]


@contextmanager
def progress(plan: Plan, chance: float) -> Iterator[Listener]:
    recent: deque[dict[str, float]] = deque(maxlen=30)

    def status() -> str:
        first, last = recent[0], recent[-1]
        loss = sum(metrics["loss"] for metrics in recent) / len(recent)
        steps, seconds = last["step"] - first["step"], last["seconds"] - first["seconds"]
        each = seconds / steps if steps and seconds > 1e-3 else last["seconds"] / last["step"]
        minutes, seconds = divmod(round(each * (plan.steps - last["step"])), 60)
        return (
            f"step {last['step']:,}/{plan.steps:,}  loss {loss:.3f} (chance {chance:.3f})  "
            f"{plan.batch_size / max(each, 1e-9):,.0f} pairs/s  {minutes}:{seconds:02} left"
        )

    if not sys.stderr.isatty():
        shown = time.monotonic()

        def line(metrics: dict[str, float]) -> None:
            nonlocal shown
            recent.append(metrics)
            if time.monotonic() - shown > LINE_SECONDS and metrics["step"] < plan.steps:
                say(status())
                shown = time.monotonic()

        yield line
        if recent:
            say(status())
        return

    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn

    columns = BarColumn(None), TextColumn("{task.description}", markup=False)
    with Progress(*columns, console=Console(stderr=True), refresh_per_second=4) as bar:
        task = bar.add_task("", total=plan.steps)

        def advance(metrics: dict[str, float]) -> None:
            recent.append(metrics)
            bar.update(task, completed=metrics["step"], description=status())

        yield advance


@contextmanager
def tensorboard(folder: Path | str) -> Iterator[Listener]:
    with optional("torch.utils.tensorboard", "tensorboard").SummaryWriter(str(folder)) as writer:

        def record(metrics: dict[str, float]) -> None:
            for name in metrics.keys() - {"step"}:
                writer.add_scalar(name, metrics[name], metrics["step"])

        yield record
