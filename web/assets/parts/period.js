// The period of a view. The address has `last`, such as 24h or all, or else `from` and `to`.

/** @import { Page } from "../page.js" */
/** @import { Query } from "../route.js" */
import { Refusal } from "../api.js";
import { isoOf } from "../clock.js";
import { DAY, HOUR, length, MINUTE, SECOND } from "../format.js";
import { changed, glide, go } from "../route.js";
import { h } from "../vendor/preact.js";
import { field, form, steps, switches } from "./controls.js";
import { bar } from "./layout.js";

const BAD_REQUEST = 400;
const UNITS = { s: SECOND, m: MINUTE, h: HOUR, d: DAY };
const SLIDER_STEPS = 200;

/** Infinite for anything but a length such as 24h. @param {string} last */
export function spanOf(last) {
  const [, count, unit] = last.match(/^([1-9]\d*)([smhd])$/) ?? [];
  return count ? Number(count) * UNITS[/** @type {keyof typeof UNITS} */ (unit)] : Number.POSITIVE_INFINITY;
}

export class Period {
  /**
   * @param {Page} page
   * @param {string} usual What `last` is if the address has no period.
   * @param {{ from: string | null, to: string | null }} [life] What there is to choose from, if not the whole output.
   */
  constructor(page, usual, life) {
    const { route, clock, output } = page;
    const whole = life ?? output;
    const [from, to] = ["from", "to"].map((name) => route.get(name) || null);
    this.clock = clock;
    this.isOfDays = output.kind === "meters";
    this.hasTimes = output.from !== null;
    this.first = Math.max(...[whole.from, output.from].map((time) => Date.parse(time ?? output.from ?? "")));
    this.last = Date.parse(whole.to ?? output.to ?? "");
    this.choice = from || to ? null : (route.get("last") ?? usual);
    if (this.choice && this.choice !== "all" && !Number.isFinite(spanOf(this.choice))) {
      throw new Refusal(BAD_REQUEST, "last must be all, or a length such as 90m, 24h or 7d");
    }
    if (this.choice && !(spanOf(this.choice) < this.last - this.first)) this.choice = "all";
    this.end = to ? clock.instant(to) : this.last;
    this.start = from ? clock.instant(from) : Math.max(this.first, this.last - spanOf(this.choice ?? "all"));
    if (this.hasTimes && Number.isNaN(this.end - this.start)) {
      throw new Refusal(BAD_REQUEST, "from and to must be dates or times, such as 2024-03-01T12:00");
    }
    if (this.end <= this.start) {
      throw new Refusal(
        BAD_REQUEST,
        `this period is empty; there are results from ${clock.period(this.first, this.last)}`,
      );
    }
    const since = this.choice && this.choice !== "all" ? this.spelled(this.start) : life?.from;
    /** For the API. */
    this.query = this.hasTimes ? { from: from ?? since, to: to ?? life?.to } : {};
    /** For a link to another view of the same period. */
    this.link = { from, to, last: this.choice };
    this.offered = [...this.choices, "all"];
    if (this.isOfDays && this.query.from) this.start = clock.instant(this.spelled(this.start));
  }

  /** Days go by the nearest midnight. @param {number} instant */
  spelled(instant) {
    return this.isOfDays ? isoOf(this.clock.wall(instant) + DAY / 2).slice(0, 10) : isoOf(instant).replace(".000", "");
  }

  /** The changes of the address that choose another period. @param {number} start @param {number} end @returns {Query} */
  between(start, end) {
    return { last: null, skip: null, zoom: null, from: this.spelled(start), to: this.spelled(end) };
  }

  /** As near to `start` as there are results. @param {number} start @param {number} span */
  moved(start, span) {
    if (span >= this.last - this.first) return { from: null, to: null, last: "all" };
    const round = [DAY, HOUR, MINUTE].find((unit) => span >= 20 * unit) ?? SECOND;
    const rounded = start - (this.clock.wall(start) % round);
    const from = Math.min(Math.max(rounded, this.first), Math.ceil(this.last / SECOND) * SECOND - span);
    return this.between(from, from + span);
  }

