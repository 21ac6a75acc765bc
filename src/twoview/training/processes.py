"""Several processes under torchrun. With one process, each function here does nothing."""

import atexit
import os
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor, nn

from twoview.errors import InputError
from twoview.hardware import share_cores
from twoview.losses.gathering import gather_rows, place

T = TypeVar("T")


def join(device: torch.device) -> None:
    if int(os.environ.get("WORLD_SIZE", "1")) > 1 and not dist.is_initialized():
        share_cores()
        if device.type == "cuda":
            torch.cuda.set_device(device)
        dist.init_process_group("cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo")
        atexit.register(lambda: dist.destroy_process_group() if dist.is_initialized() else None)


def leads() -> bool:
    """Whether this is the process that prints and writes."""
    return place()[0] == 0 if dist.is_initialized() else os.environ.get("RANK", "0") == "0"


def agreed(decide: Callable[[], T]) -> T:
    """What the first process decides, or its refusal, on every process."""
    if place()[1] == 1:
        return decide()
    box: list[Any] = [None]
    if leads():
        try:
            box = [decide()]
        except InputError as error:
            box = [error]
    dist.broadcast_object_list(box)
    if isinstance(box[0], InputError):
        raise box[0]
    decided: T = box[0]
    return decided


def highest(value: int, device: torch.device) -> int:
    if place()[1] == 1:
        return value
    values = torch.tensor(value, device=device)
    dist.all_reduce(values, dist.ReduceOp.MAX)
    return int(values)


def share_buffers(module: nn.Module) -> None:
    """The first process holds the first chunk, the only one that updates buffers."""
    if place()[1] > 1:
        for buffer in module.buffers():
            dist.broadcast(buffer, 0)


def share_weights(module: nn.Module) -> None:
    """Every process starts from the first one's weights, since nobody may have seeded a module."""
    if place()[1] > 1:
        for weight in module.state_dict().values():
            shared = weight.contiguous()
            dist.broadcast(shared, 0)
            weight.copy_(shared)


def average_gradients(parameters: Iterable[nn.Parameter]) -> None:
    world = place()[1]
    if world == 1:
        return
    dense: list[Tensor] = []
    for parameter in parameters:
        if (gradient := parameter.grad) is not None and gradient.is_sparse:
            rows, values = gather_rows(gradient._indices()[0]), gather_rows(gradient._values())
            parameter.grad = torch.sparse_coo_tensor(
                rows[None], values / world, gradient.shape, check_invariants=False
            )
        elif gradient is not None:
            dense.append(gradient)
    if dense:
        flat = torch.cat([gradient.flatten() for gradient in dense]) / world
        dist.all_reduce(flat)
        for gradient, mean in zip(dense, flat.split([g.numel() for g in dense]), strict=True):
            gradient.copy_(mean.view(gradient.shape))
