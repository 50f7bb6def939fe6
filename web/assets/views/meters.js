/** @import { Answers } from "../answers.d.ts" */
/** @import { View } from "../page.js" */
/** @import { Column } from "../parts/layout.js" */
import { capital, counted, figure, money } from "../format.js";
import { downloads, pager } from "../parts/controls.js";
import { bar, lede, nothing, table } from "../parts/layout.js";
import { meterLink } from "../parts/meters.js";
import { changed } from "../route.js";
import { h } from "../vendor/preact.js";

/** @typedef {Answers["meters"]["meters"][number]} Listed */

/** All meters, sorted and searched by the server. @type {View} */
export async function meters(page) {
  const { route } = page;
  const [sort, reverse] = [route.get("sort") ?? "out_of_hours_per_week", route.has("reverse")];
  const query = { sort, reverse, words: route.get("words") || null, segment: route.get("segment") };
  const [skip, top] = [Number(route.get("skip")), page.listed("top", 50)];
  const { meters, count } = await page.ask("meters", { ...query, skip, top });

  /** @param {string} name @param {string} key @param {Column<Listed>["cell"]} cell @returns {Column<Listed>} */
  const column = (name, key, cell, isNumber = true) => {
    const href = changed({ sort: key, reverse: (key === sort && !reverse) || null, skip: null });
    const order = isNumber === reverse ? "ascending" : "descending";
    return { name, cell, isNumber, sorting: { href, order: key === sort ? order : undefined } };
  };
  /** @param {Listed} meter */
  const rise = (meter) =>
    meter.lasting_rises > 0 && h("span", { class: "badge rise" }, counted(meter.lasting_rises, "lasting rise"));
  const list = table(meters, [
    column("Meter", "entity", (it) => [meterLink(page, it), rise(it)], false),
    column("Segment", "segment_label", (it) => capital(it.segment_label ?? "–"), false),
    column("Use a week", "total_per_week", (it) => figure(it.total_per_week, it.unit)),
    column("Out of hours", "out_of_hours_per_week", (it) => figure(it.out_of_hours_per_week, it.unit)),
    meters.some((it) => it.cost_per_week !== null) &&
      column("Cost out of hours", "cost_per_week", (it) => money(it.cost_per_week, it.currency)),
    column("Base load", "base_load", (it) => figure(it.base_load, it.unit_of_load)),
    column("Peak load", "peak_load", (it) => figure(it.peak_load, it.unit_of_load)),
  ]);
  const filters = [query.segment && " in this segment", query.words && ` with “${query.words}” in the name`];
  const clear =
    filters.some(Boolean) && h("a", { href: changed({ words: null, segment: null, skip: null }) }, "Show all");
  const about = ". Figures are from each one's last four weeks. A column's name sorts by it. ";
  const body = [
    bar(
      lede(counted(count, "meter"), filters, about, clear),
      downloads(page, { "This list": ["meters", { ...query, table: "meters" }] }),
    ),
    count > 0 ? list : nothing("No meter matches."),
    pager(skip, top, count),
  ];
  return { title: "Meters", body };
}
