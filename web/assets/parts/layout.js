/** @import { ComponentChildren } from "../vendor/preact.js" */
/** @import { Page } from "../page.js" */
import { plural } from "../format.js";
import { h } from "../vendor/preact.js";

/** @param {string} title @param {ComponentChildren} about @param {ComponentChildren[]} body */
export const section = (title, about, ...body) =>
  h("section", { "aria-label": title }, h("h2", null, title), about && h("p", { class: "about" }, about), ...body);

/** @param {ComponentChildren[]} words */
export const lede = (...words) => h("p", { class: "lede" }, ...words);

/** @param {ComponentChildren[]} words */
export const nothing = (...words) => h("p", { class: "nothing" }, ...words);

/** @param {ComponentChildren[]} controls */
export const bar = (...controls) => h("div", { class: "bar" }, ...controls);

/** @param {ComponentChildren} wide @param {ComponentChildren} narrow */
export const columns = (wide, narrow) => h("div", { class: "columns" }, h("div", null, wide), h("div", null, narrow));

/** @param {ComponentChildren[]} halves */
export const pair = (...halves) => h("div", { class: "pair" }, ...halves);

/** @param {Record<string, string | false | null | undefined>} values By what they are. */
export function figures(values) {
  const each = Object.entries(values).map(([name, it]) => it && h("div", null, h("dt", null, name), h("dd", null, it)));
  return h("dl", { class: "figures" }, each);
}

/** @param {Page} page @param {string} key */
export const groupTag = ({ output, route }, key) =>
  output.group_count > 1 && route.get("group") !== key && h("bdi", { class: "tag" }, key || "(none)");

/** @param {Page} page @param {string | null} time */
export const expiry = ({ clock, nouns }, time) =>
  time &&
  h(
    "p",
    { class: "notice" },
    `The ${plural(nouns.row)} before ${clock.moment(time)} have expired, and are not counted.`,
  );

/**
 * @template Item
 * @typedef {object} Column
 * @property {string} name
 * @property {(item: Item) => ComponentChildren} cell
 * @property {boolean} [isNumber]
 * @property {{ href: string, order?: "ascending" | "descending" }} [sorting]
 */

/** On a phone, each row is a card, and each cell has its column's name. @template Item @param {Item[]} items @param {(Column<Item> | false)[]} all */
export function table(items, all) {
  const shown = all.filter((column) => column !== false);
  const classes = shown.map(({ isNumber }) => (isNumber ? "number" : undefined));
  const heads = shown.map(({ name, sorting }, at) =>
    h("th", { class: classes[at], "aria-sort": sorting?.order }, sorting ? h("a", { href: sorting.href }, name) : name),
  );
  /** @param {Item} item */
  const cells = (item) =>
    shown.map(({ name, cell }, at) => h("td", { class: classes[at], "data-name": name }, cell(item)));
  const rows = items.map((item) => h("tr", null, cells(item)));
  return h("table", null, h("thead", null, h("tr", null, heads)), h("tbody", null, rows));
}
