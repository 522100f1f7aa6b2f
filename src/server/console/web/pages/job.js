// One job: what it does, when it runs, and how its runs went.

import { get, send } from "../api.js";
import { barChart } from "../charts.js";
import { fill, h } from "../dom.js";
import { summary } from "../forms.js";
import {
  action, badge, card, confirmDeletion, dialog, empty, facts, go, heading, link, live, notice, soft, stack, status, table, titled, when,
} from "../parts.js";
import { count, counted, duration, elapsed, kindOf, moment, nameOf, roughly, sentence } from "../words.js";

const CHARTED_RUNS = 60;

/** @param {Run[]} runs The newest first. */
function history(runs) {
  const ended = runs.filter((run) => run.ended).reverse();
  const day = (/** @type {Run | undefined} */ run) => (run ? moment(run.started).split(/,| at /)[0] ?? "" : "");
  const chart = (/** @type {string} */ title, /** @type {(run: Run) => number} */ valueOf, /** @type {(value: number) => string} */ inWords) => {
    const bars = ended.map((run) => ({
      value: valueOf(run),
      title: `${moment(run.started)}: ${inWords(valueOf(run))}`,
      tone: run.status === "SUCCEEDED" ? "accent" : "bad",
      address: `/runs/${run.id}`,
    }));
    return card(title, barChart(`${title}, as in the table of runs`, bars, inWords, [ended.length >= 12 ? day(ended[0]) : "", day(ended.at(-1))]));
  };
  return ended.length > 0 && h("div", "columns", chart("Rows of each run", (run) => run.rows, roughly), chart("Duration of each run", elapsed, duration));
}

/** @param {Run[]} runs */
function runList(runs) {
  const list = (/** @type {Run[]} */ some) => table(some, [
    ["Run", (run) => link(`/runs/${run.id}`, `Run ${run.id}`), "whole"],
    ["Outcome", status],
    ["Started", (run) => when(run.started)],
    ["By", (run) => (run.tick ? "The schedule" : run.user), "wide-only whole"],
    ["Rows", (run) => count(run.rows), "number"],
    ["Took", (run) => duration(elapsed(run)), "number wide-only"],
    ["Remarks", (run) => (run.error ? h("span", "long small", sentence(run.error)) : run.warnings.length > 0 && h("span", "warn", counted(run.warnings.length, "warning"))), "wide-only"],
  ]);
  const earlier = runs.length > 10 && h("details", {}, h("summary", {}, "Earlier runs"), list(runs.slice(10)));
  return card("Runs", runs.length ? [list(runs.slice(0, 10)), earlier] : empty("It has not run yet", "Start it now, or give it a schedule."));
}

/** @param {number} id @param {ScheduleState} state */
function scheduleCard(id, { schedule, next }) {
  const change = link(`/jobs/${id}/schedule`, schedule ? "Change" : "Add a schedule", "button");
  return card(titled("Schedule", change), schedule ? facts([
    ["When", [h("code", {}, schedule.cron), ` in ${schedule.time_zone}`]],
    ["Next run", next ? [when(next), soft(` ${moment(next)}`)] : badge("Paused", "warn")],
    ["Retries", schedule.retries ? `${schedule.retries}, the first after ${duration(schedule.retry_seconds * 1000)}` : "None"],
    ["Webhooks", [schedule.on_success && "On success", schedule.on_failure && "On failure"].filter(Boolean).join(", ")],
  ]) : h("p", "soft", "It runs only when someone starts it."));
}

/** @param {string} title @param {End} end @param {Form[]} forms */
async function endCard(title, end, forms) {
  // A job can be shared without its links.
  const name = await get(`links/${end.link}`).then((found) => link(`/links/${end.link}`, nameOf("Link", found)), () => `Link ${end.link}`);
  return card(title, summary(forms, end.inputs, [["Link", [name, soft(` (${kindOf(end.connector)})`)]]]));
}

/** @param {number} id */
async function showCommandLine(id) {
  const { line } = await get(`jobs/${id}/command-line`);
  const [text, outlet] = [h("pre", {}, line), stack()];
  const copy = async () => {
    getSelection()?.selectAllChildren(text);
    // A browser offers its clipboard only to a page that came over TLS.
    const isCopied = await navigator.clipboard?.writeText(line).then(() => true, () => false);
    fill(outlet, isCopied ? notice("good", "Copied.") : notice("busy", "It is selected. Press Ctrl-C to copy it."));
  };
  const advice = h("p", "soft", "It asks for the passwords. It does not move this job's last value.");
  dialog("As a command line", [text, advice, outlet], () => action("Copy", outlet, copy, "primary"));
}

/** @param {Visit} visit */
export async function jobPage({ key, signal }) {
  /** @type {[Job, Catalogue]} */
  const [job, catalogue] = await Promise.all([get(`jobs/${key}`), get("connectors")]);
  const [address, name, outlet] = [`jobs/${job.id}`, nameOf("Job", job), stack()];
  const formsOf = (/** @type {"from" | "to"} */ side) => catalogue.connectors.find((it) => it.name === job[side].connector)?.[side] ?? [];
  const ends = await Promise.all([endCard("From", job.from, formsOf("from")), endCard("To", job.to, formsOf("to"))]);
  const start = async () => go(`/runs/${(await send("POST", `${address}/runs`)).id}`);
  const toggle = async () => {
    const current = await get(address);
    await send("PUT", address, { ...current, enabled: !job.enabled });
    go(`/${address}`);
  };
  const remove = () => confirmDeletion(`Delete ${name}?`, "Its runs and its schedule go with it. The data that it has moved stays.",
    () => send("DELETE", address).then(() => go("/jobs", notice("good", `${name} is deleted.`))));
  const changing = await live(signal, async () => {
    /** @type {[{ runs: Run[] }, ScheduleState]} */
    const [{ runs }, schedule] = await Promise.all([get("runs", { job: job.id, limit: CHARTED_RUNS }), get(`${address}/schedule`)]);
    const running = runs.find((run) => !run.ended);
    return [[
      heading(name, [status(runs[0]), !job.enabled && badge("Disabled", "warn"), job.owner && `Owned by ${job.owner}`],
        running ? action("Stop", outlet, () => send("POST", `runs/${running.id}/stop`), "danger") : action("Start", outlet, start, "primary"),
        link(`/${address}/edit`, "Edit", "button"),
        link(`/jobs/new?clone=${job.id}`, "Clone", "button"),
        action("Command line", outlet, () => showCommandLine(job.id)),
        action(job.enabled ? "Disable" : "Enable", outlet, toggle),
        action("Delete", outlet, remove, "danger")),
      history(runs),
      runList(runs),
      scheduleCard(job.id, schedule),
    ], running ? 1000 : 5000];
  });
  return [outlet, changing, h("div", "columns", ends), Object.keys(job.driver).length > 0 && card("How it runs", summary(catalogue.driver, job.driver))];
}
