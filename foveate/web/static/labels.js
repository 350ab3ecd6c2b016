// The Labels tab: the concepts, learning from the marks, and the export.

import { download, json } from "./api.js";
import { focusCrop, paintCrops, showCrops, undecided } from "./crops.js";
import { adopt, canUndo, changes, decide, inTurn, isUndo, undo } from "./decisions.js";
import { $, counted, html, notify, sentence } from "./dom.js";
import { openEditor } from "./editor.js";
import { NO_QUERY, askOf, go, place } from "./place.js";

const RECOUNT_MS = 250;
const NOUNS = { open: "proposed or doubtful boxes to review, the least certain first", confirmed: "confirmed", rejected: "rejected" };
let listing = { concepts: [] };
let progress = {};
let selected = null;
let recounting = null;
let watching = null;

const current = () => listing.concepts.find(({ id }) => id === place().concept) ?? listing.concepts[0];

export function showLabels(now) {
  const wanted = now.tab === "labels" ? JSON.stringify([now.concept, now.show]) : null;
  if (wanted !== selected && (selected = wanted)) load();
  paint();
}

/** With `countsOnly`, the grid stays as it is. */
async function load(countsOnly = false) {
  await inTurn(async () => {
    try {
      const ask = () => json("labels/boxes", { concept: current()?.id, show: place().show });
      const asked = current()?.id;
      listing = await ask();
      if (current()?.id !== asked) listing = await ask();
      if (countsOnly) paintCrops(listing.concepts);
      else showCrops(listing.boxes.map(adopt), listing.concepts);
    } catch (error) {
      listing = { concepts: [], error: error.message };
      showCrops([], []);
    }
  });
  paint();
}

function status() {
  const { learning, downloading } = progress;
  if (listing.error) return sentence(listing.error);
  if (!listing.concepts.length) return "Search for a thing, then name it under the picture. Every instance of it will be boxed here.";
  if (learning && downloading) return `Downloading a model, once: ${downloading[0]} of ${downloading[1]} MB`;
  if (learning) return learning.total ? `Looking inside ${learning.done} of ${counted(learning.total, "image")}…` : "Studying the examples…";
  const absent = listing.absent ? ` ${counted(listing.absent, "labelled photo")} cannot be found; the decisions are kept.` : "";
  const none = place().show === "open" && !listing.count ? " “Learn from the marks” looks for more." : "";
  return `${listing.count.toLocaleString("en")} ${NOUNS[place().show]}.${none}${absent}`;
}

function conceptRow({ id, name, paused, proposed, confirmed }, index) {
  const counts = `${confirmed} confirmed, ${paused ? "paused" : `${proposed} proposed`}`;
  return html("button", { class: "concept", "data-id": id, "aria-pressed": id === current().id, onclick: () => go({ concept: id }) },
    html("kbd", {}, index < 9 ? String(index + 1) : ""), html("span", { class: "name" }, name), html("span", { class: "counts" }, counts));
}

function paint() {
  const [on, any] = [place().tab === "labels", listing.concepts.length > 0];
  $("edit-boxes").hidden = !any || !place().picture || place().picture.id.startsWith("upload-");
  $("label-tools").hidden = $("concept-panel").hidden = !on || !any;
  $("search-panel").hidden = on && any;
  if (!on) return;
  $("status").textContent = status();
  $("review").ariaBusy = $("learn").disabled = Boolean(progress.learning);
  $("show").value = place().show;
  $("undo").disabled = !canUndo();
  $("accept-rest").hidden = !undecided().length;
  $("next-crops").hidden = !any || !$("crops").children.length;
  $("labels-file").textContent = listing.file ?? "";
  const focused = document.activeElement.closest(".concept")?.dataset.id;
  $("concepts").replaceChildren(...listing.concepts.map(conceptRow));
  if (focused) $("concepts").querySelector(`[data-id="${focused}"]`)?.focus();
  $("pause").textContent = current()?.paused ? "Resume" : "Pause";
  if (document.activeElement !== $("new-name")) $("new-name").value = current()?.name ?? "";
  if (document.activeElement !== $("new-words")) $("new-words").value = current()?.text ?? "";
  $("only-what").textContent = $("export-form").value === "csv" ? "Only what I confirmed" : "Only finished photos";
  const others = listing.unfinished ? ` Nobody has finished ${counted(listing.unfinished, "other")} with boxes, which may be wrong or missing some.` : "";
  $("finished-count").textContent = any ? `${counted(listing.finished, "photo")} finished.${others}` : "";
}

async function watch(path = "labels/progress", body = undefined) {
  const was = progress;
  clearTimeout(watching);
  try {
    progress = await json(path, body);
  } catch (error) {
    if (body) notify(error.message);
  }
  if ((was.learning || body) && progress.round !== was.round) {
    if (progress.error) notify(progress.error);
    await load($("editor").open);
  }
  if (progress.learning) watching = setTimeout(watch, 500);
  paint();
}

const learn = () => watch("labels/learn", {});

/** Runs an action of the user's, and tells them if it fails. */
const told = (action) => (event) => (event.preventDefault(), notify(null), action().catch((error) => notify(error.message)));

const change = (fields) => json("labels/concept", { concept: current().id, ...fields }).then(() => load(!("paused" in fields)));

$("naming").addEventListener("submit", told(async () => {
  const [{ text, like, unlike }, name] = [askOf(place()), $("concept-name").value];
  $("naming").lastElementChild.disabled = true;
  const made = json("labels/concepts", { name, text, like, unlike }).finally(() => ($("naming").lastElementChild.disabled = false));
  go({ tab: "labels", concept: (await made).concept, show: "open" });
  $("concept-name").value = "";
  await learn();
}));
$("renaming").addEventListener("submit", told(() => change({ name: $("new-name").value })));
$("wording").addEventListener("submit", told(() => change({ text: $("new-words").value })));
$("remove").addEventListener("click", told(async () => {
  const { id, name, confirmed } = current();
  if (!confirm(`Remove “${name}”, with all its boxes (${confirmed} confirmed)? This cannot be undone.`)) return;
  await inTurn(() => json("labels/remove", { concept: id }));
  await load();
}));
$("export-form").addEventListener("change", paint);
$("pause").addEventListener("click", told(() => change({ paused: !current().paused })));
$("another").addEventListener("click", () => go({ ...NO_QUERY, tab: "folder", searched: false }));
$("edit-boxes").addEventListener("click", () => openEditor(place().picture.id, listing.concepts, { concept: current().id }));
$("learn").addEventListener("click", () => inTurn(() => {}).then(learn));
$("show").addEventListener("change", () => go({ show: $("show").value }));
$("next-crops").addEventListener("click", () => load());
$("accept-rest").addEventListener("click", () => decide(undecided(), { accepted: true }));
$("undo").addEventListener("click", undo);
$("export-labels").addEventListener("click", told(() =>
  inTurn(() => {}).then(() => download(`labels/export/${$("export-form").value}${$("only-confirmed").checked ? "?confirmed" : ""}`))));
addEventListener("keydown", (event) => {
  if (!isUndo(event) || event.target.matches("input, select") || !(selected || $("editor").open)) return;
  event.preventDefault();
  undo().then((found) => $("editor").open || focusCrop(found));
});
changes.addEventListener("saved", () => {
  paintCrops();
  paint();
  clearTimeout(recounting);
  recounting = setTimeout(load, RECOUNT_MS, true);
});
changes.addEventListener("refused", () => load());

load(true).then(() => watch());
