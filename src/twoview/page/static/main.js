// The views, the keys, and asking the server for news.

import { drawClasses, keys, picker } from "./classes.js";
import { $, tell } from "./dom.js";
import { grid } from "./grid.js";
import { drawProgress } from "./progress.js";
import { Gone, change, pending, redraw, store, update } from "./server.js";
import { enlarge, play } from "./show.js";
import { stage } from "./stage.js";

const tabs = [...document.querySelectorAll("[data-view]")];
const views = tabs.map((tab) => tab.dataset.view);
const HABIT_MS = 500;
let view = "label";
let keyedAt = -HABIT_MS;
const active = () => (views.indexOf(view) < 2 ? stage : grid);

function open(name, like) {
  view = name;
  tabs.forEach((tab) => (tab.ariaCurrent = tab.dataset.view === view));
  [$("stage").hidden, $("lists").hidden] = [active() !== stage, active() !== grid];
  active().open(view, like);
  $("main").focus({ preventScroll: true });
  redraw();
}

const give = (label) => active().target() && active().give(label);

function accept() {
  const label = active().likelier?.() || picker.guesses()[0]?.[0];
  if (label) give(label);
  else if (active() === stage && !$("draw").hidden) $("draw").click();
}

async function undo() {
  const { undone } = await change("undo");
  if (!undone.length) tell("There is nothing to undo.");
  else if (undone.length === 1 && active() === stage) revisit(undone[0]);
  else tell("Undone.");
}

function revisit(id) {
  open(store.known.get(id).check ? "check" : "label");
  stage.revisit(id);
  redraw();
}

function alike() {
  if (active().target()) open("browse", active().target());
}

const turn = (step) => open(views.at((views.indexOf(view) + step) % views.length));
const ACTIONS = {
  Enter: accept,
  Delete: () => give(""),
  Backspace: () => give(""),
  " ": () => play(active().node()) || (active().target() && enlarge(active().target())),
  "/": () => $("name").focus(),
  "=": alike,
  "[": () => turn(-1),
  "]": () => turn(1),
};
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

function actionFor({ key, ctrlKey, metaKey, altKey, repeat, target, timeStamp }) {
  // Control with Alt is how some keyboards type brackets.
  if ((ctrlKey && !altKey) || metaKey) return key === "z" && !repeat && undo;
  if (target.matches("button, summary, audio") && ["Enter", " "].includes(key)) return null;
  if (target.matches("select") && (key in ARROWS || ["Enter", " "].includes(key))) return null;
  if (key in ARROWS && active() === grid) return () => grid.move(...ARROWS[key]);
  if (repeat) return () => {}; // A key that is held down must not label unseen items
  if (key in ARROWS) return !altKey && { ArrowLeft: undo, ArrowRight: stage.skip }[key];
  // Enter right after a class's key is habit: nobody has read the next guess yet.
  if (key === "Enter" && timeStamp - keyedAt < HABIT_MS) return () => {};
  if (!keys().has(key)) return ACTIONS[key];
  keyedAt = timeStamp;
  return () => give(keys().get(key));
}

addEventListener("keydown", (event) => {
  const busy = event.target.matches("input") || document.querySelector("dialog[open]");
  if (!store.state || busy || $("work").inert) return;
  const action = actionFor(event);
  if (action) {
    event.preventDefault();
    action();
  } else if (/^(\S|Dead|Process)$/u.test(event.key) && !event.ctrlKey && !event.metaKey) {
    $("name").focus(); // The letter then lands in the box
  }
});
// After a click, Enter should accept the guess and not press the button again.
addEventListener("click", (event) => {
  const clicked = event.detail && event.target.closest("#work button");
  if (clicked && !document.querySelector("dialog[open]")) $("main").focus({ preventScroll: true });
});
addEventListener("unhandledrejection", (event) => {
  event.preventDefault();
  if (!(event.reason instanceof Gone)) tell(event.reason.message);
});
addEventListener("beforeunload", (event) => pending.size && event.preventDefault());
// Another tab may have labelled this one's item. It is never swapped while someone looks at it.
addEventListener("focus", () => store.state && update().then(stage.passLabelled).then(redraw));

tabs.forEach((tab) => (tab.onclick = () => open(tab.dataset.view)));
$("undo").onclick = undo;
$("accept").onclick = accept;
picker.onPick = give;
picker.guesses = () => store.known.get(active().target())?.guesses ?? [];
store.target = () => active().target();
store.watched = () => [...stage.watched(), ...(active() === grid ? grid.watched() : [])];
store.listeners.push(() => active().draw(), drawClasses, drawProgress);

async function poll() {
  await update().then(redraw, (error) => error instanceof Gone || tell(error.message));
  setTimeout(poll, store.state?.relearning || !store.state?.queue.length ? 150 : 600);
}

await update();
open("label");
poll();
