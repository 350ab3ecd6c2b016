// Ties the address, the server's state and the running search to what is shown.

import { download, lines } from "./api.js";
import { $, counted, notify, sentence } from "./dom.js";
import { showDuplicates } from "./duplicates.js";
import { folderCount, showFolder } from "./folder.js";
import { showHits, showMarks } from "./hits.js";
import { showLabels } from "./labels.js";
import { askOf, go, place, startFromWords } from "./place.js";
import { server, serverChanges, watch } from "./server.js";
import { showQuery } from "./stage.js";
import "./uploads.js";
import { showViewer } from "./viewer.js";

const PANES = { folder: "folder", hits: "hits", labels: "review", duplicates: "duplicates" };
const FILTERS = ["within", "after", "before"];
let search = { ask: null, hits: [] };

function arrive({ state } = {}) {
  const now = place();
  const ask = now.searched ? JSON.stringify(askOf(now)) : null;
  showQuery(now.picture);
  if (now.text !== search.text) $("text").value = now.text;
  for (const name of FILTERS) if ($(name) !== document.activeElement) $(name).value = now[name];
  $("filters").open ||= FILTERS.some((name) => now[name]);
  if (ask !== search.ask || state?.again) {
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

const again = () => arrive({ state: { again: true } });

function dropMarks(gone) {
  const [{ like, unlike }, kept] = [place(), ({ id }) => !gone.includes(id)];
  go({ like: like.filter(kept), unlike: unlike.filter(kept) }, { replace: true });
  notify(`${counted(gone.length, "marked photo")} has changed or gone, so the search goes on without it.`);
}

async function run(own) {
  own.running = new AbortController();
  [own.partial, own.edition] = [Boolean(server?.indexing), server?.edition];
  try {
    for await (const line of lines("search", JSON.parse(own.ask), own.running.signal)) {
      if (line.gone && own === search) return dropMarks(line.gone);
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
  const unfinished = partial ? " Indexing is not finished, and the search will run again when it is." : "";
  const early = search.provisional ? ` ${search.provisional}` : unfinished;
  if (!count) return `Nothing was found.${place().top ? "" : " No image is close enough to count as a match: try “Best 24”."}${early}`;
  const cut = hits.length < count ? ` The first ${hits.length} are shown, and an export has them all.` : "";
  const short = search.cutShort ? ` ${search.cutShort}` : "";
  const unnamed = search.skippedCount - search.skipped.length;
  const others = unnamed > 0 ? `; and ${counted(unnamed, "other file")}` : "";
  const unread = search.skipped.length ? ` Could not look inside ${search.skipped.join("; ")}${others}.` : "";
  const both = place().text && place().picture ? ", for the words and the picture together" : "";
  const weak = hits.filter((hit) => hit.score < cutOff() && !hit.example).length;
  const doubt = !weak ? "" : weak === count ? " Nothing matches well." : ` ${weak} ${weak === 1 ? "is" : "are"} weak.`;
  return `${counted(count, "hit")}, from ${counted(stats.agents_woken, "woken agent")}${both}.${doubt}${cut}${short}${early}${unread}`;
}

function folderStatus() {
  if (!server) return "Loading…";
  const shown = folderCount();
  if (server.images && shown !== server.images) return `${shown.toLocaleString("en")} of ${counted(server.images, "file")} have that in their name.`;
  if (server.images) return `${counted(server.images, "image")}. Choose one to search with.`;
  if (server.error) return "Nothing could be indexed. Mend what the message above says, then rescan.";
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
  $("name-filter").hidden = now.tab !== "folder";
  $("naming").hidden = !now.searched;
  $("skipped").hidden = now.tab !== "folder" || !server?.skippedCount;
  $("top").value = now.top ?? "all";
  if (onHits || now.tab === "folder") $("status").textContent = onHits ? hitStatus() : folderStatus();
  $("hits").ariaBusy = Boolean(search.ask && !search.finished && !search.error);
  $("export-csv").disabled = $("export-json").disabled = !search.finished;
  $("cut").hidden = !search.ask;
  $("automatic").hidden = now.cutOff === null;
  if (!$("cut-off").matches(":active")) $("cut-off").value = cutOff();
  $("cut-off-value").textContent = cutOff().toFixed(2);
  showHits(search.hits, search.finished || search.stats?.fixations ? cutOff() : 0);
  showLabels(now);
  showDuplicates(server);
  showViewer(search, cutOff(), server?.policies);
}

function exportHits(form) {
  download(`results/${search.finished}/${form}`).catch((error) => (again(), notify(error.message)));
}

serverChanges.addEventListener("change", () => {
  showFolder(server);
  const stale = search.ask && !server.indexing && (search.partial || search.edition !== server.edition);
  if (stale) again();
  else render();
});
$("folder").addEventListener("counted", render);
for (const form of ["csv", "json"]) $(`export-${form}`).addEventListener("click", () => exportHits(form));
for (const name of FILTERS) $(name).addEventListener("change", () => go({ [name]: $(name).value.trim() }));
for (const tab in PANES) $(`tab-${tab}`).addEventListener("click", () => go({ tab }));
$("top").addEventListener("change", () => go({ top: Number($("top").value) || null }));
$("cut-off").addEventListener("input", () => ($("cut-off-value").textContent = $("cut-off").valueAsNumber.toFixed(2)));
$("cut-off").addEventListener("change", () => go({ cutOff: $("cut-off").valueAsNumber }, { replace: true }));
$("automatic").addEventListener("click", () => go({ cutOff: null }));
$("words").addEventListener("submit", (event) => {
  event.preventDefault();
  startFromWords($("text").value.trim());
});
$("dismiss").addEventListener("click", () => notify(null));
addEventListener("popstate", arrive);

await watch();
arrive();
