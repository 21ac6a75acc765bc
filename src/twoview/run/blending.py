"""The default embedding: the contrastive encoder blended with a second member, over neighbours."""

import time
from dataclasses import replace

import numpy as np

from twoview.aliases import Rows
from twoview.data.items import pick
from twoview.encoders.hub import UnavailableError
from twoview.evaluation.comparison import CONTRASTIVE
from twoview.kinds.abilities import HasChannels, HasColumns, Summarises
from twoview.kinds.base import Prepared
from twoview.kinds.frozen import HasFrozen
from twoview.messages import working
from twoview.options import Options
from twoview.representations.base import Representation
from twoview.representations.blend import MEMBER_DIMENSIONS, Blend, fit_blend, reduced
from twoview.representations.contrastive import EMBEDDING
from twoview.representations.fixed import Cached, Projection, SimpleFeatures
from twoview.representations.neighbours import Neighbours, leading_axes
from twoview.representations.pretrained import (
    OPERATIONS_A_SECOND,
    USUAL_SECONDS,
    Pretrained,
    pretrained_in,
)
from twoview.training.job import Job
from twoview.training.processes import agreed

PRETRAINED = "pretrained encoder"
MOST_POOLED = 20_000  # Items that labels are chosen among and spread over
MOST_NEIGHBOURS = 10_000, 4000  # In the pool that vectors are smoothed over; with simple features
FEWEST_POOLED = 32
# The contrastive member's usual weight, over that of a pretrained encoder, columns or statistics.
USUAL_RATIOS = 0.52, 1.0, 2.0
TRAINING_SHARE, PASS_SHARE = 0.3, 0.85  # Of `max_time`: training's, and where the pass must end


def is_default(job: Job, options: Options) -> bool:
    """Someone who names a method gets that method and nothing else."""
    named = (options.encoder, options.objective, options.views, options.preset or "auto")
    return job.plan.rule == "augment" and all(value == "auto" for value in named)


def fetch_pretrained(job: Job, options: Options) -> Pretrained | str | None:
    """The frozen member, or why it cannot be had. None for data that has none."""
    kind, items = job.source.kinds[0], job.source.data.items
    if not is_default(job, options) or not isinstance(kind, HasFrozen) or not (form := kind.frozen):
        return None
    seconds = options.max_time / 2 if options.max_time else USUAL_SECONDS

    def fetched() -> Pretrained | str:
        speed = OPERATIONS_A_SECOND * (1 if job.device.type == "cpu" else 30)
        try:
            return Pretrained(PRETRAINED, kind, *form.fit(kind, items, seconds * speed))
        except UnavailableError as error:
            return str(error)

    found = agreed(fetched)
    if isinstance(found, Pretrained):
        found.network.to(job.device)
    return found


def pool_size(representation: Representation) -> int:
    """How many items can be embedded in minutes."""
    costly = pretrained_in(representation)
    seconds = costly.seconds if costly else representation.cost / 2e9
    return int(np.clip(USUAL_SECONDS / (seconds + 1e-9), 200, MOST_POOLED))


def _pass(member: Representation, given: Prepared, most: int, deadline: float | None) -> Rows:
    """Embeds a random sample, or as much of it as the time allows, and gives its rows."""
    rows = np.random.default_rng(0).permutation(len(given.items))[:most]
    done, size = 0, FEWEST_POOLED if deadline else len(rows)
    with working("Embedding", len(rows)):
        while done < len(rows) and size > 0:
            began = time.perf_counter()
            done += len(member.dense(given, rows[done : done + size]))
            if deadline:  # Half of what would fit, since the machine may slow down
                now = time.perf_counter()
                size = min(int(size * (deadline - now) / (now - began + 1e-6) / 2), 512)
                size *= size >= 8
    return np.sort(rows[:done])


def members_of(
    contrastive: Representation, given: Prepared, rows: Rows, dim: int | None = None
) -> list[Representation]:
    """The contrastive member, and the simple features if the kind's suit a blend."""
    kind, own = given.kind, replace(contrastive, name=CONTRASTIVE)
    members = [reduced(own, given, rows, max(MEMBER_DIMENSIONS, dim or 0))]
    if isinstance(kind, Summarises):
        simple = SimpleFeatures(
            kind.simple_name, kind, kind.simple(given.values, rows[:1]).shape[1]
        )
        members.append(reduced(simple, given, rows, 2 * MEMBER_DIMENSIONS))
    return members


def blend_of(members: list[Representation], given: Prepared, rows: Rows) -> Blend:
    usual = USUAL_RATIOS[
        2 if isinstance(given.kind, HasChannels) else int(isinstance(given.kind, HasColumns))
    ]
    return fit_blend(members, given, rows, usual)


def default_embedding(
    contrastive: Representation,
    pretrained: Pretrained | None,
    job: Job,
    dim: int | None,
    deadline: float | None,
) -> tuple[Representation, Rows] | None:
    """With the rows of the pool that it was fitted on. None where there is no second member."""
    given, kind = job.source.side(0), job.source.kinds[0]
    if pretrained:
        cached = Cached(PRETRAINED, kind, pretrained)
        most = len(given.items) if deadline else pool_size(pretrained)
        rows = agreed(lambda: _pass(cached, given, min(most, MOST_NEIGHBOURS[0]), deadline))
        [own] = members_of(contrastive, given, rows, dim)
        members: list[Representation] = [Cached(CONTRASTIVE, kind, own), cached]
    elif isinstance(kind, Summarises):
        rows = pick(len(given.items), MOST_NEIGHBOURS[1])
        members = members_of(contrastive, given, rows, dim)
    else:
        return None
    blend = blend_of(members, given, rows)
    pool = blend.dense(
        given, rows[np.sort(np.unique(given.fingerprints[rows], return_index=True)[1])]
    )
    found: Representation = Neighbours.fit(blend, pool)
    if dim:
        vectors = found.dense(given, rows)
        centre = vectors.mean(0)
        found = Projection(EMBEDDING, kind, found, leading_axes(vectors - centre, dim), centre)
    found.name = EMBEDDING
    return found, rows


def blend_in(representation: Representation) -> Blend | None:
    return next((one for one in representation.walk() if isinstance(one, Blend)), None)
