// Ties the address, the server's state and the running search to what is shown.

import { json, lines } from "./api.js";
import { $, counted, html, notify, sentence } from "./dom.js";
import { showFolder } from "./folder.js";
import { showHits, showMarks } from "./hits.js";
import { showLabels } from "./labels.js";
import { askOf, go, place, startFrom, startFromWords } from "./place.js";
import { showQuery } from "./stage.js";
import { showViewer } from "./viewer.js";

const PANES = { folder: "folder", hits: "hits", labels: "review" };
let server = null;
let search = { ask: null, hits: [] };

function arrive() {
  const now = place();
  const ask = now.searched ? JSON.stringify(askOf(now)) : null;
  showQuery(now.picture);
  if (now.text !== search.text) $("text").value = now.text;
  if (ask !== search.ask) {
    search.running?.abort();
    // Marks and depth only reorder hits, so those stay in view meanwhile.
    const query = JSON.stringify([now.text, now.picture]);
    search = { ask, query, text: now.text, hits: ask && query === search.query ? search.hits : [] };
    if (!search.hits.length) $("hits").scrollTop = 0;
    showMarks(now);
    if (ask) run(search);
  }
  render();
}

async function run(own) {
  own.running = new AbortController();
  own.partial = !server || server.indexing ? server?.images : null;
  notify(null);
  try {
    for await (const line of lines("search", JSON.parse(own.ask), own.running.signal)) {
      Object.assign(own, line);
      if (own === search) render();
    }
    if (!own.finished) throw new Error("The search broke off. The server's terminal has the details.");
  } catch (error) {
    Object.assign(own, { error: error.message, hits: [] });
    if (own === search) render();
  }
}

const cutOff = () => place().cutOff ?? search.cutOff ?? 0;

function hitStatus() {
  const { ask, error, finished, stats, count, hits, partial } = search;
  if (!ask) return "Drag a box on a picture, or type a few words, and the matches appear here.";
  if (error) return sentence(error);
  if (!finished) return stats?.fixations ? "Explorers are tightening the boxes…" : "Searching…";
  const unfinished = partial == null ? "" : " Indexing was not finished, so search again later for more.";
  const early = search.provisional ? ` ${search.provisional}` : unfinished;
  if (!count) return `Nothing was found.${place().top ? "" : " No image is close enough to count as a match: try “Best 24”."}${early}`;
  const cut = hits.length < count ? ` The first ${hits.length} are shown, and an export has them all.` : "";
  const short = search.cutShort ? ` ${search.cutShort}` : "";
  const unread = search.skipped.length ? ` Could not look inside ${search.skipped.join("; ")}.` : "";
  const both = place().text && place().picture ? ", for the words and the picture together" : "";
  const weak = hits.filter((hit) => hit.score < cutOff() && !hit.example).length;
  const doubt = !weak ? "" : weak === count ? " Nothing matches well." : ` ${weak} ${weak === 1 ? "is" : "are"} weak.`;
  return `${counted(count, "hit")}, from ${counted(stats.agents_woken, "woken agent")}${both}.${doubt}${cut}${short}${early}${unread}`;
}

function folderStatus() {
  if (!server) return "Loading…";
  if (server.images) return `${counted(server.images, "image")}. Choose one to search with.`;
  return server.indexing ? "Photos appear here as they are indexed." : "There are no images in this folder. Add some, then rescan.";
}

function render() {
  const now = place();
  const onHits = now.tab === "hits";
  for (const [tab, pane] of Object.entries(PANES)) {
    $(`tab-${tab}`).ariaPressed = tab === now.tab;
    $(pane).hidden = tab !== now.tab;
  }
  $("hit-tools").hidden = !onHits;
  $("naming").hidden = !now.searched;
  $("skipped").hidden = now.tab !== "folder" || !server?.skippedCount;
  $("top").value = now.top ?? "all";
  if (now.tab !== "labels") $("status").textContent = onHits ? hitStatus() : folderStatus();
  $("hits").ariaBusy = Boolean(search.ask && !search.finished && !search.error);
  for (const form of ["csv", "json"]) {
    if (search.finished) $(`export-${form}`).href = `/api/results/${search.finished}/${form}`;
    else $(`export-${form}`).removeAttribute("href");
  }
  $("cut").hidden = !search.ask;
  $("automatic").hidden = now.cutOff === null;
  if (!$("cut-off").matches(":active")) $("cut-off").value = cutOff();
  $("cut-off-value").textContent = cutOff().toFixed(2);
  showHits(search.hits, search.finished || search.stats?.fixations ? cutOff() : 0);
  showLabels(now);
  showViewer(search.hits, server?.policies);
}

