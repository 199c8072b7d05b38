export const byId = (id) => document.getElementById(id);

/** Children that are strings become text, so a name is never read as markup. */
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export const percent = (share) => `${share < 1 ? Math.min(99, Math.round(100 * share)) : 100}%`;
export const grouped = (count) => count.toLocaleString("en");

export function zoom(item) {
  byId("zoomed").replaceChildren(element("img", { src: `picture/full/${item.image}`, alt: item.name }));
  byId("zoomed").showModal();
}
