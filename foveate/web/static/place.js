// Where the user is lives in the address, so that the back button, reloading and bookmarks all work.

// The query is `text`, a `picture`, or both. `like` and `unlike` are the marks on its hits.
const START = {
  tab: "folder", text: "", picture: null, like: [], unlike: [], searched: false, top: 24, cutOff: null, open: null, explain: false,
  within: "", after: "", before: "", concept: null, show: "open",
};
const AFRESH = { like: [], unlike: [], cutOff: null, open: null, explain: false };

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
  dispatchEvent(new PopStateEvent("popstate", { state: { again } }));
}

/** Start afresh from one picture. With a box or `searched`, search at once. */
export const startFrom = (id, box = null, searched = box !== null) =>
  go({ ...AFRESH, text: "", picture: { id, box }, searched, tab: searched ? "hits" : place().tab });

/** Another box on the picture of the search, or the same again, keeps its words and marks. */
export function searchAgain(id, box) {
  if (place().searched && place().picture?.id === id) go({ picture: { id, box }, tab: "hits" }, { again: true });
  else startFrom(id, box, true);
}

/** Words join a picture that has been searched with, and take the place of one that has not. */
export function startFromWords(text, picture = place().searched ? place().picture : null) {
  const searched = Boolean(text || picture);
  const same = text === place().text && picture?.id === place().picture?.id;
  go({ ...(same ? {} : AFRESH), text, picture, searched, tab: searched ? "hits" : "folder" }, { again: true });
}

/** Only "every match" asks again for a new cut-off. Otherwise it just moves the line between matches and weak hits. */
export const askOf = ({ text, picture, like, unlike, top, cutOff, within, after, before }) => ({
  text: text || null, like: picture ? [picture, ...like] : like, unlike, top, min_score: top ? null : cutOff,
  pictured: Boolean(picture), within, after, before,
});
