// What the views of meters share.

/** @import { Change, MeterName, Use } from "../answers.d.ts" */
/** @import { Page } from "../page.js" */
import { dateOf } from "../clock.js";
import { capital, DAY, figure, money, percent } from "../format.js";
import { linkTo } from "../route.js";
import { h } from "../vendor/preact.js";
import { groupTag, table } from "./layout.js";

const LATELY = 28 * DAY;

/** Its group is `of`, since `group` would narrow the other views too. @param {MeterName} meter */
export const addressOfMeter = ({ entity, group_key }) => linkTo({ meter: entity, ...(group_key && { of: group_key }) });

/** @param {Page} page @param {MeterName} meter */
export const meterLink = (page, meter) => [
  h("a", { href: addressOfMeter(meter), dir: "auto" }, meter.entity),
  groupTag(page, meter.group_key),
];

/** @param {Use & { unit: string }} use */
export function figuresOfUse({ total, exported, base, out_of_hours, avoidable, unit }) {
  return {
    [exported > 0 ? "Used, less export" : "Used"]: figure(total, unit),
    "Share at base load": percent(base, total + exported),
    "Share while closed": percent(out_of_hours, total + exported),
    Avoidable: figure(avoidable, unit),
  };
}

/** @param {Page} page @param {Change[]} changes */
export function changeTable(page, changes) {
  /** @param {Change} change @param {string} amount */
  const signed = (change, amount) => `${change.amount_per_week < 0 ? "−" : "+"}${amount}`;
  /** @param {Change} change */
  const isUnseen = (change) => Date.parse(change.last_window) + LATELY < Date.parse(page.output.window_end);
  return table(changes, [
    {
      name: "Meter",
      cell: ({ entity, group_key }) =>
        entity === null ? ["The whole fleet", groupTag(page, group_key)] : meterLink(page, { entity, group_key }),
    },
    { name: "Change", cell: (it) => capital(it.what) },
    { name: "Since", cell: (it) => dateOf(it.since) },
    changes.some((it) => it.ended || isUnseen(it)) && {
      name: "Ended",
      cell: (it) => (it.ended ? dateOf(it.ended) : isUnseen(it) ? "Unknown: it has stopped reporting" : "Still lasts"),
    },
    { name: "A week", isNumber: true, cell: (it) => signed(it, figure(Math.abs(it.amount_per_week), it.unit)) },
    changes.some((it) => it.cost_per_week) && {
      name: "Cost a week",
      isNumber: true,
      cell: (it) => (it.cost_per_week ? signed(it, money(it.cost_per_week, it.currency)) : "–"),
    },
  ]);
}
