/** @import { Row } from "../answers.d.ts" */
/** @import { Page } from "../page.js" */
import { counted } from "../format.js";
import { linkTo } from "../route.js";
import { h } from "../vendor/preact.js";
import { groupTag } from "./layout.js";

/** @param {string} text @param {string[]} words */
function marked(text, words) {
  if (words.length === 0) return text;
  const anyWord = words.map((word) => word.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&")).join("|");
  return text.split(new RegExp(`(${anyWord})`, "i")).map((part, at) => (at % 2 ? h("mark", null, part) : part));
}

/** Neighbours with one text go together, since reposts would fill a list. @param {Row[]} rows */
function withCopies(rows) {
  const starts = rows.flatMap(({ text }, at) => (text !== null && text === rows[at - 1]?.text ? [] : [at]));
  return starts.map((start, at) => rows.slice(start, starts[at + 1]));
}

/** Posts or records. @param {Page} page @param {Row[]} rows @param {string[]} [words] Those to mark. */
export function rowList(page, rows, words = []) {
  const { clock, nouns, route } = page;
  /** @param {Row[]} copies */
  const item = ([{ id, group_key, event_time, cluster_id, text, features, kept }, ...copies]) => {
    const content = text ?? features?.join(", ");
    const topic =
      cluster_id === null
        ? `in no ${nouns.cluster}`
        : h("a", { href: linkTo({ topic: cluster_id }) }, `${nouns.cluster} ${cluster_id}`);
    const fields = Object.entries(kept ?? {}).map(([name, value]) => value && `${name}: ${value}`);
    const facts = [
      event_time && clock.moment(event_time),
      `id ${id}`,
      ...fields,
      copies.length > 0 && `and ${counted(copies.length, "copy")}`,
      !route.has("topic") && topic,
    ];
    return h(
      "li",
      { key: `${group_key}/${id}/${event_time}` },
      content ? h("p", { dir: "auto" }, marked(content, words)) : h("p", { class: "about" }, "Its text is not stored."),
      h(
        "small",
        null,
        facts.map((fact) => fact && h("bdi", null, fact)),
        groupTag(page, group_key),
      ),
    );
  };
  return h("ol", { class: "rows" }, withCopies(rows).map(item));
}
