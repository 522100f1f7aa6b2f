// Sets when a job runs.

import { get, send } from "../api.js";
import { fill, h } from "../dom.js";
import { field, form, input, select } from "../forms.js";
import { action, card, go, heading, link, notice, row, stack } from "../parts.js";
import { moment, nameOf, sentence } from "../words.js";

const EXAMPLES = { "Every hour": "0 * * * *", "Every night": "0 2 * * *", "Weekday mornings": "30 6 * * MON-FRI", "Monthly": "0 2 1 * *" };

/** @param {Visit} visit */
export async function schedulePage({ key, session }) {
  /** @type {[Job, ScheduleState]} */
  const [job, { schedule: old }] = await Promise.all([get(`jobs/${key}`), get(`jobs/${key}/schedule`)]);
  const cron = input("cron", old?.cron ?? EXAMPLES["Every night"], { required: true, autofocus: true });
  const zone = input("time_zone", old?.time_zone ?? session.time_zone, { list: "zones" });
  const paused = select("paused", [["false", "Active"], ["true", "Paused"]], old?.paused);
  const missed = select("missed", [["run_once", "Run once when it is back"], ["skip", "Skip them"]], old?.missed);
  const retries = input("retries", old?.retries ?? 2, { type: "number", min: 0, max: 10, required: true });
  const pause = input("retry_seconds", old?.retry_seconds ?? 300, { type: "number", min: 1, required: true });
  const [onSuccess, onFailure] = [input("on_success", old?.on_success, { type: "url" }), input("on_failure", old?.on_failure, { type: "url" })];

  const coming = h("div", { class: "stack tight", "aria-live": "polite" });
  const explain = async () => {
    const asked = { cron: cron.value, time_zone: zone.value };
    const content = await get("ticks", asked).then(
      (/** @type {{ meaning: string, ticks: string[] }} */ { meaning, ticks }) =>
        [h("h3", {}, meaning), ticks.map((tick) => h("span", "soft small", moment(tick, asked.time_zone)))],
      (problem) => notice("warn", sentence(problem.message)));
    if (asked.cron === cron.value && asked.time_zone === zone.value) {
      fill(coming, content);
    }
  };
  [cron, zone].forEach((control) => control.addEventListener("input", explain));
  await explain();
  const example = (/** @type {[string, string]} */ [text, value]) => h("button", { type: "button", onclick: () => ((cron.value = value), explain()) }, text);

  const save = async () => {
    await send("PUT", `jobs/${key}/schedule`, {
      cron: cron.value,
      time_zone: zone.value,
      paused: paused.value === "true",
      missed: missed.value,
      retries: Number(retries.value),
      retry_seconds: Number(pause.value),
      on_success: onSuccess.value,
      on_failure: onFailure.value,
    });
    go(`/jobs/${key}`, notice("good", "The schedule is saved."));
  };
  const remove = () => send("DELETE", `jobs/${key}/schedule`).then(() => go(`/jobs/${key}`, notice("good", "The schedule is removed.")));
  const content = h("div", "columns",
    card("When",
      field("Cron expression", cron, "Minute, hour, day of the month, month and day of the week."),
      row(Object.entries(EXAMPLES).map(example)),
      field("Time zone", zone),
      h("datalist", { id: "zones" }, Intl.supportedValuesOf("timeZone").map((value) => h("option", { value }))),
      coming,
      field("State", paused)),
    stack(
      card("When things go wrong",
        field("Retries", retries, "A run that was stopped, or whose commit is in doubt, is not tried again."),
        field("Seconds before the first retry", pause, "Each later pause is twice as long."),
        field("Runs missed while the server was down", missed)),
      card("Webhooks",
        field("On success", onSuccess),
        field("On failure", onFailure, "Each gets a POST of JSON. An administrator must have allowed its address."))));
  return [
    heading(`Schedule of ${nameOf("Job", job)}`, `It runs as ${job.owner ?? "an anonymous caller"}, and never beside itself.`),
    form("Save", save, content, (outlet) => [link(`/jobs/${key}`, "Cancel", "button"), old && action("Remove the schedule", outlet, remove, "danger")]),
  ];
}
