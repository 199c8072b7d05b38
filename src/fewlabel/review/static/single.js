// One image at a time: the most useful with a spot check now and then, or a suspect label.
import { seenAgain, setAside, showing } from "./acting.js";
import { byId, captioned, element, percent, picture, hint, write } from "./dom.js";
import { call, fetched, hasClass, store } from "./store.js";
import { allOf, asLabel, hasTags } from "./tags.js";
import { zoom } from "./zoom.js";

const FIRST_SPOT_CHECK = 12;
const SPOT_CHECK_EVERY = 4;
const preloaded = new Map();
const unsaved = new Set();
let current = null;
let epoch = 0;
let burst = [];
let chosenTags = new Set();
let onChosen = () => {};
export const whenTagsChange = (listener) => (onChosen = listener);

function large(item) {
  if (!preloaded.has(item.image)) {
    preloaded.set(item.image, picture(item, "large"));
    if (preloaded.size > 40) preloaded.delete(preloaded.keys().next().value);
  }
  return preloaded.get(item.image);
}

function show(item, question, whenNone) {
  [current, epoch, burst] = [item ?? null, store.state.epoch, []];
  chosenTags = new Set(item?.tags);
  write(byId("question"), item ? question : "");
  write(byId("name"), item?.name ?? "");
  byId("stage").replaceChildren(item ? large(item) : element("p", { className: "muted" }, whenNone));
  showing(item ? [[item.image, large(item)]] : []);
  for (const id of ["examples", "burst"]) byId(id).replaceChildren();
  byId("heat").ariaPressed = "false";
  showProposal();
}

function showProposal() {
  const label = current?.label ?? current?.guess;
  byId("accept").hidden = !(hasTags() ? current : label);
  const together = burst.filter(({ isChosen }) => isChosen).length;
  const tags = chosenTags.size ? `Save ${asLabel(chosenTags)}, and no other` : "Save with no tags";
  const words = hasTags() ? tags : current?.label ? `Keep ${label}` : `${label} · ${percent(current?.confidence)}`;
  write(byId("accept-text"), together ? `${words}, for ${together + 1} frames` : words);
  for (const { node, isChosen } of burst) node.ariaPressed = String(isChosen);
  onChosen();
}

/** Nothing is saved until Enter. A digit that turns out to begin a name is taken back. */
async function toggleTag(tag, isMeant = true) {
  const tags = chosenTags;
  const flip = () => {
    if (!tags.delete(tag)) tags.add(tag);
    showProposal();
  };
  flip();
  if (!(await isMeant)) flip();
}

function toggleBurst() {
  const isChosen = !burst.every((frame) => frame.isChosen);
  for (const frame of burst) frame.isChosen = isChosen;
  showProposal();
}

async function showBeside(item) {
  const beside = await call("beside", { image: item.image, label: item.guess ?? null }).catch(() => null);
  if (current !== item || !beside) return;
  if (beside.examples.length) {
    byId("examples").replaceChildren(element("h3", {}, `Your "${item.guess}"`), ...beside.examples.map((one) => captioned(one, "")));
  }
  const frames = beside.burst.filter(({ image }) => !unsaved.has(image)).map((mate) => {
    const frame = { item: { ...mate, guess: item.guess, picked: item.picked }, isChosen: false };
    frame.node = element("button", { title: mate.name, ariaPressed: "false" }, picture(mate, "small"));
    frame.node.onclick = () => {
      frame.isChosen = !frame.isChosen;
      showProposal();
    };
    return frame;
  });
  await Promise.allSettled(frames.map(({ node }) => node.firstChild.decode()));
  if (current !== item || !frames.length) return;
  burst = frames;
  const all = element("button", { className: "button", onclick: toggleBurst }, `Answer ${frames.length} like frames too `, element("kbd", {}, "+"));
  byId("burst").replaceChildren(all, ...frames.map(({ node }) => node));
}

async function toggleHeat() {
  const [item, isOn] = [current, byId("heat").ariaPressed !== "true"];
  if (!item) return;
  if (item.picked === "audit") return hint("A spot check comes with no hint from the model.");
  const shown = isOn ? picture(item, "heat") : large(item);
  if (!(await shown.decode().then(() => true, () => false))) return hint("There is no heat map for this image yet.");
  if (current !== item) return;
  byId("stage").replaceChildren(shown);
  byId("heat").ariaPressed = String(isOn);
}

const isFresh = ({ image }) => !unsaved.has(image) && image !== current?.image;

