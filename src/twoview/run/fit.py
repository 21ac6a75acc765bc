"""The whole of `fit`: read, plan, train, cross-fit, judge, save, and only then report."""

import copy
import secrets
import time
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch

from twoview import objectives
from twoview import options as all_options
from twoview.data import label_columns, shaping
from twoview.data.items import Dataset, Layout
from twoview.data.kept_labels import KeptLabels
from twoview.data.placing import Places
from twoview.data.reading import Given, load
from twoview.errors import InputError
from twoview.evaluation import health, scoring
from twoview.hardware import pick_device
from twoview.kinds.base import AnyKind
from twoview.messages import VERBOSE, say
from twoview.options import Options
from twoview.pairs import Source
from twoview.plan import Plan
from twoview.representations import learning
from twoview.representations.base import Representation
from twoview.representations.contrastive import Towers
from twoview.representations.fixed import Cached, FixedEncoder
from twoview.representations.learning import Fold
from twoview.run import blending, judging, keeping, resuming, saving
from twoview.run import folder as run_folder
from twoview.run.keeping import SoFar
from twoview.run.label_checks import tell_labels
from twoview.run.resuming import Earlier
from twoview.run.run import Run
from twoview.run.schema import Setup
from twoview.training import planning, processes, progress, splitting
from twoview.training.job import Job
from twoview.training.monitor import History
from twoview.training.network import Modules, Network, user_modules
from twoview.training.processes import agreed, leads

ENOUGH_HELD_OUT = 200  # Labelled items, with which a verdict needs no cross-fitting
MOST_FOLD_BYTES = 64 << 20  # Larger folds serve the verdict, but are not kept


def _say(options: Options, *lines: object, result: bool = False) -> None:
    if options.verbose and leads():
        say(*lines, result=result)


def read_for_fit(given: Given, options: Options) -> Dataset:
    options = all_options.checked(options)
    kind = "signal" if options.window and options.kind == "auto" else options.kind
    layout = Layout({}, kind, options.window, options.stride, target=options.target)
    data = load(given, replace(layout, sample_rate=options.sample_rate))
    if len(data) < 2:
        hint = "recording: cut it with window" if data.items.form == "media" else "(1 sample)"
        raise InputError(f"Contrast needs at least 2 items, and there is {len(data)} {hint}.")
    return shaping.captioned(data) if options.kind == "auto" else data


def _job(data: Dataset, options: Options, before: Setup | None, device: torch.device) -> Job:
    known = before and isinstance(options.objective, str) and before.plan.objective
    name, objective = objectives.named(known or planning.pick_objective(data, options))
    rule = planning.pick_rule(data, name, objective)
    if before is None:
        kinds, shared, defaults = agreed(
            lambda: planning.fit_kinds(data, options, objective, device)
        )
    elif len(kinds := before.kinds) != len(data.sides):
        resuming.require_same_data({"second view": ""}, {})
    second = (f"Paired with {kind.describe()}." for kind in kinds[1:])
    _say(options, f"{len(data):,} items: {kinds[0].describe()}.", *second)
    tell_labels(data)
    prepared = [kind.hold(items) for kind, items in zip(kinds, data.sides, strict=True)]
    source = Source(data, kinds, prepared, options.views if callable(options.views) else None)
    if before:
        return Job.of(source, before.plan, device, objective)
    seed = secrets.randbits(32) if options.random_state is None else options.random_state
    job = Job.of(
        source, Plan(name, rule, len(data), agreed(lambda: seed), shared), device, objective
    )
    # A closed form is cross-fitted, and on little data needs every item.
    few = objective.closed_form and len(data) < 500
    # A tenth of a single recording would seldom hold two classes.
    share = 5 if rule == "labelled" and data.spans is not None else 10
    held_out = [] if few else splitting.held_out(job.together, job.plan.seed, share)
    start = replace(job.plan, held_out=held_out)
    plan = agreed(lambda: planning.make_plan(start, objective, options, kinds, defaults, device))
    return replace(job, plan=plan, rows=np.delete(job.rows, plan.held_out))


def _learns_from_more_than_items(job: Job) -> bool:
    return job.plan.rule != "augment" and bool(job.plan.steps or job.objective.closed_form)


def _cross_fits(job: Job) -> bool:
    """For the PMI of a critic that is trained for it, or to judge small paired data."""
    plan, objective, labels = job.plan, job.objective, job.source.data.labels
    if plan.rule == "labelled" or not _learns_from_more_than_items(job):
        return False
    if objective.closed_form or (
        objective.estimates_ratio
        and plan.rule == "paired"
        and not splitting.is_discrete(job.source)
    ):
        return True
    if labels is None or not labels.varied or plan.items > learning.SMALL_DATA:
        return False
    return int(np.isin(labels.known, plan.held_out).sum()) < ENOUGH_HELD_OUT


