// Ties the address, the server's state and the running search to what is shown.

import { download, lines } from "./api.js";
import { $, counted, isWeak, keepingFocus, notify, sentence, stand } from "./dom.js";
import { showDuplicates } from "./duplicates.js";
import "./filter.js";
import { folderCount, showFolder } from "./folder.js";
import { showHits, showMarks } from "./hits.js";
import { showLabels } from "./labels.js";
import { showParts } from "./parts.js";
import { askOf, go, hasQuery, place, searchWith } from "./place.js";
import { server, serverChanges, watch } from "./server.js";
import { showQuery } from "./stage.js";
import "./uploads.js";
import { showViewer } from "./viewer.js";

const PANES = { folder: "folder", hits: "hits", labels: "review", duplicates: "duplicates" };
const FIELDS = ["text", "without", "within", "after", "before"];
const PHONE = matchMedia("(max-width: 760px)");
let search = { ask: null, hits: [] };
let before = {};

function arrive({ state } = {}) {
  const now = place();
  const ask = now.searched && hasQuery(now) ? JSON.stringify(askOf(now)) : null;
  showQuery(now.picture);
  showMarks(now);
  showFolder(server, now.within);
  // A field is written only when its part has changed, so that nothing is lost of what is being typed.
  for (const name of FIELDS) if (now[name] !== before[name] && now[name] !== $(name).value.trim()) $(name).value = now[name];
  before = now;
  $("dates").open ||= Boolean(now.after || now.before);
  const query = JSON.stringify([now.text, now.without, now.picture]);
  const fresh = ask && query !== search.query;
  if (ask !== search.ask || state?.again) {
    search.running?.abort();
    // Marks and depth only reorder hits, so those stay in view meanwhile.
    const kept = ask && !fresh ? search.hits.filter((hit) => !now.unlike.some(({ id }) => id === hit.id)) : [];
    search = { ask, query: ask && query, hits: kept };
    if (!kept.length) $("hits").scrollTop = 0;
    if (ask) run(search);
  }
  render();
  if (fresh && PHONE.matches) $("tab-hits").scrollIntoView();
}

const again = () => arrive({ state: { again: true } });

function dropGone(gone) {
  const [{ picture, like, unlike }, kept] = [place(), ({ id }) => !gone.includes(id)];
  const lost = picture && !kept(picture);
  go({ picture: lost ? null : picture, like: like.filter(kept), unlike: unlike.filter(kept) }, { replace: true });
  notify(`${lost ? "The picture" : counted(gone.length, "marked photo")} has changed or gone, so it is no longer in the search.`);
}

async function run(own) {
  own.running = new AbortController();
  [own.partial, own.edition] = [Boolean(server?.indexing), server?.edition];
  let latest = [];
  try {
    for await (const line of lines("search", JSON.parse(own.ask), own.running.signal)) {
      if (line.gone) return own === search && dropGone(line.gone);
      latest = line.hits ?? latest;
      // A shorter list on the way to the answer would throw the user out of their place in the one that they see.
      Object.assign(own, line, { hits: line.finished || latest.length >= own.hits.length ? latest : own.hits });
      if (own === search) render();
    }
    if (!own.finished && !own.waiting) throw new Error("The search broke off. The server's terminal has the details.");
    if (own.waiting) watch();
  } catch (error) {
    Object.assign(own, { error: error.message, hits: [] });
    if (own === search) render();
  }
}

const cutOff = () => place().cutOff ?? search.cutOff ?? 0;

