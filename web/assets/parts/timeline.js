// Bars over time, from which a drag selects a period.

/** @import { Answers, Use } from "../answers.d.ts" */
/** @import { Page } from "../page.js" */
/** @import { Drawing } from "./chart.js" */
/** @import { Period } from "./period.js" */
import { dateOf, timeOf, weekdayAndDate } from "../clock.js";
import { capital, counted, DAY, plural } from "../format.js";
import { changed, go } from "../route.js";
import { h } from "../vendor/preact.js";
import { chart, legend, TIME_AXIS, tooltipOf } from "./chart.js";

/** @param {(from: number, to: number) => void} select Gets wall times. @returns {Drawing["wire"]} */
const selecting = (select) => (own) => {
  own.dispatchAction({ type: "takeGlobalCursor", key: "brush", brushOption: { brushType: "lineX" } });
  own.on("brushEnd", (/** @type {any} */ { areas: [area] }) => {
    own.dispatchAction({ type: "brush", areas: [] });
    if (area) select(area.coordRange[0], area.coordRange[1]);
  });
};

/** @param {import("./chart.js").Colour} colour */
const brush = (colour) => ({
  brush: { xAxisIndex: 0, seriesIndex: [], brushStyle: { color: colour("selection"), borderWidth: 0 } },
  toolbox: { show: false },
});

/**
 * @param {Page} page @param {Answers["timeline"]} answer
 * @param {(from: string, to: string) => string} addressOf Of a selected period.
 */
export function timeline({ clock, nouns }, { edges, counts, alerts }, addressOf) {
  if (counts.length === 0) return null;
  // In a short period, the hour that a change of the clocks repeats must not lie on top of itself.
  const [first, last] = [Date.parse(edges[0]), Date.parse(edges[counts.length])];
  const [isShort, offset] = [last - first <= 2 * DAY, clock.wall(last) - last];
  /** @param {string} time */
  const place = (time) => (isShort ? Date.parse(time) + offset : clock.wall(time));
  /** @param {number} wall */
  const tick = (wall) => (wall % DAY === 0 ? dateOf(wall).replace(/ \d+$/, "") : timeOf(wall));
  const ticks = isShort ? { axisLabel: { formatter: (/** @type {number} */ x) => tick(clock.wall(x - offset)) } } : {};
  const bars = counts.map((count, at) => {
    const [start, span] = [place(edges[at]), Date.parse(edges[at + 1]) - Date.parse(edges[at])];
    return [start + span / 2, count, span, at];
  });
  /** @param {number} at */
  const words = (at) => [
    clock.period(edges[at], edges[at + 1]),
    counted(counts[at], nouns.row),
    alerts[at] > 0 && counted(alerts[at], "alert"),
  ];
  /** @type {Drawing["option"]} */
  const option = (colour) => ({
    ...brush(colour),
    xAxis: { ...TIME_AXIS, ...ticks, min: place(edges[0]), max: place(edges[counts.length]) },
    yAxis: { type: "value", splitNumber: 2, minInterval: 1 },
    tooltip: {
      trigger: "axis",
      formatter: (/** @type {any} */ [{ value }]) => words(value[3]).filter(Boolean).join("\n"),
    },
    series: [
      {
        type: "custom",
        // Without it, the library logs a warning at the first drag.
        zlevel: 0,
        data: bars,
        encode: { x: 0, y: 1 },
        renderItem: ({ dataIndex }, api) => {
          const [middle, count, span] = bars[dataIndex];
          const [[x, y], [right, bottom]] = [api.coord([middle - span / 2, count]), api.coord([middle + span / 2, 0])];
          const shape = { x, y, width: Math.max(right - x - 1, 1), height: bottom - y };
          return { type: "rect", shape, style: { fill: colour("bar") } };
        },
      },
      {
        type: "scatter",
        data: bars.filter((_, at) => alerts[at] > 0),
        symbol: "triangle",
        symbolRotate: 180,
        symbolSize: 8,
        symbolOffset: [0, -7],
        itemStyle: { color: colour("alert"), opacity: 1 },
      },
    ],
  });
  const wire = selecting((from, to) => {
    const chosen = bars.filter(([middle, , span]) => middle + span / 2 > from && middle - span / 2 < to);
    if (chosen.length > 0) go(addressOf(edges[chosen[0][3]], edges[chosen[chosen.length - 1][3] + 1]));
  });
  const alertCount = alerts.reduce((sum, count) => sum + count, 0);
  const label = `${capital(plural(nouns.row))} over time, with ${counted(alertCount, "alert")} marked`;
  const key = alertCount > 0 && h("span", null, h("i", { class: "alert-mark" }, "▼"), " An alert was raised.");
  const about = h(
    "p",
    { class: "legend" },
    h("span", null, `${capital(plural(nouns.row))} over time. Drag to select a period.`),
    key,
  );
  return h("figure", null, chart({ label, size: "low", option, wire }), about);
}

/** @param {string} from @param {string} to */
export const inThisView = (from, to) => changed({ from, to, last: null });

/** What meters took in on each day. @param {Period} period @param {Record<string, Use>} days @param {string} unit */
export function dailyUse(period, days, unit) {
  /** @type {[name: string, colour: string, amount: (use: Use) => number][]} */
  const parts = [
    ["Base load", "base", (use) => use.base],
    ["Above it, in opening hours", "bar", (use) => Math.max(use.total + use.exported - use.base - use.avoidable, 0)],
    ["Above it, out of hours (avoidable)", "avoidable", (use) => use.avoidable],
  ];
  if (Object.values(days).some((use) => use.exported > 0)) parts.push(["Exported", "good", (use) => -use.exported]);
  /** @type {Drawing["option"]} */
  const option = (colour) => ({
    ...brush(colour),
    xAxis: { ...TIME_AXIS, minInterval: DAY },
    yAxis: { type: "value", splitNumber: 3 },
    tooltip: tooltipOf(weekdayAndDate, unit),
    series: parts.map(([name, own, amount]) => ({
      type: "bar",
      name,
      stack: "day",
      color: colour(own),
      barCategoryGap: "12%",
      emphasis: { disabled: true },
      data: Object.entries(days).map(([day, use]) => [Date.parse(day), amount(use)]),
    })),
  });
  const wire = selecting((from, to) => {
    const [start, end] = [from, to + DAY].map((wall) => period.clock.instantOf(wall));
    go(changed(period.between(start, end)));
  });
  const key = legend(Object.fromEntries(parts.map(([name, colour]) => [name, colour])));
  return h("figure", null, chart({ label: `Use on each day, in ${unit}`, size: "middling", option, wire }), key);
}
