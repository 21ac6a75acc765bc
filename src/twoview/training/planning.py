"""Resolving every `auto`: the user's word first, then the preset's, the kind's, the objective's."""

import math
import os
import warnings
from dataclasses import replace

import torch

from twoview.aliases import Json
from twoview.data.items import Dataset
from twoview.data.reading import label_among
from twoview.errors import InputError, choose
from twoview.hardware import has_bfloat16
from twoview.kinds import has_pretrained, kind_for
from twoview.kinds.base import AnyKind, Request
from twoview.losses.gathering import place
from twoview.objectives.base import Objective
from twoview.objectives.own import temperature_of
from twoview.options import Options
from twoview.pairs import RULES
from twoview.plan import Plan
from twoview.training.presets import PRESETS

FEWEST_PAIRS_FOR_A_NETWORK = 200
LONG_RUN_PAIRS = 20_000  # Shorter runs gain little from half precision


def with_preset(options: Options) -> Options:
    if options.preset is None:
        return options
    given = choose("preset", options.preset, PRESETS).options
    open_ones = {name: v for name, v in given.items() if getattr(options, name) in (None, "auto")}
    if options.steps is not None or options.max_time:
        del open_ones["epochs"]
    return replace(options, **open_ones)


def _name(given: object) -> str:
    """To a kind, scratch is its usual encoder."""
    return "custom" if not isinstance(given, str) else "auto" if given == "scratch" else given


def _requests(data: Dataset, options: Options, chosen: type[Objective], gpu: bool) -> list[Request]:
    pairs = options.epochs and options.epochs * len(data)
    is_cut = options.window and data.items.form != "media"
    first = Request(
        kind="signal" if is_cut and options.kind == "auto" else options.kind,
        encoder=_name(options.encoder),
        views=_name(options.views),
        image_size=options.image_size,
        dim=options.dim,
        ratio=chosen.estimates_ratio,
        linear=chosen.closed_form,
        partner=data.pair,
        gpu=gpu,
        seconds=options.max_time,
        pairs=pairs or (options.steps and options.steps * (options.batch_size or 256)),
    )
    if data.pair is None:
        return [first]
    # What was said of the first view holds for the second where that is of the same kind.
    second = replace(
        first, kind=options.pair_kind, encoder="auto", views="auto", partner=data.items
    )
    alike = data.pair.form == data.items.form and len(data.pair.shape) == len(data.items.shape)
    if options.pair_kind == "auto" and alike and data.pair.form in ("array", "arrays"):
        second = replace(second, kind=first.kind)
    other = kind_for(data.pair, second)
    if other.name == kind_for(data.items, first).name:
        fits = first.encoder != "custom" or data.pair.shape == data.items.shape
        second = replace(second, views=first.views, encoder=first.encoder if fits else "auto")
    elif first.encoder == "pretrained" and has_pretrained(other.name):
        second = replace(second, encoder="pretrained")
    if options.pair_encoder != "auto":
        second = replace(second, encoder=_name(options.pair_encoder))
    return [first, second]


def pick_objective(data: Dataset, options: Options) -> object:
    if options.objective != "auto":
        return options.objective
    if data.pair is None:
        return "simclr"
    names = set(
        map(
            lambda s, w: kind_for(s, w).name, data.sides, _requests(data, options, Objective, False)
        )
    )
    wants_network = options.steps or options.epochs or _name(options.encoder) != "auto"
    small = names == {"table"} and len(data) < FEWEST_PAIRS_FOR_A_NETWORK and not wants_network
    return "cca" if small or (options.steps == 0 and len(names) == 2) else "clip"


def pick_rule(data: Dataset, objective: str, chosen: type[Objective]) -> str:
    if chosen.closed_form and data.pair is None:
        raise InputError(f"{objective} needs two views of each item: give pair or pair_columns.")
    rule = "same" if data.same is not None else "augment" if data.pair is None else "paired"
    rule = "labelled" if chosen.uses_labels else rule
    RULES[rule].check(data)
    return rule


