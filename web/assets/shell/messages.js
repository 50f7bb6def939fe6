// What stands in place of a view.

/** @import { Status } from "../answers.d.ts" */
/** @import { Shown } from "../page.js" */
import { logIn, Refusal } from "../api.js";
import { capital, counted } from "../format.js";
import { form } from "../parts/controls.js";
import { h } from "../vendor/preact.js";

/** @param {unknown} error @returns {Shown} */
export function failure(error) {
  const isFinal = error instanceof Refusal && error.isOfTheQuestion;
  const body = [
    h("p", { role: "alert" }, `${capital(error instanceof Error ? error.message : String(error))}.`),
    h("p", null, isFinal ? h("a", { href: "?" }, "Go to the first page") : "This page will try again by itself."),
  ];
  return {
    title: isFinal ? "Nothing to show at this address" : "This view could not be loaded",
    body,
    isFailure: true,
  };
}

/** @param {Status} status @returns {Shown} */
export function beforeTheFirstWindow({ intake, run }) {
  const read = `So far, ${counted(intake.accepted, "record")} accepted and ${intake.rejected} rejected.`;
  const writer = run ? "The run" : "A run on this output";
  const wait = `${writer} publishes a window once it has read past its end. This page will show it without a reload.`;
  return { title: "Waiting for the first window", body: [h("p", null, wait), h("p", null, read)] };
}

/** @returns {Shown} */
export function login() {
  /** @param {HTMLFormElement} own */
  const send = async ({ token }) => {
    if (await logIn(token.value)) return location.reload();
    token.setCustomValidity("That is not the token.");
    token.reportValidity();
  };
  /** @param {{ currentTarget: HTMLInputElement }} event */
  const onInput = (event) => event.currentTarget.setCustomValidity("");
  const field = h("input", { name: "token", type: "password", required: true, autocomplete: "one-time-code", onInput });
  const body = [
    h("p", null, "Whoever runs fitstream has it, as the setting explorer.token. This browser will remember it."),
    form(send, h("label", null, "Token", field), h("button", null, "Open")),
  ];
  return { title: "This explorer needs its token", body };
}
