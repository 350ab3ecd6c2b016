// The streamed hits, and the marks that the user puts on them.

import { describe, imageAddress } from "./api.js";
import { $, caption, clockTime, gridStep, html, outlines, picture, verdict } from "./dom.js";
import { go, place, searchWith } from "./place.js";

const cards = new Map();

function mark(kind, { id, box }) {
  const now = place();
  const marked = now[kind].some((pick) => pick.id === id);
  const marks = {
    like: now.like.filter((pick) => pick.id !== id),
    unlike: now.unlike.filter((pick) => pick.id !== id),
  };
  if (!marked) marks[kind].push({ id, box });
  searchWith(marks);
}

function makeCard({ id, name, size, time }) {
  // The second click of a double click would land on the card that has taken this one's place.
  const once = (kind) => (event) => event.detail < 2 && mark(kind, card.hit);
  const card = html(
    "article",
    { class: "hit" },
    html("button", { class: "open", "aria-label": `Open ${name}`, onclick: () => go({ open: id, explain: false }) },
      picture(imageAddress(id, "thumb"), size), html("span", { class: "tag" }),
      time === null ? [] : html("span", { class: "time" }, `▶ ${clockTime(time)}`)),
    html("div", { class: "caption" }, caption(name), html("span", { class: "score quiet" })),
    html("div", { class: "row" },
      html("button", { class: "more", onclick: once("like") }, "More like this"),
      html("button", { class: "less", onclick: once("unlike") }, "Not this")),
  );
  return card;
}

/** Cards are kept and moved, so that pictures do not flicker and the focus stays where it is. */
export function showHits(hits, cutOff) {
  const [{ like, picture: query }, focused, listed] = [place(), document.activeElement, new Set(hits.map((hit) => hit.id))];
  const focusedRank = [...$("hits").children].indexOf(focused.closest(".hit"));
  for (const [id, card] of cards) if (!listed.has(id)) (card.remove(), cards.delete(id));
  hits.forEach((hit, rank) => {
    if (!cards.has(hit.id)) cards.set(hit.id, makeCard(hit));
    const card = Object.assign(cards.get(hit.id), { hit });
    card.querySelector("svg").replaceChildren(...outlines(hit.boxes, !hit.refined));
    card.querySelector(".score").textContent = hit.score.toFixed(2);
    card.classList.toggle("weak", verdict(hit, cutOff) === "weak match");
    card.querySelector(".tag").textContent = verdict(hit, cutOff);
    card.querySelector(".more").ariaPressed = like.some((pick) => pick.id === hit.id);
    card.querySelector(".more").disabled = card.querySelector(".less").disabled = query?.id === hit.id;
    if ($("hits").children[rank] !== card) $("hits").insertBefore(card, $("hits").children[rank] ?? null);
  });
  const heir = $("hits").children[Math.min(focusedRank, hits.length - 1)]?.querySelector(".open") ?? $("tab-hits");
  if (focusedRank >= 0 && focused !== document.activeElement) (focused.isConnected ? focused : heir).focus({ preventScroll: true });
}

export function showMarks({ like, unlike }) {
  const chip = (kind, pick) => {
    const button = html("button", { title: "Remove this mark", "aria-label": "Remove this mark", onclick: () => mark(kind, pick) });
    describe(pick.id).then(
      ({ size }) => button.append(picture(imageAddress(pick.id, "thumb"), size, outlines(pick.box ? [pick.box] : []))),
      () => button.append("gone"),
    );
    return button;
  };
  const group = (title, kind, picks) =>
    picks.length ? [html("h2", {}, title), html("div", { class: "row" }, picks.map((pick) => chip(kind, pick)))] : [];
  const hadFocus = $("marks").contains(document.activeElement);
  $("marks").replaceChildren(...group("More like these", "like", like), ...group("Not these", "unlike", unlike));
  if (hadFocus) ($("marks").querySelector("button") ?? $("tab-hits")).focus();
}

$("hits").addEventListener("keydown", (event) => {
  const step = gridStep(event.key, getComputedStyle($("hits")).gridTemplateColumns.split(" ").length);
  const all = [...$("hits").children];
  if (!step || event.altKey) return;
  event.preventDefault();
  all[all.indexOf(event.target.closest(".hit")) + step]?.querySelector(".open").focus();
});
