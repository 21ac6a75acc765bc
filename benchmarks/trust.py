"""Can the predictions be acted on? python benchmarks/trust.py DATA [set ...]

Each set gets the journey's labels and 30 check labels. The peers get twoview's frozen member.
"""

import copy
import io
import string
import sys
import warnings
from contextlib import redirect_stdout

import numpy as np
from common import fit, show
from journey import SETS, labelled_in_rounds, pools, taken
from PIL import Image
from sklearn.calibration import CalibratedClassifierCV
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import normalized_mutual_info_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import normalize

import twoview
from twoview.representations.base import embed
from twoview.run.blending import blend_in

CHECKS, REPEATS, PLANTED = 30, 100, 100
warnings.filterwarnings(
    "ignore", "These classes nearly match|The run has not met|The number of|The least populated"
)


def frozen(model, pool, *others):
    """For activity, which no pretrained encoder takes, the contrastive member."""
    members = blend_in(model._run.representation()).members
    member = members[0 if model._run.kinds[0].name == "signal" else 1]
    found = [embed(member, twoview.read(items).items) for items in (pool, *others)]
    return [normalize(vectors - found[0].mean(0)) for vectors in found]


def checked(model, pool, labels, y, seed=0):
    """A copy of the model with a kept predictor, and the labels that it had."""
    model, y = copy.deepcopy(model).set_params(random_state=seed), y.copy()
    drawn = np.array(model.suggest(pool, CHECKS, y=y, check=True)["id"], int)
    y[drawn] = labels[drawn]
    model.predict(pool, y, keep=True)
    return model, np.flatnonzero(y != None)  # noqa: E711


def calibration_error(confidence, right):
    bins = np.minimum(10 * confidence, 9).astype(int)
    return 100 * np.abs(np.bincount(bins, confidence - right)).sum() / len(right)


