// One item at a time: the suggested ones, or the check sample. The next are fetched ahead.

import { $, make, percent } from "./dom.js";
import { ask, change, give, labelOf, pending, redraw, store, update } from "./server.js";
import { enlarge, play, show } from "./show.js";

const AHEAD = 8;
const nodes = new Map(); // By id
const current = { label: null, check: null };
const arrived = new Map(); // An item's label when it came on show, which a new one may replace
const postponed = []; // Check items cannot be left out, so skipping one moves it to the end
let mode = "label";
let ready = []; // Of an earlier queue, for the moment in which a new one is being fetched
let fetching = false;

function upcoming() {
  const { queue, checks } = store.state;
  const rank = (id) => postponed.lastIndexOf(id);
  const ids = mode === "check" ? checks.waiting.toSorted((a, b) => rank(a) - rank(b)) : queue;
  return ids.filter(isFree);
}

const isFree = (id) => !labelOf(id) && ![...pending].some((one) => one.id === id);

async function prefetch() {
  const wanted = [current[mode], ...upcoming().slice(0, AHEAD)].filter(Boolean);
  const ids = [...new Set(wanted.filter((id) => !nodes.has(id)))];
  if (fetching || !ids.length) return;
  fetching = true;
  try {
    for (const item of (await ask("items", { ids })).items) {
      if (!store.known.has(item.id)) store.known.set(item.id, item);
      nodes.set(item.id, show(item, 1024));
    }
    for (const id of [...nodes.keys()].slice(0, -100)) if (!wanted.includes(id)) nodes.delete(id);
    if (mode === "label") ready = wanted;
  } finally {
    fetching = false;
  }
  redraw();
}

function advance() {
  const left = current[mode];
  ready = ready.filter((id) => id !== left && isFree(id));
  const ids = upcoming().filter((id) => id !== left);
  const fetched = [...ids, ...(mode === "label" ? ready : [])].find((id) => nodes.has(id));
  current[mode] = fetched ?? ids[0] ?? null;
  redraw();
}

function withoutItem() {
  const { checks, exhausted } = store.state;
  if (mode === "label") return exhausted ? "Every item is labelled or skipped." : "Choosing…";
  if (checks.drawn) return "The sample is labelled. A larger one makes the interval narrower.";
  return "Suggested items are no fair test. Label a random sample to learn the accuracy.";
}

function draw() {
  current[mode] ??= upcoming()[0] ?? null;
  const [id, { drawn, waiting }] = [current[mode], store.state.checks];
  const node = nodes.get(id) ?? make("p", { className: "note" }, id ? "" : withoutItem());
  if ($("item").firstChild !== node) {
    $("item").replaceChildren(node);
    $("item").scrollTop = 0;
    play(node);
  }
  $("item").dataset.id = stage.target() ?? "";
  const [label, [guess, chance]] = [labelOf(id), store.known.get(id)?.guesses[0] ?? []];
  const about = mode === "check" ? `Random sample: ${drawn - waiting.length} of ${drawn} labelled` : "Suggested item";
  $("about").textContent = id ? `${about} · ${id}` : "\u00a0";
  let verdict = guess ? `Guess: ${guess}${chance === null ? "" : ` (${percent(chance)})`}` : "";
  if (!guess && id) verdict = mode === "check" ? "The guess is hidden, so that it cannot sway you." : "";
  if (!guess && id && !store.state.counts.length) verdict = "Type its class or number, and press Enter.";
  $("verdict").textContent = label ? `Labelled: ${label}` : verdict;
  $("accept").hidden = !guess;
  $("accept").replaceChildren("Accept ", make("kbd", {}, "Enter"));
  $("skip").hidden = !id;
  $("draw").hidden = Boolean(id) || mode !== "check" || pending.size > 0;
  $("draw").textContent = drawn ? "Draw 30 more" : "Draw 30 items";
  prefetch();
}

export const stage = {
  draw,
  // An item that is still loading has not been seen, and so cannot be labelled.
  target: () => (nodes.has(current[mode]) ? current[mode] : null),
  node: () => $("item"),
  watched: () => Object.values(current).filter(Boolean),
  open(view) {
    mode = view;
    stage.passLabelled();
    // Nobody has been reading its guess, so the latest may replace it.
    store.known.get(current[mode])?.guesses.splice(0);
  },
  passLabelled() {
    if (labelOf(current[mode])) current[mode] = null;
  },
  revisit(id) {
    arrived.set((current[mode] = id), labelOf(id));
  },
  async give(label) {
    const [id, view] = [current[mode], mode];
    const saving = give(id, label, arrived.get(id) ?? "");
    arrived.delete(id);
    if (label) advance();
    await saving.catch(async (error) => {
      current[view] = id;
      await update().catch(() => {});
      arrived.set(id, labelOf(id));
      redraw();
      throw error;
    });
  },
  skip() {
    const id = stage.target();
    if (!id) return;
    if (mode === "check") postponed.push(id);
    else if (!labelOf(id)) change("skip", { id });
    advance();
  },
};

$("skip").onclick = stage.skip;
$("draw").onclick = () => (change("draw"), redraw());
$("item").onclick = (event) => event.target.matches("img") && enlarge(stage.target());
