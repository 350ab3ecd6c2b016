// The query as a row of its parts, each of which can be removed. The search is for just what this row shows.

import { describe } from "./api.js";
import { $, counted, html, keepingFocus } from "./dom.js";
import { NO_QUERY, go, hasQuery, place, searchWith } from "./place.js";

const NO_FILTER = { within: "", after: "", before: "" };
let shown = null;

function remove(changes) {
  for (const name of ["text", "without"]) if (name in changes) $(name).value = "";
  if (place().searched) searchWith(changes);
  else go(changes);
}

const part = (label, changes) =>
  html("button", { class: "part", title: "Remove this from the search", onclick: () => remove(changes) }, html("span", { class: "name" }, label), "✕");

function picturePart({ id, box }) {
  const which = box ? "the box in" : "all of";
  const button = part(`${which} a picture`, { picture: null });
  describe(id).then(({ name }) => (button.firstChild.textContent = `${which} ${name.split("/").pop()}`), () => {});
  return button;
}

export function showParts(now) {
  const { text, without, picture, like, unlike, within, after, before } = now;
  const wanted = JSON.stringify([text, without, picture, like.length, unlike.length, within, after, before]);
  if (wanted === shown) return;
  shown = wanted;
  const parts = [
    text && part(`“${text}”`, { text: "" }),
    picture && picturePart(picture),
    without && part(`without “${without}”`, { without: "" }),
    like.length && part(`more like ${counted(like.length, "mark")}`, { like: [] }),
    unlike.length && part(`not like ${counted(unlike.length, "mark")}`, { unlike: [] }),
    within && part(`in ${within}`, { within: "" }),
    after && part(`from ${after}`, { after: "" }),
    before && part(`before ${before}`, { before: "" }),
  ].filter(Boolean);
  if (parts.length > 1 && hasQuery(now)) parts.push(html("button", { onclick: () => remove({ ...NO_QUERY, ...NO_FILTER }) }, "Start again"));
  keepingFocus(() => $("parts").replaceChildren(...parts), () => parts[0] ?? $(`tab-${now.tab}`));
}
