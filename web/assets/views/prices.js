// The clusters of tickers in one window, and one of them.

/** @import { Cluster, Clusters } from "../answers.d.ts" */
/** @import { Page, View } from "../page.js" */
/** @import { Drawing } from "../parts/chart.js" */
import { dateOf, isoOf } from "../clock.js";
import { counted, DAY, grouped, percent } from "../format.js";
import { MOST_LISTED } from "../page.js";
import { chart, line, SERIES_COLOURS, swatch, TIME_AXIS, tooltipOf } from "../parts/chart.js";
import { downloads } from "../parts/controls.js";
import { bar, figures, groupTag, lede, nothing, section, table } from "../parts/layout.js";
import { sparkline } from "../parts/ranking.js";
import { windowSteps, wordsOfWindow } from "../parts/window.js";
import { changed, linkTo } from "../route.js";
import { h } from "../vendor/preact.js";
import { moveTable } from "./moves.js";

const TICKERS_NAMED = 14;
const NOT_STORED = "The snapshot of this window has expired, so its tickers are not known.";

/** @param {Cluster} cluster */
const pathOf = ({ profile }) => profile?.filter((level) => level !== null) ?? [];

/** @param {Cluster} cluster */
const gainOf = (cluster) => (pathOf(cluster).at(-1) ?? 1) / (pathOf(cluster)[0] ?? 1) - 1;

/** @param {Cluster} cluster */
const gainInWords = (cluster) => `${gainOf(cluster) < 0 ? "−" : "+"}${percent(Math.abs(gainOf(cluster)), 1)}`;

/** @param {Page} page @param {Cluster} cluster */
const link = (page, { cluster_id, label }) =>
  h("a", { href: linkTo({ cluster: cluster_id, to: page.route.get("to") }) }, label);

/** @param {Page} page @param {Clusters} answer @param {Cluster[]} drawn */
function paths(page, { windows }, drawn) {
  const series = drawn.map(({ group_key, label, profile }) => {
    const steps = windows.find((it) => it.group_key === group_key)?.profile_steps ?? [];
    return line(
      label,
      steps.map((step, at) => [page.clock.wall(page.clock.instant(step)), profile?.[at] ?? null]),
    );
  });
  /** @type {Drawing["option"]} */
  const option = () => ({
    xAxis: TIME_AXIS,
    yAxis: { type: "value", scale: true },
    tooltip: tooltipOf((wall) => `${dateOf(wall)} ${wall % DAY ? isoOf(wall).slice(11, 16) : ""}`, ""),
    series,
  });
  const key = drawn.map((it, at) => h("span", null, swatch(`series-${at}`), link(page, it), ` ${gainInWords(it)}`));
  const drawing = chart({ label: `The mean price of ${counted(drawn.length, "cluster")}`, size: "high", option });
  return h("figure", null, drawing, drawn.length > 1 && h("p", { class: "legend" }, key));
}

/** @type {View} */
export async function clusters(page) {
  const [to, words] = [page.route.get("to"), page.route.get("words")?.trim() ?? ""];
  const answer = await page.ask("clusters", { to, top: MOST_LISTED });
  const wanted = words.toLowerCase().split(/[\s,]+/);
  /** @param {string[] | null} tickers */
  const found = (tickers) => tickers?.filter((it) => wanted.some((word) => it.toLowerCase().includes(word))) ?? [];
  /** @param {string[]} tickers */
  const named = (tickers) =>
    tickers.slice(0, TICKERS_NAMED).join(", ") +
    (tickers.length > TICKERS_NAMED ? ` and ${tickers.length - TICKERS_NAMED} more` : "");
  const listed = answer.clusters
    .filter((it) => !words || found(it.tickers).length > 0)
    .sort((a, b) => gainOf(b) - gainOf(a));
  const drawn = listed.filter((_, at) => at < SERIES_COLOURS / 2 || at >= listed.length - SERIES_COLOURS / 2);
  const list = table(listed, [
    { name: "Cluster", cell: (it) => [link(page, it), groupTag(page, it.group_key)] },
    { name: "Path", cell: (it) => sparkline(pathOf(it).map((level, _, all) => level - Math.min(...all))) },
    { name: "Gain", isNumber: true, cell: gainInWords },
    { name: "Tickers", isNumber: true, cell: (it) => grouped(it.size) },
    answer.unassigned !== null && {
      name: words ? "Found" : "Best fitting first",
      cell: (it) => named(found(it.tickers)),
    },
  ]);
  const tickers = answer.windows.reduce((sum, it) => sum + it.row_count, 0);
  const filter = words && [
    ` Only those with “${words}” are shown. `,
    h("a", { href: changed({ words: null }) }, "Show all"),
  ];
  const which = drawn.length < listed.length ? "the strongest and the weakest clusters" : "each cluster";
  const body = [
    lede(
      `${wordsOfWindow(page, answer)}: ${counted(tickers, "ticker")} and ${counted(answer.count, "cluster")}.`,
      filter,
    ),
    bar(windowSteps(answer), downloads(page, { "All clusters": ["clusters", { to, table: "clusters" }] })),
    answer.unassigned === null && h("p", { class: "notice" }, NOT_STORED),
    listed.length > 0
      ? [
          section("Paths", `The mean price of ${which}. The start is 100.`, paths(page, answer, drawn)),
          section(
            "Clusters",
            "Tickers share a cluster when their prices moved alike. The strongest comes first.",
            list,
          ),
        ]
      : nothing(words ? "No cluster has such a ticker." : "The tickers of this window make no cluster."),
    found(answer.unassigned).length > 0 &&
      section("In no cluster", null, h("p", null, found(answer.unassigned).join(", "))),
  ];
  return { title: "Tickers that move together", body };
}

/** @type {View} */
export async function cluster(page) {
  const query = { to: page.route.get("to"), cluster: page.route.get("cluster") };
  const [answer, { moves }] = await Promise.all([page.ask("clusters", query), page.ask("moves", { to: query.to })]);
  const [own] = answer.clusters;
  const head = [
    lede(`Cluster ${query.cluster}. ${wordsOfWindow(page, answer)}.`, own && groupTag(page, own.group_key)),
    bar(windowSteps(answer), own && downloads(page, { "This cluster": ["clusters", { ...query, table: "clusters" }] })),
  ];
  if (!own) return { title: `Cluster ${query.cluster}`, body: [...head, nothing("This window has no such cluster.")] };
  /** @param {string[]} names */
  const chips = (names) =>
    h(
      "ul",
      { class: "chips" },
      names.map((name) => h("li", null, name)),
    );
  const changes = moves.filter((it) => it.from === own.cluster_id || it.to === own.cluster_id);
  const large = own.features.map(({ name }) => name.replace("=", " "));
  const body = [
    ...head,
    figures({ Tickers: grouped(own.size), "Gain over the window": gainInWords(own) }),
    section("Path", "Its mean price. The start is 100.", paths(page, answer, [own])),
    section("Tickers", "The best fitting first.", own.tickers ? chips(own.tickers) : nothing(NOT_STORED)),
    large.length > 0 && section("What sets it apart", "The large moves that its tickers share.", chips(large)),
    changes.length > 0 &&
      section("Who came and went", "Since the window before.", moveTable(changes, answer.previous, query.to)),
  ];
  return { title: own.label, body };
}
