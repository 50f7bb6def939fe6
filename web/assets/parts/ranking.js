// Lists of stories and topics.

/** @import { Entry, Named } from "../answers.d.ts" */
/** @import { Page } from "../page.js" */
/** @import { Query } from "../route.js" */
import { counted, grouped, plural } from "../format.js";
import { linkTo } from "../route.js";
import { h } from "../vendor/preact.js";
import { groupTag } from "./layout.js";

const BARS_OF_A_SPARKLINE = 32;
const TRENDS = {
  new: "It began in the later half of this period",
  growing: "Its share rose in the last quarter of this period",
  steady: "Its share held in the last quarter of this period",
  fading: "Its share fell in the last quarter of this period",
  quiet: "It had nothing in the last quarter of this period",
};

/** @param {Named} named */
export const labelOf = ({ label }) => label || "(no label)";

/** @param {Page} page @param {Named} named @param {Query} [period] */
export function linkToNamed(page, named, period) {
  const subject = named.cluster_id === null ? { story: named.story_id } : { topic: named.cluster_id };
  return [
    h("a", { href: linkTo({ ...subject, ...period }), dir: "auto" }, labelOf(named)),
    groupTag(page, named.group_key),
  ];
}

/** @param {string | null | undefined} text */
export const example = (text) => text && h("p", { class: "example", dir: "auto" }, text);

/** Sums of neighbours, from the end. @param {number[]} counts */
function coarser(counts) {
  const each = Math.ceil(counts.length / BARS_OF_A_SPARKLINE);
  const ends = counts.map((_, at) => at + 1).filter((end) => (counts.length - end) % each === 0);
  return ends.map((end) => counts.slice(Math.max(end - each, 0), end).reduce((sum, count) => sum + count));
}

/** @param {number[]} counts */
export function sparkline(counts) {
  const most = Math.max(...counts, 1);
  const outline = counts.map((count, at) => `V${(1 - count / most).toFixed(3)}H${at + 1}`).join("");
  const frame = { viewBox: `0 0 ${counts.length} 1`, preserveAspectRatio: "none" };
  return h("svg", { class: "sparkline", "aria-hidden": true, ...frame }, h("path", { d: `M0 1${outline}V1Z` }));
}

/** @param {Page} page @param {number | string} story @param {string} label */
export function muteButton({ mutes }, story, label) {
  const verb = story in mutes.all ? "Unmute" : "Mute";
  const title = "A muted story is left out of the lists and alerts in this browser";
  return h(
    "button",
    { class: "mute", title, "aria-label": `${verb} ${label}`, onClick: () => mutes.toggle(story, label) },
    verb,
  );
}

/** @param {Page} page */
export function muted(page) {
  const all = Object.entries(page.mutes.all);
  const each = all.map(([story, label]) =>
    h("li", { key: story }, h("a", { href: linkTo({ story }), dir: "auto" }, label), muteButton(page, story, label)),
  );
  return (
    all.length > 0 &&
    h("details", { class: "muted" }, h("summary", null, counted(all.length, "muted story")), h("ul", null, each))
  );
}

/** @param {Page} page @param {Entry[]} entries @param {Query} [period] What their links carry. */
export function ranking(page, entries, period) {
  /** @param {Entry} entry */
  const item = (entry) => {
    const { story_id, cluster_id, trend, topic_count } = entry;
    const noun = entry.row_count === 1 ? page.nouns.row : plural(page.nouns.row);
    const topics = topic_count > 1 && h("small", null, counted(topic_count, page.nouns.cluster));
    return h(
      "li",
      { key: `${story_id}/${cluster_id}` },
      h("div", { class: "name" }, h("h3", null, linkToNamed(page, entry, period), topics), example(entry.example)),
      entry.counts.length > 1 && sparkline(coarser(entry.counts)),
      h("span", { class: "count" }, h("b", null, grouped(entry.row_count)), h("small", null, ` ${noun}`)),
      h("span", { class: "trend" }, trend && h("span", { class: `badge ${trend}`, title: TRENDS[trend] }, trend)),
      cluster_id === null && story_id !== null && muteButton(page, story_id, labelOf(entry)),
    );
  };
  return h("ol", { class: "ranking" }, entries.map(item));
}
