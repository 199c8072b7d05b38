// Pages of images that the run has drawn, for an audit or for clearing. They come with no guess.
import { cells } from "./cells.js";
import { byId, element, write } from "./dom.js";
import { edit, fetched, hasClass, store } from "./store.js";

function drawnView(purpose, own) {
  let [epoch, nLoads, size, judged] = [0, 0, 2, null];

  async function load() {
    const turn = ++nLoads;
    [judged, byId("goal").hidden] = [null, purpose !== "clear"];
    showProgress();
    const found = await fetched("draw", { purpose, n: cells.clear(size) });
    if (turn !== nLoads || !view.isOpen || !found) return;
    [epoch, judged] = [found.epoch, store.state.judged];
    cells.fill(found.images, { empty: whyEmpty() });
  }

  function whyEmpty() {
    const { state } = store;
    if (state.n_embedded < state.n_images) return "This begins once all images are read.";
    if (purpose === "clear" && !hasClass(state.goal.label)) return "Choose the class that may be dropped unseen. If it is not listed, label one such image first.";
    if (!state.classes.length) return "Label a few images first.";
    return state.judged < state.version ? "Working it out…" : "There is nothing more to look at.";
  }

  function showProgress() {
    const { share = 0, text = "" } = store.state.figures?.[own.figure] ?? {};
    byId("progress").value = share;
    write(byId("progress-text"), text);
    if (purpose === "clear") showGoal();
  }

  const view = {
    parts: ["grid", "drawn-bar"],
    open: load,
    afterUndo: load,
    update() {
      showProgress();
      const isStale = epoch !== store.state.epoch || (!cells.all().length && judged !== store.state.judged);
      if (judged !== null && isStale) load();
    },
    epoch: () => epoch,
    highlighted: () => [],
    current: cells.atCursor,
    targets: () => (cells.selected().length ? cells.selected() : cells.open().filter((item) => item === cells.atCursor())),
    async settle(answer, saving) {
      const turn = nLoads;
      const { isSaved, isRefused } = await cells.settle(answer, saving);
      if (turn === nLoads && (isRefused || (isSaved && !cells.open().length))) load();
    },
    words() {
      const n = cells.selected().length;
      return [own.button(view.proposal()), `A class goes to the ${n ? `${n} selected` : "outlined image"}. ${own.advice}`];
    },
    resize(step = 0) {
      size = cells.sizeAfter(size, step);
      load();
    },
    proposal: own.proposal,
  };
  return view;
}

export const measure = drawnView("measure", {
  figure: "audit",
  advice: "Answer all, hard ones too.",
  proposal: () => null,
  button: () => "",
});

export const clear = drawnView("clear", {
  figure: "clearing",
  advice: "First name those to keep.",
  // A selected image is probably wanted, so the page waits for its class.
  proposal: () => (cells.open().length && !cells.selected().length ? { items: cells.open(), label: store.state.goal.label } : null),
  button: (proposal) => proposal && `The other ${proposal.items.length} are ${proposal.label}`,
});

function showGoal() {
  const { classes, goal } = store.state;
  const options = (select, choices, chosen) => {
    if (select.dataset.listed !== (select.dataset.listed = JSON.stringify([choices, chosen]))) {
      select.replaceChildren(...choices.map(([value, text]) => element("option", { value }, text)));
      select.value = chosen;
    }
  };
  options(byId("goal-label"), [["", "no class"], ...classes.map(({ name }) => [name, name])], hasClass(goal.label) ? goal.label : "");
  const shares = [...new Set([0.01, 0.02, 0.05, 0.1, 0.2, goal.max_missed])].sort();
  options(byId("goal-share"), shares.map((share) => [share, `${+(100 * share).toFixed(2)}%`]), goal.max_missed);
}

byId("goal").onchange = async () => {
  const label = byId("goal-label").value;
  await edit("goal", { label, max_missed: label ? Number(byId("goal-share").value) : null }, "what to clear");
  if (clear.isOpen) clear.open();
};
