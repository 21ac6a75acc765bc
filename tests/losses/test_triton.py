"""The Triton kernels, without a GPU: run in the interpreter, and compiled for an H100."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from loss_cases import NAMES, assert_matches, case

triton = pytest.importorskip("triton")


def check_in_interpreter():
    from twoview.losses import fused, tiles

    for name in NAMES:
        for seed, temperature in enumerate([0.01, 0.5]):
            assert_matches(name, case(name, seed, 70, temperature), torch.float32, 1e-4)
    a, b = torch.randn(2, 150, 140, generator=torch.Generator().manual_seed(0)) / 8
    given = ("softplus", torch.tensor(-1.0), True)
    shares = [fused.total(tiles.Pairs(a, b, 150, None, None, rank, 2), *given) for rank in (0, 1)]
    whole = tiles.total(tiles.Pairs(a, b, 150, None, None, 0, 1), *given)
    for first, second, expected in zip(*shares, whole, strict=True):
        torch.testing.assert_close(first + second, expected, rtol=1e-4, atol=1e-4)


def test_kernels_equal_the_formulas_in_the_interpreter():
    settings = {"TRITON_INTERPRET": "1", "TWOVIEW_TRITON": "1"}  # Triton reads this on import
    settings["PYTHONPATH"] = str(Path(__file__).parents[1])
    assert subprocess.run([sys.executable, __file__], env=os.environ | settings).returncode == 0


@pytest.mark.parametrize("mode", ["log_sums", "softmax", "softplus", "log1p", "square"])
def test_kernels_compile_for_sm_90(mode):
    from triton.backends.compiler import GPUTarget

    from twoview.losses import fused

    fixed = fused.constants(mode, 128, has_ids=True, has_labels=True)
    types = dict.fromkeys(fused.walk.arg_names, "*fp32") | {"ids": "*i64", "labels": "*i64"}
    types |= dict.fromkeys(["count", "period", "rank", "world"], "i32")
    source = triton.compiler.ASTSource(fused.walk, types | dict.fromkeys(fixed, "constexpr"), fixed)
    compiled = triton.compile(
        source, target=GPUTarget("cuda", 90, 32), options={"num_stages": fused.STAGES}
    )
    assert compiled.asm["cubin"]
    assert compiled.metadata.shared <= 227 * 1024  # An H100's shared memory for one block


if __name__ == "__main__":
    check_in_interpreter()
