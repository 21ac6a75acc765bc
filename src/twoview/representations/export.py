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

from twoview.aliases import Array
from twoview.data.items import Items
from twoview.data.writing import replacing
from twoview.encoders.base import Weights
from twoview.errors import InputError, optional
from twoview.kinds.abilities import Exports
from twoview.representations.base import Representation, device_of
from twoview.representations.pretrained import Joint, pretrained_in

TOLERANCE = 2e-3


class _Graph(nn.Module):
    def __init__(self, representation: Representation) -> None:
        super().__init__()
        self.networks = nn.ModuleList(representation.modules())
        self.representation, self.kind = representation, _exporter(representation)
        self.frozen = found.frozen if (found := pretrained_in(representation)) else None

    def forward(self, *inputs: Tensor) -> Tensor:
        if self.frozen is None:
            return self.representation.of_batch(self.kind.from_export(*inputs))
        return self.representation.of_batch(Joint(self.kind.from_export(*inputs[:-1]), inputs[-1]))

    def example(self, count: int, generator: torch.Generator) -> tuple[Weights, list[list[int]]]:
        """Inputs by name, and each one's axes of free size."""
        inputs, axes = self.kind.export_example(count, generator)
        free = [axes] * len(inputs)
        if self.frozen:
            inputs[self.frozen.input_name], axes = self.frozen.export_example(count, generator)
            free.append(axes)
        return inputs, free


def _exporter(representation: Representation) -> Exports:
    if not isinstance(kind := representation.kind, Exports):
        raise InputError(f"Models of kind {kind.name} cannot be exported.")
    return kind


def export_inputs(representation: Representation, items: Items) -> dict[str, Array]:
    prepared, rows = representation.kind.prepare(items), np.arange(len(items))
    inputs = _exporter(representation).to_export(prepared, rows)
    if found := pretrained_in(representation):
        inputs[found.frozen.input_name] = found.frozen.to_export(items)
    return {name: values.numpy() for name, values in inputs.items()}


def export(representation: Representation, path: Path) -> str:
    """Writes the file, and says what preprocessing stays outside it."""
    runtime = optional("onnxruntime", "onnx")
    optional("onnxscript", "onnx")
    graph, generator = _Graph(representation).eval(), torch.Generator().manual_seed(0)
    example, free = graph.example(3, generator)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with replacing(path) as partial, contextlib.ExitStack() as stack, torch.no_grad():
        stack.callback(graph.to, device_of(representation))
        stack.enter_context(warnings.catch_warnings(action="ignore"))
        stack.enter_context(contextlib.redirect_stderr(io.StringIO()))
        graph.cpu()
        graph(*example.values())  # Whatever is computed on first use is then a constant
        shapes: Any = (tuple(dict.fromkeys(axes, torch.export.Dim.DYNAMIC) for axes in free),)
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
            inputs, _ = graph.example(count, generator)
            [found] = session.run(None, {name: values.numpy() for name, values in inputs.items()})
            wanted = graph(*inputs.values()).numpy()
            if not np.abs(found - wanted).max() <= TOLERANCE * np.abs(wanted).max():
                raise InputError("The exported model gives other vectors, so it was not written.")
    frozen = graph.frozen
    also = (
        f" {frozen.input_name!r} is the input of {frozen.describe()}: see onnx_inputs."
        if frozen
        else ""
    )
    return graph.kind.outside_export() + also
