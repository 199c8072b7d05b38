// One image at a time: the most useful, with a random spot check now and then.
import { byId, element, percent, zoom } from "./dom.js";
import { edit, store } from "./store.js";

const FIRST_SPOT_CHECK = 12;
const SPOT_CHECK_EVERY = 4;
const unconfirmed = new Set();
const preloaded = new Map();
let current = null;

function upcoming() {
  const open = (items, picked) =>
    items.filter((item) => !unconfirmed.has(item.image) && item.image !== current?.image).map((item) => ({ ...item, picked }));
  return [open(store.state.suggested, "suggested"), open(store.state.random, "random")];
}

function picture(item) {
  if (!preloaded.has(item.image)) {
    preloaded.set(item.image, element("img", { src: `picture/large/${item.image}`, alt: item.name }));
    if (preloaded.size > 40) preloaded.delete(preloaded.keys().next().value);
  }
  return preloaded.get(item.image);
}

function show(item) {
  current = item ?? null;
  const isCheck = item?.picked === "random" && store.state.classes.length > 1;
  byId("question").textContent = item ? (isCheck ? "Spot check: what is this?" : "What is this?") : "";
  byId("name").textContent = item?.name ?? "";
  byId("stage").replaceChildren(item ? picture(item) : element("p", { className: "muted" }, "Nothing is left to ask."));
  showGuess();
}

function showGuess() {
  if (!store.state.classes.some(({ name }) => name === current?.guess)) delete current?.guess;
  byId("accept").hidden = !current?.guess;
  if (current?.guess) {
    const text = `${current.guess} · ${percent(current.confidence)} `;
    byId("accept").replaceChildren(text, element("kbd", {}, "Enter"));
  }
}

function advance() {
  const [suggested, random] = upcoming();
  const turn = store.state.n_labelled + unconfirmed.size;
  const isDue = byId("only-checks").checked || (turn >= FIRST_SPOT_CHECK && turn % SPOT_CHECK_EVERY === 0);
  show(isDue ? random[0] : (suggested[0] ?? random[0]));
}

async function settle(action, values, description) {
  const item = current;
  unconfirmed.add(item.image);
  advance();
  const saved = await edit(action, values, description);
  unconfirmed.delete(item.image);
  if (!saved) show(item);
}

export const single = {
  update() {
    current ? showGuess() : advance();
    const [suggested, random] = upcoming();
    for (const item of [...suggested.slice(0, 3), ...random.slice(0, 1)]) picture(item);
  },
  highlighted: () => current?.guess,
  choose(label) {
    if (current) settle("label", { images: [current.image], label, picked: current.picked }, label);
  },
  accept: () => current?.guess && single.choose(current.guess),
  skip: () => current && settle("skip", { image: current.image }, "skipped"),
  zoom: () => current && zoom(current),
  afterUndo: (item) => "image" in item && show({ ...item, picked: item.picked ?? "suggested" }),
  /** The image on show may have been answered in the other view. */
  open: advance,
};

byId("accept").onclick = single.accept;
byId("skip").onclick = single.skip;
byId("zoom").onclick = byId("stage").onclick = single.zoom;
byId("only-checks").onchange = advance;
