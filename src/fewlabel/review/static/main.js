// Ties the two views, the sidebar and the keyboard together.
import { byId, element } from "./dom.js";
import { grid } from "./grid.js";
import { KEYS, setUpSidebar } from "./sidebar.js";
import { single } from "./single.js";
import { call, finish, refresh, store, undo } from "./store.js";

let view = single;

const drawSidebar = setUpSidebar({
  choose: (label) => view.choose(label),
  highlighted: () => view.highlighted(),
  showGroup(group) {
    switchTo(grid);
    grid.show({ group });
  },
});

function switchTo(chosen) {
  view = chosen;
  for (const [id, one] of Object.entries({ single, grid })) {
    byId(id).hidden = one !== view;
    byId(`show-${id}`).ariaPressed = String(one === view);
  }
  view.open();
  drawSidebar();
}

async function takeBack() {
  const undone = await undo();
  if (undone) view.afterUndo(undone);
}

async function finishRun() {
  const say = (title, ...sentences) => {
    byId("finish-title").textContent = title;
    byId("finish-text").replaceChildren(...sentences.map((sentence) => element("p", {}, sentence)));
  };
  say("Labelling all images…");
  byId("sorting").hidden = true;
  byId("sorted").textContent = "";
  byId("finishing").showModal();
  try {
    const { run, sentences } = await finish();
    say("Every image has a label", ...sentences, `The labels, the model and report.html are in ${run}.`);
    byId("sorting").hidden = false;
    byId("sort").focus();
  } catch (error) {
    say("Not finished yet", error.message);
  }
}

byId("sort").onclick = async () => {
  byId("sort").disabled = true;
  byId("sorted").textContent = "Copying…";
  byId("sorted").textContent = await call("sort", { min_confidence: Number(byId("threshold").value) }).then(
    (folder) => `The folders are in ${folder}.`,
    (error) => error.message,
  );
  byId("sort").disabled = false;
};
byId("show-single").onclick = () => switchTo(single);
byId("show-grid").onclick = () => switchTo(grid);
byId("undo").onclick = takeBack;
byId("finish").onclick = finishRun;
byId("zoomed").onclick = () => byId("zoomed").close();

// After a click the keys must still label, and not press that button again.
addEventListener("click", ({ detail, target }) => {
  if (detail && !target.closest("dialog, .cell")) target.closest("button, [type=checkbox]")?.blur();
  if (store.state) drawSidebar();
});

addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (byId("zoomed").open && key === ".") return byId("zoomed").close();
  if (!store.state || event.defaultPrevented || target.closest("dialog[open], #search, select")) return;
  if (key === "z" && (event.ctrlKey || event.metaKey)) return takeBack();
  if (event.metaKey || event.ctrlKey !== event.altKey) return; // AltGr, which types brackets, is both
  if ((key === "Enter" || key === " ") && target.matches("button:not(.cell), input")) return;

  const known = KEYS.includes(key) && store.state.classes[KEYS.indexOf(key)];
  const action = known
    ? () => view.choose(known.name)
    : {
        Enter: view.accept,
        " ": view.skip,
        ".": view.zoom,
        Backspace: takeBack,
        F2: view.rename,
        "[": () => switchTo(single),
        "]": () => switchTo(grid),
        "/": () => byId("search").focus(),
      }[key];
  if (key.startsWith("Arrow") && view.move) {
    event.preventDefault();
    view.move(key);
  } else if (action) {
    event.preventDefault();
    // A key held down would label images that nobody saw.
    if (!event.repeat) action();
    drawSidebar();
  } else if (key.length === 1) {
    byId("search").focus();
  }
});

store.listeners.push(() => {
  document.title = `${store.state.title} · fewlabel`;
  byId("title").textContent = store.state.title;
  view.update();
  drawSidebar();
});
refresh();
