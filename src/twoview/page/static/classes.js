// The class list: its keys, finding a class by typing, and renaming.

import { $, make, percent } from "./dom.js";
import { change, store } from "./server.js";

const DIGITS = [..."1234567890"];
const ALPHABET = new Intl.Collator([], { numeric: true });
const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().trim();
const words = (text) => folded(text).split(/[\s_/.,:-]+/).filter(Boolean);
const isNumber = (text) => /^[-+]?[\d.,]+$/.test(text);
const bound = new Map();
let rows = [];
let active = 0;
let drawn = "";

export const picker = { onPick: () => {}, guesses: () => [] };

// A class keeps its digit for as long as it exists, since fingers learn it.
export function keys() {
  const names = store.state.counts.map(([name]) => name);
  if (names.every(isNumber)) {
    // A digit may begin a longer number, unless the classes are known to be digits.
    const digits = store.state.target === "classes" && names.every((name) => DIGITS.includes(name));
    return new Map(digits ? names.map((name) => [name, name]) : []);
  }
  if (store.state.numbers) return new Map();
  for (const [key, name] of bound) if (!names.includes(name)) bound.delete(key);
  const keyless = names.filter((name) => ![...bound.values()].includes(name));
  for (const key of DIGITS) if (!bound.has(key) && keyless.length) bound.set(key, keyless.shift());
  return bound;
}

function matching(typed, names) {
  const parts = words(typed);
  const begins = (name) => parts.every((part) => words(name).some((w) => w.startsWith(part)));
  const tests = [
    (name) => folded(name) === folded(typed),
    (name) => !isNumber(typed) && parts.length && folded(name).startsWith(folded(typed)),
    (name) => !isNumber(typed) && parts.length && begins(name),
  ];
  const fresh = names.some((name) => name.toLowerCase() === typed.toLowerCase()) ? [] : [typed];
  const holding = names.filter((name) => folded(name).includes(folded(typed)));
  return [...new Set([...tests.flatMap((test) => names.filter(test)), ...fresh, ...holding])];
}

export function drawClasses() {
  const { numbers } = store.state;
  const counts = new Map(numbers ? [] : store.state.counts);
  const [names, typed] = [[...counts.keys()], $("name").value.trim()];
  const chances = new Map(numbers ? [] : picker.guesses());
  const byKey = keys();
  const keyOf = new Map([...byKey].map(([key, name]) => [name, key]));
  // A long list leads with the likeliest classes.
  const leading = names.length > DIGITS.length ? [...chances.keys()] : [];
  const rest = names.filter((name) => !keyOf.has(name)).sort(ALPHABET.compare);
  const keyed = DIGITS.map((key) => byKey.get(key)).filter(Boolean);
  rows = typed ? matching(typed, names) : [...new Set([...leading, ...keyed, ...rest])];
  active = Math.min(active, Math.max(rows.length - 1, 0));
  const shown = rows.map((name) => [name, keyOf.get(name), counts.get(name), chances.get(name)]);
  const selected = document.activeElement === $("name") ? active : -1;
  $("name").placeholder = numbers ? "Type a number" : names.length ? "Find or add a class ( / )" : "Type a class";
  // Replacing a row between press and release would lose the click.
  if (drawn === (drawn = JSON.stringify([shown, selected]))) return;
  $("classes").replaceChildren(...shown.map((one, at) => row(one, at, at === selected)));
  $("name").setAttribute("aria-activedescendant", selected < 0 ? "" : `class-${active}`);
  $("classes").children[selected]?.scrollIntoView({ block: "nearest" });
}

function row([name, key, count, chance], at, ariaSelected) {
  const edit = make("button", { title: "Rename or merge", tabIndex: -1 }, "✎");
  edit.onclick = (event) => (event.stopPropagation(), rename(name));
  return make(
    "li",
    { id: `class-${at}`, role: "option", ariaSelected, onclick: () => pick(name) },
    make("kbd", {}, key),
    make("span", { className: "name", dir: "auto" }, ...name.split(/(?<=_)/).flatMap((part) => [part, make("wbr")])),
    chance >= 0.05 && make("small", { className: "chance", title: "Probability" }, percent(chance)),
    make("b", { title: "Labels" }, count ?? (store.state.numbers ? "" : "new")),
    count && edit,
  );
}

function leave() {
  [$("name").value, active] = ["", 0];
  $("main").focus({ preventScroll: true });
}

function pick(name) {
  leave();
  picker.onPick(name);
  drawClasses();
}

function rename(old) {
  $("renaming").querySelector("label").textContent = `Rename “${old}” to`;
  $("renaming").onsubmit = () => change("rename", { old, new: $("new-name").value });
  $("new-name").value = old;
  leave();
  $("renaming").showModal();
  $("new-name").select();
}

$("no-rename").onclick = () => $("renaming").close();
$("classes").onmousedown = (event) => event.preventDefault(); // The box keeps its focus
$("name").oninput = () => ((active = 0), drawClasses());
$("name").onfocus = $("name").onblur = () => store.state && drawClasses();
$("name").onkeydown = (event) => {
  if (event.isComposing) return;
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const isClass = store.state.counts.some(([name]) => name === rows[active]);
  if (step) active = (active + step + rows.length) % Math.max(rows.length, 1);
  else if (event.key === "Enter" && rows.length) pick(rows[active]);
  else if (event.key === "F2" && isClass) rename(rows[active]);
  else if (event.key === "Escape") leave();
  else return;
  event.preventDefault();
  event.stopPropagation();
  drawClasses();
};
