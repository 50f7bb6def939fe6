// Apache ECharts in a page. It draws on a canvas, tooltips too, so that no text can become markup.

/** @import { ECharts, EChartsOption, LineSeriesOption, XAXisComponentOption } from "../vendor/echarts.js" */
/** @import { Curve } from "../answers.d.ts" */
import { figure, slotTime } from "../format.js";
import { Component, createRef, h } from "../vendor/preact.js";

/** @typedef {(name: string) => string} Colour Looks up a colour of the style sheet. */
/**
 * @typedef {object} Drawing
 * @property {string} label What it shows, for those who cannot see it.
 * @property {"low" | "middling" | "high"} size
 * @property {(colour: Colour) => EChartsOption} option
 * @property {(chart: ECharts) => void} [wire] Adds its listeners, after each drawing.
 */

export const SERIES_COLOURS = 8;
const DARK = matchMedia("(prefers-color-scheme: dark)");

// The library clears an element by assigning it an empty string. The page's policy refuses any other markup.
Reflect.get(globalThis, "trustedTypes")?.createPolicy("default", {
  createHTML: (/** @type {string} */ markup) => (markup === "" ? "" : null),
});

/** @type {Colour} */
const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

function theme() {
  const axis = {
    axisLine: { lineStyle: { color: colour("rule") } },
    axisTick: { lineStyle: { color: colour("rule") } },
    axisLabel: { color: colour("soft"), hideOverlap: true },
    splitLine: { lineStyle: { color: colour("rule") } },
  };
  return {
    color: Array.from({ length: SERIES_COLOURS }, (_, at) => colour(`series-${at}`)),
    textStyle: { fontFamily: getComputedStyle(document.body).fontFamily },
    tooltip: {
      backgroundColor: colour("paper"),
      borderColor: colour("rule"),
      textStyle: { color: colour("ink"), fontSize: 13 },
    },
    categoryAxis: axis,
    valueAxis: axis,
    timeAxis: axis,
  };
}

class Chart extends /** @type {typeof Component<{ drawing: Drawing }>} */ (Component) {
  /** @type {import("preact").RefObject<HTMLDivElement | null>} */
  element = createRef();
  /** @type {ECharts | undefined} */
  chart;
  sizes = new ResizeObserver(() => this.chart?.resize());

  draw = () => {
    if (!this.chart) return;
    const { option, wire } = this.props.drawing;
    const { tooltip, ...own } = option(colour);
    const common = { animation: false, useUTC: true, grid: { left: 4, right: 12, top: 14, bottom: 4 } };
    this.chart.setOption({ ...common, ...own, tooltip: { ...tooltip, renderMode: "richText", confine: true } }, true);
    for (const event of ["click", "brushEnd", "datazoom"]) this.chart.off(event);
    wire?.(this.chart);
  };

  // The library is large, so the rest of a page does not wait for it.
  start = async () => {
    const [{ init }, element] = [await import("../vendor/echarts.js"), this.element.current];
    if (!element?.isConnected) return;
    this.chart?.dispose();
    this.chart = init(element, theme());
    this.sizes.observe(element);
    this.draw();
  };

  componentDidMount() {
    DARK.addEventListener("change", this.start);
    void this.start();
  }

  /** @param {{ drawing: Drawing }} before */
  componentDidUpdate(before) {
    if (before.drawing !== this.props.drawing) this.draw();
  }

  componentWillUnmount() {
    DARK.removeEventListener("change", this.start);
    this.sizes.disconnect();
    this.chart?.dispose();
  }

  render() {
    const { label, size } = this.props.drawing;
    return h("div", { ref: this.element, class: `chart ${size}`, role: "img", "aria-label": label });
  }
}

/** @param {Drawing} drawing */
export const chart = (drawing) => h(Chart, { drawing });

/** @param {Record<string, string>} colours By what they stand for. */
export const legend = (colours) =>
  h(
    "p",
    { class: "legend" },
    Object.entries(colours).map(([name, colour]) => h("span", null, swatch(colour), name)),
  );

/** @param {string} name */
export const swatch = (name) => h("i", { class: "swatch", style: { background: `var(--${name})` } });

/** An axis of wall times. @satisfies {XAXisComponentOption} */
export const TIME_AXIS = {
  type: "time",
  axisLabel: { formatter: { year: "{yyyy}", month: "{MMM}", day: "{d} {MMM}", second: "{HH}:{mm}:{ss}" } },
};

/** A tooltip with a line for each series. @param {(x: any) => string} title @param {string} unit */
export const tooltipOf = (title, unit) => ({
  trigger: /** @type {const} */ ("axis"),
  /** @param {any} points */
  formatter: (points) => {
    /** @param {{ seriesName: string, value: [unknown, number | null] }} point */
    const line = ({ seriesName, value }) => `${seriesName}: ${figure(value[1] ?? null, unit)}`;
    return [title(points[0].value[0]), ...points.map(line)].join("\n");
  },
});

/** @param {string} name @param {[number | string, number | null][]} data @returns {LineSeriesOption} */
export const line = (name, data) => ({ type: "line", name, data, showSymbol: false, emphasis: { disabled: true } });

/** Curves over the 24 hours. @param {string} label @param {Record<string, Curve>} curves @param {string} unit */
export function dayChart(label, curves, unit) {
  const known = Object.entries(curves).filter(([, curve]) => curve.length > 0);
  const scale = unit === "%" ? { max: 100, interval: 50, axisLabel: { formatter: "{value}%" } } : {};
  /** @param {number} hour */
  const time = (hour) => (hour === 24 ? "24:00" : slotTime(hour, 24));
  /** @type {Drawing["option"]} */
  const option = () => ({
    xAxis: { type: "value", min: 0, max: 24, interval: 6, splitLine: { show: false }, axisLabel: { formatter: time } },
    yAxis: { type: "value", splitNumber: 3, axisLine: { show: false }, axisTick: { show: false }, ...scale },
    tooltip: tooltipOf(time, unit),
    series: known.map(([name, curve]) => ({
      ...line(
        name,
        [...curve, ...curve.slice(-1)].map((value, slot) => [(24 * slot) / curve.length, value]),
      ),
      step: "end",
    })),
  });
  const key = known.length > 1 && legend(Object.fromEntries(known.map(([name], at) => [name, `series-${at}`])));
  return known.length > 0 && [chart({ label, size: "low", option }), key];
}
