"""Contrastive losses as plain functions: tensors in, a scalar out, in linear memory.

In the formulas `s` is the cosine similarity, `t` the temperature and `N` the number of pairs.
Row i of `a` and row i of `b` are a true pair. Every loss is a mean with no hidden factor.

All take `gather=True`, which joins the batches of all processes. Each process then returns the
loss of the whole batch, and gradients are right once DistributedDataParallel has averaged them.
Rows with equal `ids` are not each other's negatives.
"""

import torch
from torch import Tensor
from torch.nn.functional import softplus

from twoview.losses.gathering import gather_rows
from twoview.losses.inputs import Ids, Number, extra_negatives, matrices, row_keys, strangers, unit
from twoview.losses.primitives import log_sum_exp, pair_sum
from twoview.losses.tiles import EMPTY

__all__ = [
    "byol",
    "debiased",
    "direct",
    "info_nce",
    "logistic",
    "nt_xent",
    "sigmoid",
    "spectral",
    "supcon",
]


def _softplus(x: Tensor) -> Tensor:
    return softplus(x, threshold=40)  # The default of 20 is too early for float64


def _two_views(
    a: Tensor, b: Tensor, temperature: Number, ids: Tensor | None, gather: bool
) -> tuple[Tensor, Tensor]:
    """For each of the 2N views: its positive's logit, and the log-sum-exp of its negatives'."""
    z = unit(torch.cat([a, b]), temperature)
    both = None if ids is None else ids.repeat(2)
    negative, _ = log_sum_exp(z, None, temperature, len(a), both, None, gather)
    first, second = z.chunk(2)
    return (first * second).sum(1), negative.view(2, -1)


def _extra(anchors: Tensor, negatives: Tensor, temperature: Number, gather: bool) -> Tensor:
    """Each anchor's log-sum-exp over extra negatives, which stay with their own process."""
    anchors, negatives = extra_negatives(anchors, negatives)
    anchors = unit(anchors, temperature)
    others = unit(negatives.flatten(0, -2), temperature)
    if not len(others) or not len(anchors):
        found = 0 * anchors.sum(1) + EMPTY
    elif negatives.ndim == 3:
        found = (others.view_as(negatives) * anchors[:, None]).sum(2).logsumexp(1)
    else:
        found = log_sum_exp(anchors, others, temperature, 0, None, None, False)[0][: len(anchors)]
    return gather_rows(found) if gather else found


def nt_xent(
    a: Tensor,
    b: Tensor,
    temperature: Number = 0.1,
    *,
    negatives: Tensor | None = None,
    ids: Ids = None,
    gather: bool = False,
) -> Tensor:
    """SimCLR's loss (Chen et al. 2020): -log(exp(s_ij/t) / Σ_{k≠i} exp(s_ik/t)) over 2N views.

    Extra `negatives` join the sum of both views: (M, d) for every pair, as a queue does, or
    (N, k, d) for each pair its own.

    >>> round(nt_xent(torch.eye(2), torch.eye(2), temperature=1.0).item(), 4)
    0.5514
    """
    keys, (first, second) = row_keys(ids, a, gather), matrices(a, b, gather=gather)
    positive, negative = _two_views(first, second, temperature, keys, gather)
    if negatives is not None:
        extra = [_extra(view, negatives, temperature, gather) for view in (a, b)]
        negative = torch.logaddexp(negative, torch.stack(extra))
    return _softplus(negative - positive).mean()


def debiased(
    a: Tensor,
    b: Tensor,
    temperature: Number = 0.5,
    class_prior: float = 0.1,
    *,
    ids: Ids = None,
    gather: bool = False,
) -> Tensor:
    """NT-Xent less the negatives expected to share the anchor's class (Chuang et al. 2020).

    With n negatives, prior p and pos = exp(s⁺/t), the loss is -log(pos / (pos + Ng)), where
    Ng = max((Σ neg - n·p·pos) / (1 - p), n·exp(-1/t)).

    >>> round(debiased(torch.eye(2), torch.eye(2), temperature=0.5, class_prior=0.1).item(), 4)
    0.0756
    """
    return debiased_terms(a, b, temperature, class_prior, ids=ids, gather=gather)[0].mean()


