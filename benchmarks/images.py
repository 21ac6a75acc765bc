"""Images: python benchmarks/images.py DATA [views cifar90 cifar300 objectives others lightly]"""

import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import torch
from common import (
    best_time,
    command,
    data,
    fit,
    flowers,
    labelled,
    linear,
    of_model,
    parts,
    scored,
    show,
)
from PIL import Image
from sklearn.datasets import load_digits

import twoview
from twoview.data.arrays import items_from
from twoview.kinds.base import Request
from twoview.kinds.image.kind import Image as ImageKind


def lightly_views(size):
    from lightly.transforms import SimCLRTransform

    return SimCLRTransform(
        size, cj_strength=0.5 if size == 32 else 1.0, gaussian_blur=0.5 * (size > 32)
    )


def views():
    threads, small = torch.get_num_threads(), labelled("cifar10")[0][:4096]
    large = np.stack(
        [Image.open(path).convert("RGB").resize((224, 224)) for path in flowers()[0][:64]]
    )
    for size, pixels, preset in ((32, small, "simclr-cifar"), (224, large, "simclr")):
        torch.set_num_threads(1)
        kind = ImageKind.fit(items_from(pixels), Request(encoder="custom", views=preset))
        rows = np.arange(min(len(pixels), 512))
        keys = np.random.default_rng(0).integers(1 << 64, size=len(rows), dtype=np.uint64)
        kind.view(pixels, rows, keys)
        ours = len(rows) / best_time(partial(kind.view, pixels, rows, keys))
        pictures, transform = [*map(Image.fromarray, pixels[:64])], lightly_views(size)
        theirs = 128 / best_time(lambda t=transform, p=pictures: [*map(t, p)], 2)
        show(
            f"views a second at {size}, one thread", ours=ours, lightly=theirs, times=ours / theirs
        )
        torch.set_num_threads(threads)
        if size == 32:
            tiny = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(3072, 8))
            seconds = fit(small, encoder=tiny, views=preset, batch_size=256, steps=100).history_[
                "seconds"
            ]
            rate = 512 / np.median(np.diff(seconds))
            show(
                "whole steps with a near-free encoder",
                views_a_second=rate,
                times_lightly=rate / theirs,
            )


def cifar(seconds):
    with tempfile.TemporaryDirectory() as folder:
        run, sets = Path(folder) / "run", []
        whole, _ = command(
            "fit",
            data("cifar10", "train"),
            "-o",
            run,
            "--max-time",
            seconds,
            "--encoder",
            "scratch",
        )
        for split in ("train", "test"):
            command("embed", run, data("cifar10", split), "-o", Path(folder) / "out.npz")
            found = np.load(Path(folder) / "out.npz")
            sets += [found["vectors"], np.array([name.split("/")[0] for name in found["ids"]])]
        model = twoview.load(run)
    show(
        f"CIFAR-10, {seconds} s",
        linear=linear(*sets),
        dimensions=sets[0].shape[1],
        training_s=model.history_["seconds"][-1],
        command_s=whole,
        verdict=model.verdict_.status,
    )
    if seconds < 100:
        show("untrained", linear=scored(of_model(model, "start"), labelled("cifar10"), linear))
        from workflow import suggested_gain

        show("suggest, 100 labels", **suggested_gain(model, data("cifar10", "train"), sets, 100))


def objectives():
    train, labels, test, test_labels = labelled("cifar10")
    sets = train[:10_000], labels[:10_000], test[:5000], test_labels[:5000]
    for objective in ("simclr", "supcon", "debiased", "byol", "logistic", "spectral"):
        model = fit(
            train, labels if objective == "supcon" else None, objective=objective, max_time=25
        )
        show(
            f"{objective}, 25 s",
            linear=scored(model.transform, sets, linear),
            steps=model.plan_.steps,
        )
    show("untrained", linear=scored(of_model(model, "start"), sets, linear))


def others():
    digits = load_digits()
    split = digits.images[:1200], digits.target[:1200], digits.images[1200:], digits.target[1200:]
    for name, sets in (("digits", split), ("flowers", flowers())):
        model = fit(sets[0], encoder="scratch")
        rivals = {what: scored(of_model(model, what), sets) for what in ("start", "simple")}
        show(
            name,
            few_label=scored(model.transform, sets),
            **rivals,
            training_s=model.history_["seconds"][-1],
        )


def lightly(seconds=90, device="cpu", score=linear):
    """lightly's views, head and loss on a ResNet-18. A CPU gets the cheaper ImageNet stem."""
    from lightly.loss import NTXentLoss
    from lightly.models.modules import SimCLRProjectionHead
    from lightly.transforms.utils import IMAGENET_NORMALIZE
    from torchvision.models import resnet18

    sets, transform, encoder = labelled("cifar10"), lightly_views(32), resnet18()
    encoder.fc = torch.nn.Identity()
    if device != "cpu":
        encoder.conv1, encoder.maxpool = (
            torch.nn.Conv2d(3, 64, 3, 1, 1, bias=False),
            torch.nn.Identity(),
        )
    network = torch.nn.Sequential(encoder, SimCLRProjectionHead(512, 512, 128)).to(device)
    optimiser = torch.optim.SGD(network.parameters(), 0.06, 0.9, weight_decay=5e-4)
    loader = torch.utils.data.DataLoader(
        sets[0],
        128 if device == "cpu" else 512,
        shuffle=True,
        num_workers=torch.get_num_threads() - 1,
        collate_fn=lambda rows: torch.stack(
            [view for row in rows for view in transform(Image.fromarray(row))]
        ),
    )
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        for batch in loader:
            optimiser.param_groups[0]["lr"] = 0.06 * (left := end - time.monotonic()) / seconds
            if left <= 0:
                break
            with torch.autocast(device, torch.bfloat16, device != "cpu"):
                outputs = network(batch.to(device))
            optimiser.zero_grad()
            NTXentLoss(0.2)(outputs[::2].float(), outputs[1::2].float()).backward()
            optimiser.step()

    @torch.no_grad()
    def embed(pixels):
        scaled = (pixels / 255 - IMAGENET_NORMALIZE["mean"]) / IMAGENET_NORMALIZE["std"]
        batches = torch.from_numpy(scaled).float().permute(0, 3, 1, 2).split(500)
        return torch.cat([encoder.eval()(batch.to(device)) for batch in batches]).cpu().numpy()

    show(f"lightly, {seconds} s", score=scored(embed, sets, score))


if __name__ == "__main__":
    parts(
        views=views,
        cifar90=partial(cifar, 90),
        cifar300=partial(cifar, 300),
        objectives=objectives,
        others=others,
        lightly=lightly,
    )
