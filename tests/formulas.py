"""The losses as plain dense formulas, for tests and benchmarks to compare against."""

import torch
from torch.nn.functional import normalize


def softplus(x):
    return torch.nn.functional.softplus(x, threshold=50)


def same_item(count, ids, device):
    ids = torch.arange(count, device=device) if ids is None else ids
    return ids[:, None] == ids


def cosines(a, b):
    return normalize(a) @ normalize(b).T


def two_views(a, b, temperature, ids):
    z = torch.cat([a, b])
    logits = cosines(z, z) / temperature
    masked = same_item(len(a), ids, a.device).repeat(2, 2)
    return logits.diagonal(len(a)).repeat(2), logits.masked_fill(masked, -1e30), masked


def extra(rows, negatives, temperature):
    return (normalize(rows)[:, None] * normalize(negatives, dim=-1)).sum(2) / temperature


def nt_xent(a, b, temperature=0.1, ids=None, negatives=None):
    positive, false, _ = two_views(a, b, temperature, ids)
    if negatives is not None:
        more = torch.cat([extra(view, negatives, temperature) for view in (a, b)])
        false = torch.cat([false, more], 1)
    return (torch.logaddexp(positive, false.logsumexp(1)) - positive).mean()


def debiased(a, b, temperature=0.5, class_prior=0.1, ids=None):
    positive, negatives, masked = two_views(a, b, temperature, ids)
    top = torch.maximum(positive, negatives.amax(1)).detach()
    pos, neg, n = (positive - top).exp(), (negatives - top[:, None]).exp().sum(1), (~masked).sum(1)
    corrected = (neg - n * pos * class_prior) / (1 - class_prior)
    kept = torch.maximum(corrected, n * torch.exp(-1 / temperature - top))
    return (torch.log(pos + kept) + top - positive).mean()


def supcon(z, labels, temperature=0.1, ids=None):
    logits = cosines(z, z) / temperature
    positives = (labels[:, None] == labels) & ~same_item(len(z), None, z.device)
    masked = same_item(len(z), ids, z.device) & ~positives
    log_shares = logits.masked_fill(masked, -1e30).log_softmax(1)
    anchors = positives.any(1)
    each = -(log_shares * positives).sum(1)[anchors] / positives.sum(1)[anchors]
    return each.sum() / anchors.sum().clamp(min=1)


def info_nce(a, b, temperature=0.1, ids=None, negatives=None):
    logits = cosines(a, b) / temperature
    if ids is not None:
        copies = same_item(len(a), ids, a.device).fill_diagonal_(False)
        logits = logits.masked_fill(copies, -1e30)
    rows = logits if negatives is None else torch.cat([logits, extra(a, negatives, temperature)], 1)
    return -(logits.log_softmax(0).diagonal().mean() + rows.log_softmax(1).diagonal().mean()) / 2


def false_sum(values, ids):
    false = ~same_item(len(values), ids, values.device)
    return torch.where(false, values, 0).sum(), false.sum().clamp(min=1)


def sigmoid(a, b, temperature=0.1, bias=-10.0, ids=None):
    logits = cosines(a, b) / temperature + bias
    return (softplus(-logits.diagonal()).sum() + false_sum(softplus(logits), ids)[0]) / len(a)


def logistic(a, b, ids=None):
    scores = a @ b.T
    return (softplus(-scores.diagonal()).mean() + torch.div(*false_sum(softplus(scores), ids))) / 2


def direct(a, b, ids=None):
    scores = a @ b.T
    return ((1 / scores.diagonal()).log1p().mean() + torch.div(*false_sum(scores.log1p(), ids))) / 2


def spectral(a, b, ids=None):
    scores = a @ b.T
    return torch.div(*false_sum(scores.square(), ids)) - 2 * scores.diagonal().mean()


def byol(prediction, target):
    return (2 - 2 * (normalize(prediction) * normalize(target.detach())).sum(1)).mean()
