/** @import { Answers, Output } from "./answers.d.ts" */
/** @import { Query } from "./route.js" */
/** @import { ComponentChildren } from "./vendor/preact.js" */
import { addressOf, ask } from "./api.js";
import { Clock } from "./clock.js";
import { Mutes } from "./mutes.js";
import { currentRoute } from "./route.js";

/** @typedef {{ title: string, body: ComponentChildren, isFailure?: boolean }} Shown */
/** @typedef {(page: Page) => Promise<Shown>} View */

export const MOST_LISTED = 1000;

/** What a view is made from: an address, and the output as it stands. */
export class Page {
  /** @param {Output} output @param {AbortSignal} signal @param {(draft: Shown) => void} showMeanwhile */
  constructor(output, signal, showMeanwhile) {
    this.output = output;
    this.nouns = output.nouns;
    this.route = currentRoute();
    this.clock = new Clock(output.timezone);
    this.mutes = new Mutes(output);
    this.signal = signal;
    this.showMeanwhile = showMeanwhile;
    /** They tell whether a new window has changed the view. @type {Promise<unknown>[]} */
    this.answers = [];
  }

  /** @template {keyof Answers} Path @param {Path} path @param {Query} [query] */
  ask(path, query) {
    const answer = ask(path, { group: this.route.get("group"), ...query }, this.signal);
    this.answers.push(answer.catch(String));
    return answer;
  }

  /** @param {string} path @param {Query} query */
  addressOf(path, query) {
    return addressOf(path, { group: this.route.get("group"), ...query });
  }

  /** The length of a list, which the address may give. @param {string} name @param {number} usual */
  listed(name, usual) {
    return Math.min(Math.max(Number.parseInt(this.route.get(name) ?? "", 10) || usual, 1), MOST_LISTED);
  }
}
