"""The default embedding: the contrastive encoder blended with a second member, over neighbours."""

import time
from dataclasses import dataclass, replace

import numpy as np

from twoview.aliases import Rows
from twoview.data.items import pick
from twoview.encoders.hub import UnavailableError
from twoview.evaluation.comparison import CONTRASTIVE
from twoview.kinds.abilities import Summarises
from twoview.kinds.base import Prepared
from twoview.kinds.frozen import HasFrozen
from twoview.messages import working
from twoview.options import Options
from twoview.representations.base import Representation
from twoview.representations.blend import Blend, fit_blend, reduced
from twoview.representations.contrastive import EMBEDDING, Output
from twoview.representations.fixed import Cached, Projection, SimpleFeatures
from twoview.representations.neighbours import Neighbours, leading_axes
from twoview.representations.pretrained import (
    USUAL_SECONDS,
    Pretrained,
    pretrained_in,
    speed,
)
from twoview.training.job import Job
from twoview.training.processes import agreed

PRETRAINED = "pretrained encoder"
MOST_POOLED = 20_000  # Items that labels are chosen among and spread over
MOST_NEIGHBOURS = 10_000, 4000  # In the pool that vectors are smoothed over; with simple features
FEWEST_POOLED = 32
WORTH_STORING = 200_000  # As a representation's cost
TRAINING_SHARE = 0.3  # Of `max_time`, at least


def pool_size(representation: Representation) -> int:
    """How many items can be embedded in minutes."""
    costly = pretrained_in(representation)
    seconds = costly.seconds if costly else representation.cost / 5e8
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
    members = [reduced(own, given, rows, dim)]
    if contrastive.cost >= WORTH_STORING:
        members = [Cached(CONTRASTIVE, kind, members[0])]
    if isinstance(kind, Summarises):
        simple = SimpleFeatures(
            kind.simple_name, kind, kind.simple(given.values, rows[:1]).shape[1]
        )
        members.append(reduced(simple, given, rows, dim))
    return members


def blend_of(members: list[Representation], given: Prepared, rows: Rows) -> Blend:
    kind = given.kind
    usual = kind.contrastive_weight if isinstance(kind, Summarises | HasFrozen) else 1.0
    # Pairs keep only what both views know, which looks well clustered even where it has merged
    # two classes. So the clusters say nothing of its weight.
    paired = any(isinstance(one, Output) and one.towers.paired for one in members[0].walk())
    return fit_blend(members, given, rows, None if paired else usual)


@dataclass
class Default:
    """The making of a run's default embedding, from before training until after it."""

    wanted: bool
    pretrained: Pretrained | None = None
    offline: str | None = None  # Why there is no pretrained member, though the kind has one
    deadline: float | None = None  # For its pass, by `time.perf_counter`
    pool: Rows | None = None  # The items that the embedding was fitted on

    @classmethod
    def of(cls, job: Job, options: Options, began: float) -> "Default":
        """Someone who names a method gets that method and nothing else."""
        named = (options.encoder, options.objective, options.views, options.preset or "auto")
        kind, data = job.source.kinds[0], job.source.data
        wanted = job.plan.rule == "augment" and all(value == "auto" for value in named)
        if not wanted or not isinstance(kind, HasFrozen) or not (form := kind.frozen):
            return cls(wanted)
        seconds, asked = (
            options.max_time / 2 if options.max_time else USUAL_SECONDS,
            time.perf_counter(),
        )

        def fetched() -> Pretrained | str:
            try:
                return Pretrained(
                    PRETRAINED, kind, *form.fit(kind, data.items, seconds * speed(job.device))
                )
            except UnavailableError as error:
                return str(error)

        if isinstance(found := agreed(fetched), str):
            return cls(wanted, offline=found)
        found.network.to(job.device)
        if not options.max_time:
            return cls(wanted, found)
        # Neighbours, the verdict and the report follow the pass. A download does not count.
        after = 1 + 4 * (data.labels is not None) + options.report * (1 + 3 * bool(options.run_dir))
        end = max(0.92 * options.max_time - after, 0.5 * options.max_time)
        return cls(wanted, found, deadline=began + time.perf_counter() - asked + end)

    def training_seconds(self, max_time: float, count: int) -> float:
        """What a pass over all the items would leave, or else training's least share."""
        if not self.pretrained or not self.deadline:
            return max_time
        left = self.deadline - time.perf_counter()
        pass_seconds = min(count, MOST_NEIGHBOURS[0]) * self.pretrained.seconds
        return max(0.75 * (left - pass_seconds), TRAINING_SHARE * left, 0.05 * max_time)

    def embedding(
        self, contrastive: Representation, given: Prepared, dim: int | None
    ) -> Representation | None:
        """None where there is no second member."""
        kind = given.kind
        if self.pretrained:
            cached = Cached(PRETRAINED, kind, self.pretrained)
            most = min(len(given.items) if self.deadline else pool_size(cached), MOST_NEIGHBOURS[0])
            rows = agreed(lambda: _pass(cached, given, most, self.deadline))
            members = [*members_of(contrastive, given, rows, dim), cached]
        elif self.wanted and isinstance(kind, Summarises):
            rows = pick(len(given.items), MOST_NEIGHBOURS[1])
            members = members_of(contrastive, given, rows, dim)
        else:
            return None
        blend, self.pool = blend_of(members, given, rows), rows
        distinct = rows[np.sort(np.unique(given.fingerprints[rows], return_index=True)[1])]
        found = Neighbours.fit(EMBEDDING, blend, pool := blend.dense(given, distinct))
        if not dim:
            return found
        centre = (vectors := found.of_vectors(pool)).mean(0)
        return Projection(EMBEDDING, kind, found, leading_axes(vectors - centre, dim), centre)


def blend_in(representation: Representation) -> Blend | None:
    return next((one for one in representation.walk() if isinstance(one, Blend)), None)