def debiased_terms(
    a: Tensor, b: Tensor, temperature: Number, class_prior: float, *, ids: Ids, gather: bool
) -> tuple[Tensor, Tensor]:
    """Each anchor's debiased loss, and whether it sits on the floor."""
    if not 0 <= class_prior < 1:
        raise ValueError(f"class_prior must be at least 0 and below 1, not {class_prior}.")
    keys, (a, b) = row_keys(ids, a, gather), matrices(a, b, gather=gather)
    positive, negative = _two_views(a, b, temperature, keys, gather)
    count = 2 * strangers(keys, a)
    # In logs and relative to pos, so that no temperature overflows.
    surplus = negative - positive - torch.log(count * class_prior).clamp(min=-1e20)
    safe = torch.where(surplus > 0, surplus, 1.0).clamp(max=80)
    corrected = negative - positive + torch.log(-torch.expm1(-safe) / (1 - class_prior))
    floor = count.log() - 1 / temperature - positive
    floored = (surplus <= 0) | (corrected < floor)
    return _softplus(torch.where(floored, floor, corrected)), floored


def supcon(
    z: Tensor, labels: Tensor, temperature: Number = 0.1, *, ids: Ids = None, gather: bool = False
) -> Tensor:
    """Supervised contrast (Khosla et al. 2020, L_out): log Σ_{k≠i} exp(s_ik/t) - mean_p s_ip/t.

    `z` is (n, d), or (n, views, d) with one label and id for each item's views.
    Rows that are alone in their class are negatives only. If all are, the loss is 0.

    >>> round(supcon(torch.eye(3)[[0, 1, 1, 2]], torch.tensor([0, 1, 1, 2]), 1.0).item(), 4)
    0.5514
    """
    keys, classes = row_keys(ids, z, gather), row_keys(labels, z, gather)
    assert classes is not None
    if z.ndim == 3:
        keys = None if keys is None else keys.repeat_interleave(z.shape[1])
        classes, z = classes.repeat_interleave(z.shape[1]), z.flatten(0, 1)
    z = unit(matrices(z, gather=gather)[0], temperature)
    others, _ = log_sum_exp(z, None, temperature, len(z), keys, classes, gather)
    positives = len(z) - 1 - strangers(classes, z)
    slot = torch.searchsorted(classes.sort().values, classes)
    classmates = torch.zeros_like(z).index_add(0, slot, z).index_select(0, slot) - z
    each = others - (z * classmates).sum(1) / positives.clamp(min=1)
    return torch.where(positives > 0, each, 0).sum() / (positives > 0).sum().clamp(min=1)


def info_nce(
    a: Tensor,
    b: Tensor,
    temperature: Number = 0.1,
    *,
    negatives: Tensor | None = None,
    ids: Ids = None,
    gather: bool = False,
) -> Tensor:
    """CLIP's loss (Radford et al. 2021): -log(exp(s_ii/t) / Σ_k exp(s_ik/t)), both ways.

    Extra `negatives` are false partners of `b`'s kind, so they join the sums of `a`'s rows alone:
    (M, d) for every row, as a queue does, or (N, k, d) for each row its own.

    >>> x = torch.eye(2)[[0, 0, 1]]
    >>> round(info_nce(x, x, 0.01).item(), 4), round(info_nce(x, x, 0.01, ids=[0, 0, 1]).item(), 4)
    (0.4621, 0.0)
    """
    keys = row_keys(ids, a, gather)
    first, second = (unit(rows, temperature) for rows in matrices(a, b, gather=gather))
    rows, columns = log_sum_exp(first, second, temperature, len(first), keys, None, gather)
    if negatives is not None:
        rows = torch.logaddexp(rows, _extra(a, negatives, temperature, gather))
    return _softplus(torch.stack([rows, columns]) - (first * second).sum(1)).mean()


