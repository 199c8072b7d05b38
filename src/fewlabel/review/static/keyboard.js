// Keys go by the character that they type, so every layout works. Anything else begins a class's name.
import { byId } from "./dom.js";
import { KEYS } from "./sidebar.js";
import { store } from "./store.js";
import { hasTags } from "./tags.js";

// A digit may be a class's key, or begin a name such as "10 ans". It is saved only if no more text
// follows within this time, which is too short to have looked at the next image and answered.
const TIME_TO_TYPE_ON = 400;
const MODIFIERS = ["Shift", "Control", "Alt", "AltGraph", "Meta", "CapsLock"];
let held = null;

function hold(key) {
  return new Promise((resolve) => {
    const timer = setTimeout(() => release(true), TIME_TO_TYPE_ON);
    held = { key, resolve, timer };
  });
}

function release(isMeant) {
  clearTimeout(held?.timer);
  held?.resolve(isMeant);
  held = null;
}

function beginName(start = "") {
  byId("search").value += start;
  byId("search").focus();
}

export function setUpKeyboard({ choose, actionFor }) {
  addEventListener("keydown", (event) => {
    const { key, target, ctrlKey, metaKey, altKey } = event;
    if (!store.state || event.defaultPrevented || MODIFIERS.includes(key) || target.closest("dialog[open]")) return;
    if (target.matches("input, select")) {
      if (target.id !== "search" && (key === "Enter" || key === "Escape")) target.blur();
      return;
    }
    // Option and AltGr type characters. Windows reports AltGr as Control with Alt.
    const isShortcut = metaKey || (ctrlKey && !altKey);
    const isText = !isShortcut && ([...key].length === 1 || key === "Dead" || key === "Process");
    // Tags are toggled in quick succession, so there a digit after a digit is another key.
    if (held && hasTags() && KEYS.includes(key)) release(true);
    if (held && isText && !event.repeat) {
      beginName(held.key);
      return release(false);
    }
    if ((key === "Enter" || key === " ") && target.matches("button")) return;
    if (altKey && !isText) return;

    const known = !isShortcut && !altKey && store.state.classes.find(({ place }) => KEYS[place] === key);
    const action = known ? () => choose(known.name, hold(key)) : actionFor(isShortcut ? `Control+${key.toLowerCase()}` : key);
    if (action) {
      event.preventDefault();
      // A key held down would label images that nobody saw.
      if (!event.repeat || key.startsWith("Arrow")) action();
    } else if (isText && key !== " ") beginName();
  });
}
