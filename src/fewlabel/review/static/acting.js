// The one way from a key or a click to a saved label. Only what the person has seen can get one.
import { counted, hint } from "./dom.js";
import { edit } from "./store.js";
import { hasTags, toggled } from "./tags.js";

// Nobody reacts to a picture sooner, so a quicker key was meant for the picture before.
const TIME_TO_SEE = 250;
let nShowings = 0;
const unloaded = new Set();

/** Call it before the screen changes. With `pictures`, answers count again once those are seen. */
export async function showing(pictures) {
  const turn = ++nShowings;
  delete document.body.dataset.seen;
  if (!pictures) return;
  const load = ([image, picture]) => picture.decode().then(() => unloaded.delete(image), () => unloaded.add(image));
  await Promise.all(pictures.map(load));
  setTimeout(() => turn === nShowings && (document.body.dataset.seen = ""), TIME_TO_SEE);
}

/** The screen has gone back to what the person was just answering. */
export function seenAgain() {
  nShowings += 1;
  document.body.dataset.seen = "";
}

function isSeen() {
  if (!("seen" in document.body.dataset)) hint("Too quick: that was not saved.");
  return "seen" in document.body.dataset;
}

function send(view, { items, label, of, words: said = label, aside = [] }, isMeant) {
  const visible = items.filter(({ image }) => !unloaded.has(image));
  if (!visible.length) return hint("That picture cannot be shown, so it cannot be labelled. Skip it.");
  aside = [...aside, ...items.filter((item) => !visible.includes(item))];
  const values = {
    images: visible.map(({ image }) => image),
    was: visible.map((item) => item.label ?? null),
    // With the model's guess on screen, an answer teaches, but is no evidence for the model.
    picked: visible.some((item) => item.guess) ? "reviewed" : visible.every(({ picked }) => picked === visible[0].picked) ? visible[0].picked : null,
    set_aside: aside.map(({ image }) => image),
    epoch: view.epoch(),
    label,
    of,
  };
  const words = `${visible.length > 1 ? `${visible.length} as ` : ""}${said}${aside.length ? `, ${aside.length} set aside` : ""}`;
  view.settle({ items: visible, label, of, words: said, aside }, edit("label", values, words, isMeant));
}

/** A class was chosen. */
export function give(view, label, isMeant) {
  const items = view.targets();
  if (!items.length) view.openClass?.(label, isMeant);
  else if (hasTags() && view.toggle) view.toggle(label, isMeant);
  else if (isSeen()) send(view, hasTags() ? toggled(items, label) : { items, label }, isMeant);
}

export function accept(view) {
  const proposal = view.proposal();
  if (proposal && isSeen()) proposal.label ? send(view, proposal) : view.askForName(proposal);
}

export function setAside(view, items) {
  if (!items.length || !isSeen()) return;
  const words = items.length > 1 ? `${counted(items.length, "image")} set aside` : "skipped";
  view.settle({ items: [], aside: items }, edit("skip", { images: items.map(({ image }) => image) }, words));
}
