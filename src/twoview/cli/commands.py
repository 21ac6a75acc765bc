"""The commands. Their flags come from the `Options` and `Reading` dataclasses."""

import json as json_text
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import App, Parameter

from twoview import __version__
from twoview.cli.flags import (
    Compared,
    Count,
    Data,
    Device,
    Embedded,
    Folder,
    Form,
    How,
    Labelled,
    Out,
    Overwrite,
    Searched,
    Settings,
    Side,
    View,
)
from twoview.errors import InputError
from twoview.messages import say
from twoview.options import Options, Reading, require_share

if TYPE_CHECKING:
    from twoview.data.reading import Given
    from twoview.run.run import Run

app = App(
    name="twoview",
    help="Learn an embedding from unlabelled data, and see whether it helps.",
    version=__version__,
    default_parameter=Parameter(negative=()),
)
_HOW, _OPTIONS = Reading(), Options()
_TABLES = (".csv", ".parquet")


@contextmanager
def _opened(folder: Path, device: str) -> Iterator["Run"]:
    from twoview.run.saving import keep_vectors, open_run

    run = open_run(folder, device=device)
    try:
        yield run
    finally:
        keep_vectors(run, folder)


def _given(data: Path, how: Reading) -> "Given":
    from twoview.data.reading import Given

    return Given(data, how)


def _destination(
    path: Path, suffixes: tuple[str, ...], overwrite: bool, *inputs: "Given | None"
) -> Path:
    from twoview.data.outputs import destination

    return destination(path, suffixes, [p for one in inputs if one for p in one.paths], overwrite)


def _write(path: Path, columns: Mapping[str, object], count: int, what: str) -> None:
    from twoview.data.writing import write_columns

    write_columns(path, columns)
    say(f"Wrote {count:,} {what} to {path}.")


def _fit(given: "Given", options: Options, folder: Path) -> None:
    from twoview.run.fit import fit, read_for_fit
    from twoview.training.processes import leads

    options = replace(
        options, run_dir=folder, target=given.how.target, sample_rate=given.how.sample_rate
    )
    run = fit(read_for_fit(given, options), options, given.labelled)
    if leads() and run.stopped:
        resumable = not isinstance(run.stopped, Exception)
        say(f"Saved the model so far in {folder}." + " Add --resume to go on." * resumable)
    elif leads() and options.verbose:
        say(f"Saved {folder}" + (f"; open {folder / 'report.html'}" if run.report else ""))
    if run.stopped:
        raise run.stopped


@app.command(sort_key=0)
def demo(*, output: Out = Path("demo-run"), overwrite: bool = False) -> None:
    """Learn scikit-learn's digits without labels, and compare with raw pixels."""
    from sklearn.datasets import load_digits

    from twoview.data.reading import Given

    digits = load_digits()
    say("Learning 1,797 digits without their labels, which only judge the result.")
    options = Options(kind="image", encoder="scratch", steps=250, overwrite=overwrite)
    _fit(Given.of(digits.images, digits.target), options, output)


@app.command(sort_key=1)
def fit(data: Data, /, *, output: Out, how: How = _HOW, options: Settings = _OPTIONS) -> None:
    """Learn an embedding of a folder, a table or an array, and save the run."""
    _fit(_given(data, how), options, output)


@app.command(sort_key=2)
def embed(
    run: Folder,
    data: Data,
    /,
    *,
    output: Out,
    embedding: Form = None,
    view: Side = 1,
    overwrite: Overwrite = False,
    device: Device = "auto",
    how: Embedded = _HOW,
) -> None:
    """Write ids and vectors to a .parquet, .csv or .npz file. --view 2 embeds a second view."""
    from twoview.data.writing import write_vectors

    given = _given(data, how)
    output = _destination(output, (*_TABLES, ".npz"), overwrite, given)
    with _opened(run, device) as opened:
        opened.embedding = embedding or opened.embedding
        count = write_vectors(output, opened.transform_parts(given, view - 1))
        say(f"Wrote {count:,} vectors to {output}.")
        if opened.embedding == "eigen":
            spectrum = opened.model.require_critic().spectrum[:12]
            say("Spectrum: " + " ".join(f"{value:.3f}" for value in spectrum))


