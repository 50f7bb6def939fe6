/** @import { Answers } from "../answers.d.ts" */
/** @import { View } from "../page.js" */
import { capital, counted, grouped, plural } from "../format.js";
import { downloads, more } from "../parts/controls.js";
import { columns, lede, nothing, section } from "../parts/layout.js";
import { Period } from "../parts/period.js";
import { linkToNamed } from "../parts/ranking.js";
import { rowList } from "../parts/rows.js";
import { linkTo } from "../route.js";
import { h } from "../vendor/preact.js";

/** The latest rows are searched and shown first, since a long history takes seconds. @type {View} */
export async function search(page) {
  const { nouns, clock } = page;
  const [words, rows] = [page.route.get("words")?.trim() ?? "", plural(nouns.row)];
  if (!words)
    return {
      title: "Search",
      body: lede(`Type some words in the field above, to find the ${rows} that have them all.`),
    };
  const period = new Period(page, "all");
  const query = { ...period.query, words, top: page.listed("top", 20) };

  /** @param {Answers["search"]} found */
  const shown = (found) => {
    const topics = found.clusters.map((it) => {
      const story = it.story_id !== null && h("a", { href: linkTo({ story: it.story_id }) }, "its story");
      const last = page.output.window_start ? `, until ${clock.moment(it.last_window)}` : "";
      const size = `${grouped(it.matches)} of its ${counted(it.row_count, nouns.row)}${last}`;
      return h(
        "li",
        { key: it.cluster_id },
        h("h3", null, linkToNamed(page, it)),
        h("small", null, size, story && " · ", story),
      );
    });
    const scope = found.searched_from ? `Since ${clock.moment(found.searched_from)}` : period.words;
    const none = found.searched_from
      ? "None so far."
      : `No ${nouns.row} of this period has all these words. Try fewer.`;
    const body = [
      lede(
        `${scope}: ${counted(found.row_count, nouns.row)} found.`,
        found.searched_from && ` Still searching the earlier ${rows}…`,
      ),
      period.controls(downloads(page, {}, [`All ${rows} found`, { ...period.query, words }])),
      columns(
        section(
          capital(rows),
          found.row_count > 0 && period.hasTimes && "The latest first.",
          found.row_count > 0 ? rowList(page, found.rows, words.match(/[\p{L}\p{M}\p{N}]+/gu) ?? []) : nothing(none),
          more("top", found.rows.length, found.row_count),
        ),
        topics.length > 0 &&
          section(
            capital(plural(nouns.cluster)),
            "Those with the most finds first.",
            h("ol", { class: "lines" }, topics),
          ),
      ),
    ];
    return { title: `Search: ${words}`, body };
  };
  const latest = await page.ask("search", { ...query, quick: true });
  if (!latest.searched_from) return shown(latest);
  page.showMeanwhile(shown(latest));
  return shown(await page.ask("search", query));
}
