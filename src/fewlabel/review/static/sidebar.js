// The estimate of accuracy, and the classes with their type-ahead.
import { byId, element, grouped, percent } from "./dom.js";
import { store } from "./store.js";

export const KEYS = "1234567890";
const search = byId("search");
let cursor = 0;

function showEstimate({ measured, expected }) {
  const share = measured?.accuracy ?? expected;
  byId("accuracy").textContent = share === null ? "–" : percent(share);
  byId("interval").textContent = measured ? `right (${percent(measured.low)} to ${percent(measured.high)})` : share === null ? "no estimate yet" : "expected";
  byId("basis").textContent = measured
    ? `Measured on ${measured.n} random spot checks. More of them narrow the range.`
    : share === null
      ? "Label images of two classes or more, and the model starts to learn."
      : "The model's own guess. Random spot checks will measure it.";
  byId("point").hidden = share === null;
  byId("point").style.left = `${100 * share}%`;
  byId("range").style.left = `${100 * (measured?.low ?? share)}%`;
  byId("range").style.width = `${measured ? 100 * (measured.high - measured.low) : 0}%`;
}

/** The classes that fit what is typed, best first, and then the typed name if it is new. */
function choices() {
  const typed = search.value.trim();
  const wanted = typed.toLowerCase();
  const rank = ({ name }) => (name.toLowerCase() === wanted ? 0 : name.toLowerCase().startsWith(wanted) ? 1 : 2);
  const known = store.state.classes
    .map((one, index) => ({ ...one, key: KEYS[index] ?? "" }))
    .filter(({ name }) => name.toLowerCase().includes(wanted))
    .sort((a, b) => rank(a) - rank(b));
  return typed && (!known.length || rank(known[0])) ? [...known, { name: typed, key: "+", isNew: true }] : known;
}

function row(key, name, count, isCurrent, onclick) {
  const parts = [element("kbd", {}, key), element("span", { className: "clip" }, name), element("small", {}, count)];
  return element("button", { className: "class", title: name, ariaCurrent: String(isCurrent), onclick }, ...parts);
}

export function setUpSidebar({ choose, highlighted, showGroup }) {
  function pick(label) {
    choose(label);
    leave();
  }

  function leave() {
    search.value = "";
    delete search.dataset.naming;
    search.blur();
    draw();
  }

  function draw() {
    const { state } = store;
    const rows = choices().map(({ key, name, given, predicted, isNew }, index) => {
      const count = isNew ? "new class" : `${grouped(given)} + ${grouped(predicted)}`;
      return row(key, name, count, search.value ? index === cursor : name === highlighted(), () => pick(name));
    });
    if (!rows.length) rows.push(element("p", { className: "muted" }, "Type a name for what you see, and press Enter. Each class then gets a key."));
    if (state.groups.length && !search.value) {
      rows.push(element("h3", {}, "Possible new classes"));
      rows.push(...state.groups.map((size, group) => row("?", `Group ${group + 1}`, grouped(size), false, () => showGroup(group))));
    }
    const list = byId("classes");
    const focused = [...list.children].indexOf(document.activeElement);
    list.replaceChildren(...rows);
    rows[focused]?.focus();
    if (search.value) rows[cursor]?.scrollIntoView({ block: "nearest" });
    const reading = state.n_embedded < state.n_images ? ` Reading images: ${percent(state.n_embedded / state.n_images)}.` : "";
    byId("counts").textContent = `You labelled ${grouped(state.n_labelled)} of ${grouped(state.n_images)}.${reading || " Counts are yours + predicted."}`;
    showEstimate(state);
  }

  search.oninput = () => {
    cursor = 0;
    draw();
  };
  search.onkeydown = (event) => {
    const offered = choices();
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.isComposing) return;
    if (event.key === "Escape") leave();
    else if (event.key === "Enter" && search.value.trim()) pick(offered[Math.min(cursor, offered.length - 1)].name);
    else if (step && offered.length) {
      cursor = (cursor + step + offered.length) % offered.length;
      draw();
    } else return;
    event.preventDefault();
  };
  return draw;
}
