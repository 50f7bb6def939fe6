/** @import { View } from "../page.js" */
import { capital, counted, percent, plural } from "../format.js";
import { alertList } from "../parts/alerts.js";
import { downloads, more, switches } from "../parts/controls.js";
import { columns, expiry, lede, nothing, section } from "../parts/layout.js";
import { Period } from "../parts/period.js";
import { muted, ranking } from "../parts/ranking.js";
import { inThisView, timeline } from "../parts/timeline.js";
import { linkTo } from "../route.js";
import { h } from "../vendor/preact.js";

const ALERTS_LISTED = 8;

/** The stories or topics of a period, ranked. @type {View} */
export async function stories(page) {
  const { nouns, route, output } = page;
  const period = new Period(page, output.window_start ? "24h" : "all");
  const [query, top] = [{ ...period.query, ...page.mutes.query }, page.listed("top", 20)];
  const path = route.get("level") === "topics" ? "topics" : "stories";
  const [largest, course, { alerts, count }] = await Promise.all([
    page.ask(path, { ...query, top }),
    page.ask("timeline", query),
    page.ask("alerts", { ...query, top: ALERTS_LISTED }),
  ]);
  const [noun, rows] = [path === "topics" ? nouns.cluster : "story", plural(nouns.row)];
  const levels = switches("Level", [
    ["Stories", { level: null }, path === "stories"],
    [capital(plural(nouns.cluster)), { level: "topics" }, path === "topics"],
  ]);
  const exports = downloads(page, { "This list": [path, { ...query, top, table: "ranked" }] }, [
    `All ${rows} of the period`,
    query,
  ]);
  const share = `${percent(largest.assigned_count, largest.row_count)} of the ${rows} are in a ${nouns.cluster}`;
  const list = section(
    `Largest ${plural(noun)}`,
    `By their ${rows}. A story joins the ${plural(nouns.cluster)} that are about one thing.`,
    muted(page),
    largest.count > 0
      ? ranking(page, largest.ranked, period.choice === "all" ? {} : period.query)
      : nothing(largest.row_count > 0 ? `These ${rows} make no ${noun}.` : `This period has no ${rows}.`),
    more("top", largest.ranked.length, largest.count),
  );
  const all = h("a", { href: linkTo({ view: "alerts", ...period.link }) }, `All ${counted(count, "alert")}`);
  const raised = section(
    "Alerts",
    null,
    count > 0 ? alertList(page, alerts, "lines") : nothing("None in this period."),
    count > alerts.length && h("p", { class: "more" }, all),
  );
  const body = [
    lede(
      `${period.words}: ${counted(largest.row_count, nouns.row)} and ${counted(largest.count, noun)}.`,
      largest.count > 0 && ` ${share}.`,
    ),
    expiry(page, largest.expired_before),
    period.controls(levels, exports),
    timeline(page, course, inThisView),
    period.hasTimes && period.scrubber(),
    output.window_start ? columns(list, raised) : list,
  ];
  return { title: capital(plural(noun)), body };
}
