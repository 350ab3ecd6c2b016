// Where the user is lives in the address, so that the back button, reloading and bookmarks all work.

const START = { tab: "folder", like: [], unlike: [], searched: false, top: 24, open: null, explain: false };

export function place() {
  try {
    return { ...START, ...JSON.parse(decodeURIComponent(location.hash.slice(1))) };
  } catch {
    return START;
  }
}

export function go(changes, { replace = false } = {}) {
  const address = `#${encodeURIComponent(JSON.stringify({ ...place(), ...changes }))}`;
  history[replace || address === location.hash ? "replaceState" : "pushState"](null, "", address);
  dispatchEvent(new PopStateEvent("popstate"));
}

/** Start afresh from one picture. With a box or `searched`, search at once. */
export const startFrom = (id, box = null, searched = box !== null) =>
  go({ like: [{ id, box }], unlike: [], searched, tab: searched ? "hits" : place().tab, open: null, explain: false });

export const askOf = ({ like, unlike, top }) => ({ like, unlike, top });
