// The classes with their type-ahead, and the accuracy. A row stays the same element while it lasts.
import { byId, element, grouped, percent, write } from "./dom.js";
import { hasClass, store } from "./store.js";
import { hasTags } from "./tags.js";

export const KEYS = "1234567890";
const search = byId("search");
const rows = new Map();
let cursor = 0;

const plain = (text) => text.normalize("NFC").toLowerCase().trim().split(/\s+/).join(" ");
const unaccented = (text) => plain(text).normalize("NFD").replace(/[\u0300-\u036f]/g, "");

/** First what was typed, as a known class or a new one, and then the classes that hold that text. */
function choices(marked) {
  const unsaved = hasTags() ? marked.filter((name) => !hasClass(name)).map((name) => ({ name, given: 0, predicted: 0 })) : [];
  const classes = [...store.state.classes, ...unsaved];
  const typed = search.value.trim();
  if (!typed) return classes;
  const same = (fold) => classes.filter(({ name }) => fold(name) === fold(typed));
  const meant = [same(plain), same(unaccented)].find((found) => found.length === 1)?.[0];
  const place = ({ name }) => unaccented(name).indexOf(unaccented(typed));
  const others = classes.filter((one) => one !== meant && place(one) >= 0).sort((a, b) => place(a) - place(b));
  return [meant ?? { name: typed, isNew: true }, ...others];
}

function row(id, { key, name, count, isCurrent, isPressed = null, act }) {
  if (!rows.has(id)) rows.set(id, element("button", { className: "class" }, element("kbd"), element("span"), element("small", { title: "Yours + predicted" })));
  const node = Object.assign(rows.get(id), { ariaCurrent: String(isCurrent), ariaPressed: isPressed === null ? null : String(isPressed), onclick: act });
  [key, name, count].forEach((text, index) => write(node.children[index], text));
  return node;
}

function arrange(list, nodes) {
  const wanted = new Set(nodes);
  for (const node of [...list.children]) if (!wanted.has(node)) node.remove();
  nodes.forEach((node, index) => list.children[index] === node || list.insertBefore(node, list.children[index] ?? null));
}

function showFigures({ figures, classes, judged, version }) {
  const { accuracy } = figures ?? {};
  const [value, range] = accuracy ? figures.accuracy_text.split(/ (.*)/) : ["–"];
  write(byId("accuracy"), value);
  write(byId("interval"), accuracy ? `${hasTags() ? "of tags " : ""}right ${range}` : "no estimate yet");
  write(byId("basis"), accuracy ? figures.basis : classes.length < 2 ? `${hasTags() ? "Tag two images differently" : "Label images of two classes"}, and the model starts to learn.` : "");
  byId("estimate").ariaBusy = String(judged < version);
  byId("point").hidden = byId("range").hidden = !accuracy;
  if (!accuracy) return;
  byId("point").style.left = `${100 * accuracy.value}%`;
  Object.assign(byId("range").style, { left: `${100 * accuracy.low}%`, width: `${100 * (accuracy.high - accuracy.low)}%` });
}

export function setUpSidebar({ choose, highlighted, showGroup }) {
  function leave() {
    search.value = "";
    document.activeElement.blur();
    draw();
  }

  function pick(label) {
    leave();
    choose(label);
  }

  function draw() {
    const { state } = store;
    const isTyping = Boolean(search.value.trim());
    const marked = highlighted();
    const classes = choices(marked).map(({ name, place, given, predicted, isNew }, index) =>
      row(isNew ? "new" : `class ${name}`, {
        key: isNew ? "+" : (KEYS[place] ?? ""),
        name,
        count: isNew ? (hasTags() ? "new tag" : "new class") : `${grouped(given)} + ${grouped(predicted)}`,
        isCurrent: isTyping ? index === cursor : marked.includes(name),
        isPressed: hasTags() ? marked.includes(name) : null,
        act: () => pick(name),
      }),
    );
    const groups = (isTyping ? [] : state.groups).map((size, group) =>
      row(`group ${group}`, { key: "?", name: `Group ${group + 1}`, count: grouped(size), isCurrent: false, act: () => showGroup(group) }),
    );
    arrange(byId("classes"), classes);
    arrange(byId("groups"), groups);
    byId("groups-title").hidden = !groups.length;
    byId("first-class").hidden = classes.length > 0;
    byId("completing").hidden = !isTyping || classes.length < 2;
    if (isTyping) classes[cursor]?.scrollIntoView({ block: "nearest" });
    const reading = state.n_embedded < state.n_images ? ` Reading: ${percent(state.n_embedded / state.n_images)}.` : "";
    const sample = state.n_images < state.n_in_pool ? "a sample of " : "";
    write(byId("counts"), `You labelled ${grouped(state.n_labelled)} of ${sample}${grouped(state.n_images)}.${reading}`);
    showFigures(state);
  }

  search.oninput = () => {
    cursor = 0;
    draw();
  };
  search.onkeydown = (event) => {
    const [offered, isTyping] = [choices(highlighted()), Boolean(search.value.trim())];
    const step = isTyping && { ArrowDown: 1, ArrowUp: -1, Tab: event.shiftKey ? -1 : 1 }[event.key];
    if (event.isComposing) return;
    if (event.key === "Escape") leave();
    else if (event.key === "Enter" && isTyping) pick(offered[Math.min(cursor, offered.length - 1)].name);
    else if (step) {
      cursor = (cursor + step + offered.length) % offered.length;
      draw();
    } else return;
    event.preventDefault();
  };
  return draw;
}
