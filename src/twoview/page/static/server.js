// Talking to the server, and what it last said.

import { $, counted, tell } from "./dom.js";

export const store = {
  state: null,
  known: new Map(), // By id: the item's label and guesses
  watched: () => [], // The ids whose label and guesses are kept up to date
  target: () => null, // The one that a key would label
  listeners: [],
};
export const pending = new Set(); // Changes that are not on the disk yet
let line = Promise.resolve();
let lost = 0;

export class Gone extends Error {}

function connected(is) {
  lost *= !is;
  const fate = lost ? `Not saved: your last ${counted(lost, "change")}.` : "Your labels are saved.";
  $("gone").textContent = `The server is gone. ${fate} Run twoview label again to go on.`;
  $("gone").hidden = is;
  $("work").inert = !is;
  $("saved").hidden = !is;
}

export async function fetched(path, given) {
  const options = given && { method: "POST", body: JSON.stringify(given) };
  const response = await fetch(path, options).catch(() => null);
  // A new server on the same port has another secret.
  if (!response || response.status === 403) {
    lost += pending.size > 0 && !["state", "items"].includes(path);
    connected(false);
    throw new Gone();
  }
  connected(true);
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({}));
  throw new Error(error ?? "The server failed: its terminal says why.");
}

export const ask = async (path, given = {}) => (await fetched(path, given)).json();

// The guess that someone is reading must not change just before they accept it.
function steady(one, { counts, numbers }) {
  const { guesses = [] } = (one.id === store.target() && store.known.get(one.id)) || {};
  const stands = numbers ? guesses[0]?.[1] === null : counts.some(([name]) => name === guesses[0]?.[0]);
  return stands && !one.check ? { ...one, guesses } : one;
}

// Whatever gives a state waits its turn, so an older state never replaces a newer one.
export function update(path = "state", given = {}) {
  const done = line.then(async () => {
    const state = await ask(path, { ...given, ids: store.watched() });
    for (const one of state.known) store.known.set(one.id, steady(one, state));
    return (store.state = state);
  });
  line = done.catch(() => {});
  return done;
}

export const redraw = () => store.state && store.listeners.forEach((listener) => listener());

export async function change(path, given) {
  const token = { ...given };
  pending.add(token);
  tell("");
  $("saved").textContent = "Saving…";
  try {
    const state = await update(path, given);
    if (pending.size === 1) $("saved").textContent = "✓ Saved";
    return state;
  } catch (error) {
    $("saved").textContent = "Not saved";
    throw error;
  } finally {
    pending.delete(token);
    redraw();
  }
}

// A label that is on its way counts as the item's, so the next change expects it.
export const labelOf = (id) =>
  [...pending].findLast((one) => one.id === id && "label" in one)?.label ??
  store.known.get(id)?.label ??
  "";

export const give = (id, label, was = labelOf(id)) => change("label", { id, label, was });
