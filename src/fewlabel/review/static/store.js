// The server's state, and the edits sent to it.
import { byId, tell, write } from "./dom.js";

export const store = { state: null, listeners: [] };
export const hasClass = (label) => store.state.classes.some(({ name }) => name === label);

const UNREACHABLE = "fewlabel is not running. Run the same command again, and open its new address.";
const REFUSED = 409;
const ownEvents = [];
let lastEdit = Promise.resolve();
let nUnsaved = 0;
let failure = "";
let timer;

export async function call(action, values = {}) {
  const request = { method: "POST", body: JSON.stringify(values) };
  const response = await fetch(`api/${action}`, request).catch(() => null);
  const reply = await response?.json().catch(() => undefined);
  if (reply === undefined) throw new Error(UNREACHABLE);
  if (!response.ok) throw Object.assign(new Error(reply.error), { isRefusal: response.status === REFUSED });
  return reply;
}

/** For what is only shown. It comes after the edits so far, and is null if it failed. */
export const fetched = (action, values) => lastEdit.then(() => call(action, values)).catch(() => null);

function showProblem(message) {
  write(byId("problem"), message);
  byId("problem").hidden = !message;
}

export async function refresh() {
  try {
    const state = await call("state");
    if (state.version >= (store.state?.version ?? 0) && JSON.stringify(state) !== JSON.stringify(store.state)) {
      store.state = state;
      for (const listener of store.listeners) listener();
    }
    showProblem(failure || state.problem);
  } catch (error) {
    showProblem(failure || error.message);
  }
  clearTimeout(timer);
  timer = setTimeout(refresh, store.state?.learning ? 100 : 500);
}

/** Edits go out in order. `send` resolves to the outcome, with the words that confirm it. */
function inTurn(send) {
  nUnsaved += 1;
  tell("Saving…");
  lastEdit = lastEdit.then(async () => {
    let outcome;
    try {
      outcome = await send();
      failure = "";
    } catch (error) {
      outcome = { isRefused: error.isRefusal };
      failure = `Not saved. ${error.message}`;
    }
    await refresh();
    nUnsaved -= 1;
    if (!nUnsaved) tell(outcome.words ?? "");
    return outcome;
  });
  return lastEdit;
}

/** Resolves once it is on disk, or has failed. It is sent only if `isMeant` resolves to true. */
export async function edit(action, values, description, isMeant = true) {
  const outcome = inTurn(async () => {
    if (!(await isMeant)) return {};
    const event = await call(action, values);
    if (event !== null) ownEvents.push(event);
    return { isSaved: true, words: `Saved: ${description}` };
  });
  // The screen must go back before the next key, however slow the server is.
  return (await isMeant) ? outcome : { isWithdrawn: true };
}

/** Takes back this tab's last edit, and not what another tab did since. */
export const undo = () =>
  inTurn(async () => {
    const undone = await call("undo", { event: ownEvents.pop() });
    return { ...undone, isSaved: Boolean(undone.words), words: undone.words ? `Undid ${undone.words}` : "Nothing to undo" };
  });

export const finish = () => lastEdit.then(() => call("finish"));

byId("problem").onclick = () => showProblem((failure = ""));
addEventListener("beforeunload", (event) => nUnsaved && event.preventDefault());
