/** @import { View } from "../page.js" */
import { counted } from "../format.js";
import { downloads, pager, switches } from "../parts/controls.js";
import { lede, nothing } from "../parts/layout.js";
import { changeTable } from "../parts/meters.js";
import { Period } from "../parts/period.js";

/** @type {View} */
export async function changes(page) {
  const [period, lasting] = [new Period(page, "all"), page.route.has("lasting")];
  const [query, skip, top] = [{ ...period.query, lasting }, Number(page.route.get("skip")), page.listed("top", 50)];
  const { changes, count } = await page.ask("changes", { ...query, skip, top });
  const which = switches("Which changes", [
    ["All changes", { lasting: null, skip: null }, !lasting],
    ["Still lasting", { lasting: true, skip: null }, lasting],
  ]);
  const body = [
    lede(`${period.words}: ${counted(count, "change")}. Rises that still last come first, and the largest of those.`),
    period.controls(which, downloads(page, { "This list": ["changes", { ...query, table: "changes" }] })),
    count > 0 ? changeTable(page, changes) : nothing("None. A change is listed once it has lasted two to three weeks."),
    pager(skip, top, count),
  ];
  return { title: "Lasting changes", body };
}
