"""A model's embedding as an ONNX file, checked against the model."""

import contextlib
import io
import logging
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from twoview.data.writing import output_path, replacing
from twoview.errors import InputError, optional
from twoview.model.core import Model

TOLERANCE = 2e-3


class _Graph(nn.Module):
    def __init__(self, model: Model, side: int) -> None:
        super().__init__()
        self.network, self.model, self.side = model.network, model, side

    def forward(self, *inputs: Tensor) -> Tensor:
        batch = self.model.kind(self.side).from_export(*inputs)
        return self.model.of_batch(
            self.model.embedding, batch, self.side, self.model.options["dim"]
        )


def export(model: Model, path: Path | str, side: int = 0) -> str:
    """Writes the file, and says what preprocessing stays outside it."""
    runtime = optional("onnxruntime", "onnx")
    optional("onnxscript", "onnx")
    path, kind, device = output_path(path, (".onnx",)), model.kind(side), model.network.device
    graph, generator = _Graph(model, side).eval(), torch.Generator().manual_seed(0)
    example, free = kind.export_example(3, generator)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with replacing(path) as partial, contextlib.ExitStack() as stack, torch.no_grad():
        stack.callback(model.to, device)
        stack.enter_context(warnings.catch_warnings(action="ignore"))
        stack.enter_context(contextlib.redirect_stderr(io.StringIO()))
        model.to(torch.device("cpu"))
        graph(*example.values())  # Whatever is computed on first use is then a constant
        shapes: Any = (tuple(dict.fromkeys(free, torch.export.Dim.DYNAMIC) for _ in example),)
        try:
            torch.onnx.export(
                graph,
                tuple(example.values()),
                partial,
                input_names=list(example),
                output_names=["vectors"],
                dynamic_shapes=shapes,
                external_data=False,
                verbose=False,
            )
        except torch.onnx.OnnxExporterError as error:
            raise InputError(f"This encoder cannot be exported: {error.__cause__}") from error
        session = runtime.InferenceSession(partial, providers=["CPUExecutionProvider"])
        for count in (1, 5):
            inputs, _ = kind.export_example(count, generator)
            [found] = session.run(None, {name: values.numpy() for name, values in inputs.items()})
            wanted = graph(*inputs.values()).numpy()
            if not np.abs(found - wanted).max() <= TOLERANCE * np.abs(wanted).max():
                raise InputError("The exported model gives other vectors, so it was not written.")
    return kind.outside_export()
