"""A run to its folder and back."""

from contextlib import suppress
from pathlib import Path

import numpy as np
import safetensors
from safetensors.numpy import save_file

from twoview.aliases import Array
from twoview.data.kept_labels import KeptLabels
from twoview.data.writing import replacing
from twoview.errors import InputError
from twoview.hardware import pick_device
from twoview.report.evidence import Evidence
from twoview.representations import FORMS
from twoview.representations.archive import Reader, Writer
from twoview.representations.fixed import Cached
from twoview.run import folder as run_folder
from twoview.run import schema
from twoview.run.keeping import Basis
from twoview.run.run import Run
from twoview.training.network import Modules
from twoview.training.processes import agreed

# What commands have embedded since the last save. If it is lost, they embed those items again.
VECTORS = "seen.safetensors"


def _caches(run: Run) -> list[Cached]:
    made = [*run.baselines, *([run.default] if run.default else [])]
    return [one for each in made for one in each.walk() if isinstance(one, Cached)]


def _recall_vectors(run: Run, folder: Path) -> None:
    with (
        suppress(OSError, ValueError, safetensors.SafetensorError),
        safetensors.safe_open(folder / VECTORS, "np") as file,
    ):
        for at, cache in enumerate(
            _caches(run) if file.metadata() == {"run": run.revision} else []
        ):
            cache.add(file.get_tensor(f"hashes{at}"), file.get_tensor(f"vectors{at}"))
            cache.known = cache.hashes


def keep_vectors(run: Run, folder: Path) -> None:
    """Add the run's new vectors to the folder that it was opened from, if that can be written."""
    if all(cache.hashes is cache.known for cache in _caches(run)):
        return
    arrays: dict[str, Array] = {}
    for at, cache in enumerate(_caches(run)):
        hashes, stored = cache.contents()
        new = ~np.isin(hashes, cache.saved)
        arrays[f"hashes{at}"], arrays[f"vectors{at}"] = hashes[new], stored[new]
    with suppress(OSError, InputError, safetensors.SafetensorError), run_folder.writing(folder):
        if run.revision == run_folder.revision(folder):
            with replacing(folder / VECTORS) as partial:
                save_file(arrays, partial, {"run": str(run.revision)})


def write(run: Run, folder: Path, keep_checkpoint: bool) -> None:
    """The caller is `writing` the folder. An old report never stands beside a new run."""
    if run.classifier and not (run.kept.stored and run.kept.stored.path.parent == folder.resolve()):
        KeptLabels().merged(folder).without_given().merged(folder)  # They were another run's
    run.kept = run.kept.merged(folder)
    archive, classifier = Writer(), run.classifier
    document = run.setup.entry() | {
        "columns": run.roles,
        "embedding": run.embedding,
        "models": [schema.model_entry(model, archive) for model in run.models],
        "baselines": [*map(archive.representation, run.baselines)],
        "default": run.default and archive.representation(run.default),
        "classifier": classifier and schema.classifier_entry(classifier, archive),
        "representations": archive.representations,
        "trained_on": schema.record_entry(run.record, archive),
        "labels": run.labels,
        "basis": {"digest": run.basis.digest, "others": run.basis.others},
        "verdict": schema.verdict_entry(run.verdict),
        "history": run.history,
    }
    if run.revision is None or run.revision != run_folder.revision(folder):
        run_folder.save_report(folder, None)
    run.revision = run_folder.save(folder, run_folder.RUN, document, archive.tensors)
    (folder / VECTORS).unlink(missing_ok=True)
    for cache in _caches(run):
        cache.saved = cache.known = cache.hashes
    if not keep_checkpoint:
        run_folder.discard(folder, run_folder.CHECKPOINT)
    if isinstance(run.report, Evidence):
        from twoview.report.page import render

        run.report = render(run.report)
    run_folder.save_report(folder, run.report)


def save(run: Run, folder: Path, overwrite: bool = False, update: bool = False) -> None:
    """With `update`, this run's own earlier save may be replaced, if nobody has changed it."""

    def work() -> None:
        with run_folder.writing(folder):
            own = run.revision is not None and run.revision == run_folder.revision(folder)
            if not (overwrite or (update and own)):
                run_folder.require_empty(folder)
            write(run, folder, keep_checkpoint=own)

    agreed(work)


def open_run(folder: Path, modules: Modules | None = None, device: str = "auto") -> Run:
    modules = modules or Modules()
    document, tensors = schema.read(folder, run_folder.RUN, modules.objective)
    with schema.understanding(folder):
        setup, saved = schema.Setup.of(document), document["classifier"]
        archive = Reader(tensors, setup.kinds, modules)
        archive.models += [schema.model_from(m, setup.plan, archive) for m in document["models"]]
        for entry in document["representations"]:
            archive.representations.append(FORMS[entry["type"]].load(entry, archive))
        run = Run(
            setup,
            document["columns"],
            archive.models,
            [archive.representations[at] for at in document["baselines"]],
            schema.record_from(document["trained_on"], archive),
            document["history"],
            None if document["default"] is None else archive.representations[document["default"]],
            document["embedding"],
            schema.verdict_from(document["verdict"]),
            saved and schema.classifier_from(saved, archive),
            [(name, label) for name, label in document["labels"]],
            run_folder.load_report(folder),
            revision=document["tensors"],
        )
        basis = document.get("basis") or {
            "digest": "",
            "others": saved["label_count"] if saved else 0,
        }
        run.basis, run.kept = Basis(basis["digest"], basis["others"]), KeptLabels().merged(folder)
    _recall_vectors(run, folder)
    networks = [model.network for model in run.models]
    for module in (*networks, *(m for r in archive.representations for m in r.modules())):
        module.to(pick_device(device))
    return run
