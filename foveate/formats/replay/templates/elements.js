// These scripts are joined into one, in the order that page.py lists them.
// Elements are only ever built from nodes and text, never from markup, so a file name cannot become HTML.

const $ = (id) => document.getElementById(id);
const HUES = 6;

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (name === "hue") value >= 0 && node.style.setProperty("--hue", `var(--hue-${value % HUES})`);
    else node.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child) node.append(child);
  return node;
}

const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const whole = (number) => Math.round(number).toLocaleString("en");
const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
const milliseconds = (ms) => `${whole(ms)} ms`;
const decimal = (number) => (Math.abs(number) >= 100 ? whole(number) : number.toFixed(2)).replace(/^-(0\.00)$/, "$1");
const heading = (title, aside) => html("h2", {}, title, aside && html("small", {}, ` ${aside}`));
const largest = (numbers, least = -Infinity) => numbers.reduce((a, b) => Math.max(a, b), least);

function grouped(items, keyOf) {
  const groups = new Map();
  for (const item of items) (groups.get(keyOf(item)) ?? groups.set(keyOf(item), []).get(keyOf(item))).push(item);
  return groups;
}

/** How many of some items, which are in order of time, have happened by then. */
function countBy(items, time, timeOf = (item) => item.time_ms) {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (timeOf(items[middle]) <= time) low = middle + 1;
    else high = middle;
  }
  return low;
}

const until = (events, time) => events.slice(0, countBy(events, time));
