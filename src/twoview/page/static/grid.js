// Many items at once: topics, search results, and those to review. The chosen one can be labelled.

import { $, counted, make, percent } from "./dom.js";
import { ask, give, labelOf, redraw, store } from "./server.js";
import { enlarge, show } from "./show.js";

const EMPTY = {
  class: "No unlabelled item is predicted as this yet.",
  unsure: "No item is unsure.",
  suspects: "No label looks wrong. A class needs five labels before they can be questioned.",
  labelled: "There are no labels yet.",
  search: "Nothing was found. To find items like one, choose it and press =.",
};
let cards = [];
let chosen = 0;
let shown = null; // The list that was last asked for

function clear(summary, asked) {
  [cards, chosen, shown] = [[], 0, asked];
  for (const id of ["grid", "topics"]) $(id).replaceChildren();
  $("more").hidden = true;
  $("summary").textContent = summary;
}

function among() {
  const { pooled, items } = store.state;
  return pooled < items ? ` in a sample of ${counted(pooled, "item")}` : "";
}

async function answer(path, asked, given) {
  const found = await ask(path, given).catch((error) => ({ error }));
  if (shown !== asked) return null;
  if (!found.error) return found;
  $("summary").textContent = found.error.message;
  return null;
}

async function more() {
  const asked = shown;
  $("more").hidden = true;
  const found = await answer("grid", asked, { ...asked, seen: cards.map((card) => card.id) });
  if (!found) return;
  for (const item of found.items) {
    const [at, caption] = [cards.length, make("small")];
    const node = make("div", { className: "card", role: "option" }, show(item, 256), caption);
    Object.assign(node, { title: item.id, onclick: () => choose(at), ondblclick: () => enlarge(item.id) });
    store.known.set(item.id, item);
    cards.push({ id: item.id, likelier: item.likelier, node, caption });
    $("grid").append(node);
  }
  const all = ["suspects", "labelled"].includes(asked.list);
  const what = ["search", "alike"].includes(asked.list) ? "The best matches first" : counted(found.count, "item") + (all ? "" : among());
  $("summary").textContent = found.count
    ? `${what}. Choose one with a click or the arrows, and label it.`
    : (EMPTY[asked.list] ?? EMPTY.class);
  $("more").hidden = !found.more;
  redraw();
}

function list(name, of) {
  clear("Working…", { list: name, name: of });
  more();
}

async function topics() {
  const asked = {};
  clear("Finding topics…", asked);
  const found = await answer("topics", asked);
  if (!found) return;
  $("summary").textContent = `${counted(found.topics.length, "topic")}${among()}. Open one to label its items.`;
  const row = ({ size, words, items }, at) =>
    make(
      "button",
      { className: "topic", onclick: () => (list("topic", at), $("main").focus()) },
      make("span", {}, make("b", {}, counted(size, "item")), words),
      ...items.map((item) => show(item, 256)),
    );
  $("topics").replaceChildren(...found.topics.map(row));
}

function review() {
  const { numbers, counts } = store.state;
  const [before, names] = [$("of-class").value, numbers ? [] : counts.map(([name]) => name).sort()];
  for (const option of [...$("list").options].slice(0, 2)) option.disabled = numbers;
  if (numbers && $("list").selectedIndex < 2) $("list").value = "unsure";
  $("of-class").replaceChildren(...names.map((name) => new Option(name, name, false, name === before)));
  $("of-class").hidden = $("list").selectedIndex > 1 || !names.length;
  list($("list").value, $("of-class").value);
}

function choose(at) {
  chosen = Math.max(Math.min(at, cards.length - 1), 0);
  cards[chosen]?.node.scrollIntoView({ block: "nearest" });
  if (at >= cards.length && !$("more").hidden) more();
  redraw();
}

function caption({ id, likelier }) {
  const [label, [guess, chance]] = [labelOf(id), store.known.get(id).guesses[0] ?? []];
  const doubt = label && likelier && likelier !== label && ` but looks like ${likelier}`;
  if (label) return [make("span", { className: "given" }, `✓ ${label}`), doubt || ""];
  return [guess ? `${guess}? ${chance === null ? "" : percent(chance)}` : id];
}

export const grid = {
  target: () => cards[chosen]?.id,
  node: () => cards[chosen]?.node,
  likelier: () => cards[chosen]?.likelier,
  watched: () => cards.slice(Math.max(chosen - 100, 0), chosen + 100).map((card) => card.id),
  draw() {
    cards.forEach((card, at) => {
      card.node.ariaSelected = at === chosen;
      const parts = caption(card);
      const text = parts.map((part) => part.textContent ?? part).join("");
      if (text !== card.caption.textContent) card.caption.replaceChildren(...parts);
    });
  },
  open(view, like) {
    [$("search").hidden, $("choices").hidden] = [view !== "browse", view !== "review"];
    if (view === "review") review();
    else if (like) list("alike", like);
    else if ($("query").value) list("search", $("query").value);
    else topics();
  },
  async give(label) {
    const saving = give(grid.target(), label);
    choose(chosen + Boolean(label));
    await saving;
  },
  move(across, down) {
    const columns = getComputedStyle($("grid")).gridTemplateColumns.split(" ").length;
    choose(chosen + across + down * columns);
  },
};

$("more").onclick = more;
$("list").onchange = $("of-class").onchange = review;
$("all-topics").onclick = () => (($("query").value = ""), topics());
$("search").onsubmit = (event) => {
  event.preventDefault();
  grid.open("browse");
  $("main").focus();
};