function indexingText({ indexing: { done, total, secondsLeft }, downloading, improving }) {
  if (downloading) return `Downloading the model, once: ${downloading[0]} of ${downloading[1]} MB`;
  if (!total) return "Looking for new photos…";
  if (!done) return "Loading the model…";
  const left = secondsLeft < 90 ? `${Math.ceil(secondsLeft)} s` : `${Math.round(secondsLeft / 60)} min`;
  const doing = improving ? "Results are still improving:" : "Indexing";
  return done < total ? `${doing} ${done} of ${total}, ${left} left` : "Sorting the index…";
}

async function watch(path = "state", body = undefined) {
  try {
    server = await json(path, body);
  } catch (error) {
    $("rescan").hidden = false;
    return notify(error.message);
  }
  const { folder, indexing, error, skipped, skippedCount } = server;
  $("folder-name").textContent = folder.split(/[/\\]/).pop() || folder;
  $("folder-name").title = folder;
  $("indexing-text").textContent = indexing ? indexingText(server) : "";
  $("progress").hidden = !indexing;
  $("rescan").hidden = Boolean(indexing);
  if (indexing?.done) $("progress").value = indexing.done / indexing.total;
  else $("progress").removeAttribute("value");
  $("skipped").firstChild.textContent = `${counted(skippedCount, "file")} could not be read`;
  $("skipped").lastChild.replaceChildren(...skipped.map((line) => html("li", {}, line)));
  $("words").hidden = $("or-words").hidden = !server.words;
  if (server.incomplete && !indexing) notify(`Words cannot be searched yet: ${server.incomplete}`);
  if (error) notify(`Indexing stopped: ${error}`);
  render();
  showFolder(server);
  if (indexing) setTimeout(watch, 600);
}

async function upload(file) {
  if (!file) return;
  const limit = server?.mostUploadBytes;
  if (file.size > limit) return notify(`That file is over the limit of ${limit >> 20} MB.`);
  try {
    const { id } = await json("uploads", file);
    notify(null);
    startFrom(id);
  } catch (error) {
    notify(error.message);
  }
}

for (const tab in PANES) $(`tab-${tab}`).addEventListener("click", () => go({ tab }));
$("top").addEventListener("change", () => go({ top: Number($("top").value) || null }));
$("cut-off").addEventListener("input", () => ($("cut-off-value").textContent = $("cut-off").valueAsNumber.toFixed(2)));
$("cut-off").addEventListener("change", () => go({ cutOff: $("cut-off").valueAsNumber }, { replace: true }));
$("automatic").addEventListener("click", () => go({ cutOff: null }));
$("words").addEventListener("submit", (event) => {
  event.preventDefault();
  // While layers arrive, the same words may find more.
  if (search.provisional || search.error) search.ask = null;
  startFromWords($("text").value.trim());
});
$("rescan").addEventListener("click", () => (notify(null), watch("update", {})));
$("dismiss").addEventListener("click", () => notify(null));
$("choose").addEventListener("click", () => $("file").click());
$("file").addEventListener("change", () => upload($("file").files[0]).then(() => ($("file").value = "")));
addEventListener("paste", (event) => upload(event.clipboardData.files[0]));
for (const kind of ["dragover", "dragleave", "drop"]) {
  addEventListener(kind, (event) => {
    event.preventDefault();
    document.body.classList.toggle("dropping", kind === "dragover");
    if (kind === "drop") upload(event.dataTransfer.files[0]);
  });
}
addEventListener("popstate", arrive);

await watch();
arrive();
