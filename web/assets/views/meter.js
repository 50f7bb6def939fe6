/** @import { View } from "../page.js" */
import { Refusal } from "../api.js";
import { dateOf, weekdayAndDate } from "../clock.js";
import { capital, counted, DAY, figure, grouped } from "../format.js";
import { dayChart } from "../parts/chart.js";
import { downloads, more } from "../parts/controls.js";
import { figures, groupTag, lede, nothing, pair, section, table } from "../parts/layout.js";
import { Loads } from "../parts/loads.js";
import { changeTable, figuresOfUse } from "../parts/meters.js";
import { Period } from "../parts/period.js";
import { dailyUse } from "../parts/timeline.js";
import { changed, linkTo } from "../route.js";
import { h } from "../vendor/preact.js";

/** @type {View} */
export async function meter(page) {
  const [name, period] = [page.route.get("meter") ?? "", new Period(page, "all")];
  const query = { ...period.query, meter: name, group: page.route.get("of") ?? page.route.get("group") };
  const own = await page.ask("meter", query).catch((error) => {
    // Another period may have its days.
    if (error instanceof Refusal && error.isOfTheQuestion && period.choice !== "all") return error;
    throw error;
  });
  if (own instanceof Refusal) return { title: name, body: [period.controls(), nothing(`${capital(own.message)}.`)] };

  const { unit, unit_of_load, now, peak, changes, schedules } = own;
  const [loads, days] = [new Loads(own), Object.keys(own.days)];
  const segment =
    now?.segment_label && h("a", { href: linkTo({ view: "meters", segment: now.segment_id }) }, now.segment_label);
  const left =
    own.days_in_another_unit > 0 && ` ${counted(own.days_in_another_unit, "day")} in an earlier unit are left out.`;
  const unusual = own.unusual.slice(0, page.listed("top", 8));
  const unusualDays = table(unusual, [
    {
      name: "Day",
      cell: ({ date }) =>
        h("a", { href: changed(loads.zoomTo(Date.parse(date) - 3 * DAY, 7 * DAY)) }, weekdayAndDate(date)),
    },
    { name: "Used", isNumber: true, cell: (it) => figure(it.total, unit) },
    { name: "Expected", isNumber: true, cell: (it) => figure(it.expected, unit) },
  ]);
  const kinds = table(schedules.slice(0, page.listed("top", 8)), [
    { name: "Schedule", cell: (it) => capital(it.label) },
    { name: "Days", isNumber: true, cell: (it) => grouped(it.days) },
    { name: "Mean use", isNumber: true, cell: (it) => figure(it.mean_total, unit) },
  ]);
  const typical = dayChart("Its mean day", { Weekday: own.weekday_load, Weekend: own.weekend_load }, unit_of_load);
  const body = [
    lede(
      `${dateOf(days[0])} to ${dateOf(days[days.length - 1])}: ${counted(own.meter_days, "day")}.`,
      left,
      segment && [" Its segment: ", segment, "."],
      groupTag(page, own.group_key),
    ),
    period.controls(downloads(page, {}, ["Its days of the period", query])),
    figures({
      ...figuresOfUse(own),
      ...(peak && { [`Peak, ${dateOf(peak.date)} at ${peak.time}`]: figure(peak.load, unit_of_load) }),
    }),
    loads.sections(page),
    section("Lasting changes", null, changes.length > 0 ? changeTable(page, changes) : nothing("None in this period.")),
    section(`Use on each day, ${unit}`, "Drag to select days.", dailyUse(period, own.days, unit)),
    pair(
      typical && section("Its mean day", `In ${unit_of_load}.`, typical),
      section(
        "Unusual days",
        "The furthest from the same weekday in the weeks before.",
        unusual.length > 0 ? unusualDays : nothing("None in this period."),
        more("top", unusual.length, own.unusual.length),
      ),
    ),
    schedules.length > 0 && section("Its schedules", "The kinds of day that it has had most.", kinds),
  ];
  return { title: own.entity, body };
}
