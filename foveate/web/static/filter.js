// The one filter by name or subfolder, which the folder's grid and the search both follow, and its tree of folders.

import { json } from "./api.js";
import { $, counted, html, notify } from "./dom.js";
import { go } from "./place.js";

const TYPING_MS = 200;
let typing = null;

function showTree(open) {
  $("tree").hidden = !open;
  $("show-tree").ariaExpanded = open;
  if (open) list($("tree"), "");
}

function choose(within) {
  showTree(false);
  $("show-tree").focus();
  go({ within });
}

/** A folder's own subfolders are asked for only when it is opened, since there may be thousands. */
function branch(above, { name, count, branches }) {
  const [path, below] = [`${above}${name}/`, html("ul", { hidden: "" })];
  const toggle = () => {
    below.hidden = !below.hidden;
    opener.ariaExpanded = !below.hidden;
    if (!below.hidden) list(below, path);
  };
  const opener = html("button", { class: "opener", "aria-expanded": false, "aria-label": `Subfolders of ${name}`, onclick: toggle });
  opener.disabled = !branches;
  return html("li", {}, opener, html("button", { onclick: () => choose(path) }, name), html("span", { class: "quiet" }, counted(count, "file")), below);
}

async function list(holder, above) {
  try {
    const folders = await json(`folders?in=${encodeURIComponent(above)}`);
    holder.replaceChildren(...(folders.length ? folders.map((each) => branch(above, each)) : [html("li", { class: "quiet" }, "There are no subfolders.")]));
  } catch (error) {
    notify(error.message);
  }
}

$("show-tree").addEventListener("click", () => showTree($("tree").hidden));
$("within").addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(() => go({ within: $("within").value.trim() }, { replace: true }), TYPING_MS);
});
