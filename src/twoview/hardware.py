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
    name, has_mps = str(name), torch.backends.mps.is_available()
    if name == "auto":
        # Processes cannot exchange tensors on Apple's GPU.
        alone = os.environ.get("WORLD_SIZE", "1") == "1"
        name = "cuda" if torch.cuda.is_available() else "mps" if has_mps and alone else "cpu"
    if name == "cuda":
        name = f"cuda:{os.environ.get('LOCAL_RANK', 0)}"
    usable = ["cpu", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
    usable += ["mps"] * has_mps
    if name not in usable:
        raise InputError(f"There is no device {name!r} here: use one of {', '.join(usable)}.")
    return torch.device(name)


def has_bfloat16(device: torch.device) -> bool:
    """Whether bfloat16 is done in hardware. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    if device.type == "mps":
        return False
    capped = os.environ.get("ONEDNN_MAX_CPU_ISA", "").upper() in {"AVX2", "AVX512_CORE"}
    return bool(torch.cpu._is_avx512_bf16_supported()) and not capped


def seed(device: torch.device, value: int) -> None:
    """Seed the generator that dropout on this device draws from."""
    if device.type == "mps":
        torch.mps.manual_seed(value)
    elif device.type == "cuda":
        torch.cuda.default_generators[device.index].manual_seed(value)
    else:
        torch.default_generator.manual_seed(value)


def share_cores() -> None:
    """torchrun gives each of a machine's processes one thread, however many cores there are."""
    local = int(os.environ.get("LOCAL_WORLD_SIZE", "1"))
    if local > 1 and os.environ.get("OMP_NUM_THREADS") == "1":
        from joblib import cpu_count  # It knows of affinity and of containers' limits

        torch.set_num_threads(max(cpu_count(only_physical_cores=True) // local, 1))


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
