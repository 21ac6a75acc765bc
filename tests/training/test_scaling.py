"""Chunks, processes and restarts change nothing of what a run learns."""

import json
import os
import signal
import socket
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from made_up import KINDS, fit, pictures, table, texts

import twoview
from twoview import losses
from twoview.encoders.base import Group
from twoview.plan import Plan
from twoview.training.loop import Step, Trainer
from twoview.training.optimiser import Optimiser

HERE = os.pathsep.join(map(str, [*Path(__file__).parents[:2], Path(twoview.__file__).parents[1]]))


def assert_close(found, wanted):
    assert np.linalg.norm(found - wanted) <= 1e-3 * np.linalg.norm(wanted)


class Dropping(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = torch.nn.Sequential(
            torch.nn.Linear(3, 8), torch.nn.BatchNorm1d(8), torch.nn.Dropout()
        )
        self.temperature = torch.nn.Parameter(torch.tensor(0.3))

    def forward(self, views):
        return self.layers(views[0].flatten(0, 1)).view(-1, 2, 8)

    def loss(self, outputs):
        return {"loss": losses.nt_xent(*outputs.unbind(1), self.temperature)}


def test_cached_gradients_are_those_of_the_same_chunks_in_one_graph():
    module, chunks = Dropping(), torch.randn(7, 2, 3).split(3)
    batch = Step({at: [chunk].copy for at, chunk in enumerate(chunks)}, module.loss)
    optimiser = Optimiser([Group("adam", list(module.parameters()), 0.1)], 0.0)
    trainer = Trainer(
        module, optimiser, None, None, Plan("simclr", "augment", 7, 0), torch.device("cpu")
    )
    trainer.backpropagate(0, batch)
    assert module.layers[1].num_batches_tracked == 1
    whole = module.loss(torch.cat([replace(trainer)._forward(0, batch, at) for at in range(3)]))[
        "loss"
    ]
    for weight, wanted in zip(
        module.parameters(), torch.autograd.grad(whole, module.parameters()), strict=True
    ):
        torch.testing.assert_close(weight.grad, wanted)


@pytest.mark.parametrize("kind", ["table", "text"])
def test_chunks_change_nothing_without_batch_norm(kind):
    X = KINDS[kind]()[0]
    assert_close(fit(X, steps=8, chunk_size=25).transform(X), fit(X, steps=8).transform(X))


def shared_work():
    """What is done both by one process and by two."""
    gradients = {}
    rank, world = (
        int(os.environ.get(name, start)) for name, start in (("RANK", 0), ("WORLD_SIZE", 1))
    )
    runs = {
        "table": (table()[0], {"batch_size": 37}),
        "text": (texts()[0], {}),
        "idle": (table()[0], {"chunk_size": 500}),
        "image": (pictures()[0], {"batch_size": 20, "chunk_size": 7}),
    }
    vectors = {name: fit(X, steps=8, **options).transform(X) for name, (X, options) in runs.items()}
    torch.manual_seed(rank)  # As if nobody had seeded it
    X, module = table()[0][["height", "price"]], torch.nn.Linear(2, 5)
    vectors["module"] = fit(X, encoder=module, steps=8).transform(X)
    for name in losses.__all__:
        for count in (8, 5):
            torch.manual_seed(0)
            layer, rows = torch.nn.Linear(3, 4), torch.randn(count, 2, 3)
            module = torch.nn.parallel.DistributedDataParallel(layer) if world > 1 else layer
            a, b = module(rows.chunk(world)[rank]).exp().unbind(1)
            labels = (torch.arange(count) % 2).chunk(world)[rank]
            getattr(losses, name)(a, labels if name == "supcon" else b, gather=True).backward()
            gradients[f"{name} {count}"] = layer.weight.grad.numpy()
    return vectors | gradients


def test_two_processes_learn_what_one_does(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    script = "import numpy, os, test_scaling;"
    script += f"numpy.savez('{tmp_path}/' + os.environ['RANK'], **test_scaling.shared_work())"
    launcher = f"-m torch.distributed.run --nproc-per-node 2 --master-port {port} --no-python"
    command = [sys.executable, *launcher.split(), sys.executable, "-c", script]
    subprocess.run(command, env=os.environ | {"PYTHONPATH": HERE}, check=True, timeout=300)
    for name, wanted in shared_work().items():
        for rank in (0, 1):
            assert_close(np.load(tmp_path / f"{rank}.npz")[name], wanted)


def interrupt_at(step, number=signal.SIGINT):
    return lambda metrics: metrics["step"] == step and os.kill(os.getpid(), number)


@pytest.mark.parametrize(
    ("kind", "objective"), [("image", "byol"), ("text", "simclr"), ("table", "logistic")]
)
def test_an_interrupted_run_is_usable_and_resumes_to_the_same_weights(kind, objective, tmp_path):
    X, options = KINDS[kind]()[0], {"objective": objective, "steps": 12, "run_dir": tmp_path}
    with pytest.raises(KeyboardInterrupt):
        fit(X, callback=interrupt_at(5), **options)
    assert np.isfinite(twoview.load(tmp_path).transform(X)).all()
    with pytest.raises(twoview.InputError, match="batch_size was None and is now 8"):
        fit(X, resume=True, batch_size=8, **options)
    with pytest.raises(twoview.InputError, match="data changed"):
        fit(X[::-1], resume=True, **options)
    wanted = fit(X, objective=objective, steps=12).transform(X)
    for _ in range(2):
        np.testing.assert_array_equal(fit(X, resume=True, **options).transform(X), wanted)


def test_a_full_disk_loses_no_run(tmp_path, monkeypatch):
    X, real = table()[0], os.fsync

    def fill_disk(metrics):
        def fail(_):
            raise OSError(28, "No space left on device")

        monkeypatch.setattr(os, "fsync", fail if metrics["step"] > 3 else real)

    with pytest.raises(OSError, match="No space"):
        fit(X, steps=9, run_dir=tmp_path, callback=fill_disk)
    monkeypatch.undo()
    np.testing.assert_array_equal(
        fit(X, steps=9, run_dir=tmp_path, resume=True).transform(X), fit(X, steps=9).transform(X)
    )


def test_a_run_killed_after_a_later_checkpoint_resumes_to_the_same_weights(cli, tmp_path):
    table()[0].to_csv("data.csv", index=False)
    script = """if True:
        import os, twoview.training.monitor as monitor
        monitor.CHECKPOINT_SECONDS, monitor.CHECKPOINT_SHARE = 0, 1e9
        kill = lambda metrics: metrics["step"] == 25 and os.kill(os.getpid(), 9)
        import twoview; twoview.Embedder(steps=40, run_dir="killed", callback=kill).fit("data.csv")
    """
    assert subprocess.run([sys.executable, "-c", script]).returncode == -signal.SIGKILL
    done = len(json.loads(Path("killed/checkpoint.json").read_text())["history"]["loss"])
    line = "fit data.csv --steps 40 --resume --no-report -o"
    assert done >= 20 and f"resuming at step {done}." in cli(line, "killed")
    cli(line, "whole")
    np.testing.assert_array_equal(
        *(twoview.load(run).transform("data.csv") for run in ("killed", "whole"))
    )


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
@pytest.mark.parametrize("kind", KINDS)
def test_a_run_from_a_gpu_opens_on_a_cpu(kind, tmp_path):
    X, y = KINDS[kind]()
    model = fit(
        X, y, steps=60, chunk_size=20, device="cuda", precision="bfloat16", run_dir=tmp_path
    )
    np.testing.assert_allclose(
        twoview.load(tmp_path, device="cpu").transform(X), model.transform(X), atol=0.05
    )
