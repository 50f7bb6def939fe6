// The explorer's start, and its loop: ask for the status, and show the view that the address names.

/** @import { Output } from "./answers.d.ts" */
/** @import { Shown } from "./page.js" */
/** @import { State } from "./shell/frame.js" */
import { ask, Refusal } from "./api.js";
import { SECOND } from "./format.js";
import { Mutes } from "./mutes.js";
import { Page } from "./page.js";
import { currentRoute, NAVIGATION, takeOverLinks } from "./route.js";
import { frame } from "./shell/frame.js";
import { failure } from "./shell/messages.js";
import { isReading } from "./shell/reader.js";
import { render } from "./vendor/preact.js";
import { subjectOf, viewOf } from "./views/index.js";

const ASK_EVERY = 1.5 * SECOND;
const LONGEST_SILENCE = 15 * SECOND;
/** A view that was slow is left alone for so many times as long. */
const REST_AFTER_A_VIEW = 10;

/** @type {State} */
const state = { status: null, fault: null, shown: null, waiting: null, alert: null, isLoading: false, isPaused: false };
/** Of the latest view that was made. */
const made = { version: "", answers: "", subject: "", restsUntil: 0 };
/** @type {AbortController | null} */
let making = null;
let alertsKnownUntil = "";

/** @param {Partial<State>} changes */
function update(changes) {
  Object.assign(state, changes);
  document.title = `${state.alert ? "(!) " : ""}${state.shown ? `${state.shown.title} – ` : ""}fitstream`;
  render(frame(state, update), /** @type {Element} */ (document.getElementById("explorer")));
}

/**
 * Gives up any view that is being made. Null if this one is given up in turn.
 * @param {Output} output @param {(draft: Shown) => void} showMeanwhile
 */
async function make(output, showMeanwhile) {
  making?.abort();
  making = new AbortController();
  const [{ signal }, started] = [making, performance.now()];
  let [shown, version, answers] = [/** @type {Shown | null} */ (null), output.version, ""];
  try {
    const page = new Page(output, signal, showMeanwhile);
    shown = await viewOf(page)(page);
    answers = JSON.stringify(await Promise.all(page.answers));
  } catch (error) {
    [shown, answers] = [failure(error), String(error)];
    if (!(error instanceof Refusal && error.isOfTheQuestion)) version = "";
  }
  if (signal.aborted) return null;
  making = null;
  const [hasFailed, isNews] = [version === "", answers !== made.answers];
  const restsUntil = performance.now() + (hasFailed ? 0 : REST_AFTER_A_VIEW * (performance.now() - started));
  Object.assign(made, { version, answers, restsUntil });
  return { shown, hasFailed, isNews };
}

/** @param {number | null} scrollBackTo */
async function navigate(scrollBackTo) {
  if (!state.status?.output) return;
  const [subject, isFirst] = [subjectOf(currentRoute()), state.shown === null];
  /** @param {Shown} shown */
  const show = (shown) => {
    update({ shown, waiting: null, isLoading: making !== null });
    const isElsewhere = subject !== made.subject;
    if (isElsewhere || scrollBackTo !== null) scrollTo(0, scrollBackTo ?? 0);
    const hasLostFocus = isElsewhere || document.activeElement === document.body;
    if (hasLostFocus && !isFirst) document.querySelector("main")?.focus({ preventScroll: true });
    [made.subject, scrollBackTo] = [subject, null];
  };
  update({ isLoading: true, waiting: null });
  const result = await make(state.status.output, show);
  if (result) show(result.shown);
}

/** @param {Output} output */
async function refresh(output) {
  if (making || document.hidden || output.version === made.version || performance.now() < made.restsUntil) return;
  const result = await make(output, () => {});
  // What is on the page is better than the news of an outage, which the strip has anyway.
  if (result?.isNews && !result.hasFailed) update({ waiting: result.shown });
  showWhatWaits();
}

function showWhatWaits() {
  const isHeld = state.isPaused || (isReading() && !state.shown?.isFailure);
  if (state.waiting && !isHeld) update({ shown: state.waiting, waiting: null });
}

/** @param {Output} output */
async function announceAlerts(output) {
  const [from, to] = [alertsKnownUntil, output.window_end];
  if (Date.parse(from) < Date.parse(to)) {
    const query = { from, top: 1, group: currentRoute().get("group"), ...new Mutes(output).query };
    const [alert] = (await ask("alerts", query, AbortSignal.timeout(LONGEST_SILENCE))).alerts;
    if (alert) update({ alert });
  }
  alertsKnownUntil = to;
}

async function look() {
  try {
    const status = await ask("status", {}, AbortSignal.timeout(LONGEST_SILENCE));
    update({ status, fault: null });
    if (!status.output) return;
    showWhatWaits();
    void (state.shown || making ? refresh(status.output) : navigate(history.state?.scrollY ?? null));
    await announceAlerts(status.output);
  } catch (error) {
    update({ fault: /** @type {Error} */ (error) });
  }
}

takeOverLinks();
addEventListener(NAVIGATION, () => navigate(null));
addEventListener("popstate", () => {
  // A field keeps what it has while it has the focus.
  if (document.activeElement instanceof HTMLInputElement) document.activeElement.blur();
  void navigate(history.state?.scrollY ?? 0);
});
update({});
do {
  await look();
  await new Promise((resume) => setTimeout(resume, ASK_EVERY));
} while (!(state.fault instanceof Refusal && state.fault.wantsToken));
