// Building the page. Text always goes in as text.

export const $ = (id) => document.getElementById(id);

export function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter(Boolean));
  return node;
}

export function button(properties, pressed, ...children) {
  const node = element("button", properties, ...children);
  if (pressed !== null) node.setAttribute("aria-pressed", pressed);
  return node;
}

export function shape(tag, attributes, text = "") {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.textContent = text;
  return node;
}

export const counted = (count, one, many = `${one}s`) => `${count.toLocaleString("en")} ${count === 1 ? one : many}`;

export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

let fading;

export function complain(text) {
  Object.assign($("message"), { textContent: text, hidden: false });
  clearTimeout(fading);
  fading = setTimeout(() => ($("message").hidden = true), 7000);
}

const HOLD_MS = 500; // the usual limit of a double click

let holding;

export const isHeld = () => $("tools").inert;

// After a press that moves on, the second half of a double press must not land on what comes next.
export function hold() {
  $("tools").inert = true;
  clearTimeout(holding);
  holding = setTimeout(() => ($("tools").inert = false), HOLD_MS);
}
