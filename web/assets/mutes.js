/** @import { Output } from "./answers.d.ts" */
import { go } from "./route.js";

/** The stories that this browser leaves out of an output's lists. The server keeps nothing of it. */
export class Mutes {
  /** @param {Output} output */
  constructor(output) {
    this.key = `fitstream-muted-${output.id}`;
  }

  /** Each one's label, by its id. @returns {Record<string, string>} */
  get all() {
    try {
      return JSON.parse(localStorage.getItem(this.key) ?? "{}");
    } catch {
      // The browser stores nothing for sites.
      return {};
    }
  }

  get query() {
    return { without: Object.keys(this.all).join() || null };
  }

  /** @param {number | string} story @param {string} label */
  toggle(story, label) {
    const { [story]: known, ...others } = this.all;
    localStorage.setItem(this.key, JSON.stringify(known === undefined ? { ...others, [story]: label } : others));
    go(location.href, "replace");
  }
}
