// The user's decisions. Each is saved before it is shown, in the order in which it was made, and can be undone.

import { json } from "./api.js";
import { notify } from "./dom.js";

const known = new Map();
const history = [];
let queue = Promise.resolve();

export const changes = new EventTarget();
export const canUndo = () => history.length > 0;

/** Reads wait their turn too, or an old answer could cover a newer decision. */
export function inTurn(work) {
  const result = queue.then(work);
  queue = result.catch(() => {});
  return result;
}

/** The one object that stands for a box, wherever it is shown. */
export const adopt = (found) => known.set(found.id, Object.assign(known.get(found.id) ?? {}, found, { gone: false })).get(found.id);

const said = ({ confirmed, concept, box, accepted }) => (confirmed ? { concept, box, accepted } : null);

async function save(found, before, after) {
  const { id } = await json("labels/decide", { sha256: found.sha256, id: found.id, before: said(before), after: said(after) });
  known.set(id, Object.assign(found, after, { id }));
}

const act = (work) =>
  inTurn(work).then(
    (found) => (notify(null), changes.dispatchEvent(new CustomEvent("saved", { detail: found })), found),
    (error) => (notify(`Not saved: ${error.message}`), changes.dispatchEvent(new Event("refused")), null),
  );

/** A step of the history lists what puts each of its changes back. */
const note = (step, undoing) => step.push(undoing) === 1 && history.push(step);

async function saveAll(boxes, change, step) {
  for (const found of boxes) {
    const [before, after] = [{ ...found, gone: found.id === null }, { ...found, ...change, confirmed: true, gone: false }];
    if (JSON.stringify(said(before)) === JSON.stringify(said(after))) continue;
    await save(found, before, after);
    note(step, () => save(found, after, before).then(() => found));
  }
}

async function saveFinished(photo, finished) {
  await json("labels/finish", { sha256: photo.sha256, finished });
  changes.dispatchEvent(new CustomEvent("finished", { detail: { sha256: photo.sha256, finished } }));
}

/** One step of the history, however many boxes. A box without an id is a new one. */
export const decide = (boxes, change) => act(() => saveAll(boxes, change, []));

/** Finishing accepts the proposals that are shown. It is one step, or Undo would leave a finished photo without them. */
export const finish = (photo, shown) =>
  act(async () => {
    const [step, was] = [[], photo.finished];
    await saveAll(shown.filter((found) => !was && !found.confirmed), { accepted: true }, step);
    await saveFinished(photo, !was);
    note(step, () => saveFinished(photo, was));
  });

/** Resolves to the first box that it has put back. */
export const undo = () =>
  act(async () => {
    let first;
    for (const undoing of (history.pop() ?? []).reverse()) first = (await undoing()) ?? first;
    return first;
  });

/** What a key says of a box, in the grid and in the editor alike. */
export function changeFor({ key }, concepts) {
  const concept = /^[1-9]$/.test(key) && concepts[key - 1];
  return concept ? { concept: concept.id, accepted: true } : { a: { accepted: true }, r: { accepted: false } }[key.toLowerCase()];
}

export const isUndo = (event) => event.key.toLowerCase() === "z" && !event.shiftKey && !event.altKey;

export const standing = ({ confirmed, accepted }) =>
  confirmed ? (accepted ? "confirmed" : "rejected") : accepted ? "proposed" : "doubtful";
