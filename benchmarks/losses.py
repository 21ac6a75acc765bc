"""Losses, forward and backward, beside their peers: python benchmarks/losses.py - [speed memory]"""

import subprocess
import sys
from functools import partial
from pathlib import Path

import torch
from common import best_time, parts, show

from twoview import losses

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import formulas

PRODUCTS = {"nt_xent": 8, "supcon": 8, "debiased": 8, "info_nce": 4}  # Of N×N×d; otherwise 3


def rivals():
    from lightly.loss import NTXentLoss
    from open_clip.loss import ClipLoss, SigLipLoss
    from pytorch_metric_learning.losses import SupConLoss
    from torch.nn.functional import normalize

    clip, siglip, scale = ClipLoss(cache_labels=True), SigLipLoss(), torch.tensor(10.0)
    return {
        "nt_xent": NTXentLoss(0.1),
        "supcon": SupConLoss(0.1),
        "info_nce": lambda a, b: clip(normalize(a), normalize(b), scale),
        "sigmoid": lambda a, b: siglip(normalize(a), normalize(b), scale, -scale),
    } | {name: getattr(formulas, name) for name in ("debiased", "logistic", "direct", "spectral")}


def step(name, loss, pairs, width, device="cpu"):
    a, b = torch.randn(2, pairs, width, device=device) / width**0.25
    given = (a.abs(), b.abs()) if name == "direct" else (a, b)
    if name == "supcon":
        given = torch.cat(given), torch.arange(2 * pairs, device=device) % 100
    leaves = [x.requires_grad_() for x in given if x.is_floating_point()]
    return lambda: float(torch.autograd.grad(loss(*given), leaves, allow_unused=True)[0][0, 0])


def speed():
    for name, rival in rivals().items():
        large = 4096 if name == "supcon" else 8192
        for pairs, width in ((256, 128), (large, 128), (2048, 768)):
            ours, theirs = (
                best_time(step(name, f, pairs, width), 0.7) for f in (getattr(losses, name), rival)
            )
            rows = torch.randn(min(pairs, 1024), width)
            product = best_time(partial(torch.mm, rows, rows.T), 0.1) * (pairs / len(rows)) ** 2
            # The spectral loss multiplies d×d matrices, six times.
            count = 6 * width / pairs if name == "spectral" else PRODUCTS.get(name, 3)
            share = count * product / ours
            show(
                f"{name} {pairs}×{width}",
                ms=1e3 * ours,
                peer_ms=1e3 * theirs,
                times=theirs / ours,
                products_share=share,
            )


def memory():
    script = (
        "import resource as r, sys; from losses import *;"
        "peak = lambda: r.getrusage(r.RUSAGE_SELF).ru_maxrss // 1024; name = sys.argv[1];"
        "work = step(name, getattr(losses, name), 32768, 128); before = peak();"
        "work(); print(peak() - before)"
    )
    for name in losses.__all__:
        found = subprocess.check_output(
            [sys.executable, "-c", script, name], cwd=Path(__file__).parent
        )
        show(f"{name} 32768×128", megabytes=int(found))


if __name__ == "__main__":
    parts(speed=speed, memory=memory)
