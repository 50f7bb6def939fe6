/** @import { View } from "../page.js" */
import { capital, counted, percent } from "../format.js";
import { dayChart } from "../parts/chart.js";
import { downloads, more } from "../parts/controls.js";
import { bar, groupTag, lede, nothing, section } from "../parts/layout.js";
import { addressOfMeter } from "../parts/meters.js";
import { windowSteps, wordsOfWindow } from "../parts/window.js";
import { linkTo } from "../route.js";
import { h } from "../vendor/preact.js";

/** Segments are groups of meters, and schedules are groups of days. @type {View} */
export async function schedules(page) {
  const [to, top] = [page.route.get("to"), page.listed("top", 12)];
  const [days, meters] = await Promise.all([page.ask("clusters", { to, top }), page.ask("segments", { top })]);
  const segments = meters.segments.map(({ segment_id, group_key, label, meter_count, meters, weekday, weekend }) =>
    h(
      "li",
      { key: segment_id },
      h("h3", null, capital(label), groupTag(page, group_key)),
      h("a", { href: linkTo({ view: "meters", segment: segment_id }) }, counted(meter_count, "meter")),
      dayChart(`The typical day of: ${label}`, { Weekday: weekday, Weekend: weekend }, "times the mean"),
      h(
        "small",
        null,
        "Largest: ",
        meters.map((entity, at) => [at > 0 && ", ", h("a", { href: addressOfMeter({ entity, group_key }) }, entity)]),
      ),
    ),
  );
  const kinds = days.clusters.map(({ cluster_id, group_key, label, size, profile }) => {
    const all = days.windows.find((it) => it.group_key === group_key)?.row_count ?? size;
    return h(
      "li",
      { key: cluster_id },
      h("h3", null, capital(label), groupTag(page, group_key)),
      h("small", null, `${counted(size, "meter-day")}, ${percent(size, all)} of all`),
      dayChart(`When these days are on: ${label}`, { On: profile?.map((share) => share && 100 * share) ?? [] }, "%"),
    );
  });
  const exports = downloads(page, {
    Segments: ["segments", { table: "segments" }],
    Schedules: ["clusters", { to, table: "clusters" }],
  });
  const body = [
    bar(
      lede("A segment is a group of meters that are used alike. A schedule is a kind of day, at any meter."),
      exports,
    ),
    section(
      "Segments",
      "As they stand now. A chart has the load through the day, where 1 is a meter's mean.",
      segments.length > 0
        ? h("ol", { class: "cards" }, segments)
        : nothing("None yet. A meter needs a whole day to join one."),
      more("top", segments.length, meters.count),
    ),
    section(
      "Schedules",
      `${wordsOfWindow(page, days)}. A chart has the share of its days on which the meter is on, above its base load.`,
      bar(windowSteps(days)),
      kinds.length > 0 ? h("ol", { class: "cards" }, kinds) : nothing("The days of this window make no schedule."),
      more("top", kinds.length, days.count),
    ),
  ];
  return { title: "Schedules and segments", body };
}
