"""On a CUDA device: python benchmarks/gpu.py DATA [loss_speed cifar peer]"""

import os
from importlib.util import find_spec

import images
import numpy as np
import torch
from common import best_time, fit, labelled, parts, scored, show
from losses import formulas, step
from torch.nn.functional import normalize as unit

from twoview import losses
from twoview.evaluation.probes import knn


def loss_speed():
    for name in ("nt_xent", "info_nce", "sigmoid"):
        ours, dense, times = getattr(losses, name), getattr(formulas, name), {}
        rivals = {"tiles": ours, "triton": ours, "dense": dense, "compiled": torch.compile(dense)}
        if name == "info_nce" and find_spec("inf_cl"):
            from inf_cl import cal_inf_loss

            rivals["inf_cl"] = lambda a, b: (
                cal_inf_loss(unit(a), unit(b), scale=10.0)
                + cal_inf_loss(unit(b), unit(a), scale=10.0)
            )
        for label, loss in rivals.items():
            os.environ["TWOVIEW_TRITON"] = str(int(label == "triton"))
            work = step(name, loss, 32_768, 128, "cuda")
            try:
                work()
                times[f"{label}_ms"] = 1e3 * best_time(work)
            except torch.OutOfMemoryError:
                times[f"{label}_ms"] = "out of memory"
        show(name, **times)


def neighbours(train, labels, test, test_labels):
    return 100 * np.mean(knn(train, labels, test, True, 200) == test_labels)


def cifar():
    sets = labelled("cifar10")
    show(
        "CIFAR-10, 120 s",
        knn=scored(
            fit(sets[0], max_time=120, encoder="scratch", device="cuda").transform, sets, neighbours
        ),
    )


parts(loss_speed=loss_speed, cifar=cifar, peer=lambda: images.lightly(120, "cuda", neighbours))
