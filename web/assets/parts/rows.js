/** @import { Row } from "../answers.d.ts" */
/** @import { Page } from "../page.js" */
import { linkTo } from "../route.js";
import { h } from "../vendor/preact.js";
import { groupTag } from "./layout.js";

/** @param {string} text @param {string[]} words */
function marked(text, words) {
  if (words.length === 0) return text;
  const anyWord = words.map((word) => word.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&")).join("|");
  return text.split(new RegExp(`(${anyWord})`, "i")).map((part, at) => (at % 2 ? h("mark", null, part) : part));
}

/** Posts or records. @param {Page} page @param {Row[]} rows @param {string[]} [words] Those to mark. */
export function rowList(page, rows, words = []) {
  const { clock, nouns, route } = page;
  /** @param {Row} row */
  const item = ({ id, group_key, event_time, cluster_id, text, features, kept }) => {
    const content = text ?? features?.join(", ");
    const topic =
      cluster_id === null
        ? `in no ${nouns.cluster}`
        : h("a", { href: linkTo({ topic: cluster_id }) }, `${nouns.cluster} ${cluster_id}`);
    const fields = Object.entries(kept ?? {}).map(([name, value]) => value && `${name}: ${value}`);
    const facts = [event_time && clock.moment(event_time), `id ${id}`, ...fields, !route.has("topic") && topic];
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
  return h("ol", { class: "rows" }, rows.map(item));
}
