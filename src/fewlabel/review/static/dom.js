export const byId = (id) => document.getElementById(id);

/** Children that are strings become text, so a name is never read as markup. */
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Leaves equal text alone, since a click is lost if what was pressed is replaced meanwhile. */
export function write(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

export const picture = (item, kind) => element("img", { src: `picture/${kind}/${item.image}`, alt: item.name, draggable: false });
export const captioned = (item, caption) => element("figure", { title: item.name }, picture(item, "small"), element("figcaption", {}, caption));
export const percent = (share) => `${share < 1 ? Math.min(99, Math.round(100 * share)) : 100}%`;
export const grouped = (count) => count.toLocaleString("en");
export const counted = (count, noun) => `${grouped(count)} ${noun}${count === 1 ? "" : "s"}`;
export const tell = (text) => write(byId("status"), text);

let hintTimer;
/** Says why something did nothing. */
export function hint(text) {
  Object.assign(byId("hint"), { textContent: text, hidden: false });
  clearTimeout(hintTimer);
  hintTimer = setTimeout(() => (byId("hint").hidden = true), 2500);
}
