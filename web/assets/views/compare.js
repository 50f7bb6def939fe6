/** @import { Shift } from "../answers.d.ts" */
/** @import { View } from "../page.js" */
/** @import { Query } from "../route.js" */
import { counted, DAY, grouped, percent, plural, SECOND } from "../format.js";
import { downloads, switches } from "../parts/controls.js";
import { bar, expiry, lede, nothing, pair, section } from "../parts/layout.js";
import { Period, spanOf } from "../parts/period.js";
import { example, linkToNamed, muted } from "../parts/ranking.js";
import { changed, go } from "../route.js";
import { h } from "../vendor/preact.js";

const SHIFTS = { "1d": "A day earlier", "7d": "A week earlier" };

/** What has changed between two periods. @type {View} */
export async function compare(page) {
  const { route, clock, nouns } = page;
  const all = new Period(page, "all");
  if (!all.hasTimes)
    return { title: "Compare", body: nothing(`These ${plural(nouns.row)} have no times to compare by.`) };
  const half = Math.max(Math.floor((all.last - all.first) / 2 / SECOND), 1);
  const period = new Period(
    page,
    all.choices.findLast((it) => spanOf(it) <= Math.min(half * SECOND, DAY)) ?? `${half}s`,
  );
  period.offered = period.choices;
  const shift = route.get("before") ?? "";
  /** @param {number} start @param {number} end */
  const between = (start, end) => ({ before_from: period.spelled(start), before_to: period.spelled(end) });
  const before = Object.hasOwn(SHIFTS, shift)
    ? between(clock.shifted(period.start, -spanOf(shift)), clock.shifted(period.end, -spanOf(shift)))
    : { before_from: route.get("before_from"), before_to: route.get("before_to") };
  const later = { ...period.query, from: period.query.from ?? period.spelled(period.start) };
  const query = { ...later, ...before, ...page.mutes.query, top: page.listed("top", 10) };
  const answer = await page.ask("compare", query);
  const earlier = { from: answer.before_from, to: answer.before_to };
  const [start, end] = [
    earlier.from ? Date.parse(earlier.from) : all.first,
    earlier.to ? Date.parse(earlier.to) : all.last,
  ];

  /** @param {Shift} it */
  const shares = (it) => [it.row_count_before / (answer.row_count_before || 1), it.row_count / (answer.row_count || 1)];
  const largest = Math.max(...[...answer.risen, ...answer.fallen].flatMap(shares));
  /** @param {string} name @param {number} rows @param {number} share */
  const meter = (name, rows, share) => [
    h("small", null, name),
    h("span", { class: `share ${name}`, style: { width: `${(100 * share) / largest}%` } }),
    h("small", { class: "number" }, `${grouped(rows)} (${percent(share, 1)})`),
  ];
  /** @param {string} title @param {Shift[]} shifts @param {Query} linked */
  const side = (title, shifts, linked) => {
    const items = shifts.map((it) => {
      const meters = [meter("then", it.row_count_before, shares(it)[0]), meter("now", it.row_count, shares(it)[1])];
      return h(
        "li",
        { key: it.story_id },
        h("h3", null, linkToNamed(page, it, linked)),
        example(it.example),
        h("div", { class: "shares" }, meters),
      );
    });
    return section(
      title,
      `By their share of all ${plural(nouns.row)}.`,
      items.length > 0 ? h("ol", { class: "lines" }, items) : nothing("No story."),
    );
  };
  const unset = { before: null, before_from: null, before_to: null };
  const shifts = Object.entries(SHIFTS).filter(([it]) => period.end - spanOf(it) > all.first);
  const choices = switches("Compared with", [
    ["Just before", unset, !before.before_from && !before.before_to],
    ...shifts.map(
      ([it, name]) => /** @type {[string, Query, boolean]} */ ([name, { ...unset, before: it }, it === shift]),
    ),
  ]);
  const tables = downloads(page, {
    "What rose": ["compare", { ...query, table: "risen" }],
    "What fell": ["compare", { ...query, table: "fallen" }],
  });
  const body = [
    lede(h("b", null, "Now"), ` is ${period.words}, with ${counted(answer.row_count, nouns.row)}.`),
    period.controls(tables),
    lede(h("b", null, "Then"), ` is ${clock.period(start, end)}, with ${counted(answer.row_count_before, nouns.row)}.`),
    bar(
      choices,
      period.form("Then", start, end, (from, to) => go(changed({ ...unset, ...between(from, to) }))),
    ),
    expiry(page, answer.expired_before),
    muted(page),
    answer.row_count > 0 && answer.row_count_before > 0
      ? pair(side("Rose", answer.risen, later), side("Fell", answer.fallen, earlier))
      : nothing(`One of these periods has no ${plural(nouns.row)}, so there is nothing to compare.`),
  ];
  return { title: "What has changed", body };
}