def _untrained(job: Job, options: Options, modules: Modules, resumed: bool) -> tuple[Network, Job]:
    """The network, and the job with the steps and the rate that depend on that network."""
    network, plan = job.network(modules), job.plan
    if plan.steps and not resumed:
        if options.max_time:
            plan = replace(plan, steps=job.steps_in(options.max_time, network))
        plan = replace(plan, capped=plan.rule == "augment" and not plan.learning_rate)
        network.objective.plan = plan
        plan = replace(plan, learning_rate=plan.learning_rate or network.usual_groups()[0].rate)
        network.objective.plan = plan
    model = Towers(job.source.kinds, network)
    if options.embedding in ("landmark", "eigen") and network.objective.link is None:
        model.require_critic()
    if options.embedding in ("auto", "fast") and (options.dim or 0) > (
        width := model.embedding("auto").width
    ):
        raise InputError(f"This model gives {width:,} dimensions at most: lower dim.")
    return network, replace(job, plan=plan)


def _baselines(kind: AnyKind, network: Network) -> list[Representation]:
    if not network.plan.steps or not network.tower(0).keeps_start:
        return []
    name = "frozen encoder" if kind.pretrained else "untrained encoder"
    start = FixedEncoder(name, kind, copy.deepcopy(network.tower(0)))
    return [Cached(name, kind, start) if kind.pretrained else start]


def _train(
    network: Network, job: Job, setup: Setup, options: Options, before: Earlier | None
) -> tuple[History, BaseException | None]:
    plan, monitor = job.plan, job.monitor(network)
    if before and before.state is not None:
        try:
            monitor.restore(before.history, before.state)
        except (RuntimeError, KeyError, IndexError) as error:
            raise InputError(
                "Cannot resume: the encoder, or the library that it comes from, has changed "
                f"({' '.join(str(error).split())[:200]}). Undo that, or use another folder."
            ) from None
    monitor.seconds = options.max_time
    if options.run_dir:
        monitor.checkpoint = partial(resuming.save_checkpoint, Path(options.run_dir), setup)
    chunks = f" in chunks of {plan.chunk_size:,}" if plan.chunk_size < plan.batch_size else ""
    _say(
        options,
        f"Training {plan.objective} with encoder {setup.kinds[0].network} on {job.device}"
        f"{', which twoview is not tested on' * (job.device.type == 'mps')} "
        f"({plan.precision}): {'up to ' * plan.stop_early}{plan.steps:,} steps "
        f"of {plan.batch_size:,}{chunks}; {len(plan.held_out):,} items held out"
        + (f"; resuming at step {monitor.done:,}." if monitor.done else "."),
    )
    with ExitStack() as stack:
        chance = network.objective.chance(plan.batch_size)
        if leads() and options.verbose:
            monitor.listeners.append(stack.enter_context(progress.progress(plan, chance)))
        if leads() and options.tensorboard:
            monitor.listeners.append(stack.enter_context(progress.tensorboard(options.tensorboard)))
        if leads() and (callback := options.callback):
            monitor.listeners.append(lambda metrics: callback(metrics | {"chance": chance}))
        stopped = monitor.run(lambda: job.is_sound(network))
    return monitor.history, stopped


def _remember(model: Towers, job: Job, folds: list[Fold]) -> scoring.TrainingRecord:
    """This also gives the critic the mutual information that the folds measured."""
    source, plan, labels = job.source, job.plan, job.source.data.labels
    if not _learns_from_more_than_items(job):
        return scoring.remember(source, job.together, [])
    # The items on which training was stopped have reached every model.
    chosen_on = np.array(plan.stopping_rows if plan.stop_early else [], np.int64)
    trained = [np.append(rows, chosen_on) for rows in (job.rows, *(fold.trained for fold in folds))]
    label_count = 0
    if plan.rule == "labelled" and labels:
        labelled = np.intersect1d(job.rows, labels.known)
        label_count, trained = len(labelled), trained if model.paired else [labelled]
    record = replace(scoring.remember(source, job.together, trained), label_count=label_count)
    if not model.paired or splitting.is_discrete(source):
        return record
    hashes, places = np.unique(source.pair_prints[job.rows], return_index=True)
    record = replace(record, hashes=hashes.view(np.uint64))
    if folds and model.critic:
        pmi, terms = learning.fold_scores(job, folds)
        model.critic = model.critic.measured(terms, job.together[job.rows])
        return replace(record, pmi=pmi[places])
    return record


