"""Run format 2, as `docs/runs.md` states it: a run's parts to JSON entries and back.

The keys are spelled out here, so renaming anything in the code cannot change the format.
"""

import math
from collections.abc import Container, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from pathlib import Path

from twoview.aliases import Json
from twoview.encoders.base import Weights
from twoview.errors import InputError
from twoview.evaluation.probes import Probe, Scaling
from twoview.evaluation.scoring import TrainingRecord
from twoview.evaluation.verdict import Verdict
from twoview.kinds import KINDS
from twoview.kinds.base import AnyKind
from twoview.labelling.accuracy import Accuracy, ClassFigures, Confusion
from twoview.labelling.classifier import Classifier
from twoview.labelling.doubt import Doubt
from twoview.labelling.spreading import Spread
from twoview.labelling.strangeness import Strangeness
from twoview.multiview.critic import Critic
from twoview.multiview.statistics import Estimate
from twoview.objectives import saved_as
from twoview.plan import Plan
from twoview.representations import FORMS
from twoview.representations.archive import Reader, Writer
from twoview.representations.contrastive import Towers
from twoview.run import folder as run_folder
from twoview.run import format_1
from twoview.training.network import Network, make_encoders

_PLAN = (
    *("objective", "rule", "items", "seed", "shared", "steps", "batch_size", "chunk_size"),
    *("temperatures", "head", "head_hidden", "head_width", "critic", "class_prior"),
    *("target_momentum", "optimiser", "learning_rate", "capped", "weight_decay", "schedule"),
    *("warmup", "stop_early", "precision", "held_out"),
)
_VERDICT = (
    *("status", "headline", "advice", "health", "details", "metric", "scores", "audit", "labels"),
    *("label_notes", "diagnostics"),
)
_ACCURACY = ("value", "low", "high", "count", "classes", "confusions")
_STRANGENESS = ("centre", "items", "reaches", "means", "usual", "scales"), ("length",)
_DOUBT = ("unreached", "entropies", "risks"), ("entropy_scale", "threshold")
_RECORD_ARRAYS = ("order", "names", "together", "seen", "hashes", "pmi")
_SPREAD = ("axes", "keys", "values", "votes", "shares", "classes"), ("length",)
_RECORD_VALUES = ("grouped", "label_count", "complete")


def _entry(given: object, keys: tuple[str, ...]) -> Json:
    return {key: getattr(given, key) for key in keys}


@contextmanager
def understanding(folder: Path) -> Iterator[None]:
    """Any failure to make sense of a document means that it is damaged."""
    try:
        yield
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, IndexError, AttributeError, RuntimeError) as error:
        cause = f"{type(error).__name__}: {' '.join(str(error).split())[:200]}"
        raise run_folder.damaged(folder, cause) from None


def _require(folder: Path, what: str, name: str, known: Container[str], table: str) -> None:
    if name not in known:
        raise InputError(
            f"The run in {folder} needs the {what} {name!r}, which is not registered: "
            f"add it to twoview.{what}s.{table} in Python before you open the run."
        )


def read(folder: Path, what: str, objective: object) -> tuple[Json, Weights]:
    """A run or a checkpoint, in the current format."""
    document, tensors = run_folder.load(folder, what)
    with understanding(folder):
        if document["format"] == 1:
            document = format_1.migrated(document, tensors)
        if saved_as(name := document["plan"]["objective"], objective) is None:
            raise InputError(
                f"The run in {folder} needs the objective {name!r}, which is not registered: "
                "open it in Python, with twoview.load(run, objective=its_class)."
            )
        for view in document["views"]:
            _require(folder, "kind", view["type"], KINDS, "KINDS")
        for entry in document.get("representations", ()):
            _require(folder, "representation", entry["type"], FORMS, "FORMS")
    return document, tensors


@dataclass(frozen=True)
class Setup:
    """What is fixed before training, and so heads both a checkpoint and a run."""

    options: Json
    digests: dict[str, str]  # Of the training data, so that a resume can tell if it changed
    plan: Plan
    kinds: list[AnyKind]

    def entry(self) -> Json:
        names = {kind: name for name, kind in KINDS.items()}
        views = [
            {"type": names[type(kind)]} | _entry(kind, tuple(f.name for f in fields(kind)))
            for kind in self.kinds
        ]
        plan = _entry(self.plan, _PLAN)
        return {"options": self.options, "digests": self.digests, "plan": plan, "views": views}

    @classmethod
    def of(cls, document: Json) -> "Setup":
        views = [dict(view) for view in document["views"]]
        kinds = [KINDS[view.pop("type")](**view) for view in views]
        plan = Plan(**{key: document["plan"][key] for key in _PLAN})
        return cls(dict(document["options"]), dict(document["digests"]), plan, kinds)


def model_entry(model: Towers, archive: Writer) -> Json:
    critic, pca = model.critic, model.pca
    return {
        "weights": archive.weights(model.network),
        "pca": pca and {"axes": archive.array(pca[0]), "centre": archive.array(pca[1])},
        "critic": critic
        and {
            "link": critic.link,
            "landmarks": [archive.array(critic.first), archive.array(critic.second)],
            "power": critic.power,
            "information": critic.information,
        },
    }


