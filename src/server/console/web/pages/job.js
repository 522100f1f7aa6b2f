// One job: what it does, when it runs, and how its runs went.

import { all, get, send } from "../api.js";
import { barChart } from "../charts.js";
import { fill, h } from "../dom.js";
import { STATE, linkOf, loadModel, placeLabel, sideOfField, tableOf } from "../job-model.js";
import {
  action, badge, card, confirmDeletion, dialog, empty, facts, go, heading, link, live, notice, soft, stack, status, table, titled, when,
} from "../parts.js";
import { escaped, isDefault } from "../shapes.js";
import { count, counted, duration, elapsed, kindOf, labelOf, moment, nameOf, roughly, sentence } from "../words.js";
import { checkpointCard } from "./checkpoint.js";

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

/**
 * The fields that differ from their defaults, with those of an inner object after its own name.
 * @param {Shape | undefined} shape @param {Json} values @param {string} [prefix]
 * @returns {[string, Child][]}
 */
function settings(shape, values, prefix = "") {
  return Object.entries(values).flatMap(([name, value]) => {
    const own = shape?.fields[name];
    const label = prefix ? `${prefix}: ${name.replaceAll("_", " ")}` : labelOf(name);
    if (isDefault(own, value)) {
      return [];
    } else if (own?.type === "variant" && value.kind) {
      const { kind, ...rest } = value;
      return [[label, kind], ...settings(own.choices.find((it) => it.value === kind)?.shape, rest, label)];
    } else if (own?.type === "object") {
      const inner = settings(own, value, label);
      return inner.length || !own.isOptional ? inner : [[label, "Yes"]];
    }
    return [[label, inWords(value)]];
  });
}

/** @param {unknown} value @returns {string} */
function inWords(value) {
  if (Array.isArray(value)) {
    return value.map(inWords).join(value.some((item) => typeof item === "object") ? "\n" : ", ");
  } else if (value && typeof value === "object") {
    return Object.entries(value).map(([name, inner]) => `${name} = ${inWords(inner)}`).join(", ");
  } else if (typeof value === "boolean") {
    return value ? "Yes" : "No";
  }
  return typeof value === "string" && value.length <= 1 ? escaped(value) : String(value);
}

/** @param {Job} job @param {Side} side @param {import("../job-model.js").Model} model @param {Link[]} links */
function endCard(job, side, model, links) {
  const { link: reference, ...endpoint } = job[side];
  const [name, table] = job.one_commit ? ["", {}] : tableOf(job);
  const found = linkOf(job[side], links);
  const kind = model.kindOf(job[side], found);
  const mode = table.mode ?? job.mode;
  const ofTable = Object.entries(table).filter(([field]) => sideOfField(field) === side && !["from", "to", "mode", side].includes(field));
  const { format, ...ofConnector } = { ...endpoint, ...table[side] };
  const shape = model.endShape(side, kind);
  return card(side === "source" ? "From" : "To", facts([
    ["Link", found ? [link(`/links/${found.id}`, nameOf("Link", found)), soft(` (${kindOf(found.connector)})`)] : reference && String(reference)],
    [placeLabel(kind), side === "source" ? !table.query && (table.from ?? name) : table.to ?? name],
    ["Mode", side === "target" && mode && model.modeInWords(mode)],
    ...settings(model.table, Object.fromEntries(ofTable)),
    ["Format", side === "target" && isDefault(shape.fields.format, format) && shape.fields.format?.fallback?.kind],
    ...settings(shape, { format, ...ofConnector }),
  ]));
}

/** @param {Job} job */
function tablesCard(job) {
  return job.one_commit && card("Tables", table(Object.entries(job.tables), [
    ["Name or pattern", ([name]) => name],
    ["Settings", ([, own]) => h("span", "long", inWords(own ?? {}))],
  ]));
}

/** @param {Job} job @param {Shape} shape */
function runningCard(job, shape) {
  const shownElsewhere = [...STATE, "name", "source", "target", "tables", "mode"];
  const pairs = settings(shape, Object.fromEntries(Object.entries(job).filter(([name]) => !shownElsewhere.includes(name))));
  return pairs.length > 0 && card("How it runs", facts(pairs));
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
  const advice = h("p", "soft", "It asks for the passwords. It does not move this job's checkpoint.");
  dialog("As a command line", [text, advice, outlet], () => action("Copy", outlet, copy, "primary"));
}

/** @param {Visit} visit */
export async function jobPage({ key, signal }) {
  /** @type {[Job, import("../job-model.js").Model, Link[]]} */
  const [job, model, links] = await Promise.all([get(`jobs/${key}`), loadModel(), all("links")]);
  const [address, name, outlet] = [`jobs/${job.id}`, nameOf("Job", job), stack()];
  const ends = [endCard(job, "source", model, links), endCard(job, "target", model, links)];
  const start = async () => go(`/runs/${(await send("POST", `${address}/runs`)).id}`);
  const toggle = async () => {
    const current = await get(address);
    await send("PUT", address, { ...current, checkpoint: undefined, enabled: !job.enabled });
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
        !job.one_commit && action("Command line", outlet, () => showCommandLine(job.id)),
        // Enabling saves the job, which would clear its obstacle with nothing corrected.
        !job.obstacle && action(job.enabled ? "Disable" : "Enable", outlet, toggle),
        action("Delete", outlet, remove, "danger")),
      history(runs),
      runList(runs),
      !job.one_commit && await checkpointCard(job, outlet),
      scheduleCard(job.id, schedule),
    ], running ? 1000 : 5000];
  });
  const obstacle = job.obstacle && notice("bad", sentence(`This job cannot run until it is edited and saved: ${job.obstacle}`));
  return [outlet, obstacle, changing, h("div", "columns", ends), tablesCard(job), runningCard(job, model.job)];
}