function hitStatus() {
  const { ask, error, waiting, finished, stats, count, hits, partial, notes } = search;
  if (!ask) return "Drag a box on a picture, or type a few words, and the matches appear here.";
  if (error) return sentence(error);
  if (waiting) return "The photos are still being indexed. The search will run as soon as some are ready for it.";
  if (!finished) return stats?.fixations ? "Tightening the boxes…" : "Searching…";
  const unfinished = partial ? " Indexing is not finished, and the search will run again when it is." : "";
  const more = (search.provisional ? ` ${search.provisional}` : unfinished) + notes.map((note) => ` ${note}`).join("");
  if (!count) return `Nothing was found.${place().top || notes.length ? "" : " No image is close enough to count as a match: try “Best 24”."}${more}`;
  const cut = hits.length < count ? ` The first ${hits.length} are shown, and an export has them all.` : "";
  const short = search.cutShort ? ` ${search.cutShort}` : "";
  const unnamed = search.skippedCount - search.skipped.length;
  const others = unnamed > 0 ? `; and ${counted(unnamed, "other file")}` : "";
  const unread = search.skipped.length ? ` Could not look inside ${search.skipped.join("; ")}${others}.` : "";
  const weak = hits.filter((hit) => isWeak(hit, cutOff())).length;
  const doubt = !weak ? "" : weak === count ? " Nothing matches well." : ` ${weak} ${weak === 1 ? "is" : "are"} weak.`;
  return `Found ${counted(count, "hit")}.${doubt}${cut}${short}${more}${unread}`;
}

function folderStatus() {
  if (!server) return "Loading…";
  const shown = folderCount();
  if (server.images && shown !== server.images) return `${shown.toLocaleString("en")} of ${counted(server.images, "file")} pass the filter.`;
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
  $("filter").hidden = $("parts").hidden = !onHits && now.tab !== "folder";
  $("tree").hidden ||= $("filter").hidden;
  $("show-tree").ariaExpanded = !$("tree").hidden;
  showParts(now);
  $("naming").hidden = !search.ask;
  $("skipped").hidden = now.tab !== "folder" || !server?.skippedCount;
  $("top").value = now.top ?? "all";
  if (onHits || now.tab === "folder") $("status").textContent = onHits ? hitStatus() : folderStatus();
  $("hits").ariaBusy = Boolean(search.ask && !search.finished && !search.error);
  $("export-csv").disabled = $("export-json").disabled = !search.finished;
  $("cut").hidden = !search.ask;
  keepingFocus(() => ($("automatic").hidden = now.cutOff === null), () => $("cut-off"));
  if (!$("cut-off").matches(":active")) $("cut-off").value = cutOff();
  $("cut-off-value").textContent = cutOff().toFixed(2);
  showHits(search.hits, search.finished || search.stats?.fixations ? cutOff() : 0);
  showLabels(now);
  showDuplicates(server);
  showViewer(search, cutOff(), server);
}

function exportHits(form) {
  download(`results/${search.finished}/${form}`).catch((error) => (again(), notify(error.message)));
}

serverChanges.addEventListener("change", () => {
  showFolder(server, place().within);
  const changed = search.edition !== server.edition;
  const stale = search.waiting ? changed || !server.indexing : search.ask && !server.indexing && (search.partial || changed);
  if (stale) again();
  else render();
});
$("folder").addEventListener("counted", render);
for (const form of ["csv", "json"]) $(`export-${form}`).addEventListener("click", () => exportHits(form));
for (const name of ["after", "before"]) $(name).addEventListener("change", () => go({ [name]: $(name).value.trim() }));
for (const tab in PANES) $(`tab-${tab}`).addEventListener("click", () => go(tab === "hits" ? { tab, searched: hasQuery(place()) } : { tab }));
$("top").addEventListener("change", () => go({ top: Number($("top").value) || null }));
$("cut-off").addEventListener("input", () => ($("cut-off-value").textContent = $("cut-off").valueAsNumber.toFixed(2)));
$("cut-off").addEventListener("change", () => go({ cutOff: $("cut-off").valueAsNumber }, { replace: true }));
$("automatic").addEventListener("click", () => go({ cutOff: null }));
$("words").addEventListener("submit", (event) => {
  event.preventDefault();
  searchWith();
});
$("dismiss").addEventListener("click", () => stand(null));
addEventListener("popstate", arrive);

await watch();
arrive();