def model_from(saved: Json, plan: Plan, archive: Reader) -> Towers:
    kinds, critic, pca = archive.kinds, saved["critic"], saved["pca"]

    def network() -> Network:
        encoders = make_encoders(kinds, plan.shared, archive.modules, False)
        return Network(encoders, plan, len(kinds), archive.modules.objective)

    if critic:
        first, second = map(archive.array, critic["landmarks"])
        information = critic["information"] and Estimate(*critic["information"]).within(0)
        critic = Critic(critic["link"], first, second, critic["power"], information)
    pca = pca and (archive.array(pca["axes"]), archive.array(pca["centre"]))
    return Towers(kinds, archive.module(network, saved["weights"]), critic, pca)


def record_entry(record: TrainingRecord, archive: Writer) -> Json:
    sketches = [*map(archive.array, record.sketches)]
    return _parts_entry(record, _RECORD_ARRAYS, _RECORD_VALUES, archive) | {"sketches": sketches}


def record_from(saved: Json, archive: Reader) -> TrainingRecord:
    values: Json = {key: archive.optional(saved[key]) for key in _RECORD_ARRAYS}
    sketches = [*map(archive.array, saved["sketches"])]
    return TrainingRecord(sketches=sketches, **values | {key: saved[key] for key in _RECORD_VALUES})


def _probe_entry(probe: Probe, archive: Writer) -> Json:
    arrays = {"weights": probe.weights, "offsets": probe.offsets, "columns": probe.classes}
    return {key: archive.array(values) for key, values in arrays.items()}


def _probe_from(saved: Json, archive: Reader) -> Probe:
    weights, offsets = archive.array(saved["weights"]), archive.array(saved["offsets"])
    return Probe(weights, offsets, archive.optional(saved["columns"]))


def _parts_entry(
    given: object, arrays: tuple[str, ...], values: tuple[str, ...], archive: Writer
) -> Json:
    return {key: archive.array(getattr(given, key)) for key in arrays} | _entry(given, values)


def _parts_from(
    saved: Json, arrays: tuple[str, ...], values: tuple[str, ...], archive: Reader
) -> Json:
    return {key: archive.array(saved[key]) for key in arrays} | {key: saved[key] for key in values}


def _doubt_entry(doubt: Doubt, archive: Writer) -> Json:
    return _parts_entry(doubt.strangeness, *_STRANGENESS, archive) | _parts_entry(
        doubt, *_DOUBT, archive
    )


def _doubt_from(saved: Json, archive: Reader) -> Doubt:
    strangeness = Strangeness(**_parts_from(saved, *_STRANGENESS, archive))
    return Doubt(strangeness, **_parts_from(saved, *_DOUBT, archive))


def _accuracy_from(saved: Json) -> Accuracy:
    value, low, high, count, classes, confusions = (saved[key] for key in _ACCURACY)
    return Accuracy(
        value,
        low,
        high,
        count,
        [*map(ClassFigures._make, classes)],
        [*map(Confusion._make, confusions)],
    )


def classifier_entry(classifier: Classifier, archive: Writer) -> Json:
    scaling, probe = classifier.scaling, classifier.probe
    entry = {
        "representation": archive.representation(classifier.representation),
        "centre": archive.array(scaling.centre),
        "length": scaling.length,
        "classes": classifier.classes,
        "label_count": classifier.label_count,
        "power": classifier.power,
        "margin": None if math.isnan(classifier.margin) else classifier.margin,
        "accuracy": classifier.accuracy and _entry(classifier.accuracy, _ACCURACY),
        "doubt": classifier.doubt and _doubt_entry(classifier.doubt, archive),
        "doubted_in": classifier.doubted_in and archive.representation(classifier.doubted_in),
    }
    if isinstance(probe, Probe):
        return entry | _probe_entry(probe, archive) | {"spread": None}
    probes = [_probe_entry(one, archive) for one in probe.probes]
    return entry | {"spread": _parts_entry(probe, *_SPREAD, archive) | {"probes": probes}}


def classifier_from(saved: Json, archive: Reader) -> Classifier:
    probe: Probe | Spread
    if spread := saved["spread"]:
        probes = [_probe_from(one, archive) for one in spread["probes"]]
        probe = Spread(probes=probes, **_parts_from(spread, *_SPREAD, archive))
    else:
        probe = _probe_from(saved, archive)
    scaling = Scaling(archive.optional(saved["centre"]), saved["length"])
    representation = archive.representations[saved["representation"]]
    margin, accuracy, doubt, space = map(saved.get, ("margin", "accuracy", "doubt", "doubted_in"))
    return Classifier(
        representation,
        scaling,
        probe,
        saved["classes"],
        saved["label_count"],
        saved.get("power", 1.0),
        math.nan if margin is None else margin,
        _accuracy_from(accuracy) if accuracy else None,
        _doubt_from(doubt, archive) if doubt else None,
        None if space is None else archive.representations[space],
    )


def verdict_entry(verdict: Verdict) -> Json:
    return _entry(verdict, _VERDICT)


def verdict_from(saved: Json) -> Verdict:
    return Verdict(**{key: saved[key] for key in _VERDICT if key in saved})
