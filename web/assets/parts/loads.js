// A meter's load in each slot: as a heat map, and as a curve. The address has the curve's days as `zoom`.

/** @import { MeterDays } from "../answers.d.ts" */
/** @import { Page } from "../page.js" */
/** @import { Drawing } from "./chart.js" */
import { dateOf, isoOf, weekdayAndDate } from "../clock.js";
import { counted, DAY, figure, slotTime } from "../format.js";
import { changed, glide, go } from "../route.js";
import { h } from "../vendor/preact.js";
import { chart, line, TIME_AXIS, tooltipOf } from "./chart.js";
import { steps } from "./controls.js";
import { bar, nothing, section } from "./layout.js";

const MOST_DAYS = 800;
const USUAL_ZOOM = 14 * DAY;
/** One spike must not make all else pale. */
const DARKEST_QUANTILE = 0.995;

export class Loads {
  /** @param {MeterDays} meter */
  constructor({ loads, unit_of_load }) {
    const known = Object.keys(loads)
      .filter((day) => loads[day].length > 0)
      .map(Date.parse);
    this.unit = unit_of_load;
    this.slots = Object.values(loads).reduce((most, curve) => Math.max(most, curve.length), 0);
    this.end = known[known.length - 1] + DAY;
    this.start = Math.max(known[0], this.end - MOST_DAYS * DAY);
    this.isCut = this.start > known[0];
    this.days = Array.from({ length: (this.end - this.start) / DAY || 0 }, (_, at) => this.start + at * DAY);
    this.cells = this.days.flatMap((day) => {
      const curve = loads[isoOf(day).slice(0, 10)];
      return Array.from({ length: this.slots }, (_, slot) => curve?.[slot] ?? null);
    });
  }

  /** Whole days, moved to where there are readings. @param {number} from @param {number} span */
  fitted(from, span) {
    const length = Math.min(Math.max(Math.round(span / DAY), 1) * DAY, this.end - this.start);
    const start = Math.min(Math.max(Math.round(from / DAY) * DAY, this.start), this.end - length);
    return [start, start + length];
  }

  /** @param {number} from @param {number} span */
  zoomTo(from, span) {
    const [start, end] = this.fitted(from, span);
    return { zoom: [start, end - DAY].map((wall) => isoOf(wall).slice(0, 10)).join("_") };
  }

  heatMap() {
    const { days, slots, unit } = this;
    const data = this.cells.flatMap((load, at) => (load === null ? [] : [[Math.floor(at / slots), at % slots, load]]));
    const sorted = Float64Array.from(data, (cell) => cell[2]).sort();
    const [min, most] = [Math.min(sorted[0] ?? 0, 0), sorted[Math.floor((sorted.length - 1) * DARKEST_QUANTILE)] ?? 0];
    const max = most > min ? most : min + 1;
    /** @type {Drawing["option"]} */
    const option = (colour) => ({
      grid: { left: 4, right: 12, top: 6, bottom: 40 },
      xAxis: { type: "category", data: days.map(dateOf), axisLabel: { padding: [0, 12] } },
      yAxis: {
        type: "category",
        inverse: true,
        data: Array.from({ length: slots }, (_, slot) => slotTime(slot, slots)),
        axisLabel: { interval: Math.ceil(slots / 4) - 1 },
      },
      visualMap: {
        min,
        max,
        orient: "horizontal",
        left: "center",
        bottom: 0,
        padding: 0,
        itemWidth: 10,
        hoverLink: false,
        text: [figure(max, unit), figure(min, unit)],
        textStyle: { color: colour("soft") },
        inRange: { color: [0, 1, 2, 3].map((level) => colour(`heat-${level}`)) },
      },
      tooltip: {
        formatter: (/** @type {any} */ { value: [day, slot, load] }) =>
          `${weekdayAndDate(days[day])}, ${slotTime(slot, slots)}\n${figure(load, unit)}`,
      },
      series: [{ type: "heatmap", data, progressive: 0, emphasis: { disabled: true } }],
    });
    /** @type {Drawing["wire"]} */
    const wire = (own) =>
      own.on("click", (/** @type {any} */ { value: [day] }) => go(changed(this.zoomTo(days[day] - 3 * DAY, 7 * DAY))));
    const cut = this.isCut ? ` Only the last ${counted(MOST_DAYS, "day")} are drawn.` : "";
    const about = `Each column is a day, from midnight down. A blank has no reading. Click a day to see its week below.${cut}`;
    return section(
      "Heat map",
      about,
      chart({ label: `The load in each slot of each day, in ${unit}`, size: "high", option, wire }),
    );
  }

  /** @param {Page} page */
  curve({ route }) {
    const [first, last] = (route.get("zoom") ?? "").split("_").map(Date.parse);
    const [start, end] = first <= last ? this.fitted(first, last + DAY - first) : this.fitted(this.end, USUAL_ZOOM);
    const [span, step] = [end - start, DAY / this.slots];
    const points = line(
      "Load",
      this.cells.map((load, at) => [this.start + at * step, load]),
    );
    /** @type {Drawing["option"]} */
    const option = (colour) => ({
      grid: { left: 4, right: 12, top: 14, bottom: 62 },
      xAxis: { ...TIME_AXIS, min: this.start, max: this.end },
      yAxis: { type: "value", splitNumber: 3 },
      tooltip: tooltipOf((wall) => `${weekdayAndDate(wall)}, ${isoOf(wall).slice(11, 16)}`, this.unit),
      dataZoom: {
        type: "slider",
        startValue: start,
        endValue: end,
        minValueSpan: DAY,
        showDetail: false,
        realtime: false,
        bottom: 6,
        height: 26,
        borderColor: colour("rule"),
        fillerColor: colour("selection"),
      },
      series: [{ ...points, step: "end", lineStyle: { width: 1.2 }, areaStyle: { opacity: 0.12 } }],
    });
    /** @type {Drawing["wire"]} */
    const wire = (own) =>
      own.on("datazoom", (/** @type {any} */ { start: from, end: to }) => {
        const hundredth = (this.end - this.start) / 100;
        glide(changed(this.zoomTo(this.start + from * hundredth, (to - from) * hundredth)));
      });
    const moves = steps([
      ["Earlier", start > this.start ? this.zoomTo(start - span, span) : null],
      ["Later", end < this.end ? this.zoomTo(end, span) : null],
      ["Zoom in", span > DAY ? this.zoomTo(start + span / 4, span / 2) : null],
      ["Zoom out", span < this.end - this.start ? this.zoomTo(start - span / 2, 2 * span) : null],
    ]);
    const days = `${dateOf(start)} to ${dateOf(end - DAY)}`;
    const drawing = chart({ label: `The load of ${days}, in ${this.unit}`, size: "high", option, wire });
    return section(
      "Load curve",
      `${days}, in ${this.unit}. Drag the band under it to zoom.`,
      bar(moves),
      h("figure", null, drawing),
    );
  }

  /** @param {Page} page */
  sections(page) {
    return this.slots > 0
      ? [this.heatMap(), this.curve(page)]
      : nothing("Its readings are too far apart to tell the time of day.");
  }
}