def sigmoid(
    a: Tensor,
    b: Tensor,
    temperature: Number = 0.1,
    bias: Number = -10.0,
    *,
    ids: Ids = None,
    gather: bool = False,
) -> Tensor:
    """SigLIP's loss (Zhai et al. 2023): Σ_ij softplus(∓(s_ij/t + bias)) / N, minus if i = j.

    >>> round(sigmoid(torch.eye(2), torch.eye(2), temperature=0.1, bias=-10.0).item(), 4)
    0.6932
    """
    keys, (a, b) = row_keys(ids, a, gather), matrices(a, b, gather=gather)
    a, b = unit(a, temperature), unit(b, temperature)
    false = pair_sum("softplus", a, b, bias, keys, gather)
    return _softplus(-bias - (a * b).sum(1)).mean() + false / len(a)


def _false_pair_mean(name: str, a: Tensor, b: Tensor, ids: Tensor | None, gather: bool) -> Tensor:
    return pair_sum(name, a, b, 0.0, ids, gather) / strangers(ids, a).sum().clamp(min=1)


def logistic(a: Tensor, b: Tensor, *, ids: Ids = None, gather: bool = False) -> Tensor:
    """Tell true pairs from false (Tosh, Krishnamurthy and Hsu 2021). At best, a·b is the PMI.

    ½ mean_i softplus(-a_i·b_i) + ½ mean_{i≠j} softplus(a_i·b_j), on rows as they are.

    >>> round(logistic(torch.zeros(3, 2), torch.zeros(3, 2)).item(), 4)
    0.6931
    """
    keys, (a, b) = row_keys(ids, a, gather), matrices(a, b, gather=gather)
    false = _false_pair_mean("softplus", a, b, keys, gather)
    return (_softplus(-(a * b).sum(1)).mean() + false) / 2


def direct(a: Tensor, b: Tensor, *, ids: Ids = None, gather: bool = False) -> Tensor:
    """The same paper's direct loss. At best, a·b is the density ratio, so it must be positive.

    ½ mean_i log(1 + 1/(a_i·b_i)) + ½ mean_{i≠j} log(1 + a_i·b_j), on rows as they are.

    >>> round(direct(torch.ones(3, 1), torch.ones(3, 1)).item(), 4)
    0.6931
    """
    keys, (a, b) = row_keys(ids, a, gather), matrices(a, b, gather=gather)
    false = _false_pair_mean("log1p", a, b, keys, gather)
    return (torch.log1p(1 / (a * b).sum(1)).mean() + false) / 2


def spectral(a: Tensor, b: Tensor, *, ids: Ids = None, gather: bool = False) -> Tensor:
    """The spectral loss (HaoChen et al. 2021): -2 mean_i a_i·b_i + mean_{i≠j} (a_i·b_j)².

    >>> spectral(torch.ones(3, 1), torch.ones(3, 1)).item()
    -1.0
    """
    keys, (a, b) = row_keys(ids, a, gather), matrices(a, b, gather=gather)
    true = (a * b).sum(1)
    if keys is not None or len(a) <= a.shape[1]:
        return _false_pair_mean("square", a, b, keys, gather) - 2 * true.mean()
    with torch.autocast(a.device.type, enabled=False):  # Σ (a_i·b_j)² = <AᵀA, BᵀB>, in O(Nd²)
        false = ((a.T @ a) * (b.T @ b)).sum() - true.square().sum()
    return false / (len(a) * (len(a) - 1)) - 2 * true.mean()


def byol(prediction: Tensor, target: Tensor, *, gather: bool = False) -> Tensor:
    """BYOL's loss (Grill et al. 2020): mean_i (2 - 2 s_ii), with no gradient to the target.

    >>> byol(torch.eye(2), torch.eye(2).flip(0)).item()
    2.0
    """
    prediction, target = matrices(prediction, target.detach(), gather=gather)
    return 2 - 2 * (unit(prediction) * unit(target)).sum(1).mean()
