"""A model with its report, as `fit` gives them and a run folder holds them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from twoview.hardware import pick_device
from twoview.model import saving
from twoview.model.core import Model
from twoview.report.evidence import Evidence
from twoview.run import folder as run_folder
from twoview.training.processes import leads


@dataclass
class Fitted:
    model: Model
    report: Evidence | str | None = None  # What the page is made from, or the page
    stopped: BaseException | None = None  # Why training ended early. The model is still usable

    def page(self) -> str | None:
        if isinstance(self.report, Evidence):
            from twoview.report.page import render

            self.report = render(self.report)
        return self.report

    def save(self, folder: Path) -> None:
        """The old report goes first, so that it never stands beside a new model."""
        if leads():
            run_folder.save_report(folder, None)
            saving.save(self.model, folder)
            if not self.stopped:
                run_folder.discard(folder, run_folder.CHECKPOINT)
            run_folder.save_report(folder, self.page())

    @classmethod
    def load(cls, folder: Path, modules: list[Any], device: str) -> "Fitted":
        model = saving.load(folder, modules)
        model.to(pick_device(device))
        return cls(model, run_folder.load_report(folder))
