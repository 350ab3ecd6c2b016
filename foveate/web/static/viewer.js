// One hit, large.

import { address, imageAddress } from "./api.js";
import { $, clockTime, html, keepingFocus, outlines, picture, verdict } from "./dom.js";
import { showExplanation, stopExplaining } from "./explain.js";
import { NO_QUERY, go, place } from "./place.js";

let hits = [];
let hit = null;

export const showViewer = (...what) => keepingFocus(() => show(...what), () => ($("viewer").open ? $("next") : null));

function show(search, cutOff, server) {
  const now = place();
  const before = hit;
  hits = search.hits;
  hit = hits.find((each) => each.id === now.open) ?? (before?.id === now.open ? before : null);
  if (!hit || !now.explain) stopExplaining();
  if (before?.id !== hit?.id || now.explain) stop();
  if (!hit) return $("viewer").open && $("viewer").close();
  if (!$("viewer").open) $("viewer").showModal();
  if (before?.id !== hit.id) $("viewer-picture").replaceChildren(picture(imageAddress(hit.id, "view"), hit.size));
  $("viewer-picture").querySelector("svg").replaceChildren(...outlines(hit.boxes, !hit.refined));
  $("viewer-name").textContent = hit.name;
  const position = hits.includes(hit) ? `${hits.indexOf(hit) + 1} of ${hits.length}` : "No longer a hit";
  const likely = hit.probability === null || hit.probability === 1 ? [] : [`${Math.min(Math.round(100 * hit.probability), 99)}% likely`];
  const moment = hit.span ? [hit.span.map(clockTime).join(" to ")] : [];
  $("viewer-facts").textContent = [position, `score ${hit.score.toFixed(2)}`, verdict(hit, cutOff) || "match", ...likely, ...moment].join(" · ");
  $("play").hidden = !hit.span || now.explain;
  $("copy").textContent = "Copy path";
  $("full").href = imageAddress(hit.id, "full");
  $("why").ariaPressed = $("viewer-picture").hidden = now.explain;
  $("explain").hidden = !now.explain;
  if (now.explain && server) showExplanation(hit.id, search.finished, server);
}

function step(by) {
  const next = hits[hits.indexOf(hit) + by];
  if (next) go({ open: next.id }, { replace: true });
}

function stop() {
  $("viewer-picture").querySelector("video")?.remove();
  $("viewer-note").textContent = "";
}

/** A browser that lacks the codec either fails, or plays the sound alone. It then gets a preview from the server. */
function play() {
  const [frame, file, [start, end]] = [$("viewer-picture").firstChild, `videos/${hit.id}`, hit.span];
  let previewing = false;
  const failed = () => {
    if (!video.isConnected) return;
    if (previewing) {
      keepingFocus(stop, () => $("play"));
      $("viewer-note").textContent = `It cannot be played here. Copy the path, and go to ${clockTime(start)} in a player.`;
      return;
    }
    previewing = true;
    video.src = address(`${file}/${start.toFixed(3)}/${end.toFixed(3)}`);
    $("viewer-note").textContent = "This browser cannot show the file itself, so this is a silent preview of the moment.";
  };
  const video = html("video", {
    src: `${address(file)}#t=${start}`, controls: "", autoplay: "", playsinline: "",
    onerror: failed, onloadedmetadata: () => video.videoWidth || failed(),
  });
  stop();
  frame.append(video);
}

$("play").addEventListener("click", play);
$("previous").addEventListener("click", () => step(-1));
$("next").addEventListener("click", () => step(1));
$("again").addEventListener("click", () => go({ ...NO_QUERY, picture: { id: hit.id, box: hit.box }, searched: true, open: null, explain: false }));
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
  if (by && !event.altKey && !event.target.matches("select, video")) step(by);
});
