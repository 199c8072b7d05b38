// In a run with tags, a key toggles one. A label is their list, as in labels.csv.
import { store } from "./store.js";

const NO_TAGS = "none";
export const hasTags = () => store.state.has_tags;
export const asLabel = (tags) => [...tags].sort().join("; ") || NO_TAGS;

/** It speaks of every tag in the sidebar: those that are not chosen are absent. */
export const allOf = (items, chosen) => ({
  items,
  label: asLabel(chosen),
  of: [...new Set([...store.state.classes.map(({ name }) => name), ...chosen])],
});

/** It speaks of this tag alone. */
export const onlyOf = (items, tag, isPresent = true) => ({
  items,
  label: isPresent ? tag : NO_TAGS,
  of: [tag],
  words: isPresent ? tag : `not ${tag}`,
});

export const toggled = (items, tag) => onlyOf(items, tag, !items.every((item) => item.tags?.includes(tag)));

/** What an image holds once an answer is saved. */
export function amend(item, { label, of }) {
  if (!of) return Object.assign(item, { label });
  const [said, others] = [label.split("; ").filter((tag) => tag !== NO_TAGS), (tags) => tags.filter((tag) => !of.includes(tag.replace(/\?$/, "")))];
  return Object.assign(item, { label: asLabel([...others(item.label?.split("; ") ?? []), ...said]), tags: [...others(item.tags ?? []), ...said] });
}
