"""The whole of `fit`: read → prepare → plan → train → finish → judge → save."""

import copy
import secrets
import sys
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from twoview import options as all_options
from twoview.data import shaping
from twoview.data.items import Dataset
from twoview.errors import InputError
from twoview.fitting import finishing, judging, planning, resuming, splitting
from twoview.fitting.evidence import gather_evidence
from twoview.fitting.fitted import Fitted
from twoview.fitting.learning import Lesson
from twoview.hardware import pick_device
from twoview.model.core import Model
from twoview.model.network import make_encoders
from twoview.objectives import OBJECTIVES
from twoview.options import Options
from twoview.pairs import Source
from twoview.plan import Plan
from twoview.training import processes, progress
from twoview.training.processes import agreed, leads


def _user_modules(options: Options) -> list[Any]:
    return [
        options.encoder,
        options.encoder if options.pair_encoder == "auto" else options.pair_encoder,
    ]


def _say(options: Options, *lines: object, result: bool = False) -> None:
    if options.verbose and leads():
        print(*lines, sep="\n", file=sys.stdout if result else sys.stderr, flush=True)


def _shaped(data: Dataset, options: Options) -> Dataset:
    if options.window:
        return shaping.windows(data, options.window, options.stride, [])
    return shaping.captioned(data) if options.kind == "auto" else data


def _lesson(
    data: Dataset, options: Options, before: resuming.Earlier | None, device: torch.device
) -> Lesson:
    if len(data) < 2:
        raise InputError(f"Contrast needs at least 2 items, and there is {len(data)} (1 sample).")
    objective = before.plan.objective if before else planning.pick_objective(data, options)
    rule = planning.pick_rule(data, objective)
    if before:
        kinds, shared = before.kinds, before.plan.shared
        if len(kinds) != len(data.sides):
            resuming.require_same_data({"second view": ""}, {})
    else:
        kinds, shared, of_kinds = agreed(
            lambda: planning.fit_kinds(data, options, objective, device)
        )
    described = [
        f"{len(data):,} items: {kinds[0].describe()}.",
        *(f"Paired with {k.describe()}." for k in kinds[1:]),
    ]
    _say(options, *data.notes, *described)
    prepared = [kind.hold(items) for kind, items in zip(kinds, data.sides, strict=True)]
    source = Source(data, kinds, prepared, options.views if callable(options.views) else None)
    copies = splitting.copies(source)
    together = splitting.linked(len(data), copies, data.groups)
    if before:
        resuming.require_same_data(before.digests, resuming.digests(source, rule == "labelled"))
        plan = before.plan
    else:
        seed = secrets.randbits(32) if options.random_state is None else options.random_state
        # A closed form cross-validates itself, and on little data needs every item.
        few = OBJECTIVES[objective].closed_form and len(data) < 500
        start = Plan(
            objective,
            rule,
            len(data),
            seed,
            shared,
            held_out=[] if few else splitting.held_out(together, seed),
        )
        plan = agreed(lambda: planning.make_plan(start, options, kinds, of_kinds, device))
    return Lesson(
        source, plan, np.delete(np.arange(len(data)), plan.held_out), copies, together, device
    )


def _cross_fits(lesson: Lesson) -> bool:
    """A critic that is trained for its PMI also scores its own training pairs fairly."""
    objective = OBJECTIVES[lesson.plan.objective]
    return len(lesson.source.kinds) == 2 and (objective.estimates_ratio or objective.closed_form)


