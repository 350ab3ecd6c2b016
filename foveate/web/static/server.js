// The server's state, watched for as long as the page is open.

import { json } from "./api.js";
import { $, counted, html, stand } from "./dom.js";

const BUSY_MS = 600;
const IDLE_MS = 3000;
let timer = null;
let misses = 0;
let complaint = null;

export const serverChanges = new EventTarget();
export let server = null;

function indexingText({ indexing, downloading, improving }) {
  if (downloading) return `Downloading a model, once: ${downloading[0]} of ${downloading[1]} MB`;
  if (!indexing) return "";
  const { done, total, secondsLeft } = indexing;
  if (!total) return "Looking for new photos…";
  if (!done) return "Loading the model…";
  const left = secondsLeft < 90 ? `${Math.ceil(secondsLeft)} s` : `${Math.round(secondsLeft / 60)} min`;
  const doing = improving ? "Results are still improving:" : "Indexing";
  return done < total ? `${doing} ${done} of ${total}, ${left} left` : "Sorting the index…";
}

/** A complaint is made once, and taken back when its cause has gone. */
function complain(message) {
  if (message !== complaint) stand(message);
  complaint = message;
}

export async function watch(path = "state", body = undefined) {
  const before = server;
  try {
    [server, misses] = [await json(path, body), 0];
    show(server);
    const { indexing, error, incomplete } = server;
    complain(error ? `Indexing stopped: ${error}` : incomplete && !indexing ? `Words cannot be searched yet: ${incomplete}` : null);
    if (JSON.stringify(server) !== JSON.stringify(before)) serverChanges.dispatchEvent(new Event("change"));
  } catch (error) {
    if (++misses > 1 || body || !server) complain(error.message);
  }
  clearTimeout(timer);
  timer = setTimeout(watch, server?.indexing || server?.downloading || misses ? BUSY_MS : IDLE_MS);
}

function show({ folder, indexing, skipped, skippedCount, words }) {
  $("folder-name").textContent = folder.split(/[/\\]/).pop() || folder;
  $("folder-name").title = folder;
  $("indexing-text").textContent = indexingText(server);
  $("progress").hidden = !indexing;
  // Not hidden or disabled, either of which would drop the focus.
  $("rescan").ariaDisabled = Boolean(indexing);
  if (indexing?.done) $("progress").value = indexing.done / indexing.total;
  else $("progress").removeAttribute("value");
  $("skipped").firstChild.textContent = `${counted(skippedCount, "file")} could not be read`;
  if ($("skipped").lastChild.textContent !== skipped.join("")) {
    $("skipped").lastChild.replaceChildren(...skipped.map((line) => html("li", {}, line)));
  }
  $("words").hidden = $("or-words").hidden = !words;
}

$("rescan").addEventListener("click", () => {
  stand((complaint = null));
  watch("update", {});
});