def fit_kinds(
    data: Dataset, options: Options, objective: type[Objective], device: torch.device
) -> tuple[list[AnyKind], bool, Json]:
    """Each view's kind, whether they share an encoder, and what they ask of the plan."""
    for side, items in enumerate(data.sides):
        inputs = items.columns
        if (label := label_among(inputs, data, side)) and (items.chosen or len(inputs) == 1):
            raise InputError(f"{label!r} holds the label, so it cannot be an input as well.")
    requests = _requests(data, options, objective, device.type == "cuda")
    first = kind_for(data.items, requests[0]).fit(data.items, requests[0])
    defaults = first.defaults(requests[0], len(data))
    if data.pair is None:
        return [first], True, defaults
    request = requests[1]
    may_share = request.encoder == requests[0].encoder and request.kind in ("auto", first.name)
    if may_share and not request.linear and (twin := first.twin(data.pair, request)):
        return [first, twin], True, defaults
    second = kind_for(data.pair, request).fit(data.pair, request)
    others = second.defaults(request, len(data))
    merged = others | defaults
    for name in ("steps", "batch_size"):  # The slower tower sets the pace
        merged[name] = min(side.get(name, getattr(Plan, name)) for side in (defaults, others))
    if first.name != second.name:
        merged.pop("learning_rate", None)  # It was meant for one kind's encoder
    if first.name != second.name or merged.get("head") == "none":
        merged |= {"head": "linear", "head_width": 128, "temperatures": [0.15], "critic": "cosine"}
    return [first, second], False, merged


def _chunk_size(batch_size: int, kinds: list[AnyKind], device: torch.device) -> int:
    """A process's whole share if that fits, else what keeps memory low."""
    pair_bytes = kinds[0].item_bytes + kinds[-1].item_bytes
    if device.type == "cuda":
        room = small = torch.cuda.get_device_properties(device).total_memory // 2
    else:
        known = hasattr(os, "sysconf")
        memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") if known else 8 << 30
        room, small = min(memory // 3, 3 << 30), 256 << 20
    share = math.ceil(batch_size / place()[1])
    if share * pair_bytes <= room:
        return share
    return math.ceil(share / math.ceil(share / max(small // pair_bytes, 8)))


def _note_unused(
    options: Options, objective: str, chosen: type[Objective], kinds: list[AnyKind]
) -> None:
    unused = [name for name in ("temperature", "class_prior") if name not in chosen.settings]
    unused += ["steps", "epochs", "batch_size", "chunk_size", "learning_rate"] * chosen.closed_form
    unused += ["pair_kind", "pair_encoder"] * (len(kinds) == 1)
    unused += ["image_size"] * all(kind.name != "image" for kind in kinds)
    for name in unused:
        if getattr(options, name) not in (None, "auto", 0):
            warnings.warn(f"{name} has no effect with {objective} on this data.", stacklevel=2)


def make_plan(
    start: Plan,
    objective: type[Objective],
    options: Options,
    kinds: list[AnyKind],
    of_kinds: Json,
    device: torch.device,
) -> Plan:
    """`start` holds what follows from the data alone. With `max_time`, a trial sets the steps."""
    _note_unused(options, start.objective, objective, kinds)
    values = (
        objective.defaults | of_kinds | (PRESETS[options.preset].plan if options.preset else {})
    )
    asked = {
        name: getattr(options, name)
        for name in ("batch_size", "learning_rate", "class_prior", "steps")
    }
    if temperature := options.temperature or temperature_of(options.objective):
        asked["temperatures"] = [temperature]
    if options.dim and len(kinds) == 2:
        asked["head_width"] = options.dim
    plan = replace(start, **values | {name: v for name, v in asked.items() if v is not None})

    training = plan.items - len(plan.held_out)
    batch_size, steps = min(plan.batch_size, training), plan.steps
    if options.epochs:
        steps = math.ceil(options.epochs * (training // batch_size))
    elif options.steps is None and options.batch_size:  # A larger batch takes no longer by default
        usual = min(values.get("batch_size", Plan.batch_size), training)
        steps = math.ceil(steps * min(usual / batch_size, 1))
    if objective.closed_form:
        steps = 0
    elif not steps and not (plan.shared and (kinds[0].pretrained or kinds[0].network == "custom")):
        raise InputError(
            "A run of zero steps learns nothing: give steps of 1 or more. "
            "Only a single pretrained encoder, or objective cca, can do without training."
        )
    precision: str = options.precision
    if precision == "auto":
        long = options.max_time or steps * batch_size >= LONG_RUN_PAIRS
        precision = values.get(
            "precision", "bfloat16" if long and has_bfloat16(device) else "float32"
        )
    unbounded = plan.critic == "unbounded"
    stops = objective.estimates_ratio and (unbounded or len(kinds) == 2) and bool(plan.held_out)
    return replace(
        plan,
        steps=steps,
        learning_rate=plan.learning_rate if steps else 0.0,
        batch_size=batch_size,
        chunk_size=min(options.chunk_size or _chunk_size(batch_size, kinds, device), batch_size),
        precision=precision if steps else "float32",
        stop_early=stops and bool(steps),
    )
