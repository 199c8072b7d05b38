// The grid. It holds only as many images as fit the window, and they keep their places.
import { showing } from "./acting.js";
import { byId, element, picture, write } from "./dom.js";
import { amend } from "./tags.js";
import { zoom } from "./zoom.js";

const GAP = 8;
const SIZES = [110, 150, 210, 300, 420];
const box = byId("cells");
let entries = [];
let cursor = 0;
let columns = 1;
let area = "";

function draw() {
  entries.forEach(({ node, isSelected, done, note }, index) => {
    node.ariaSelected = String(isSelected);
    node.classList.toggle("cursor", index === cursor);
    node.classList.toggle("done", Boolean(done));
    write(node.querySelector("b"), done || note);
  });
  box.setAttribute("aria-activedescendant", `cell${cursor}`);
  cells.onchange();
}

function entry(item, index, note) {
  const shown = picture(item, box.clientWidth / columns > 200 / devicePixelRatio ? "medium" : "small");
  const name = element("small", {}, element("bdi", {}, item.name));
  const node = element("div", { id: `cell${index}`, className: "cell", role: "option", title: item.name }, shown, element("b"), name);
  node.onclick = () => {
    cursor = index;
    cells.toggle();
  };
  node.ondblclick = () => zoom(item);
  return { item, node, shown, note, isSelected: false, done: "" };
}

export const cells = {
  onchange() {},
  onresize() {},
  sizeAfter: (size, step) => Math.min(Math.max(size + step, 0), SIZES.length - 1),

  /** Empties the grid, and returns how many images of that size it can hold. */
  clear(size) {
    cells.fill([], { empty: "" });
    showing();
    const fitting = (length, side) => Math.max(1, Math.floor((length + GAP) / (side + GAP)));
    const rows = fitting(box.clientHeight, SIZES[size] * 0.9);
    columns = fitting(box.clientWidth, SIZES[size]);
    area = `${box.clientWidth} ${box.clientHeight}`;
    box.style.gridTemplate = `repeat(${rows}, minmax(0, 1fr)) / repeat(${columns}, minmax(0, 1fr))`;
    return rows * columns;
  },
  fill(items, { note = () => "", empty }) {
    entries = items.map((item, index) => entry(item, index, note(item)));
    cursor = 0;
    box.replaceChildren(...(items.length ? entries.map(({ node }) => node) : [element("p", { className: "muted" }, empty)]));
    showing(entries.map(({ item, shown }) => [item.image, shown]));
    draw();
  },
  all: () => entries.map(({ item }) => item),
  open: () => entries.filter(({ done }) => !done).map(({ item }) => item),
  selected: () => entries.filter(({ isSelected }) => isSelected).map(({ item }) => item),
  unselected: () => entries.filter(({ isSelected, done }) => !isSelected && !done).map(({ item }) => item),
  atCursor: () => entries[cursor]?.item,

  /** An empty `words` opens the images again. */
  mark(items, words) {
    for (const one of entries.filter(({ item }) => items.includes(item))) Object.assign(one, { done: words, isSelected: false });
    const next = [...entries.slice(cursor), ...entries].find(({ done }) => !done);
    cursor = next ? entries.indexOf(next) : cursor;
    draw();
  },
  select(items) {
    for (const one of entries) one.isSelected = items.includes(one.item);
    if (items.length) cursor = Math.max(0, cells.all().indexOf(items[0]));
    draw();
  },
  toggle() {
    if (entries[cursor]) entries[cursor].isSelected = !entries[cursor].isSelected;
    draw();
  },
  move(key) {
    const next = cursor + { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns }[key];
    cursor = next in entries ? next : cursor;
    draw();
  },

  /** Shows an answer at once, and takes that back if it is not saved. Resolves to its outcome. */
  async settle({ items, label, of, words, aside }, saving) {
    const [before, selected] = [entries.map(({ done }) => done), cells.selected()];
    const [mine, at] = [entries, cursor];
    cells.mark(items, `✓ ${words}`);
    cells.mark(aside, "set aside");
    const outcome = await saving;
    if (outcome.isSaved) for (const item of items) amend(item, { label, of });
    else if (mine === entries) {
      entries.forEach((one, index) => [...items, ...aside].includes(one.item) && (one.done = before[index]));
      cells.select(selected);
      cursor = at;
      draw();
    }
    return outcome;
  },
};

new ResizeObserver(() => box.clientWidth && area !== `${box.clientWidth} ${box.clientHeight}` && cells.onresize()).observe(box);
