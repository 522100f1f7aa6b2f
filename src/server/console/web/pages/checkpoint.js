// Where an incremental job's next run starts.

import { get, send } from "../api.js";
import { h } from "../dom.js";
import { field, form, input } from "../forms.js";
import { tableOf } from "../job-model.js";
import { action, card, dialog, facts, go, notice, soft, stack, titled } from "../parts.js";
import { moment } from "../words.js";

/** The watermark of files, whose values are in epoch milliseconds. */
const MODIFICATION_TIME = "modification_time";

/** @param {Job} job @returns {Promise<string | undefined>} */
async function currentValue(job) {
  /** @type {Checkpoint} */
  const { watermarks } = await get(`jobs/${job.id}/checkpoint`);
  return Object.values(watermarks)[0];
}

/** @param {Job} job */
async function askForValue(job) {
  const [name, { watermark }] = tableOf(job);
  const value = input("checkpoint", await currentValue(job), { required: true });
  const save = async () => {
    await send("PUT", `jobs/${job.id}/checkpoint`, { watermarks: { [name]: value.value } });
    go(`/jobs/${job.id}`, notice("good", "The checkpoint is set."));
  };
  const unit = watermark === MODIFICATION_TIME ? "A time in epoch milliseconds" : `A value of ${watermark}`;
  dialog("Set the checkpoint", form("Save", save, field("Start after", value, `${unit}. An earlier one reads rows again, and a later one skips rows.`)));
}

/** @param {Job} job */
function confirmReset(job) {
  const outlet = stack();
  const reset = async () => {
    await send("DELETE", `jobs/${job.id}/checkpoint`);
    go(`/jobs/${job.id}`, notice("good", "The checkpoint is reset."));
  };
  const consequence = h("p", {}, "The next run reads every row again. A job that appends then has them in its target twice.");
  dialog("Reset the checkpoint?", [consequence, outlet], () => action("Yes, reset", outlet, reset, "danger"));
}

/** @param {Job} job @param {Element} outlet For a failure. */
export async function checkpointCard(job, outlet) {
  const [, { watermark }] = tableOf(job);
  if (!watermark) {
    return null;
  }
  const value = await currentValue(job);
  const time = new Date(watermark === MODIFICATION_TIME ? Number(value) : NaN);
  const set = action("Set", outlet, () => askForValue(job));
  const reset = value !== undefined && action("Reset", outlet, () => confirmReset(job), "danger");
  return card(titled("Checkpoint", set, reset), value === undefined
    ? h("p", "soft", "There is none, so the next run reads every row.")
    : facts([["Next run", [`Starts after ${watermark} `, h("code", {}, value), !Number.isNaN(time.getTime()) && soft(` ${moment(time.toISOString())}`)]]]));
}
