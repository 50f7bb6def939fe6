// Times are shown in the output's zone, so that all viewers, the reports and the alerts name the same hour.
// A wall time is a number whose UTC reading is what the local clock shows.

import { DAY, HOUR } from "./format.js";

/** @param {Intl.DateTimeFormatOptions} options */
const format = (options) => new Intl.DateTimeFormat("en", { timeZone: "UTC", ...options });
const MONTH_AND_YEAR = format({ month: "short", year: "numeric" });
const WEEKDAY = format({ weekday: "short" });

/** @param {number} wall */
export const isoOf = (wall) => new Date(wall).toISOString();

/** @param {number | string} day A wall time, or YYYY-MM-DD. */
export const dateOf = (day) => `${new Date(day).getUTCDate()} ${MONTH_AND_YEAR.format(new Date(day))}`;

/** @param {number | string} day */
export const weekdayAndDate = (day) => `${WEEKDAY.format(new Date(day))} ${dateOf(day)}`;

/** Seconds are left out where there are none. @param {number} wall */
export const timeOf = (wall) => isoOf(wall).slice(-13, -5).replace(/:00$/, "");

export class Clock {
  /** @param {string} zone */
  constructor(zone) {
    this.offsets = format({ timeZone: zone, timeZoneName: "longOffset" });
  }

  /** @param {number | string} time An instant. */
  wall(time) {
    const instant = new Date(time);
    const [, sign, hours = 0, minutes = 0] = this.offsets.format(instant).match(/GMT([+-])(\d+):(\d+)/) ?? [];
    return instant.getTime() + (sign === "-" ? -HOUR : HOUR) * (Number(hours) + Number(minutes) / 60);
  }

  /** The instant of a date or time, which is local unless it has an offset. @param {string} text */
  instant(text) {
    if (/T.*(Z|[+-]\d\d:?\d\d)$/i.test(text)) return Date.parse(text);
    const wall = Date.parse(text.length > 10 ? `${text}Z` : text);
    return Number.isNaN(wall) ? wall : this.instantOf(wall);
  }

  /** @param {number} wall */
  instantOf(wall) {
    const guess = wall - (this.wall(wall) - wall);
    return wall - (this.wall(guess) - guess);
  }

  /** Whole days, give or take a change of the clocks, keep the time of day. @param {number} instant @param {number} span */
  shifted(instant, span) {
    const days = Math.round(span / DAY) * DAY;
    return days !== 0 && Math.abs(span - days) <= HOUR ? this.instantOf(this.wall(instant) + days) : instant + span;
  }

  /** @param {number | string} time */
  date(time) {
    return dateOf(this.wall(time));
  }

  /** @param {number | string} time */
  moment(time) {
    return `${this.date(time)}, ${timeOf(this.wall(time))}`;
  }

  /** A midnight is named by the day that it ends. @param {number | string} time */
  end(time) {
    return this.wall(time) % DAY === 0 ? dateOf(this.wall(time) - DAY) : this.moment(time);
  }

  /** Whole days are named by the first and the last. @param {number | string} from @param {number | string} to */
  period(from, to) {
    const [start, end] = [this.wall(from), this.wall(to)];
    if (start % DAY === 0 && end % DAY === 0) return [...new Set([start, end - DAY].map(dateOf))].join(" to ");
    if (dateOf(start) !== dateOf(end)) return `${this.moment(from)} to ${this.moment(to)}`;
    const isPlain = end - start === new Date(to).getTime() - new Date(from).getTime();
    return `${this.moment(from)} to ${timeOf(end)}${isPlain ? "" : ", across a change of the clocks"}`;
  }
}
