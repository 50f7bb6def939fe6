// What the views of meters share.

/** @import { Change, MeterName, Use } from "../answers.d.ts" */
/** @import { Page } from "../page.js" */
import { dateOf } from "../clock.js";
import { capital, figure, money, percent } from "../format.js";
import { linkTo } from "../route.js";
import { h } from "../vendor/preact.js";
import { groupTag, table } from "./layout.js";

/** @param {MeterName} meter */
export const addressOfMeter = ({ entity, group_key }) =>
  linkTo({ meter: entity, ...(group_key && { group: group_key }) });

/** @param {Page} page @param {MeterName} meter */
export const meterLink = (page, meter) => [
  h("a", { href: addressOfMeter(meter), dir: "auto" }, meter.entity),
  groupTag(page, meter.group_key),
];

/** @param {Use & { unit: string }} use */
export function figuresOfUse({ total, exported, base, out_of_hours, avoidable, unit }) {
  return {
    [exported > 0 ? "Used, less export" : "Used"]: figure(total, unit),
    "Of that, base load": percent(base, total + exported),
    "Of that, out of hours": percent(out_of_hours, total + exported),
    Avoidable: figure(avoidable, unit),
  };
}

/** @param {Page} page @param {Change[]} changes */
export function changeTable(page, changes) {
  /** @param {Change} change @param {string} amount */
  const signed = (change, amount) => `${change.amount_per_week < 0 ? "−" : "+"}${amount}`;
  return table(changes, [
    {
      name: "Meter",
      cell: ({ entity, group_key }) =>
        entity === null ? ["The whole fleet", groupTag(page, group_key)] : meterLink(page, { entity, group_key }),
    },
    { name: "Change", cell: (it) => capital(it.what) },
    { name: "Since", cell: (it) => dateOf(it.since) },
    changes.some((it) => it.ended) && { name: "Ended", cell: (it) => (it.ended ? dateOf(it.ended) : "Still lasts") },
    { name: "A week", isNumber: true, cell: (it) => signed(it, figure(Math.abs(it.amount_per_week), it.unit)) },
    changes.some((it) => it.cost_per_week) && {
      name: "Cost a week",
      isNumber: true,
      cell: (it) => (it.cost_per_week ? signed(it, money(it.cost_per_week, it.currency)) : "–"),
    },
  ]);
}
