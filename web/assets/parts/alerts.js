/** @import { Alert } from "../answers.d.ts" */
/** @import { Page } from "../page.js" */
import { counted, figure } from "../format.js";
import { linkTo } from "../route.js";
import { h } from "../vendor/preact.js";
import { groupTag } from "./layout.js";
import { addressOfMeter } from "./meters.js";
import { example } from "./ranking.js";

/** @param {Alert} alert */
export function addressOfAlert({ story_id, entity, group_key }) {
  if (story_id !== null) return linkTo({ story: story_id });
  return entity === null ? linkTo({ view: "changes" }) : addressOfMeter({ entity, group_key });
}

/** @param {Page} page @param {Alert[]} alerts @param {"cards" | "lines"} form */
export function alertList(page, alerts, form) {
  /** @param {Alert} alert */
  const item = (alert) => {
    const { window_end, row_count, burst, label } = alert;
    // Under one row expected, the server's multiple is only the count again.
    const usual = burst && burst < row_count ? `${figure(burst)}× usual` : "hardly any is usual";
    const size = `${counted(row_count, `recent ${page.nouns.row}`)}, ${usual}`;
    return h(
      "li",
      { key: alert.alert_id },
      h("h3", null, h("a", { href: addressOfAlert(alert), dir: "auto" }, label), groupTag(page, alert.group_key)),
      h("small", null, `${page.clock.moment(window_end)} · ${size}`),
      example(alert.quote),
    );
  };
  return h("ol", { class: `alerts ${form}` }, alerts.map(item));
}
