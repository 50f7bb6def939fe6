/** @import { Moves } from "../answers.d.ts" */
/** @import { View } from "../page.js" */
/** @import { Query } from "../route.js" */
import { counted, length } from "../format.js";
import { downloads, switches } from "../parts/controls.js";
import { bar, lede, nothing, table } from "../parts/layout.js";
import { spanOf } from "../parts/period.js";
import { windowSteps } from "../parts/window.js";
import { linkTo } from "../route.js";
import { h } from "../vendor/preact.js";

const LOOKING_BACK = ["1h", "1d", "28d", "91d", "365d"];
const MOST_SLIDES_BACK = 400;

/** @param {Moves["moves"]} moves @param {string | null} earlier @param {string | null} later The ends of the windows. */
export function moveTable(moves, earlier, later) {
  /** @param {number} cluster @param {string | null} label @param {string | null} to */
  const link = (cluster, label, to) => h("a", { href: linkTo({ cluster, to }) }, label ?? `Cluster ${cluster}`);
  return table(moves, [
    { name: "Tickers", cell: (it) => it.tickers.join(", ") },
    { name: "From", cell: (it) => link(it.from, it.from_label, earlier) },
    { name: "To", cell: (it) => link(it.to, it.to_label, later) },
  ]);
}

/** The tickers that are in another cluster than in an earlier window. @type {View} */
export async function moves(page) {
  const { route, clock } = page;
  const [to, back] = [route.get("to"), route.get("back")];
  const window = await page.ask("clusters", { to, top: 0 });
  const [end, slide] = [
    Date.parse(window.window_end),
    Date.parse(window.window_end) - Date.parse(window.previous ?? ""),
  ];
  const query = { to, since: back && LOOKING_BACK.includes(back) ? new Date(end - spanOf(back)).toISOString() : null };
  const { moves, count, since } = await page.ask("moves", query);
  const further = LOOKING_BACK.filter((it) => spanOf(it) > slide && spanOf(it) < MOST_SLIDES_BACK * slide);
  const choices = switches("Compared with", [
    ["The window before", { back: null }, !query.since],
    ...further.map(
      (it) =>
        /** @type {[string, Query, boolean]} */ ([`${length(spanOf(it))} or more before`, { back: it }, it === back]),
    ),
  ]);
  const between = since && `between the windows up to ${clock.end(since)} and up to ${clock.end(end)}`;
  const unknown = since
    ? "The snapshot of one of these windows has expired."
    : "There is no earlier window to compare with.";
  const body = [
    count !== null &&
      lede(`${counted(count, "ticker")} changed cluster ${between}. A merger of whole clusters is no move.`),
    bar(choices, windowSteps(window), downloads(page, { "This list": ["moves", { ...query, table: "moves" }] })),
    count ? moveTable(moves, since, to) : nothing(count === null ? unknown : "Every ticker has stayed in its cluster."),
  ];
  return { title: "Who moved", body };
}
