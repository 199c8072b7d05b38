// Lists of images: a class's, a possible new class, the flagged, a search, or those like one image.
import { setAside } from "./acting.js";
import { cells } from "./cells.js";
import { byId, counted, percent, hint, write } from "./dom.js";
import { call, edit, fetched, hasClass, store } from "./store.js";
import { asLabel, hasTags, onlyOf } from "./tags.js";

const OF_A_CLASS = ["sure", "doubtful", "given"];
let list = { view: "sure" };
let earlierPages = [];
let [epoch, nLoads, size] = [0, 0, 1];
let isLoading = false;

const isOfClass = () => OF_A_CLASS.includes(list.view);
const isPredicted = () => list.view === "sure" || list.view === "doubtful";

function note(item) {
  if (list.view === "given") return item.flag === "suspect" ? "suspect" : "";
  if (item.label && !isPredicted()) return `✓ ${item.label}`;
  if (item.tags && item.guess && !isPredicted()) return `${asLabel(item.tags)}?`;
  if (!item.guess || list.view === "group") return "";
  return isPredicted() ? percent(item.confidence) : `${item.guess}? ${percent(item.confidence)}`;
}

/** `first` are the images that this page had before. */
async function load(first = []) {
  const turn = ++nLoads;
  const titles = { group: `Group ${list.key + 1}`, like: `Like ${list.name}` };
  write(byId("grid-title"), isOfClass() ? (list.key ?? "") : (titles[list.view] ?? ""));
  byId("grid-view").value = list.view;
  byId("rename").hidden = !isOfClass();
  isLoading = true;
  const query = { view: list.view, key: list.key, text: byId("find").value, skip: earlierPages.flat(), first };
  const values = { ...query, n: cells.clear(size) };
  let refusal = "";
  if (list.view === "phrase") write(byId("grid-count"), "Searching…");
  const found = await (list.view === "phrase" ? call("members", values).catch((error) => void (refusal = error.message)) : fetched("members", values));
  if (turn !== nLoads || byId("browse-bar").hidden) return;
  isLoading = false;
  if (refusal) write(byId("grid-count"), refusal);
  if (!found) return;
  epoch = found.epoch;
  write(byId("grid-count"), counted(found.total, "image"));
  byId("previous-page").disabled = !earlierPages.length;
  byId("next-page").disabled = !found.has_more;
  const isEarly = isPredicted() && store.state.classes.length < 2;
  const isByName = list.view === "all" && query.text.trim();
  // A class's own list shows its name over every image, which is a guess whatever the model says now.
  const items = found.images.map((item) => (isPredicted() ? { ...item, guess: list.key } : item));
  cells.fill(items, { note, empty: isEarly ? "Predictions come once two classes have a label." : isByName ? "No name holds that. Enter searches the pictures for it." : "No images here." });
}

function turnPage(step) {
  if (byId(step > 0 ? "next-page" : "previous-page").disabled || isLoading) return;
  if (step > 0) earlierPages.push(cells.all().map(({ image }) => image));
  load(step > 0 ? [] : earlierPages.pop());
}

export const browse = {
  parts: ["grid", "browse-bar", "paging"],
  show(chosen, text = "") {
    [list, earlierPages, byId("find").value] = [chosen, [], text];
    load();
  },
  open: () => (isOfClass() && !hasClass(list.key) ? browse.show({ ...list, key: store.state.classes[0]?.name }) : load()),
  /** The images stay as they are while the model learns, so that nothing unseen is accepted. */
  update() {
    const isGone = isOfClass() && !hasClass(list.key) && (list.key || store.state.classes.length);
    if (isGone || (!isLoading && (epoch !== store.state.epoch || !cells.all().length))) browse.open();
  },
  afterUndo: ({ label }) => (label ? browse.show({ view: "sure", key: label }) : browse.open()),
  epoch: () => epoch,
  highlighted: () => (isOfClass() ? [list.key] : []),
  current: cells.atCursor,

  targets: () => (cells.selected().length || list.view !== "group" ? cells.selected() : cells.open()),
  async openClass(label, isMeant = true) {
    if (!(await isMeant)) return;
    if (hasClass(label)) browse.show({ view: isOfClass() ? list.view : "sure", key: label });
    else hint(`Select the images that are "${label}" first.`);
  },
  proposal() {
    const items = cells.unselected();
    if (!items.length || !(isPredicted() || list.view === "group")) return null;
    return { ...(hasTags() ? onlyOf(items, list.key) : { items, label: isPredicted() && list.key }), aside: cells.selected() };
  },
  askForName({ aside }) {
    setAside(browse, aside);
    byId("search").focus();
  },
  async settle(answer, saving) {
    const [turn, isGroup] = [nLoads, list.view === "group"];
    const { isSaved, isRefused } = await cells.settle(answer, saving);
    if (turn !== nLoads || !(isRefused || (isSaved && !cells.open().length))) return;
    if (isSaved && isGroup && answer.label) browse.show({ view: "sure", key: answer.label });
    else if (isRefused || isPredicted() || isGroup) load();
  },
  words() {
    const [n, selected] = [browse.proposal()?.items.length, cells.selected().length];
    const button = n && `${list.view === "group" ? "Name these" : "Accept"} ${n}${selected ? `, set ${selected} aside` : ""}`;
    if (hasTags()) return [button, `${selected ? `A tag's key toggles it on the ${selected} selected` : "Select images to toggle a tag"}. Their other tags stay as they are.`];
    const idle = list.view === "group" ? "A class goes to all of these. Select any that differ." : "Select images with a click or Space, then choose their class.";
    return [button, selected ? `A class goes to the ${selected} selected.` : idle];
  },
  keys: {
    PageDown: () => turnPage(1),
    PageUp: () => turnPage(-1),
    F2: rename,
  },
  resize(step = 0) {
    size = cells.sizeAfter(size, step);
    load();
  },
};

function rename() {
  if (!isOfClass() || !list.key) return;
  const { given } = store.state.classes.find(({ name }) => name === list.key);
  write(byId("delete"), hasTags() ? `Take it off ${counted(given, "image")}` : `Delete it and its ${counted(given, "label")}`);
  byId("new-name").value = list.key;
  byId("renaming").returnValue = "";
  byId("renaming").showModal();
  byId("new-name").select();
}

byId("renaming").onclose = async () => {
  const [old, label] = [list.key, byId("new-name").value.trim()];
  const choice = byId("renaming").returnValue;
  if (choice === "delete") edit("delete", { label: old, epoch }, `${old} is deleted`);
  if (choice !== "rename" || label === old) return;
  if ((await edit("rename", { old, new: label, epoch }, `${old} is now ${label}`)).isSaved) {
    const now = store.state.classes.find(({ name }) => name.toLowerCase() === label.toLowerCase());
    browse.show({ ...list, key: now?.name });
  }
};
byId("rename").onclick = rename;
byId("previous-page").onclick = () => turnPage(-1);
byId("next-page").onclick = () => turnPage(1);
byId("find").oninput = ({ target }) => browse.show({ view: "all" }, target.value);
byId("find").onkeydown = async ({ key, target: { value: text }, isComposing }) => {
  if (key !== "Enter" || isComposing || !text.trim()) return;
  const byName = await fetched("members", { view: "all", text, n: 0 });
  if (byName?.total === 0 && byId("find").value === text) browse.show({ view: "phrase" }, text);
};
byId("grid-view").onchange = ({ target }) => {
  const key = isOfClass() ? list.key : store.state.classes[0]?.name;
  browse.show({ view: target.value, key }, list.view === "phrase" ? "" : byId("find").value);
};
