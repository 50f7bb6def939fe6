// One story, or one of its topics, down to the posts.

/** @import { Life } from "../answers.d.ts" */
/** @import { Page, View } from "../page.js" */
/** @import { Query } from "../route.js" */
import { capital, counted, grouped, plural } from "../format.js";
import { alertList } from "../parts/alerts.js";
import { downloads, more, switches } from "../parts/controls.js";
import { columns, expiry, figures, groupTag, lede, nothing, section } from "../parts/layout.js";
import { Period } from "../parts/period.js";
import { labelOf, muteButton, ranking } from "../parts/ranking.js";
import { rowList } from "../parts/rows.js";
import { inThisView, timeline } from "../parts/timeline.js";
import { linkTo } from "../route.js";
import { h } from "../vendor/preact.js";

const ORDERS = { latest: "Latest", earliest: "Earliest", typical: "Best fitting" };

/** What a story's page and a topic's have in common. @param {Page} page @param {Life} life @param {Query} subject */
async function partsOf(page, life, subject) {
  const { clock, nouns, route, output } = page;
  const [period, order, rows] = [
    new Period(page, "all", life),
    route.get("order") ?? (output.from ? "latest" : "typical"),
    plural(nouns.row),
  ];
  const query = { ...subject, ...period.query, group: null };
  const [listing, course, alerts, topics] = await Promise.all([
    page.ask("rows", { ...query, order, top: page.listed("rows", 20) }),
    page.ask("timeline", query),
    page.ask("alerts", { ...query, top: page.listed("alerts", 5) }),
    page.ask("topics", { ...query, top: page.listed("top", 8) }),
  ]);
  const slides = output.window_start !== null;
  const facts = figures({
    [`${capital(rows)} in all`]: grouped(life.row_count),
    Began: life.started_at && clock.moment(life.started_at),
    Peak: slides && clock.moment(life.peak_window),
    "Last seen":
      slides && (life.last_window === output.window_end ? "In the last window" : clock.moment(life.last_window)),
  });
  const orders = Object.entries(ORDERS).map(
    ([own, name]) => /** @type {[string, Query, boolean]} */ ([name, { order: own }, own === order]),
  );
  const posts = section(
    capital(rows),
    `${period.words}: ${counted(listing.row_count, nouns.row)}.`,
    period.hasTimes && switches("Order", orders),
    listing.row_count > 0 ? rowList(page, listing.rows) : nothing(`It has no stored ${rows} in this period.`),
    more("rows", listing.rows.length, listing.row_count),
  );
  /** @param {import("preact").ComponentChildren} button */
  const overTime = (button) => [
    facts,
    expiry(page, topics.expired_before),
    period.controls(button, downloads(page, {}, [`Its ${rows} of the period`, query])),
    timeline(page, course, inThisView),
    period.hasTimes && period.scrubber(),
  ];
  const raised =
    alerts.count > 0 &&
    section(
      "Alerts",
      null,
      alertList(page, alerts.alerts, "lines"),
      more("alerts", alerts.alerts.length, alerts.count),
    );
  return { period, topics, posts, overTime, raised };
}

/** @type {View} */
export async function story(page) {
  const life = await page.ask("story", { story: page.route.get("story") });
  const { period, topics, posts, overTime, raised } = await partsOf(page, life, { story: life.story_id });
  const { cluster, row } = page.nouns;
  const parts = section(
    capital(plural(cluster)),
    `The parts of this story, by their ${plural(row)}.`,
    topics.count > 0
      ? ranking(page, topics.ranked, period.choice === "all" ? {} : period.query)
      : nothing("None in this period."),
    more("top", topics.ranked.length, topics.count),
  );
  const body = [
    lede(`Story ${life.story_id}`, groupTag(page, life.group_key)),
    life.headline && h("blockquote", { dir: "auto" }, life.headline),
    overTime(muteButton(page, String(life.story_id), labelOf(life))),
    columns([parts, posts], raised),
  ];
  return { title: labelOf(life), body };
}

/** @type {View} */
export async function topic(page) {
  const cluster = page.route.get("topic") ?? page.route.get("cluster");
  const life = await page.ask("topic", { cluster });
  const [{ posts, overTime, raised }, whole] = await Promise.all([
    partsOf(page, life, { cluster }),
    life.story_id === null ? null : page.ask("story", { story: life.story_id }),
  ]);
  const up = whole && [
    ", in the story ",
    h("a", { href: linkTo({ story: whole.story_id }), dir: "auto" }, labelOf(whole)),
  ];
  const features = life.features?.map(({ name }) =>
    h("li", null, h("a", { href: linkTo({ view: "search", words: name }), dir: "auto" }, name)),
  );
  const defining = section("What sets it apart", "The most telling first.", h("ul", { class: "chips" }, features));
  const body = [
    lede(`${capital(page.nouns.cluster)} ${life.cluster_id}`, up, groupTag(page, life.group_key)),
    overTime(null),
    columns(posts, [defining, raised]),
  ];
  return { title: labelOf(life), body };
}