@app.command(sort_key=2.5)
def label(
    run: Folder,
    data: Data,
    /,
    *,
    port: Annotated[int, Parameter(help="To listen on. By default, any that is free.")] = 0,
    no_browser: Annotated[bool, Parameter(help="Only print the page's address.")] = False,
    device: Device = "auto",
    how: Labelled = _HOW,
) -> None:
    """Label items in the browser while the classifier learns. The run keeps the labels."""
    from twoview.page.listening import listening

    with listening(port) as socket, _opened(run, device) as opened:
        from twoview.page.serving import serve
        from twoview.run.labelling import Labelling

        given = _given(data, how)
        opened.target = opened.target if how.target == "auto" else how.target
        serve(Labelling(opened, opened.read(given), given.labelled, run), socket, not no_browser)


@app.command(sort_key=3)
def suggest(
    run: Folder,
    data: Data,
    /,
    *,
    output: Out,
    count: Count = 100,
    check: Annotated[
        bool, Parameter(help="Draw a random sample, which measures the classifier.")
    ] = False,
    overwrite: Overwrite = False,
    device: Device = "auto",
    how: Labelled = _HOW,
) -> None:
    """List the items most worth labelling. Filled in, the file is one more for --labels."""
    given = _given(data, how)
    output = _destination(output, _TABLES, overwrite, given)
    with _opened(run, device) as opened:
        items, labelled = opened.read(given), given.labelled
        if check:
            columns = opened.draw_checks(items, count, labelled, opened.plan.seed)
            opened.kept = opened.kept.merged(run)
        else:
            columns = opened.suggest(items, count, labelled)
        _write(
            output,
            columns,
            len(columns["id"]),
            "random items to label" if check else "items to label",
        )
        every = " every row of" * check
        say(f"Next: fill in{every} its label column, and give it to `twoview predict --labels`.")


@app.command(sort_key=4)
def predict(
    run: Folder,
    data: Data,
    /,
    *,
    output: Out,
    save: bool = False,
    probabilities: bool = False,
    review: float | None = None,
    transfer_from: Path | None = None,
    overwrite: Overwrite = False,
    device: Device = "auto",
    how: Labelled = _HOW,
) -> None:
    """Label every item, from a few labels or with the run's own predictor.

    Parameters
    ----------
    save
        Keep the new predictor in the run, and bring its report up to date.
    probabilities
        Add a column for each class, named p_CLASS.
    review
        The share of the items to mark unsure, such as 0.1. By default, those that need a look.
    transfer_from
        Labelled items of the second view. --label and --labels then describe that data.
    """
    from twoview.cli.output import predictions
    from twoview.data.outputs import note_written
    from twoview.data.writing import write_columns
    from twoview.run import saving

    require_share(review)
    given, other = _given(data, how), None
    if transfer_from:
        given = _given(data, replace(how, label=None, labels=None))
        other = _given(transfer_from, replace(how, columns=None))
    output = _destination(output, _TABLES, overwrite, given, other)
    with _opened(run, device) as opened:
        items = opened.read(given)
        if other:
            found = opened.transfer(items, opened.read(other, 1), review)
        else:
            before = opened.classifier
            found = opened.predictor(items, given.labelled, save, save).predict(items.items, review)
            if opened.classifier is not before:
                # Unasked, it has only caught up with the kept labels, which it can do again.
                with nullcontext() if save else suppress(InputError, OSError):
                    saving.save(opened, run, update=True)
        write_columns(output, {"id": items.ids} | found.columns(probabilities))
        note_written(output)
        say(
            predictions(found, output),
            f"\nWrote {len(items):,} predictions to {output}.",
            result=True,
        )


@app.command(sort_key=4.5)
def explore(
    run: Folder,
    data: Data,
    /,
    *,
    output: Out,
    topics: Annotated[
        int | None, Parameter(help="How many. By default a count is proposed.")
    ] = None,
    overwrite: Overwrite = False,
    device: Device = "auto",
    how: Labelled = _HOW,
) -> None:
    """Find topics, near-duplicates and outliers, and with labels those that are probably wrong."""
    from twoview.cli.output import exploration
    from twoview.data.outputs import note_written
    from twoview.data.writing import write_columns
    from twoview.run.browsing import described

    given = _given(data, how)
    output = _destination(output, _TABLES, overwrite, given)
    with _opened(run, device) as opened:
        found = opened.explore(items := opened.read(given), topics, given.labelled)
        write_columns(output, found)
        note_written(output)
        shown = described(opened.kinds[0], items, [row for t in found.topics for row in t.rows[:1]])
        say(
            exploration(found, shown, output),
            f"\nWrote {len(items):,} rows to {output}.",
            result=True,
        )


