// What surrounds every view.

/** @import { Alert, Output, Status } from "../answers.d.ts" */
/** @import { Shown } from "../page.js" */
import { Refusal } from "../api.js";
import { plural } from "../format.js";
import { addressOfAlert } from "../parts/alerts.js";
import { field, form } from "../parts/controls.js";
import { changed, currentRoute, go, linkTo } from "../route.js";
import { h } from "../vendor/preact.js";
import { isOfOneThing, nameOfView, searchOf, tabsOf } from "../views/index.js";
import { health } from "./health.js";
import { beforeTheFirstWindow, login } from "./messages.js";

/**
 * @typedef {object} State
 * @property {Status | null} status
 * @property {Error | null} fault Why the status is out of date.
 * @property {Shown | null} shown
 * @property {Shown | null} waiting The same view with newer results, held back from a reader.
 * @property {Alert | null} alert The latest that was raised while the page was open.
 * @property {boolean} isLoading
 * @property {boolean} isPaused
 */
/** @typedef {(changes: Partial<State>) => void} Update */

/** @param {Output} output */
function groupChoice({ groups, group_count }) {
  const chosen = currentRoute().get("group");
  const keys = [...new Set([null, ...groups, chosen])];
  /** @param {{ currentTarget: HTMLSelectElement }} event */
  const onChange = (event) =>
    go((isOfOneThing() ? linkTo : changed)({ group: keys[event.currentTarget.selectedIndex], skip: null }));
  const options = keys.map((key) =>
    h("option", { selected: key === chosen }, key === null ? "All groups" : key || "(none)"),
  );
  return (group_count > 1 || chosen !== null) && h("select", { "aria-label": "Group", onChange }, options);
}

/** @param {Output} output */
function navigation(output) {
  const [route, search] = [currentRoute(), searchOf(output)];
  const current = nameOfView(output, route);
  const tabs = tabsOf(output).map(([view, name]) =>
    h("a", { href: linkTo({ view }), "aria-current": view === current ? "page" : undefined }, name),
  );
  const label = output.kind === "meters" ? "Find a meter" : `Search ${plural(output.nouns.row)}`;
  const words = field({ name: "words", type: "search", placeholder: label, "aria-label": label }, route.get("words"));
  /** @param {HTMLFormElement} own */
  const find = (own) =>
    go((current === search ? changed : linkTo)({ view: search, words: own.words.value, skip: null }));
  return [h("nav", { "aria-label": "Views" }, tabs), groupChoice(output), h("search", null, form(find, words))];
}

/** They float above the page. @param {State} state @param {Update} update */
function news({ alert, waiting }, update) {
  const dismiss = () => update({ alert: null });
  return h(
    "aside",
    { class: "news", "aria-label": "News", "aria-live": "polite" },
    alert &&
      h(
        "p",
        { class: "toast" },
        h("a", { href: addressOfAlert(alert), onClick: dismiss }, "New alert: ", h("bdi", null, alert.label)),
        h("button", { "aria-label": "Dismiss the alert", onClick: dismiss }, "×"),
      ),
    waiting &&
      h("button", { class: "pill", onClick: () => update({ shown: waiting, waiting: null }) }, "Show new results"),
  );
}

/** @param {State} state @returns {Shown} */
function content({ status, fault, shown }) {
  if (fault instanceof Refusal && fault.wantsToken) return login();
  if (status && !status.output) return beforeTheFirstWindow(status);
  if (shown) return shown;
  return fault
    ? { title: "No answer yet", body: "This page will try again by itself." }
    : { title: "Loading…", body: null };
}

/** @param {State} state @param {Update} update */
export function frame(state, update) {
  const { status, fault, isLoading, isPaused } = state;
  const { title, body } = content(state);
  const pause = h("button", { onClick: () => update({ isPaused: !isPaused }) }, isPaused ? "Resume" : "Pause");
  return [
    h("button", { class: "skip", onClick: () => document.querySelector("main")?.focus() }, "Skip to the content"),
    h("header", null, h("a", { class: "brand", href: "?" }, "fitstream"), status?.output && navigation(status.output)),
    health(status, fault, status?.output && pause),
    isLoading && h("p", { class: "loading", role: "status" }, "Loading…"),
    h(
      "main",
      { tabindex: -1, "aria-busy": isLoading || !(status || fault), "aria-labelledby": "title" },
      h("h1", { id: "title", dir: "auto" }, title),
      body,
    ),
    h("footer", null, h("a", { href: "assets/vendor/LICENSES.txt" }, "Licences of Apache ECharts and Preact")),
    news(state, update),
  ];
}