def _learn(
    network: Network, job: Job, setup: Setup, options: Options, before: Earlier | None
) -> tuple[Job, History, list[str], BaseException | None]:
    """The job with the steps that ran, their history, notes for the verdict, and any early end."""
    if network.objective.closed_form:
        return job, {}, job.solve(network)().splitlines(), None
    if not job.plan.steps:
        return job, {}, [], None
    history, stopped = _train(network, job, setup, options, before)
    network.objective.plan = plan = replace(job.plan, steps=len(history["loss"]))
    notes = [f"Stopped after {plan.steps:,} of {job.plan.steps:,} steps."] if stopped else []
    return replace(job, plan=plan), history, notes, stopped


def _with_kept_labels(data: Dataset, kept: KeptLabels, labelled: bool, options: Options) -> SoFar:
    found = keeping.so_far(kept, Places(data, []), labelled, None, options.target)
    if found.data.labels is data.labels:
        return found
    _say(options, f"The run keeps its {len(kept.labelled):,} labels.")
    return found._replace(data=label_columns.marked(found.data, []))


def _fit(
    data: Dataset, given: Options, labelled: bool, before: Earlier | None, device: torch.device
) -> Run:
    began, modules = (
        time.perf_counter(),
        user_modules(given.encoder, given.pair_encoder, given.objective),
    )
    options = planning.with_preset(given)
    kept = KeptLabels().merged(Path(options.run_dir)) if options.run_dir else KeptLabels()
    data = (found := _with_kept_labels(data, kept, labelled, options)).data
    job = _job(data, options, before.setup if before else None, device)
    digests = resuming.digests(job.source, job.plan.rule == "labelled")
    if before:
        resuming.require_same_data(before.setup.digests, digests)
        if before.state is None:
            _say(options, "The run is already finished.")
            return saving.open_run(Path(str(options.run_dir)), modules, options.device)
    kept = keeping.given_anew(kept, Places(data, job.source.kinds[0].inputs), found)
    default, cross_fits = blending.Default.of(job, given, began), _cross_fits(job)
    if default.offline:
        _say(options, f"{default.offline}: going on from scratch.")
    if options.max_time:
        seconds = default.training_seconds(options.max_time, len(data)) / (1 + cross_fits)
        options = replace(options, max_time=seconds)

    network, job = _untrained(job, options, modules, before is not None)
    setup = Setup(all_options.saved(given), digests, job.plan, job.source.kinds)
    baselines = _baselines(setup.kinds[0], network)
    untrained = health.matching(network, job) if job.plan.steps else None
    job, history, notes, stopped = _learn(network, job, setup, options, before)
    model, folds, blend = learning.finished(network, job, options.dim), [], None
    try:
        if cross_fits and not stopped:
            folds = learning.cross_fit(job, modules, options.dim)
        if default.pretrained and not stopped:
            _say(options, f"Embedding with {default.pretrained.frozen.describe()}.")
        if not stopped:
            blend = default.embedding(model.embedding("auto"), job.source.side(0), options.dim)
    except (KeyboardInterrupt, SystemExit) as interruption:
        stopped = interruption

    models, record = [model, *(fold.model for fold in folds)], _remember(model, job, folds)
    run = Run(replace(setup, plan=job.plan), data.roles, models, baselines, record, history, blend)
    run.embedding, run.stopped, run.kept = options.embedding, stopped, kept
    judging.judge(run, job, untrained, default, notes, options.report)
    weights = (weight for fold in folds for weight in fold.model.network.parameters())
    if sum(weight.nbytes for weight in weights) > MOST_FOLD_BYTES:
        run.models = [model]
    return run


def fit(data: Dataset, options: Options, labelled: bool = True) -> Run:
    """If training was interrupted or diverged, the run is still usable and `stopped` says why.

    `labelled` says that the user named the data's labels.
    """
    options = all_options.checked(options)
    device = pick_device(options.device)
    VERBOSE.set(options.verbose and leads())
    processes.join(device)
    folder = Path(options.run_dir) if options.run_dir else None
    with ExitStack() as stack:

        def claim() -> Earlier | None:
            if folder:
                stack.enter_context(run_folder.writing(folder))
                if options.resume:
                    return resuming.earlier(folder, all_options.saved(options), options.objective)
                if not options.overwrite:
                    run_folder.require_empty(folder)
            return None

        before = agreed(claim)
        with torch.random.fork_rng([device] if device.type == "cuda" else []):
            run = _fit(data, options, labelled, before, device)
        if folder and leads() and not (before and before.state is None):
            saving.write(run, folder, keep_checkpoint=run.stopped is not None)
    _say(options, run.verdict.summary, result=True)
    return run
