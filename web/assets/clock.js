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
const timeOf = (wall) => isoOf(wall).slice(-13, -5).replace(/:00$/, "");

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
    if (Number.isNaN(wall)) return wall;
    const guess = wall - (this.wall(wall) - wall);
    return wall - (this.wall(guess) - guess);
  }

  /** @param {number | string} time */
  date(time) {
    return dateOf(this.wall(time));
  }

  /** @param {number | string} time */
  moment(time) {
    return `${this.date(time)}, ${timeOf(this.wall(time))}`;
  }

  /** Whole days are named by the first and the last. @param {number | string} from @param {number | string} to */
  period(from, to) {
    const [start, end] = [this.wall(from), this.wall(to)];
    if (start % DAY === 0 && end % DAY === 0) return [...new Set([start, end - DAY].map(dateOf))].join(" to ");
    return `${this.moment(from)} to ${dateOf(start) === dateOf(end) ? timeOf(end) : this.moment(to)}`;
  }
}
