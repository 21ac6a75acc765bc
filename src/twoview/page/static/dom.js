// Building elements. A text always becomes a text node, never markup.

export const $ = (id) => document.getElementById(id);
export const percent = (share) => `${Math.round(100 * share)}%`;
export const counted = (count, noun, plural = `${noun}s`) =>
  `${count.toLocaleString("en")} ${count === 1 ? noun : plural}`;

export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter((child) => child || child === 0));
  return element;
}

let fading;
export function tell(message) {
  Object.assign($("message"), { textContent: message, hidden: !message });
  clearTimeout(fading);
  fading = setTimeout(() => ($("message").hidden = true), 3000 + 40 * message.length);
}