@app.command(sort_key=5)
def evaluate(
    run: Folder,
    data: Data,
    /,
    *,
    test: Path | None = None,
    test_labels: Path | None = None,
    test_pair: Path | None = None,
    json: bool = False,
    device: Device = "auto",
    how: How = _HOW,
) -> None:
    """Score probes beside the baselines, by cross-validation or on --test; and retrieval.

    Parameters
    ----------
    test
        Other items to score.
    test_labels
        Their labels, as for --labels.
    test_pair
        Their second view, as for --pair.
    json
        Print JSON in place of tables.
    """
    from twoview.cli import output

    pair_columns = None if how.pair and not test_pair else how.pair_columns
    with _opened(run, device) as opened:
        of_test = replace(how, labels=test_labels, pair=test_pair, pair_columns=pair_columns)
        other = opened.read(_given(test, of_test)) if test else None
        result = opened.evaluate(opened.read(_given(data, how)), other)
        say(json_text.dumps(result, indent=2) if json else output.evaluation(result), result=True)


@app.command(sort_key=6)
def search(
    run: Folder,
    data: Data,
    /,
    *,
    query: Annotated[str, Parameter(allow_leading_hyphen=True)],
    count: Count = 10,
    query_view: View | None = None,
    data_view: View | None = None,
    device: Device = "auto",
    how: Searched = _HOW,
) -> None:
    """Show the items nearest to a text, a file or an id. The views of paired data are 1 and 2.

    Parameters
    ----------
    query
        A text, a file or an id.
    query_view
        The view that the query belongs to. By default the first that fits.
    data_view
        Likewise, for the data.
    """
    from twoview.cli import output

    with _opened(run, device) as opened:
        found = opened.search(opened.read(_given(data, how)), query, count, query_view, data_view)
        say(output.table(found), result=True)


@app.command(sort_key=7)
def pmi(
    run: Folder,
    data: Data,
    /,
    *,
    output: Out,
    overwrite: Overwrite = False,
    device: Device = "auto",
    how: Searched = _HOW,
) -> None:
    """Write each pair's pointwise mutual information. The lowest are likely mismatches."""
    given = _given(data, how)
    output = _destination(output, _TABLES, overwrite, given)
    with _opened(run, device) as opened:
        pairs = opened.read(given)
        _write(output, {"id": pairs.ids, "pmi": opened.pmi(pairs)}, len(pairs), "scores")
        if information := opened.model.require_critic().information:
            say(f"Held-out mutual information: {information:.2f} nats.", result=True)


@app.command(sort_key=8)
def compare(
    data: Data,
    /,
    *,
    objectives: str = "",
    view_presets: str = "",
    presets: str = "",
    json: bool = False,
    how: How = _HOW,
    options: Compared = _OPTIONS,
) -> None:
    """Fit several objectives, views or presets, each a list with commas, at one budget.

    Parameters
    ----------
    objectives
        Values for --objective.
    view_presets
        Values for --views.
    presets
        Values for --preset.
    json
        Print JSON, with the diagnostics, in place of a table.
    """
    from twoview.cli import output
    from twoview.run.compare import compare
    from twoview.run.fit import read_for_fit
    from twoview.run.label_checks import tell_labels

    lists = (names.replace(",", " ").split() for names in (objectives, view_presets, presets))
    tell_labels(items := read_for_fit(_given(data, how), options))
    rows = compare(items, replace(options, verbose=False), *lists)
    say(json_text.dumps(rows, indent=2) if json else output.comparison(rows), result=True)


@app.command(sort_key=9)
def export(run: Folder, /, *, output: Out, embedding: Form = None, view: Side = 1) -> None:
    """Write the embedding as an ONNX model that takes any batch size."""
    from twoview.representations.export import export

    output = _destination(output, (".onnx",), False)
    with _opened(run, "cpu") as opened:
        opened.embedding = embedding or opened.embedding
        outside = export(opened.representation(view - 1), output)
    say(
        f"Wrote {output}, and checked it against the model.",
        f"This stays outside it: {outside}",
        result=True,
    )
