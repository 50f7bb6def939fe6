/** @import { UnitUse } from "../answers.d.ts" */
/** @import { Page, View } from "../page.js" */
import { dateOf } from "../clock.js";
import { counted, figure, grouped, money, percent } from "../format.js";
import { downloads, more } from "../parts/controls.js";
import { expiry, figures, lede, nothing, pair, section, table } from "../parts/layout.js";
import { changeTable, figuresOfUse, meterLink } from "../parts/meters.js";
import { Period } from "../parts/period.js";
import { dailyUse } from "../parts/timeline.js";

/** @param {UnitUse} use @param {number} amount */
const cost = ({ price, currency }, amount) => (price === null ? null : money(amount * price, currency));

/** @param {Page} page @param {UnitUse} use @param {string} lately */
function metersOf(page, use, lately) {
  const { unit, wasteful, doubted } = use;
  const waste = table(wasteful, [
    { name: "Meter", cell: (it) => meterLink(page, it) },
    { name: "Avoidable", isNumber: true, cell: (it) => figure(it.avoidable, unit) },
    { name: "Of its use", isNumber: true, cell: (it) => percent(it.avoidable, it.total + it.exported) },
    use.price !== null && { name: "Cost", isNumber: true, cell: (it) => cost(use, it.avoidable) },
  ]);
  const doubts = table(doubted, [
    { name: "Meter", cell: (it) => meterLink(page, it) },
    {
      name: "Why",
      cell: ({ implausible, largest_day: [amount, day], last_used }) =>
        implausible
          ? `${figure(amount, unit)} on ${dateOf(day)} is far beyond the other meters`
          : `Nothing but zero or no reading ${last_used ? `after ${dateOf(last_used)}` : "in these days"}`,
    },
  ]);
  return pair(
    section(
      `Most avoidable use, ${unit}`,
      `Above the base load while closed, ${lately}.`,
      wasteful.length > 0 ? waste : nothing("None."),
    ),
    doubted.length > 0 &&
      section(
        `Meters to check, ${unit}`,
        "Their readings may be wrong.",
        doubts,
        more("top", doubted.length, use.doubted_count),
      ),
  );
}

/** @type {View} */
export async function fleet(page) {
  const period = new Period(page, "28d");
  const answer = await page.ask("fleet", { ...period.query, top: page.listed("top", 8) });
  const { units, to_mend, lately_from } = answer;
  const lately = page.clock.period(
    Math.max(Date.parse(lately_from ?? "") || 0, period.first),
    Math.min(period.end, period.last),
  );
  const meters = units.reduce((sum, use) => sum + use.meter_count, 0);
  const exports = downloads(page, { "What to mend": ["fleet", { ...period.query, table: "to_mend" }] }, [
    "All meter-days of the period",
    period.query,
  ]);
  const totals = units.map((use) =>
    figures({
      ...figuresOfUse(use),
      "Cost of the avoidable": cost(use, use.avoidable),
      "Unusual days": grouped(use.unusual_days),
    }),
  );
  const mending = section(
    "What to mend first",
    "Meters that have used more for weeks, and still do. The largest rise comes first.",
    to_mend.length > 0 ? changeTable(page, to_mend) : nothing("No meter has a lasting rise."),
    more("top", to_mend.length, answer.to_mend_count),
  );
  const about =
    "The base load runs around the clock. Switching off could save the avoidable part. Drag to select days.";
  const body = [
    lede(`${period.words}: ${counted(meters, "meter")}.`, answer.open && ` Opening hours are ${answer.open}.`),
    expiry(page, answer.expired_before),
    period.controls(exports),
    units.length > 0 ? [totals, mending] : nothing("This period has no readings."),
    units.map((use) => [
      section(`Use on each day, ${use.unit}`, about, dailyUse(period, use.days, use.unit)),
      metersOf(page, use, lately),
    ]),
  ];
  return { title: "The fleet", body };
}
