// Ties the views, the sidebar, the mouse and the keyboard together.
import { accept, give, setAside, showing } from "./acting.js";
import { browse } from "./browse.js";
import { cells } from "./cells.js";
import { byId, hint, write } from "./dom.js";
import { clear, measure } from "./drawn.js";
import "./finishing.js";
import { setUpKeyboard } from "./keyboard.js";
import { setUpSidebar } from "./sidebar.js";
import { auditOfTags, single, suspects, whenTagsChange } from "./single.js";
import { refresh, store, undo } from "./store.js";
import { setUpZoom, zoom } from "./zoom.js";

const VIEWS = { single, browse, suspects, measure, clear };
const beside = (step) => Object.values(VIEWS)[Object.values(VIEWS).indexOf(view) + step];
let view = Object.assign(single, { isOpen: true });

function switchTo(chosen, open = chosen.open) {
  if (!store.state || !chosen) return;
  view.leave?.();
  showing();
  view = chosen;
  for (const [name, one] of Object.entries(VIEWS)) {
    one.isOpen = one === view;
    byId(`show-${name}`).ariaPressed = String(one.isOpen);
    for (const id of one.parts) byId(id).hidden = !view.parts.includes(id);
  }
  open();
  drawSidebar();
}

const showList = (list) => switchTo(browse, () => browse.show(list));
const showLike = (item) => item && showList({ view: "like", key: item.image, name: item.name });

function choose(label, isMeant) {
  give(view, label, isMeant);
  drawSidebar();
}

async function takeBack() {
  const undone = await undo();
  if (undone.isSaved) view.afterUndo(undone);
}

function find() {
  if (view !== browse) showList({ view: "all" });
  byId("find").focus();
}

const EVERYWHERE = {
  Enter: () => accept(view),
  Backspace: takeBack,
  "Control+z": takeBack,
  "Control+f": find,
  ".": () => view.current() && zoom(view.current()),
  "=": () => showLike(view.current()),
  "[": () => switchTo(beside(-1)),
  "]": () => switchTo(beside(1)),
  "/": () => byId("search").focus(),
};
const IN_A_GRID = {
  " ": cells.toggle,
  "Control+a": () => cells.select(cells.open()),
  Escape: () => cells.select([]),
  Delete: () => setAside(view, view.targets()),
  "+": () => view.resize(1),
  "-": () => view.resize(-1),
  ...Object.fromEntries(["Left", "Right", "Up", "Down"].map((way) => [`Arrow${way}`, () => cells.move(`Arrow${way}`)])),
};

const drawSidebar = setUpSidebar({
  choose,
  highlighted: () => view.highlighted(),
  showGroup: (group) => showList({ view: "group", key: group }),
});
setUpKeyboard({ choose, actionFor: (key) => view.keys?.[key] ?? (view.resize && IN_A_GRID[key]) ?? EVERYWHERE[key] });
setUpZoom({ showLike });
whenTagsChange(drawSidebar);

cells.onresize = () => view.resize?.();
cells.onchange = () => {
  const [button, advice] = view.words?.() ?? [];
  byId("accept-page").hidden = !button;
  write(byId("accept-page-text"), button || "");
  write(byId("grid-hint"), advice ?? "");
  byId("set-aside").disabled = !view.targets().length;
};

for (const name of Object.keys(VIEWS)) byId(`show-${name}`).onclick = () => switchTo(VIEWS[name]);
byId("accept").onclick = byId("accept-page").onclick = EVERYWHERE.Enter;
byId("like").onclick = EVERYWHERE["="];
byId("skip").onclick = () => view.skip();
byId("undo").onclick = takeBack;
byId("set-aside").onclick = IN_A_GRID.Delete;
byId("select-all").onclick = () => (cells.selected().length ? IN_A_GRID.Escape : IN_A_GRID["Control+a"])();
byId("larger").onclick = IN_A_GRID["+"];
byId("smaller").onclick = IN_A_GRID["-"];

// The mouse leaves the focus on no button and no list, so the next key still answers.
let isMouse = false;
addEventListener("keydown", () => (isMouse = false), true);
addEventListener("change", ({ target }) => isMouse && target.matches("main select") && target.blur());
addEventListener("mousedown", (event) => {
  isMouse = true;
  if (event.target.closest("dialog, input, select") || !event.target.closest("button, .cell")) return;
  event.preventDefault();
  if (!event.target.closest(".class")) document.activeElement.blur();
});
// A double click's second half would answer whatever the first brought on screen.
addEventListener("click", (event) => {
  if (event.detail < 2 || !event.target.closest(".class, [data-answers]")) return;
  event.stopPropagation();
  hint("A double click counts once.");
}, true);

function useTags() {
  VIEWS.measure = auditOfTags;
  delete VIEWS.clear;
  for (const node of document.querySelectorAll("[data-for]")) node.hidden = node.dataset.for !== "tags";
  byId("search").placeholder = "Type a tag, new or known";
}

store.listeners.push(() => {
  const { title, n_suspect, has_tags } = store.state;
  if (has_tags && VIEWS.clear) useTags();
  if (store.state.is_sharded) byId("show-clear").hidden = delete VIEWS.clear;
  document.title = `${title} · fewlabel`;
  write(byId("title"), title);
  write(byId("n-suspect"), n_suspect ? String(n_suspect) : "");
  view.update();
  drawSidebar();
});
refresh();
