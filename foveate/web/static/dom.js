// Elements are only ever built from nodes and text, never from markup, so a file name cannot become HTML.

const MISSING = "This file has moved, changed or gone. Press Rescan to find it again.";

export const $ = (id) => document.getElementById(id);

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else node.setAttribute(name, value);
  }
  node.append(...children.flat());
  return node;
}

export const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const rectangle = ([x, y, width, height], kind) => svg("rect", { x, y, width, height, class: kind });

export const outlines = (boxes, rough = false) =>
  boxes.flatMap((box) => [rectangle(box, "under"), rectangle(box, rough ? "box rough" : "box")]);

/** An image under an overlay whose units are pixels of the upright, full-size picture. */
export function picture(src, [width, height], shapes = []) {
  const image = html("img", { loading: "lazy", src, alt: "", onerror: () => frame.replaceChildren(html("p", { class: "missing" }, MISSING), overlay) });
  const overlay = svg("svg", { viewBox: `0 0 ${width} ${height}`, preserveAspectRatio: "none" }, shapes);
  const frame = html("div", { class: "picture" }, image, overlay);
  frame.style.setProperty("--aspect", width / height);
  return frame;
}

/** A file's name over its folders. A line that is too long loses its start, since names mostly differ at the end. */
export function caption(name) {
  const start = name.lastIndexOf("/") + 1;
  const line = (kind, text) => html("span", { class: kind }, html("bdi", {}, text));
  return html("span", { class: "path", title: name }, line("folders quiet", name.slice(0, start)), line("name", name.slice(start)));
}

export function clockTime(seconds) {
  const [hours, minutes, rest] = [seconds / 3600, (seconds / 60) % 60, seconds % 60].map(Math.floor);
  return (hours ? `${hours}:${String(minutes).padStart(2, "0")}` : minutes) + `:${String(rest).padStart(2, "0")}`;
}

export const isWeak = (hit, cutOff) => hit.score < cutOff && !hit.example;

export const verdict = (hit, cutOff) => (hit.example ? "example" : hit.verified ? "same item" : isWeak(hit, cutOff) ? "weak match" : "");

export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export const sentence = (text) => text[0].toUpperCase() + text.slice(1) + (text.endsWith(".") ? "" : ".");

let standing = null;

/** A notice of one step that failed. With null it gives way to the standing one, if there is any. */
export function notify(message) {
  message ??= standing;
  $("notice").hidden = !message;
  $("notice-text").textContent = message ? sentence(message) : "";
}

/** A notice that stands for as long as its cause does, or until it is dismissed. */
export function stand(message) {
  standing = message;
  notify(null);
}

/** If a change hides or removes the element that has the focus, `heir` says which one takes it. */
export function keepingFocus(change, heir) {
  const focused = document.activeElement;
  change();
  if (focused !== document.body && !focused.checkVisibility()) heir()?.focus({ preventScroll: true });
}

/** How far an arrow key moves through a grid. */
export const gridStep = (key, columns) => ({ ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns })[key];