def calibration(name, model, pool, labels, test, truth, y):
    """On the journey's three draws of nine tenths of the pool, and on the whole of it."""
    rng, found = np.random.default_rng(0), []
    for _ in range(3):
        rows = np.sort(rng.permutation(len(pool))[: len(pool) * 9 // 10])
        some, own = taken(pool, rows), labels[rows]
        found.append(
            calibrated(model, some, own, test, truth, labelled_in_rounds(model, some, own))
        )
    means = {key: np.mean([one[key] for one in found]) for key in found[0]}
    show(f"{name}, calibration", **means, worst=max(one["error"] for one in found))
    show(f"{name}, with the whole pool", **calibrated(model, pool, labels, test, truth, y))


def calibrated(model, pool, labels, test, truth, y):
    ours, rows = checked(model, pool, labels, y)
    found, (known, new) = ours.predict_with_confidence(test), frozen(model, pool, test)
    right, errors = found.labels == truth, {}
    for method in ("sigmoid", "temperature"):
        probe, folds = LogisticRegression(C=10), StratifiedKFold(5, shuffle=True, random_state=0)
        splits = [*folds.split(rows, labels[rows])]
        # It refuses a fold that lacks a class, so a class's only label is learned in every fold.
        alone = np.flatnonzero((labels[rows, None] == labels[rows]).sum(1) == 1)
        splits = [(np.union1d(train, alone), test) for train, test in splits]
        peer = CalibratedClassifierCV(probe, method=method, ensemble=False, cv=splits)
        chances = peer.fit(known[rows], labels[rows]).predict_proba(new)
        errors[method] = calibration_error(
            chances.max(1), peer.classes_[chances.argmax(1)] == truth
        )
    return dict(
        error=calibration_error(found.confidence, right),
        **errors,
        accuracy=100 * right.mean(),
        unsure_of_right=100 * found.unsure[right].mean(),
        unsure_of_wrong=100 * found.unsure[~right].mean(),
    )


def coverage(name, model, pool, labels, test, truth, y):
    covered = 0
    for seed in range(REPEATS):
        ours = checked(model, pool, labels, y, seed)[0]
        covered += ours.accuracy_.low <= ours.score(test, truth) <= ours.accuracy_.high
    show(f"{name}, interval", covers=covered, of=REPEATS)


def unseen(name, _, pool, labels, test, truth, y):
    for first in range(4):
        without_classes(f"{name}, without classes {first}::4", first, pool, labels, test, truth)


def without_classes(name, first, pool, labels, test, truth):
    """The peers' thresholds are set on the test items, to mark as many right ones as twoview."""
    rows = np.flatnonzero(~np.isin(labels, np.unique(labels)[first::4]))
    pool, labels = taken(pool, rows), labels[rows]
    model = fit(pool)
    ours, rows = checked(model, pool, labels, labelled_in_rounds(model, pool, labels))
    found, strange = ours.predict_with_confidence(test), ~np.isin(truth, labels)
    alarms, (known, new) = found.unsure[found.labels == truth].mean(), frozen(ours, pool, test)
    probe = LogisticRegression(C=10).fit(known[rows], labels[rows])
    risks = {
        "largest_probability": -probe.predict_proba(new).max(1),
        "nearest_neighbours": NearestNeighbors(n_neighbors=3).fit(known).kneighbors(new)[0].mean(1),
    }
    right = probe.predict(new) == truth
    peers = {
        n: 100 * np.mean(r[strange] > np.quantile(r[right], 1 - alarms)) for n, r in risks.items()
    }
    show(name, marked=100 * found.unsure[strange].mean(), of_right=100 * alarms, **peers)


def topics(name, model, pool, labels, *_):
    count = len({*labels})
    peer = KMeans(count, n_init=10, random_state=0).fit_predict(frozen(model, pool)[0])
    ours = model.explore(pool, topics=count)["topic"]
    scores = [100 * normalized_mutual_info_score(labels, found) for found in (ours, peer)]
    show(
        f"{name}, topics",
        nmi=scores[0],
        k_means=scores[1],
        true=count,
        proposed=len(model.explore(pool).topics),
    )


def flipped(name, model, pool, labels, *_):
    from cleanlab.filter import find_label_issues

    (classes, codes), [known], found = (
        np.unique(labels, return_inverse=True),
        frozen(model, pool),
        [],
    )
    for rng in map(np.random.default_rng, range(5)):
        rows = np.concatenate([rng.permutation(np.flatnonzero(labels == c))[:10] for c in classes])
        wrong, y = rng.permutation(len(rows)) < len(rows) // 10, np.full(len(pool), None)
        given = (codes[rows] + wrong * rng.integers(1, len(classes), len(rows))) % len(classes)
        y[rows] = classes[given]
        chances = cross_val_predict(
            LogisticRegression(C=10), known[rows], given, method="predict_proba"
        )
        both = (
            np.array(model.explore(pool, y, 2)["suspect_label"])[rows],
            find_label_issues(given, chances, n_jobs=1),
        )
        found.append(
            [x for marked in both for x in (100 * marked[wrong].mean(), marked.sum() / wrong.sum())]
        )
    names = "found", "suspects_each", "cleanlab", "its_suspects_each"
    show(f"{name}, flipped", **dict(zip(names, np.mean(found, 0), strict=True)))


def retyped(text, rng):
    bare = text.translate(str.maketrans("", "", string.punctuation))
    return [bare.lower(), text.upper() + "!", bare.title() + "..."][rng.integers(3)]


def resaved(picture, rng):
    side = round(picture.width * rng.choice([0.75, 0.9, 1.5, 2]))
    picture.resize((side, side)).save(
        file := io.BytesIO(), "JPEG", quality=int(rng.integers(50, 90))
    )
    return Image.open(file).copy()


def duplicates(name, model, pool, *_):
    from cleanlab import Datalab

    if name in ("activity", "spoken_digits"):
        return
    rng, change = np.random.default_rng(0), retyped
    if name in ("cifar10", "eurosat"):
        pool = [Image.open(x).copy() if isinstance(x, str) else Image.fromarray(x) for x in pool]
        change = resaved
    originals = rng.permutation(len(pool))[:PLANTED]
    items = [*pool, *(change(pool[row], rng) for row in originals)]
    firsts = np.array(
        [
            row if of is None else int(of)
            for row, of in enumerate(model.explore(items, topics=2)["duplicate_of"])
        ]
    )
    lab = Datalab({"item": range(len(items))}, verbosity=0)
    with redirect_stdout(io.StringIO()):
        lab.find_issues(features=frozen(model, items)[0], issue_types={"near_duplicate": {}})
    sets = lab.get_issues("near_duplicate").near_duplicate_sets
    show(
        f"{name}, {PLANTED} duplicates",
        found=int((firsts[len(pool) :] == firsts[originals]).sum()),
        others=int((firsts != np.arange(len(items)))[: len(pool)].sum()),
        cleanlab=sum(row in sets[at] for at, row in enumerate(originals, len(pool))),
        its_others=sum(min(sets[row], default=row) < row for row in range(len(pool))),
    )


def measure(name, checks=(calibration, coverage, unseen, topics, flipped, duplicates)):
    pool, labels, test, truth = pools(name)
    model = fit(pool)
    model.transform(test)  # Copies find these vectors stored
    y = labelled_in_rounds(model, pool, labels)
    for check in checks:
        check(name, model, pool, labels, test, truth, y)


if __name__ == "__main__":
    for name in sys.argv[2:] or SETS:
        measure(name)
