// Why an image ranks where it does: in words, and as a replay of the search.

import { address, lines } from "./api.js";
import { $, html, sentence } from "./dom.js";
import { askOf, go, place } from "./place.js";

let explained = null;
let shown = new AbortController();

export function stopExplaining() {
  shown.abort();
  explained = null;
}

/** `result` names the finished search. Until there is one, the ranks are still moving. */
export function showExplanation(id, result, server) {
  const subject = JSON.stringify([id, result, place().cutOff]);
  if (explained === subject) return;
  stopExplaining();
  [explained, shown] = [subject, new AbortController()];
  if (!result) return $("explain").replaceChildren(html("p", { class: "quiet" }, "Waiting for the search to end…"));
  const ask = { ...askOf(place()), cut_off: place().cutOff };
  const usable = (name, index) => !index || ask.like.length || !server.needExamples.includes(name);
  const policies = { ...server.policies, explorer: server.policies.explorer.filter(usable) };
  const [accounts, replay, keys] = [html("div", { class: "accounts" }), html("div"), []];
  const add = (index) =>
    accounts.append(account(id, ask, policies, (key) => {
      keys[index] = key;
      replay.replaceChildren(...(keys.some(Boolean) ? [frameOf(keys.filter(Boolean))] : []));
    }));
  const compare = html("button", { onclick: () => (add(1), accounts.lastChild.querySelector("select").focus(), compare.remove()) }, "Compare with other policies");
  add(0);
  $("explain").replaceChildren(accounts, compare, replay);
}

/** The story of one search, under policies that the user can switch. `onTraced` gets its replay's key, or null. */
function account(id, ask, policies, onTraced) {
  const body = html("div");
  let running = null;
  const menus = Object.entries(policies).map(([kind, names]) =>
    html("select", { name: kind, onchange: tell }, names.map((name) => html("option", {}, name))));

  async function tell() {
    running?.abort();
    const signal = AbortSignal.any([shown.signal, (running = new AbortController()).signal]);
    body.replaceChildren(html("p", { class: "quiet" }, "Tracing the search…"));
    try {
      const chosen = Object.fromEntries(menus.map((menu) => [menu.name, menu.value]));
      for await (const { outcome, why, replay } of lines(`explain/${id}`, { ...ask, ...chosen }, signal)) {
        body.replaceChildren(html("p", {}, html("strong", { class: "outcome" }, outcome)), html("p", { class: "why" }, why));
        onTraced(replay);
      }
    } catch (error) {
      if (signal.aborted) return;
      body.replaceChildren(html("p", { role: "alert" }, sentence(error.message)));
      onTraced(null);
    }
  }

  tell();
  return html("div", { class: "account" }, body, html("div", { class: "row" }, menus.map((menu) => html("label", {}, `${menu.name} `, menu))));
}

/** The frame keeps the keys that are pressed in it, so Escape is passed on. */
function frameOf(keys) {
  const listen = () => frame.contentWindow?.addEventListener("keydown", (event) => event.key === "Escape" && go({ open: null }));
  const frame = html("iframe", { class: "replay", title: "Replay of the search", src: address(`replays/${keys.join("-")}`), onload: listen });
  return frame;
}
