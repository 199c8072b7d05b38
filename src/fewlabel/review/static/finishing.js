// The dialog that writes the run, and sorts its images into folders.
import { byId, counted, element, write } from "./dom.js";
import { call, finish, refresh } from "./store.js";

function say(title, ...sentences) {
  write(byId("finish-title"), title);
  byId("finish-text").replaceChildren(...sentences.map((sentence) => element("p", {}, sentence)));
}

byId("finish").onclick = async () => {
  say("Labelling all images…");
  byId("sorting").hidden = true;
  write(byId("sorted"), "");
  byId("finishing").showModal();
  try {
    const { run, sentences, unreadable, n_unreadable, n_cleared } = await finish();
    await refresh();
    const title = n_unreadable ? `Done, but ${counted(n_unreadable, "file")} could not be read` : "Every image has a label";
    say(title, ...sentences, `The labels, the model and report.html are in ${run}.`);
    const more = n_unreadable > unreadable.length ? ["The rest are in skipped.csv."] : [];
    const files = [...unreadable.map(([name, reason]) => `${name}: ${reason}`), ...more];
    byId("finish-text").prepend(element("ul", { hidden: !files.length }, ...files.map((file) => element("li", {}, file))));
    byId("uncleared").hidden = !n_cleared;
    if (!n_cleared && byId("uncleared").selected) byId("threshold").value = "0";
    byId("sorting").hidden = false;
    byId("sort").focus();
  } catch (error) {
    say("Not finished yet", error.message);
  }
};

byId("sort").onclick = async () => {
  const without_cleared = byId("uncleared").selected;
  byId("sort").disabled = true;
  write(byId("sorted"), "Copying…");
  const options = { min_confidence: without_cleared ? 0 : Number(byId("threshold").value), without_cleared };
  write(byId("sorted"), await call("sort", options).catch((error) => error.message));
  byId("sort").disabled = false;
};
