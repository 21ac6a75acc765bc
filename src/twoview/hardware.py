"""What the machine offers."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import torch

from twoview.errors import InputError

T = TypeVar("T")
R = TypeVar("R")


def pick_device(name: str) -> torch.device:
    name = str(name)
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name == "cuda":
        name = f"cuda:{os.environ.get('LOCAL_RANK', 0)}"
    usable = ["cpu", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
    if name not in usable:
        raise InputError(f"There is no device {name!r} here: use one of {', '.join(usable)}.")
    return torch.device(name)


def has_bfloat16(device: torch.device) -> bool:
    """Whether bfloat16 is done in hardware. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    capped = os.environ.get("ONEDNN_MAX_CPU_ISA", "").upper() in {"AVX2", "AVX512_CORE"}
    return bool(torch.cpu._is_avx512_bf16_supported()) and not capped


def ahead(work: Callable[[T], R], inputs: Iterable[T], threads: int | None = None) -> Iterator[R]:
    """`map` on threads. It runs a bounded distance ahead, so memory stays flat."""
    threads = torch.get_num_threads() if threads is None else threads
    if threads < 2:
        yield from map(work, inputs)
        return
    with ThreadPoolExecutor(threads) as pool:
        pending: deque[Future[R]] = deque()
        for given in inputs:
            pending.append(pool.submit(work, given))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
