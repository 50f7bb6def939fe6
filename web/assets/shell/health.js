// The strip that says how the run is doing. It keeps its height, so that its news never move the page.

/** @import { Answers, Status } from "../answers.d.ts" */
import { ask, Refusal } from "../api.js";
import { Clock, dateOf } from "../clock.js";
import { capital, counted, grouped, length } from "../format.js";
import { Component, h } from "../vendor/preact.js";

/** @param {Status | null} status @param {Error | null} fault @returns {["good" | "bad" | "idle", string]} */
function condition(status, fault) {
  if (fault instanceof Refusal) return ["bad", capital(fault.message)];
  if (fault) return ["bad", "Disconnected, trying again"];
  if (!status) return ["idle", "Connecting"];
  if (!status.run) return ["idle", "Stored results"];
  if (status.run.is_standing_by && status.output) return ["idle", "Standing by"];
  return status.run.trouble ? ["bad", capital(status.run.trouble)] : ["good", "Live"];
}

/** @param {Status} status */
function facts({ now, output, intake, run }) {
  /** @param {string} time */
  const ago = (time) => `${length(Math.max(Date.parse(now) - Date.parse(time), 0))} ago`;
  const hasTimes = output?.to;
  return [
    hasTimes && `Last window ${new Clock(output.timezone).moment(output.window_end)} ${output.timezone}`,
    typeof run?.lag === "number" && `Lag ${counted(run.lag, "record")}`,
    intake.last_commit && `Written ${ago(intake.last_commit)}`,
    run && run.alerts_waiting > 0 && `${counted(run.alerts_waiting, "alert")} not sent yet`,
    intake.lost > 0 && `${counted(intake.lost, "record")} expired unread`,
  ].filter((fact) => typeof fact === "string");
}

class Details extends /** @type {typeof Component<{ status: Status }, { answer?: Answers["rejects"], fault?: string }>} */ (
  Component
) {
  load = () =>
    ask("rejects").then(
      (answer) => this.setState({ answer }),
      (error) => this.setState({ fault: `The reasons could not be loaded: ${error.message}` }),
    );

  render() {
    const { intake } = this.props.status;
    const reasons = Object.entries(this.state.answer?.rejects ?? {}).map(([reason, { events, example }]) =>
      h("li", null, h("b", null, `${grouped(events)} ${reason.replace("_", " ")}`), ", such as: ", example),
    );
    const counts = `${grouped(intake.accepted)} accepted and ${grouped(intake.rejected)} rejected`;
    const label = `${grouped(intake.rejected)} rejected`;
    return [
      h("button", { popovertarget: "health", class: intake.rejected > 0 ? "bad" : "", onClick: this.load }, label),
      h(
        "div",
        { id: "health", popover: "auto" },
        facts(this.props.status).map((fact) => h("p", null, fact)),
        h("p", null, intake.last_commit ? `Read since ${dateOf(intake.since)}: ${counts}.` : "Nothing is read yet."),
        this.state.answer ? h("ul", null, reasons) : h("p", null, this.state.fault ?? "Loading the reasons…"),
      ),
    ];
  }
}

/** @param {Status | null} status @param {Error | null} fault @param {import("preact").ComponentChildren} last */
export function health(status, fault, last) {
  const [mood, words] = condition(status, fault);
  return h(
    "section",
    { class: "health", "aria-label": "Health" },
    h("b", { class: `condition ${mood}`, role: "status", title: words }, words),
    h("span", { class: "facts" }, status && facts(status).map((fact) => h("span", null, fact))),
    status && h(Details, { status }),
    last,
  );
}
