// One hit, large.

import { $, imageAddress, outlines, picture } from "./dom.js";
import { showExplanation } from "./explain.js";
import { go, place, startFrom } from "./place.js";

let hits = [];
let hit = null;

export function showViewer(latest, policies) {
  const now = place();
  const before = hit;
  hits = latest;
  hit = hits.find((each) => each.id === now.open) ?? (before?.id === now.open ? before : null);
  if (!hit) return $("viewer").open && $("viewer").close();
  if (!$("viewer").open) $("viewer").showModal();
  if (before?.id !== hit.id) $("viewer-picture").replaceChildren(picture(imageAddress(hit.id, "view"), hit.size));
  $("viewer-picture").querySelector("svg").replaceChildren(...outlines(hit.boxes, !hit.refined));
  $("viewer-name").textContent = hit.name;
  $("copy").textContent = "Copy path";
  $("full").href = imageAddress(hit.id, "full");
  $("why").ariaPressed = $("viewer-picture").hidden = now.explain;
  $("explain").hidden = !now.explain;
  if (now.explain && policies) showExplanation(hit.id, policies);
}

function step(by) {
  const next = hits[hits.indexOf(hit) + by];
  if (next) go({ open: next.id }, { replace: true });
}

$("previous").addEventListener("click", () => step(-1));
$("next").addEventListener("click", () => step(1));
$("again").addEventListener("click", () => startFrom(hit.id, hit.box, true));
$("why").addEventListener("click", () => go({ explain: !place().explain }, { replace: true }));
$("close").addEventListener("click", () => go({ open: null }));
$("viewer").addEventListener("cancel", () => go({ open: null }));
$("copy").addEventListener("click", () =>
  navigator.clipboard.writeText(hit.path).then(
    () => ($("copy").textContent = "Copied"),
    () => prompt("Copy the path:", hit.path),
  ),
);
$("viewer").addEventListener("keydown", (event) => {
  const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (by && !event.altKey && event.target.tagName !== "SELECT") step(by);
});
