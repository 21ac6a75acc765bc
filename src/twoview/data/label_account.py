"""Telling the user what was read as labels, and which classes look like mistakes."""

import re
import warnings
from collections import defaultdict
from itertools import combinations

import numpy as np

from twoview.data.label_values import FEW_CLASSES
from twoview.data.labels import Class, Labels, class_key
from twoview.errors import InputError, some

MOST_SHOWN = 30


def _counts(labels: Labels) -> dict[str, int]:
    """The commonest class first."""
    codes, counts = np.unique(labels.values[labels.known].astype(int), return_counts=True)
    names = labels.classes or []
    return {str(names[codes[at]]): int(counts[at]) for at in np.argsort(-counts, kind="stable")}


def guess(labels: Labels) -> str:
    """Whole numbers could be either codes or measurements."""
    if labels.classes is None:
        whole = labels.guessed and not (labels.values[labels.known] % 1).any()
        return "The labels were taken as numbers; if they are codes, set target to classes." * whole
    many = labels.guessed and len(labels.classes) > FEW_CLASSES / 2
    return (
        "The labels were taken as classes; if they are measurements, set target to numbers." * many
    )


def account(labels: Labels) -> str:
    values = labels.values[labels.known]
    if labels.classes is None:
        what = f"numbers from {values.min():g} to {values.max():g}"
    else:
        counts = _counts(labels)
        shown = [f"{name[:40]!r} {count:,}" for name, count in [*counts.items()][:MOST_SHOWN]]
        rest = [*counts.values()][MOST_SHOWN:]
        more = [f"and {len(rest):,} more with {rest[-1]:,} to {rest[0]:,}"] if rest else []
        what = f"{len(counts):,} class{'es' * (len(counts) > 1)}: {', '.join(shown + more)}"
    gaps = f" {some(labels.gaps)} means unlabelled." if labels.gaps else ""
    share = f"{len(values):,} of {len(labels.values):,} items have labels"
    return f"{share}, {what}.{gaps} {guess(labels)}".strip()


def near_matches(counts: dict[str, int]) -> list[tuple[str, str]]:
    """Names that differ in a separator or a plural; or in one letter, if one of them is rare."""
    keys = {name: re.sub(r"[\s_.]|(?<=\w)-(?=\w)", "", class_key(name)) for name in counts}
    alike = defaultdict[str, list[str]](list)
    for name, key in keys.items():
        if re.search(r"[^\W\d]{2}", key) and len(key) < 100:
            for shorter in {key, *(key[:at] + key[at + 1 :] for at in range(len(key)))}:
                alike[shorter].append(name)

    def is_near(common: str, rare: str) -> bool:
        short, long = sorted((keys[common], keys[rare]), key=len)
        if long in (short, short + "s"):
            return True
        if re.findall(r"[\d+#-]+", short) != re.findall(r"[\d+#-]+", long):
            return False
        # Short words differ in a letter by chance, and "type a" is no slip for "type b".
        slip = sorted(short) == sorted(long) or (
            len(long) > 3 and (len(short) < len(long) or short[-1] == long[-1])
        )
        return slip and 2 * counts[rare] <= counts[common]

    pairs = {pair for names in alike.values() for pair in combinations(names[:20], 2)}
    return sorted(pair for pair in pairs if is_near(*pair))


def note_near_matches(labels: Labels) -> None:
    if labels.classes and len(labels.classes) <= 1000 and (pairs := near_matches(_counts(labels))):
        named = "; ".join(f"{first!r} and {second!r}" for first, second in pairs[:10])
        warnings.warn(
            f"These classes nearly match, and count as different ones: {named}.", stacklevel=2
        )


def note_new_classes(labels: Labels, known: list[Class] | None, of_test: bool) -> None:
    if not labels.classes or not known:
        return
    keys, counts = {class_key(str(name)) for name in known}, _counts(labels)
    if not (new := [name for name in counts if class_key(name) not in keys]):
        return
    if of_test and len(new) == len(counts):
        raise InputError(
            f"The test data has the classes {some(new)}, but the labels that are learned from "
            f"have {some(known)}: spell them alike."
        )
    count = sum(counts[name] for name in new)
    named = f"the classes {some(new, 10)} ({count:,} items)"
    wrong = f"No label to learn from has {named}, which count as wrong."
    warnings.warn(wrong if of_test else f"The run has not met {named}.", stacklevel=2)