def _untrained(lesson: Lesson, options: Options, times_steps: bool) -> tuple[Model, Lesson]:
    """The model before training, and the lesson with the last of its plan filled in."""
    source, plan = lesson.source, lesson.plan
    torch.default_generator.manual_seed(plan.seed)
    encoders = make_encoders(source.kinds, plan.shared, _user_modules(options), fresh=True)
    plan = replace(plan, learning_rate=plan.learning_rate or encoders[0].rate)
    lesson = replace(lesson, plan=plan)
    network = lesson.network(encoders)
    if options.max_time and times_steps and not network.objective.closed_form:
        seconds = options.max_time / (1 + _cross_fits(lesson))
        plan = replace(plan, steps=lesson.steps_in(seconds, network))
        network.plan = network.objective.plan = plan
    of_data = resuming.digests(source, plan.rule == "labelled")
    model = Model(
        all_options.saved(options), of_data, source.data.roles, plan, source.kinds, network
    )
    model.embedding = options.embedding
    if options.embedding in ("landmark", "eigen") and network.objective.link is None:
        model.needs_critic()
    finishing.require_room_for_dim(model)
    if plan.steps and encoders[0].keeps_start:
        model.start = copy.deepcopy(encoders[0])
    return model, replace(lesson, plan=plan)


def _train(
    model: Model, lesson: Lesson, options: Options, before: resuming.Earlier | None
) -> BaseException | None:
    plan, watch = lesson.plan, lesson.watch(model.network)
    if before and before.state is not None:
        watch.restore(before.history, before.state)
    if options.run_dir:
        fixed = Path(options.run_dir), model.options, model.digests, plan, model.kinds
        watch.checkpoint = partial(resuming.save_checkpoint, *fixed)
    chunks = f" in chunks of {plan.chunk_size:,}" if plan.chunk_size < plan.batch_size else ""
    _say(
        options,
        f"Training {plan.objective} with encoder {model.kinds[0].network} on {lesson.device} "
        f"({plan.precision}): {'up to ' * plan.stop_early}{plan.steps:,} steps "
        f"of {plan.batch_size:,}{chunks}; "
        f"{len(plan.held_out):,} items held out"
        + (f"; resuming at step {watch.done:,}." if watch.done else "."),
    )
    with ExitStack() as stack:
        chance = model.network.objective.chance(plan.batch_size)
        if leads() and options.verbose:
            watch.listeners.append(stack.enter_context(progress.progress(plan, chance)))
        if leads() and options.tensorboard:
            watch.listeners.append(stack.enter_context(progress.tensorboard(options.tensorboard)))
        if leads() and (callback := options.callback):
            watch.listeners.append(lambda metrics: callback(metrics | {"chance": chance}))
        stopped = watch.run(lambda: lesson.is_sound(model.network))
    model.history = watch.history
    model.network.eval()
    return stopped


def _fit(
    data: Dataset, given: Options, before: resuming.Earlier | None, device: torch.device
) -> Fitted:
    options, modules = planning.with_preset(given), _user_modules(given)
    lesson = _lesson(data, options, before, device)
    if before and before.state is None:
        _say(options, "The run is already finished.")
        return Fitted.load(Path(str(options.run_dir)), modules, options.device)
    model, lesson = _untrained(lesson, given, times_steps=before is None)
    untrained, notes, stopped = judging.pairing(model, lesson), [], None
    if model.network.objective.closed_form:
        notes = lesson.solve(model.network).splitlines()
    elif model.plan.steps:
        stopped = _train(model, lesson, options, before)
    model.reduction = finishing.reduction(model, lesson)
    model.critic = finishing.critic(model, lesson)
    finishing.remember(model, lesson, _cross_fits(lesson) and not stopped, modules)

    if stopped:
        notes.append(f"Stopped after {len(model.history['loss']):,} of {model.plan.steps:,} steps.")
    found = None if stopped else judging.learn_labels(model, lesson.source)
    model.verdict = judging.judge(model, lesson, untrained, found, notes)
    _say(options, model.verdict, result=True)
    report = gather_evidence(model, lesson, found) if options.report and not stopped else None
    return Fitted(model, report, stopped)


def fit(data: Dataset, options: Options) -> Fitted:
    options = all_options.checked(options)
    device = pick_device(options.device)
    processes.join(device)
    folder, before = options.run_dir and Path(options.run_dir), None
    if folder:
        saved = all_options.saved(options)
        before = agreed(lambda: resuming.earlier(folder, saved, options.resume, options.overwrite))
    with torch.random.fork_rng([device] if device.type == "cuda" else []):
        fitted = _fit(_shaped(data, options), options, before, device)
    if folder and not (before and before.state is None):
        fitted.save(folder)
    return fitted
