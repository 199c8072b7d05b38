// A class, or a group that may be a new one, as a grid to accept or correct in bulk.
import { byId, element, grouped, percent, zoom } from "./dom.js";
import { call, edit, store } from "./store.js";

const cells = byId("cells");
let shown = {};
let items = [];
let page = 0;
let nLoads = 0;

const isGroup = () => "group" in shown;
const isSelected = (index) => cells.children[index].ariaSelected === "true";
const selection = () => items.filter((_, index) => isSelected(index));
const view = () => (isGroup() ? "group" : byId("grid-view").value);

function cell(item) {
  const note = item.flag === "suspect" ? "suspect" : view() !== "given" && !isGroup() && percent(item.confidence);
  const picture = element("img", { src: `picture/small/${item.image}`, alt: item.name });
  const made = element("button", { className: "cell", title: item.name, role: "option", ariaSelected: "false", tabIndex: -1 }, picture);
  if (note) made.append(element("span", {}, note));
  made.onclick = () => toggle(made);
  made.ondblclick = () => zoom(item);
  return made;
}

function toggle(chosen) {
  chosen.ariaSelected = String(chosen.ariaSelected !== "true");
  showAction();
}

function showAction() {
  const count = items.length - selection().length;
  const text = isGroup() ? `Name these ${count} ` : `Accept ${count} as ${shown.label} `;
  byId("accept-page").replaceChildren(text, element("kbd", {}, "Enter"));
  byId("accept-page").hidden = !count || view() === "given";
}

function fill(newItems, focus = 0) {
  items = newItems;
  cells.replaceChildren(...items.map(cell));
  if (!items.length) {
    const why = store.state.classes.length < 2 ? "Predictions come once two classes have a label." : "No images here.";
    cells.append(element("p", { className: "muted" }, why));
  } else if (!byId("grid").hidden) {
    const first = cells.children[Math.min(focus, items.length - 1)];
    first.tabIndex = 0;
    if (!document.activeElement.matches("input, select")) first.focus();
  }
  showAction();
}

async function load() {
  const turn = ++nLoads;
  items = [];
  const found = await call("members", { view: view(), key: String(shown.group ?? shown.label), page });
  if (turn !== nLoads) return;
  byId("grid-title").textContent = isGroup() ? `Group ${shown.group + 1}` : (shown.label ?? "");
  byId("grid-count").textContent = `${grouped(found.total)} images`;
  byId("grid-view").hidden = byId("rename").hidden = isGroup();
  byId("previous-page").disabled = page === 0;
  byId("next-page").disabled = page + 1 >= found.n_pages;
  fill(found.images);
}

function send(chosen, label) {
  const values = { images: chosen.map((item) => item.image), label, picked: "reviewed" };
  return edit("label", values, `${chosen.length} as ${label}`);
}

export const grid = {
  /** The images stay as they are while the model learns, so that nothing unseen is accepted. */
  update() {
    const isGone = !isGroup() && !store.state.classes.some(({ name }) => name === shown.label);
    if (isGone) grid.show({ label: store.state.classes[0]?.name });
    else if (!items.length) load();
  },
  show(what) {
    shown = what;
    page = 0;
    load();
  },
  open: () => (isGroup() || shown.label ? load() : grid.update()),
  afterUndo: load,
  highlighted: () => shown.label,

  /** With a selection, gives it that class. With none, opens the class. */
  async choose(label) {
    const chosen = selection();
    if (isGroup() && byId("search").dataset.naming) {
      if (await send(items.filter((item) => !chosen.includes(item)), label)) grid.show({ label });
    } else if (chosen.length) {
      const focus = items.indexOf(chosen[0]);
      if (await send(chosen, label)) fill(items.filter((item) => !chosen.includes(item)), focus);
    } else {
      if (!store.state.classes.some(({ name }) => name === label)) await send([], label);
      grid.show({ label });
    }
  },
  async accept() {
    if (byId("accept-page").hidden || !items.length) return;
    if (isGroup()) {
      byId("search").dataset.naming = "yes";
      return byId("search").focus();
    }
    const chosen = items.filter((_, index) => !isSelected(index));
    items = [];
    await send(chosen, shown.label);
    load();
  },
  focused: () => [...cells.children].indexOf(document.activeElement),
  skip: () => grid.focused() >= 0 && toggle(document.activeElement),
  zoom: () => grid.focused() >= 0 && zoom(items[grid.focused()]),
  move(key) {
    const columns = getComputedStyle(cells).gridTemplateColumns.split(" ").length;
    const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns }[key];
    cells.children[grid.focused() < 0 ? 0 : grid.focused() + step]?.focus();
  },
  rename() {
    if (!shown.label) return;
    byId("new-name").value = shown.label;
    byId("renaming").returnValue = "";
    byId("renaming").showModal();
    byId("new-name").select();
  },
};

function turnPage(step) {
  page += step;
  load();
}

byId("accept-page").onclick = grid.accept;
byId("rename").onclick = grid.rename;
byId("grid-view").onchange = () => turnPage(-page);
byId("previous-page").onclick = () => turnPage(-1);
byId("next-page").onclick = () => turnPage(1);
byId("renaming").onclose = async () => {
  const [old, label] = [shown.label, byId("new-name").value.trim()];
  if (byId("renaming").returnValue !== "rename" || label === old) return;
  if (await edit("rename", { old, new: label }, `${old} is now ${label}`)) {
    grid.show({ label: store.state.classes.find(({ name }) => name.toLowerCase() === label.toLowerCase())?.name });
  }
};
