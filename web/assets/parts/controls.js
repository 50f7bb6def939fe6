// Fields, switches and links that change the address.

/** @import { ComponentChildren } from "../vendor/preact.js" */
/** @import { Page } from "../page.js" */
/** @import { Query } from "../route.js" */
import { grouped } from "../format.js";
import { MOST_LISTED } from "../page.js";
import { changed } from "../route.js";
import { h } from "../vendor/preact.js";

/** @param {(own: HTMLFormElement) => unknown} send @param {ComponentChildren[]} fields */
export function form(send, ...fields) {
  /** @param {Event & { currentTarget: HTMLFormElement }} event */
  const onSubmit = (event) => {
    event.preventDefault();
    send(event.currentTarget);
  };
  return h("form", { onSubmit }, ...fields);
}

/**
 * A new value does not overwrite what is being entered in its form.
 * @param {Record<string, unknown>} attributes @param {string | number | null} value
 */
export function field(attributes, value) {
  /** @param {HTMLInputElement | null} input */
  const ref = (input) => {
    if (input && !(input.form ?? input).matches(":focus-within")) input.value = String(value ?? "");
  };
  return h("input", { ...attributes, ref });
}

/** @param {string} label @param {[name: string, changes: Query, isChosen: boolean][]} choices */
export function switches(label, choices) {
  const links = choices.map(([name, changes, isChosen]) =>
    h("a", { key: name, href: changed(changes), "aria-current": isChosen || undefined }, name),
  );
  return h("nav", { class: "switches", "aria-label": label }, links);
}

/** A step that cannot be taken keeps its place and the focus. @param {[name: string, changes: Query | null][]} all */
export function steps(all) {
  const links = all.map(([name, changes]) =>
    h("a", { href: changed(changes ?? {}), "aria-disabled": changes ? undefined : true }, name),
  );
  return h("div", { class: "switches" }, links);
}

/** The end of a list that has more. @param {string} parameter @param {number} listed @param {number} count */
export function more(parameter, listed, count) {
  if (listed >= count) return null;
  const longer = h("a", { href: changed({ [parameter]: Math.min(5 * listed, MOST_LISTED) }) }, "Show more");
  return h("p", { class: "more" }, `${grouped(listed)} of ${grouped(count)}. `, listed < MOST_LISTED && longer);
}

/** Pages of a long list. @param {number} skip @param {number} top @param {number} count */
export function pager(skip, top, count) {
  if (skip === 0 && count <= top) return null;
  if (skip >= count)
    return h("p", { class: "more" }, h("a", { href: changed({ skip: null }) }, "Go to the start of the list"));
  const turn = steps([
    ["Previous page", skip > 0 ? { skip: Math.max(skip - top, 0) } : null],
    ["Next page", skip + top < count ? { skip: skip + top } : null],
  ]);
  return h(
    "div",
    { class: "bar more" },
    turn,
    `${grouped(skip + 1)} to ${grouped(Math.min(skip + top, count))} of ${grouped(count)}`,
  );
}

/**
 * Downloads of what a view shows.
 * @param {Page} page
 * @param {Record<string, [path: string, query: Query]>} tables By name.
 * @param {[name: string, query: Query]} [rows] The rows behind it.
 */
export function downloads(page, tables, rows) {
  /** @param {string} name @param {string} path @param {Query} query */
  const link = (name, path, query) => h("a", { href: page.addressOf(path, query), download: "" }, name);
  const formats = Object.entries({ csv: "CSV", parquet: "Parquet", jsonl: "JSON Lines" });
  /** @param {{ currentTarget: HTMLElement }} event */
  const onClick = (event) => event.currentTarget.hidePopover();
  return [
    h("button", { class: "export", popovertarget: "downloads" }, "Export"),
    h(
      "div",
      { id: "downloads", popover: "auto", onClick },
      Object.entries(tables).map(([name, [path, query]]) => link(`${name} as CSV`, path, query)),
      rows && formats.map(([format, name]) => link(`${rows[0]} as ${name}`, "export", { ...rows[1], format })),
    ),
  ];
}
