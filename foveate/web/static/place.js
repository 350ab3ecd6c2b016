// Where the user is lives in the address, so that the back button, reloading and bookmarks all work.

import { $, notify } from "./dom.js";

// The query is all of its parts together. `like` and `unlike` are the marks on its hits.
export const NO_QUERY = { text: "", without: "", picture: null, like: [], unlike: [], cutOff: null };
const START = {
  ...NO_QUERY, tab: "folder", searched: false, top: 24, open: null, explain: false,
  within: "", after: "", before: "", concept: null, show: "open",
};

export function place() {
  try {
    return { ...START, ...JSON.parse(decodeURIComponent(location.hash.slice(1))) };
  } catch {
    return START;
  }
}

/** With `again`, a search runs even if it is the one that is shown. */
export function go(changes, { replace = false, again = false } = {}) {
  const address = `#${encodeURIComponent(JSON.stringify({ ...place(), ...changes }))}`;
  history[replace || address === location.hash ? "replaceState" : "pushState"](null, "", address);
  // The user has moved on, so whatever went wrong with their last step no longer matters.
  if (!replace) notify(null);
  dispatchEvent(new PopStateEvent("popstate", { state: { again } }));
}

export const hasQuery = ({ text, without, picture, like }) => Boolean(text || without || picture || like.length);

const typed = () => ({ text: $("text").value.trim(), without: $("without").value.trim() });

/** Change some parts of the query, and search. The others stay, and so do words that are typed but not yet entered. */
export function searchWith(changes = {}) {
  const parts = { ...typed(), ...changes };
  const searched = hasQuery({ ...place(), ...parts });
  go({ ...parts, searched, open: null, tab: searched ? "hits" : "folder" }, { again: true });
}

/** The search waits for a box, or for the user to ask for the whole picture. */
export const choosePicture = (id) => go({ ...typed(), picture: { id, box: null }, searched: false, open: null });

/** Only "every match" asks again for a new cut-off. Otherwise it just moves the line between matches and weak hits. */
export const askOf = ({ text, without, picture, like, unlike, top, cutOff, within, after, before }) => ({
  text: text || null, without: without ? [without] : [], like: picture ? [picture, ...like] : like, unlike,
  top, min_score: top ? null : cutOff, pictured: Boolean(picture), within, after, before,
});
