// Numbers in words, as the command and the reports have them.

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

const PLACES = [0, 1, 2, 3].map(
  (places) => new Intl.NumberFormat("en", { minimumFractionDigits: places, maximumFractionDigits: places }),
);

/** @param {number} count */
export const grouped = (count) => PLACES[0].format(count);

/** @param {string} noun */
export const plural = (noun) => `${noun.replace(/(?<=[^aeiou])y$/, "ie")}s`;

/** @param {number} count @param {string} noun */
export const counted = (count, noun) => `${grouped(count)} ${count === 1 ? noun : plural(noun)}`;

/** @param {string} text */
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** An amount, with as many places as its size needs. @param {number | null} value @param {string} [unit] */
export function figure(value, unit = "") {
  if (value === null) return "–";
  const size = Math.abs(value);
  const places = size < 0.0005 ? 0 : [0.0995, 0.995, 99.95].filter((limit) => size < limit).length;
  return `${value <= -0.0005 ? "−" : ""}${PLACES[places].format(size)} ${unit}`.trim();
}

/** Without its sign. @param {number | null} sum @param {string | null} currency */
export function money(sum, currency) {
  if (sum === null) return "–";
  const digits = PLACES[Math.abs(sum) < 99.995 ? 2 : 0].format(Math.abs(sum));
  return /\p{L}$/u.test(currency ?? "") ? `${digits} ${currency}` : `${currency ?? ""}${digits}`;
}

/** @param {number} part @param {number} whole */
export function percent(part, whole) {
  const share = whole === 0 ? 0 : (100 * part) / whole;
  return share > 0 && share < 0.05
    ? "<0.1%"
    : `${PLACES[Math.abs(share) < 9.95 && share !== 0 ? 1 : 0].format(share)}%`;
}

/** In the largest unit that it has two of, or exactly one. @param {number} milliseconds */
export function length(milliseconds) {
  const units = Object.entries({ day: DAY, hour: HOUR, minute: MINUTE });
  const [noun, unit] = units.find(([, it]) => milliseconds >= 2 * it || milliseconds === it) ?? ["second", SECOND];
  return counted(Math.round(milliseconds / unit), noun);
}

/** The time of day at which a slot begins. @param {number} slot @param {number} slots */
export const slotTime = (slot, slots) => new Date((slot * DAY) / slots).toISOString().slice(11, 16);
