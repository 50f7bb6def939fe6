// For views of one window. The address has its end as `to`, or nothing for the latest.

/** @import { Clusters } from "../answers.d.ts" */
/** @import { Page } from "../page.js" */
import { steps } from "./controls.js";

/** @param {Clusters} answer */
export const windowSteps = ({ previous, next }) =>
  steps([
    ["Earlier window", previous ? { to: previous } : null],
    ["Later window", next ? { to: next } : null],
    ["Latest", next ? { to: null } : null],
  ]);

/** @param {Page} page @param {Clusters} answer */
export const wordsOfWindow = ({ clock, output }, { windows, window_end }) =>
  output.window_start && windows.length > 0
    ? `The window of ${clock.period(windows[0].window_start, window_end)}`
    : "All results";