/** What both views share. `own` says which image comes next, and how it is shown. */
function singleView(own) {
  const view = {
    parts: ["single"],
    open() {
      current = null;
      own.advance(true);
    },
    update() {
      if (!current) own.advance(true);
      else if (epoch !== store.state.epoch || (current.guess && !(current.tags ?? [current.guess]).every(hasClass))) {
        current.label ? view.open() : own.present({ ...current, guess: undefined, tags: undefined });
      }
      own.prepare?.();
    },
    afterUndo: ({ item }) => (item && own.afterUndo ? own.afterUndo(item) : view.update()),
    epoch: () => epoch,
    highlighted: () => (hasTags() ? [...chosenTags] : [current?.label ?? current?.guess].filter(Boolean)),
    toggle: toggleTag,
    current: () => current,
    targets: () => (current ? [current, ...burst.filter(({ isChosen }) => isChosen).map(({ item }) => item)] : []),
    proposal() {
      const [items, chosen] = [view.targets(), view.highlighted()];
      return current && (hasTags() ? allOf(items, chosen) : chosen.length && { items, label: chosen[0] });
    },
    async settle({ items, aside }, saving) {
      const [item, all] = [hasTags() ? { ...current, tags: [...chosenTags] } : current, [...items, ...aside]];
      for (const { image } of all) unsaved.add(image);
      own.advance(false);
      const { isSaved, isRefused, isWithdrawn } = await saving;
      for (const { image } of all) unsaved.delete(image);
      if (view.isOpen) isSaved || isRefused ? view.update() : own.present(item);
      if (isWithdrawn) seenAgain();
    },
    skip: () => own.skip(view),
    keys: { " ": () => view.skip(), "+": toggleBurst, ",": toggleHeat },
  };
  return view;
}

let checks = [];
let isDrawing = false;
const learning = {
  present(item) {
    const isCheck = item?.picked === "audit";
    const question = hasTags() ? "Which tags does this have?" : "What is this?";
    show(item, isCheck ? `Spot check: ${question.toLowerCase()}` : question, "Nothing is left to ask.");
    if (item?.picked === "suggested") showBeside(item);
  },
  advance(isOpening) {
    if (isOpening) checks = [];
    const { suggested, random, n_labelled } = store.state;
    const turn = n_labelled + unsaved.size;
    const check = turn >= FIRST_SPOT_CHECK && turn % SPOT_CHECK_EVERY === 0 && checks.shift();
    const pick = (items, picked) => items.filter(isFresh).map((item) => ({ ...item, picked }))[0];
    learning.present(check || pick(suggested.filter(({ image }) => !checks.some((one) => one.image === image)), "suggested") || pick(random, "random"));
  },
  async prepare() {
    const { suggested, random, n_labelled, can_draw } = store.state;
    for (const item of [...suggested.slice(0, 3), ...random.slice(0, 2), ...checks.slice(0, 1)]) large(item);
    if (checks.length || isDrawing || !can_draw || n_labelled < FIRST_SPOT_CHECK - 2 || current?.picked === "audit") return;
    isDrawing = true;
    checks = ((await fetched("draw", { purpose: "measure", n: SPOT_CHECK_EVERY }))?.images ?? []).filter(isFresh);
    isDrawing = false;
  },
  afterUndo: (item) => learning.present({ ...item, picked: item.picked ?? "suggested" }),
  skip: (view) => current && setAside(view, [current]),
};

const passedOver = new Set();
let nLoads = 0;
const checking = {
  async present(item) {
    nLoads += 1;
    show(item, `You said "${item?.label}". Is that right?`, "No label looks wrong.");
    const why = item && (await fetched("why", { image: item.image }));
    if (!why || current !== item) return;
    const evidence = why.examples.map((one) => captioned(one, one.label));
    byId("examples").replaceChildren(element("p", {}, why.sentences.join(" ")), ...evidence);
  },
  async advance() {
    const turn = ++nLoads;
    show(null, "", "");
    const found = await fetched("members", { view: "suspect", n: 1, skip: [...passedOver] });
    if (turn === nLoads && suspects.isOpen && found) checking.present(found.images[0]);
  },
  skip() {
    if (current) passedOver.add(current.image);
    checking.advance();
  },
};

// An audit of tags goes one by one, since each image needs all of its own.
const AUDITED_AT_ONCE = 8;
let audited = [];
const auditing = {
  present: (item) => show(item, `Which tags does this have? ${store.state.figures?.audit.text ?? ""}`, store.state.can_draw ? "There is nothing more to look at." : "Tag a few images first."),
  async advance(isOpening) {
    if (isOpening) audited = [];
    if (audited.length) return auditing.present(audited.shift());
    const turn = ++nLoads;
    show(null, "", "");
    const found = await fetched("draw", { purpose: "measure", n: AUDITED_AT_ONCE });
    if (turn !== nLoads || !auditOfTags.isOpen || !found) return;
    audited = found.images;
    auditing.present(audited.shift());
  },
  skip: learning.skip,
};

export const auditOfTags = singleView(auditing);
export const single = singleView(learning);
export const suspects = singleView(checking);
suspects.leave = () => passedOver.clear();

byId("heat").onclick = toggleHeat;
byId("zoom").onclick = byId("stage").onclick = () => current && zoom(current);
