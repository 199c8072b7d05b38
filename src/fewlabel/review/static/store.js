// The server's state, and the edits sent to it.
import { byId } from "./dom.js";

export const store = { state: null, listeners: [] };
const UNREACHABLE = "fewlabel is not running. Run the same command again, and open its new address.";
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
  if (!response.ok) throw new Error(reply.error);
  return reply;
}

function showProblem(message) {
  byId("problem").textContent = message;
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
  timer = setTimeout(refresh, store.state?.learning ? 100 : 1000);
}

/** Edits go out in order. Resolves to the reply once it is on disk, or to null if it failed. */
function inTurn(send, confirmation) {
  nUnsaved += 1;
  byId("status").textContent = "Saving…";
  lastEdit = lastEdit.then(async () => {
    let reply = null;
    try {
      reply = await send();
      failure = "";
    } catch (error) {
      failure = `Not saved. ${error.message}`;
    }
    nUnsaved -= 1;
    if (!nUnsaved) byId("status").textContent = failure ? "" : confirmation;
    await refresh();
    return reply;
  });
  return lastEdit;
}

export function edit(action, values, description) {
  return inTurn(async () => ownEvents.push(await call(action, values)), `Saved: ${description}`);
}

/** Takes back this tab's last edit, and not what another tab did since. */
export const undo = () => inTurn(() => call("undo", { event: ownEvents.pop() }), "Undone");

export async function finish() {
  await lastEdit;
  const finished = await call("finish");
  ownEvents.length = 0;
  return finished;
}

addEventListener("beforeunload", (event) => nUnsaved && event.preventDefault());
