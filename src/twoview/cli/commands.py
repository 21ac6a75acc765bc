"""The commands. Their flags come from the `Options` and `Reading` dataclasses."""

import json as json_text
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import App, Parameter

from twoview import __version__
from twoview.cli import output
from twoview.errors import InputError
from twoview.options import Embedding, Options, Reading

if TYPE_CHECKING:
    from twoview.data.items import Dataset
    from twoview.model.core import Model

app = App(
    name="twoview",
    help="Learn an embedding from unlabelled data, and see whether it helps.",
    version=__version__,
    default_parameter=Parameter(negative=()),
)
How = Annotated[Reading, Parameter(name="*", group="Reading the data")]
Settings = Annotated[Options, Parameter(name="*", group="Options")]
Out = Annotated[Path, Parameter(name=["--output", "-o"])]
Count = Annotated[int, Parameter(name=["-n", "--count"])]
View = Literal[1, 2]
_HOW, _OPTIONS = Reading(), Options()
_TABLES = (".csv", ".parquet")


def _say(line: str) -> None:
    print(line, file=sys.stderr)


def _open(run: Path, device: str) -> "Model":
    from twoview.fitting.fitted import Fitted

    return Fitted.load(run, [None, None], device).model


def _read(model: "Model", data: Any, how: Reading, side: int = 0) -> "Dataset":
    from twoview.data.reading import read_with

    model.refuse_seen_label(how.label)
    return model.shaped(read_with(data, replace(how, usual_id=model.roles.get("id"))), side)


def _destination(path: Path, suffixes: tuple[str, ...], *inputs: Any) -> Path:
    from twoview.data.writing import output_path

    if any(given and Path(given).resolve() == path.resolve() for given in inputs):
        raise InputError(f"{path} is also an input: choose another file to write.")
    return output_path(path, suffixes)


def _write(path: Path, columns: dict[str, Any], what: str) -> None:
    from twoview.data.writing import write_columns

    write_columns(path, columns)
    _say(f"Wrote {len(columns['id']):,} {what} to {path}.")


def _fit(data: "Dataset", options: Options, run: Path) -> None:
    from twoview.fitting import fit as fitting
    from twoview.training.processes import leads

    fitted = fitting.fit(data, replace(options, run_dir=run))
    if leads() and fitted.stopped:
        _say(
            f"Saved the model so far in {run}."
            + " Add --resume to go on." * (not isinstance(fitted.stopped, Exception))
        )
    elif leads() and options.verbose:
        _say(f"Saved {run}" + (f"; open {run / 'report.html'}" if fitted.report else ""))
    if fitted.stopped:
        raise fitted.stopped


@app.command(sort_key=0)
def demo(*, output: Out = Path("demo-run"), overwrite: bool = False) -> None:
    """Learn scikit-learn's digits without labels, and compare with raw pixels."""
    from sklearn.datasets import load_digits

    from twoview.data.reading import dataset

    digits = load_digits()
    _say("Learning 1,797 digits without their labels, which only judge the result.")
    _fit(
        dataset(digits.images, digits.target),
        Options(kind="image", steps=250, overwrite=overwrite),
        output,
    )


@app.command(sort_key=1)
def fit(data: Path, /, *, output: Out, how: How = _HOW, options: Settings = _OPTIONS) -> None:
    """Learn an embedding of a folder, a table or an array, and save the run."""
    from twoview.data.reading import read_with

    _fit(read_with(data, how), options, output)


@app.command(sort_key=2)
def embed(
    run: Path,
    data: Path,
    /,
    *,
    output: Out,
    embedding: Embedding | None = None,
    view: View = 1,
    device: str = "auto",
    how: How = _HOW,
) -> None:
    """Write ids and vectors to a .parquet, .csv or .npz file. --view 2 embeds a second view."""
    from twoview.data.writing import write_vectors
    from twoview.tasks.embed import embed_file

    output, model = _destination(output, (*_TABLES, ".npz"), data), _open(run, device)
    count = write_vectors(output, embed_file(model, data, how, embedding, view - 1))
    _say(f"Wrote {count:,} vectors to {output}.")
    if (embedding or model.embedding) == "eigen":
        _say(
            "Spectrum: " + " ".join(f"{value:.3f}" for value in model.needs_critic().spectrum[:12])
        )


@app.command(sort_key=3)
def suggest(
    run: Path,
    data: Path,
    /,
    *,
    output: Out,
    count: Count = 100,
    overwrite: bool = False,
    device: str = "auto",
    how: How = _HOW,
) -> None:
    """List the items most worth labelling. Filled in, the file is what --labels takes."""
    from twoview.tasks.suggest import suggest

    if _destination(output, _TABLES, data).exists() and not overwrite:
        raise InputError(
            f"{output} exists and may hold your labels: choose another file, or --overwrite."
        )
    model = _open(run, device)
    _write(output, suggest(model, _read(model, data, how), count), "items to label")


