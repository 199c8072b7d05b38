// One image as large as the window: whole, with its heat map or at its subject, and why it got its label.
import { byId, captioned, element, picture, write } from "./dom.js";
import { fetched } from "./store.js";

const dialog = byId("zoomed");
let current;

function look(kind) {
  const shown = picture(current, kind);
  shown.onerror = () => {
    if (shown.isConnected) write(shown.previousSibling, "That cannot be shown for this image yet.");
    shown.remove();
  };
  shown.onclick = () => byId("zoom-stage").classList.toggle("actual");
  byId("zoom-stage").classList.remove("actual");
  byId("zoom-stage").replaceChildren(element("p", { className: "muted" }, "Loading…"), shown);
  shown.onload = () => shown.previousSibling?.remove();
  for (const button of dialog.querySelectorAll("[data-kind]")) button.ariaPressed = String(button.dataset.kind === kind);
}

export async function zoom(item) {
  // What judges the model must not be swayed by it.
  const isBlind = item.picked === "audit" || item.picked === "random";
  current = item;
  write(byId("zoom-name"), item.name);
  byId("zoom-why").replaceChildren();
  byId("zoom-tools").hidden = byId("zoom-why").hidden = isBlind;
  look("full");
  dialog.showModal();
  const why = !isBlind && (await fetched("why", { image: item.image }));
  if (why && current === item) {
    byId("zoom-why").replaceChildren(element("p", {}, why.sentences.join(" ")), ...why.examples.map((one) => captioned(one, one.label)));
  }
}

export function setUpZoom({ showLike }) {
  for (const button of dialog.querySelectorAll("[data-kind]")) button.onclick = () => look(button.dataset.kind);
  byId("zoom-like").onclick = () => {
    dialog.close();
    showLike(current);
  };
  dialog.onkeydown = (event) => {
    const button = [...dialog.querySelectorAll("button")].find((one) => one.querySelector("kbd")?.textContent === event.key.toUpperCase());
    if (!button?.offsetParent || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    button.click();
  };
  byId("zoom-close").onclick = () => dialog.close();
}
