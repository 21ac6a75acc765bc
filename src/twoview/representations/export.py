"""A representation as an ONNX file, checked against the original."""

import contextlib
import io
import logging
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from twoview.data.writing import replacing
from twoview.errors import InputError, optional
from twoview.kinds.abilities import Exports
from twoview.representations.base import Representation, device_of

TOLERANCE = 2e-3


class _Graph(nn.Module):
    def __init__(self, representation: Representation, kind: Exports) -> None:
        super().__init__()
        self.networks = nn.ModuleList(representation.modules())
        self.representation, self.kind = representation, kind

    def forward(self, *inputs: Tensor) -> Tensor:
        return self.representation.of_batch(self.kind.from_export(*inputs))


def exporter(representation: Representation) -> Exports:
    if not isinstance(kind := representation.kind, Exports):
        raise InputError(f"Models of kind {kind.name} cannot be exported.")
    return kind


def export(representation: Representation, path: Path) -> str:
    """Writes the file, and says what preprocessing stays outside it."""
    runtime = optional("onnxruntime", "onnx")
    optional("onnxscript", "onnx")
    kind, generator = exporter(representation), torch.Generator().manual_seed(0)
    graph = _Graph(representation, kind).eval()
    example, free = kind.export_example(3, generator)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with replacing(path) as partial, contextlib.ExitStack() as stack, torch.no_grad():
        stack.callback(graph.to, device_of(representation))
        stack.enter_context(warnings.catch_warnings(action="ignore"))
        stack.enter_context(contextlib.redirect_stderr(io.StringIO()))
        graph.cpu()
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