@app.command(sort_key=4)
def predict(
    run: Path,
    data: Path,
    /,
    *,
    output: Out,
    save: bool = False,
    transfer_from: Path | None = None,
    device: str = "auto",
    how: How = _HOW,
) -> None:
    """Label every item, from a few labels or with the run's own predictor.

    Parameters
    ----------
    save
        Keep the new predictor in the run.
    transfer_from
        Labelled items of the second view. --label and --labels then describe that data.
    """
    from twoview.model import saving
    from twoview.tasks import predict as task

    output, model = (
        _destination(output, _TABLES, data, how.labels, transfer_from),
        _open(run, device),
    )
    if transfer_from:
        items = _read(model, data, replace(how, label=None, labels=None))
        found = task.transfer(
            model, items.items, _read(model, transfer_from, replace(how, columns=None), 1)
        )
    else:
        items = _read(model, data, how)
        # Folders of new data are not taken for classes when the run has a predictor.
        relearn = how.label or how.labels or save or (items.labels and not model.classifier)
        if relearn:
            model.classifier = task.learn(model, model.with_pair(items))
        found = task.predict(model, items.items, model.classifier)
        if save:
            saving.save(model, run)
    _say(f"Predicted from {found.basis}.")
    _write(
        output,
        {"id": items.ids, "label": found.labels, "confidence": found.confidence},
        "predictions",
    )


@app.command(sort_key=5)
def evaluate(
    run: Path,
    data: Path,
    /,
    *,
    test: Path | None = None,
    test_labels: Path | None = None,
    test_pair: Path | None = None,
    json: bool = False,
    device: str = "auto",
    how: How = _HOW,
) -> None:
    """Score probes beside the baselines, by cross-validation or on --test; and retrieval."""
    from twoview.tasks import evaluate as task

    model = _open(run, device)
    of_test = replace(
        how,
        labels=test_labels,
        pair=test_pair,
        pair_columns=None if how.pair and not test_pair else how.pair_columns,
    )
    other = model.with_pair(_read(model, test, of_test)) if test else None
    result = task.evaluate(model, model.with_pair(_read(model, data, how)), other)
    print(json_text.dumps(result, indent=2) if json else output.evaluation(result))


@app.command(sort_key=6)
def search(
    run: Path,
    data: Path,
    /,
    *,
    query: Annotated[str, Parameter(allow_leading_hyphen=True)],
    count: Count = 10,
    query_view: View | None = None,
    data_view: View | None = None,
    device: str = "auto",
    how: How = _HOW,
) -> None:
    """Show the items nearest to a text, a file or an id. The views of paired data are 1 and 2."""
    from twoview.tasks.search import search

    model = _open(run, device)
    print(output.table(search(model, _read(model, data, how), query, count, query_view, data_view)))


@app.command(sort_key=7)
def pmi(run: Path, data: Path, /, *, output: Out, device: str = "auto", how: How = _HOW) -> None:
    """Write each pair's pointwise mutual information. The lowest are likely mismatches."""
    from twoview.multiview.statistics import Estimate
    from twoview.tasks.pmi import pmi

    output, model = _destination(output, _TABLES, data, how.pair), _open(run, device)
    pairs = model.with_pair(_read(model, data, how))
    _write(output, {"id": pairs.ids, "pmi": pmi(model, pairs)}, "scores")
    if information := model.needs_critic().information:
        print(f"Held-out mutual information: {Estimate(*information):.2f} nats.")


@app.command(sort_key=8)
def compare(
    data: Path,
    /,
    *,
    objectives: str = "",
    view_presets: str = "",
    presets: str = "",
    json: bool = False,
    how: How = _HOW,
    options: Settings = _OPTIONS,
) -> None:
    """Fit several objectives, views or presets, each a list with commas, at one budget."""
    from twoview.data.reading import read_with
    from twoview.tasks.compare import compare

    lists = (names.replace(",", " ").split() for names in (objectives, view_presets, presets))
    rows = compare(read_with(data, how), replace(options, verbose=False), *lists)
    print(json_text.dumps(rows, indent=2) if json else output.records(rows))


@app.command(sort_key=9)
def export(run: Path, /, *, output: Out, view: View = 1) -> None:
    """Write the embedding as an ONNX model that takes any batch size."""
    from twoview.tasks.export import export

    outside = export(_open(run, "cpu"), output, view - 1)
    print(f"Wrote {output}, and checked it against the model.\nThis stays outside it: {outside}")