  /** @param {number} by */
  stepped(by) {
    const [start, end] = [this.start, this.end].map((time) => this.clock.shifted(time, by));
    return this.first <= start && end <= this.last ? this.between(start, end) : this.moved(start, end - start);
  }

  get words() {
    return this.hasTimes ? this.clock.period(this.start, this.end) : "All results";
  }

  /** The lengths that are on offer. */
  get choices() {
    const extent = this.last - this.first;
    const all = this.isOfDays ? ["7d", "28d", "91d", "365d"] : ["5m", "15m", "1h", "6h", "24h", "7d", "30d"];
    return all.filter((it) => spanOf(it) < extent && (spanOf(it) >= HOUR || extent < 6 * HOUR));
  }

  /** @param {import("preact").ComponentChildren[]} others What stands at the end of the same line. */
  controls(...others) {
    if (!this.hasTimes) return bar(...others);
    const choices = this.offered.map((last) => {
      const name = last === "all" ? "All" : last === "24h" ? "24 hours" : length(spanOf(last));
      const changes = { from: null, to: null, skip: null, zoom: null, last };
      return /** @type {[string, Query, boolean]} */ ([name, changes, last === this.choice]);
    });
    /** @param {number} start @param {number} end */
    const choose = (start, end) => go(changed(this.between(start, end)));
    return bar(switches("Period", choices), this.form("", this.start, this.end, choose), ...others);
  }

  /** @param {string} name @param {number} start @param {number} end @param {(start: number, end: number) => void} choose */
  form(name, start, end, choose) {
    // A period of days is named by its last day, and ends with the midnight after that.
    const [type, digits, lastDay] = this.isOfDays ? ["date", 10, DAY] : ["datetime-local", 16, 0];
    const [first, last] = [this.clock.wall(start), Math.ceil(this.clock.wall(end) / MINUTE) * MINUTE - lastDay];
    /** @param {string} label @param {string} own @param {number} wall */
    const input = (label, own, wall) =>
      h(
        "label",
        null,
        name ? `${name} ${label.toLowerCase()}` : label,
        field({ name: own, type, required: true }, isoOf(wall).slice(0, digits)),
      );
    /** @param {HTMLFormElement} own */
    const send = (own) => {
      // A time that the clocks repeat stays the one that it was.
      const from = own.from.value === isoOf(first).slice(0, digits) ? start : this.clock.instant(own.from.value);
      const to = own.to.value === isoOf(last).slice(0, digits) ? end : this.clock.instant(own.to.value) + lastDay;
      own.to.setCustomValidity(from < to ? "" : "The period must end after it begins.");
      if (own.reportValidity()) choose(from, to);
      own.addEventListener("input", () => own.to.setCustomValidity(""), { once: true });
    };
    const fields = form(send, input("From", "from", first), input("To", "to", last), h("button", null, "Show"));
    return h("details", { class: "dates" }, h("summary", null, name ? "Other dates" : "Dates"), fields);
  }

  /** A slider that moves the period through all results, and steps that do the same. */
  scrubber() {
    const span = Math.ceil((this.end - this.start) / SECOND) * SECOND;
    const [room, least] = [this.last - this.first - span, this.isOfDays ? DAY : SECOND];
    const half = Math.round(span / 2 / least) * least;
    /** @param {{ currentTarget: HTMLInputElement }} event */
    const onInput = ({ currentTarget: { valueAsNumber } }) =>
      glide(changed(this.moved(this.first + (room * valueAsNumber) / SLIDER_STEPS, span)));
    const names = { "aria-label": "Move through time", "aria-valuetext": this.words };
    const place = room > 0 ? (SLIDER_STEPS * (this.start - this.first)) / room : 0;
    const moves = steps([
      ["Earlier", this.start > this.first ? this.stepped(-span) : null],
      ["Later", this.end < this.last ? this.stepped(span) : null],
      ["Zoom in", span > 2 * least ? this.moved(this.start + half / 2, half) : null],
      ["Zoom out", room > 0 ? this.moved(this.start - half, 2 * span) : null],
    ]);
    return bar(moves, room > 0 && field({ type: "range", max: SLIDER_STEPS, onInput, ...names }, place));
  }
}
