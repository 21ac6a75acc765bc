// How far the work is, how good the classifier is, and the downloads.

import { $, counted, make, percent, tell } from "./dom.js";
import { fetched, store } from "./server.js";

const FEWEST_CHECKS = 5;

function accuracy({ accuracy: found, checks, numbers, assessing }) {
  const done = checks.drawn - checks.waiting.length;
  if (!found) {
    const hint = done >= FEWEST_CHECKS && assessing ? "measuring…" : "label a random sample under Check.";
    return [make("small", {}, `Accuracy unknown: ${hint}`)];
  }
  const shown = numbers ? (value) => value.toFixed(2) : percent;
  const range = `${shown(found.low)} to ${shown(found.high)}, on ${counted(found.count, "check label")}`;
  return [
    make("b", {}, shown(found.value)),
    numbers ? " R²" : " right",
    make("br"),
    make("small", {}, `95% interval ${range}${assessing ? " · updating…" : ""}`),
  ];
}

export function drawProgress() {
  const { counts, items, numbers, change, problem } = store.state;
  const total = counts.reduce((sum, [, count]) => sum + count, 0);
  const classes = numbers || !total ? "" : ` in ${counted(counts.length, "class", "classes")}`;
  $("count").textContent = `${counted(total, "label")}${classes}, of ${counted(items, "item")}`;
  const what = numbers ? "moved the predictions by # of the labels' spread" : "changed # of the predictions";
  const last = change && `The last ${counted(change.labels, "label")}`;
  const moved = change ? `${last} ${what.replace("#", percent(change.share))}.` : "";
  $("change").textContent = problem || (counts.length < 2 ? "Guesses begin at two different labels." : moved);
  $("accuracy").replaceChildren(...accuracy(store.state));
}

for (const name of ["predictions", "labels"]) {
  const button = $(`get-${name}`);
  button.onclick = async () => {
    const text = button.textContent;
    Object.assign(button, { disabled: true, textContent: "Preparing…" });
    if (name === "predictions") tell("Predicting every item. Large data takes a while.");
    try {
      const href = URL.createObjectURL(await (await fetched(name)).blob());
      make("a", { href, download: `${name}.csv` }).click();
      tell("");
    } finally {
      Object.assign(button, { disabled: false, textContent: text });
    }
  };
}
