// The Duplicates tab. It only shows them.

import { lines } from "./api.js";
import { $, caption, counted, html, imageAddress, sentence } from "./dom.js";
import { place } from "./place.js";

const AT_ONCE = 50;
let found = { edition: null };

export function showDuplicates(server) {
  if (place().tab !== "duplicates") {
    if (!found.groups) found.running?.abort(), (found = { edition: null });
    return;
  }
  if (server && !server.indexing && server.edition !== found.edition) find(server.edition);
  $("status").textContent = status(server);
}

function status(server) {
  const { error, groups, progress } = found;
  if (error) return sentence(error);
  if (groups?.length) {
    const extra = counted(groups.flat().length - groups.length, "duplicate");
    return `${extra}, in ${counted(groups.length, "group")}. The best file of each is first. Nothing is deleted.`;
  }
  if (groups) return "There are no duplicates.";
  if (server?.indexing) return "Waiting for the indexing to end…";
  return progress?.[1] ? `Comparing ${progress[0]} of ${counted(progress[1], "pair")}…` : "Looking for duplicates…";
}

async function find(edition) {
  found.running?.abort();
  const own = (found = { edition, running: new AbortController() });
  $("groups").replaceChildren();
  try {
    for await (const line of lines("duplicates", {}, own.running.signal)) Object.assign(own, line), showDuplicates();
  } catch (error) {
    own.error = error.message;
  }
  if (own === found) showMore(), showDuplicates();
}

function showMore() {
  const [groups, shown] = [found.groups ?? [], $("groups").children.length];
  const card = ({ id, name, bytes }, rank) =>
    html("article", { class: "hit" },
      html("a", { class: "open", href: imageAddress(id, "full"), target: "_blank", "aria-label": `Open ${name}` },
        html("img", { loading: "lazy", src: imageAddress(id, "thumb"), alt: "" }), rank ? [] : html("span", { class: "tag" }, "best")),
      html("div", { class: "caption" }, caption(name), html("span", { class: "score quiet" }, `${Math.ceil(bytes / 1000).toLocaleString("en")} kB`)));
  $("groups").append(...groups.slice(shown, shown + AT_ONCE).map((group) => html("div", { class: "group" }, group.map(card))));
  $("more-groups").hidden = $("groups").children.length === groups.length;
}

$("more-groups").addEventListener("click", showMore);
