// An item from the parts that its kind supplies: a picture, a sound, lines, cells and a text.

import { $, make } from "./dom.js";
import { ask } from "./server.js";

const SVG = "http://www.w3.org/2000/svg";
const USUAL_REACH = 3; // Standard deviations. One scale for all, so that a quiet signal looks quiet

function lane(values, name) {
  const reach = Math.max(USUAL_REACH, ...values.map(Math.abs));
  const [plot, line] = ["svg", "polyline"].map((tag) => document.createElementNS(SVG, tag));
  plot.setAttribute("viewBox", `0 ${-reach} ${Math.max(values.length - 1, 1)} ${2 * reach}`);
  plot.setAttribute("preserveAspectRatio", "none");
  line.setAttribute("points", values.map((value, step) => `${step},${-value}`).join(" "));
  plot.append(line);
  return make("div", { className: "lane" }, plot, make("small", {}, name));
}

function picture(id, side) {
  const image = make("img", { src: `picture?${new URLSearchParams({ id, side })}`, alt: id });
  image.onload = () => image.classList.toggle("tiny", image.naturalWidth < 24);
  return image;
}

export function show({ id, text, cells = [], lines = [], names = [], ...has }, side) {
  const preload = side > 256 ? "auto" : "none";
  const row = ([name, cell]) => make("tr", {}, make("th", {}, name), make("td", {}, cell));
  return make(
    "div",
    { className: "shown" },
    has.picture && picture(id, side),
    has.sound && make("audio", { src: `sound?${new URLSearchParams({ id })}`, controls: true, preload }),
    ...lines.map((values, at) => lane(values, names[at] ?? `channel ${at + 1}`)),
    cells.length > 0 && make("table", {}, ...cells.map(row)),
    text && make("div", { className: "text", dir: "auto" }, text),
  );
}

// Gives whether there was a sound. Before the first key or click, the browser refuses to play.
export function play(node) {
  const sound = node?.querySelector("audio");
  if (!sound) return false;
  document.querySelectorAll("audio").forEach((other) => other.pause());
  sound.currentTime = 0;
  sound.play().catch(() => {});
  return true;
}

export async function enlarge(id) {
  const { items } = await ask("items", { ids: [id] });
  $("large").replaceChildren(show(items[0], 2048));
  $("large").showModal();
}

$("large").onclick = () => $("large").close();
$("large").onkeydown = (event) => {
  if (event.key !== " ") return;
  event.preventDefault();
  event.stopPropagation();
  $("large").close();
};
