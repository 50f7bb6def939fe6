/** @import { View } from "../page.js" */
import { counted, length, plural } from "../format.js";
import { alertList } from "../parts/alerts.js";
import { downloads, more } from "../parts/controls.js";
import { bar, columns, lede, nothing, section } from "../parts/layout.js";
import { muted, ranking } from "../parts/ranking.js";
import { timeline } from "../parts/timeline.js";
import { linkTo } from "../route.js";
import { h } from "../vendor/preact.js";
import { stories } from "./stories.js";

const WINDOWS_IN_THE_TIMELINE = 12;
const ALERTS_READ = 40;
const MOST_BREAKING = 6;
const EARLIER_ALERTS = 8;

/** The last window: what has burst in it, and its largest stories. @type {View} */
export async function now(page) {
  const { output, clock, nouns } = page;
  if (!output.window_start || !output.from) return stories(page);
  const [start, end] = [Date.parse(output.window_start), Date.parse(output.window_end)];
  const lately = new Date(
    Math.max(end - WINDOWS_IN_THE_TIMELINE * (end - start), Date.parse(output.from)),
  ).toISOString();
  const [query, top] = [{ from: output.window_start, ...page.mutes.query }, page.listed("top", 15)];
  const [largest, course, { alerts }] = await Promise.all([
    page.ask("stories", { ...query, top }),
    page.ask("timeline", { ...query, from: lately }),
    page.ask("alerts", { ...query, from: lately, top: ALERTS_READ }),
  ]);
  const latestOfEach = alerts.filter((it, at) => alerts.findIndex((other) => other.story_id === it.story_id) === at);
  const breaking = latestOfEach.filter((it) => Date.parse(it.window_end) > start).slice(0, MOST_BREAKING);
  const earlier = alerts.filter((it) => !breaking.includes(it)).slice(0, EARLIER_ALERTS);
  const span = `the last ${length(end - start).replace(/^1 /, "")}`;
  const exports = downloads(page, { "This list": ["stories", { ...query, top, table: "ranked" }] }, [
    `The ${plural(nouns.row)} of ${span}`,
    query,
  ]);
  const body = [
    bar(
      lede(
        `${clock.period(start, end)}: ${counted(largest.row_count, nouns.row)} and ${counted(largest.count, "story")}.`,
      ),
      exports,
    ),
    section(
      "Breaking",
      null,
      breaking.length > 0 ? alertList(page, breaking, "cards") : nothing(`No story has burst in ${span}.`),
    ),
    timeline(page, course, (from, to) => linkTo({ view: "stories", from, to })),
    columns(
      section(
        "Largest stories",
        `By their ${plural(nouns.row)} in ${span}.`,
        muted(page),
        largest.count > 0 ? ranking(page, largest.ranked) : nothing(`No ${plural(nouns.row)} of ${span} make a story.`),
        more("top", largest.ranked.length, largest.count),
      ),
      section(
        "Earlier alerts",
        null,
        earlier.length > 0 ? alertList(page, earlier, "lines") : nothing(`None since ${clock.moment(lately)}.`),
        h("p", { class: "more" }, h("a", { href: linkTo({ view: "alerts" }) }, "All alerts")),
      ),
    ),
  ];
  return { title: "Now", body };
}
