/** @import { View } from "../page.js" */
import { counted } from "../format.js";
import { alertList } from "../parts/alerts.js";
import { downloads, more } from "../parts/controls.js";
import { lede, nothing } from "../parts/layout.js";
import { Period } from "../parts/period.js";
import { muted } from "../parts/ranking.js";
import { inThisView, timeline } from "../parts/timeline.js";

/** @type {View} */
export async function alerts(page) {
  const period = new Period(page, "7d");
  const query = { ...period.query, ...page.mutes.query, top: page.listed("top", 30) };
  const [{ alerts, count }, course] = await Promise.all([page.ask("alerts", query), page.ask("timeline", query)]);
  const body = [
    lede(`${period.words}: ${counted(count, "alert")}. A story raises one when it grows far faster than expected.`),
    period.controls(downloads(page, { "This list": ["alerts", { ...query, table: "alerts" }] })),
    timeline(page, course, inThisView),
    period.hasTimes && period.scrubber(),
    muted(page),
    count > 0 ? alertList(page, alerts, "cards") : nothing("No story has burst in this period."),
    more("top", alerts.length, count),
  ];
  return { title: "Alerts", body };
}
