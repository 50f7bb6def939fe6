// Which view an address names.

/** @import { Kind, Output } from "../answers.d.ts" */
/** @import { Page, View } from "../page.js" */
import { Refusal } from "../api.js";
import { currentRoute } from "../route.js";
import { alerts } from "./alerts.js";
import { changes } from "./changes.js";
import { compare } from "./compare.js";
import { fleet } from "./fleet.js";
import { meter } from "./meter.js";
import { meters } from "./meters.js";
import { moves } from "./moves.js";
import { now } from "./now.js";
import { cluster, clusters } from "./prices.js";
import { schedules } from "./schedules.js";
import { search } from "./search.js";
import { stories } from "./stories.js";
import { story, topic } from "./story.js";

const NOT_FOUND = 404;
/** Each is the name of a view, and of the parameter that says which one it shows. */
const SUBJECTS = ["topic", "story", "meter", "cluster"];
const OF_STORIES = { now, stories, alerts, compare, search, story, topic, cluster: topic };
/** @type {Record<Kind, Record<string, View>>} */
const VIEWS = {
  posts: OF_STORIES,
  records: OF_STORIES,
  meters: { fleet, changes, schedules, meters, meter },
  prices: { clusters, moves, cluster },
};

/** The first is the first page. @param {Output} output @returns {[view: string, name: string][]} */
export function tabsOf({ kind, from, window_start }) {
  if (kind === "meters")
    return Object.entries({ fleet: "Fleet", changes: "Changes", schedules: "Schedules", meters: "Meters" });
  if (kind === "prices") return Object.entries({ clusters: "Clusters", moves: "Who moved" });
  const [now, alerts] = window_start ? [{ now: "Now" }, { alerts: "Alerts" }] : [];
  return Object.entries({ ...now, stories: "Stories", ...alerts, ...(from && { compare: "Compare" }) });
}

/** The view that the search field leads to. @param {Output} output */
export const searchOf = ({ kind }) =>
  ({ posts: "search", records: "search", meters: "meters", prices: "clusters" })[kind];

/** @param {Output} output @param {URLSearchParams} route */
export const nameOfView = (output, route) =>
  SUBJECTS.find((name) => route.has(name)) ?? route.get("view") ?? tabsOf(output)[0][0];

export const isOfOneThing = () => SUBJECTS.some((name) => currentRoute().has(name));

/** It stays the same while only a view's period, order or filter changes. @param {URLSearchParams} route */
export const subjectOf = (route) => JSON.stringify(["view", "skip", ...SUBJECTS].map((name) => route.get(name)));

/** @param {Page} page */
export function viewOf({ output, route }) {
  const [views, name] = [VIEWS[output.kind], nameOfView(output, route)];
  if (!Object.hasOwn(views, name)) throw new Refusal(NOT_FOUND, `an output of ${output.kind} has no view "${name}"`);
  return views[name];
}
