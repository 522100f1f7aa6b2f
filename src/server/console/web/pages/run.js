// One run: how far it is, where its time went, and what it has left.

import { get, send } from "../api.js";
import { shares, throughputChart, timeline } from "../charts.js";
import { h } from "../dom.js";
import { action, card, cell, facts, go, heading, link, live, notice, progress, soft, stack, status, table, tiles } from "../parts.js";
import { count, counted, duration, elapsed, moment, nameOf, roughly, rowsPerSecond, sentence, size } from "../words.js";

const SHOWN_FILES = 100;

/** @param {Run} run @param {RunReport} report */
function charts(run, { splits, progress: samples, time }) {
  const marks = [...splits.map((span) => span.end ?? span.start), ...samples.map(([at]) => at)];
  const end = Math.max(1, ...marks, run.status === "SUCCEEDED" ? 0 : elapsed(run));
  const spent = time.source + time.ladle + time.target > 0 && splits.length > 0;
  return [
    h("div", "columns",
      splits.length > 0 && card("Splits", timeline(splits, end, !run.ended)),
      samples.length > 0 && card("Rows a second", throughputChart(samples, end))),
    spent && card("Where the time went",
      shares([["Waiting for the source", time.source, "busy"], ["Converting", time.ladle, "accent"], ["Waiting for the target", time.target, "warn"]])),
  ];
}

/** For a job in the mode changes. While it runs, the lag grows until its next commit. @param {Run} run @param {LogReport} log */
function logTiles(run, log) {
  return tiles([
    ["Lag", duration(run.ended ? log.lag_seconds * 1000 : Math.max(0, Date.now() - log.time_ms))],
    ["Log held back", log.held_bytes === null ? "Unknown" : size(log.held_bytes)],
  ]);
}

/** @param {RunReport} report */
function rejectsCard({ rejected_rows: total, rejects }) {
  const rest = rejects.length ? "The folder for rejected rows has them all." : "Only whoever started the run, and administrators, see them here.";
  return total > 0 && card(counted(total, "rejected row"),
    rejects.length > 0 && table(rejects, [
      ["Place", (reject) => h("span", "long", reject.place)],
      ["Reason", (reject) => h("span", "long", sentence(reject.reason))],
      ["Values", (reject) => cell(reject.values.map((value) => value ?? "NULL").join(", "))],
    ]),
    total > rejects.length && soft(rest));
}

/** @param {TableReport[]} tables */
function tablesCard(tables) {
  const change = (/** @type {TableReport} */ { change: word, deleted_rows: deleted, error }) =>
    (error ? h("span", "bad long", sentence(error)) : word + (deleted ? `, ${count(deleted)} deleted` : ""));
  return tables.length > 0 && card("Tables", table(tables, [
    ["Table", (it) => it.name],
    ["Rows", (it) => count(it.rows), "number"],
    ["Written", (it) => size(it.bytes), "number"],
    ["Took", (it) => duration(it.seconds * 1000), "wide-only"],
    ["Change", change],
  ]));
}

/** @param {Manifest} manifest */
function manifestCard({ source, target, snapshots, columns, files }) {
  return card("Manifest",
    facts([
      ["Source", source],
      ["Target", target],
      ["Snapshot", snapshots.join("\n")],
      ["Columns", columns.map((column) => column.name).join(", ")],
    ]),
    h("details", {}, h("summary", {}, counted(files.length, "file")),
      table(files.slice(0, SHOWN_FILES), [
        ["File", (file) => h("span", "long", file.name)],
        ["Rows", (file) => count(file.rows), "number"],
        ["Size", (file) => file.bytes && size(file.bytes[0]), "number"],
        ["Checksum", (file) => h("code", {}, file.checksum), "wide-only"],
      ]),
      files.length > SHOWN_FILES && soft(`These are the first ${SHOWN_FILES}.`)));
}

/** @param {LogLine[]} lines */
function logCard(lines) {
  /** @type {Record<string, string>} */
  const tones = { WARN: "warn", ERROR: "bad" };
  const line = (/** @type {LogLine} */ { time, level, message }) =>
    [h("span", "soft", new Date(time).toLocaleTimeString("en-GB"), " "), h("span", tones[level] ?? "", message), "\n"];
  return card("Log", lines.length ? h("pre", {}, lines.map(line)) : h("p", "soft", "It has logged nothing."));
}

/** @param {Run["application"]} application */
function onYarn(application) {
  const isWeb = /^https?:\/\//.test(application?.link ?? "");
  return application && h(isWeb ? "a" : "span", { href: isWeb && application.link, rel: "noreferrer" }, application.id);
}

/** @param {Visit} visit */
export async function runPage({ key, signal }) {
  const [address, outlet] = [`runs/${key}`, stack()];
  /** @type {Job | null} */
  let job = null;
  const again = async () => go(`/runs/${(await send("POST", `jobs/${job?.id}/runs`)).id}`);
  return [outlet, await live(signal, async () => {
    /** @type {Run} */
    const run = await get(address);
    /** @type {[RunReport, { lines: LogLine[] }]} */
    const [report, { lines }] = await Promise.all([get(`${address}/report`), get(`${address}/log`)]);
    job ??= run.job === null ? null : await get(`jobs/${run.job}`);
    const starter = run.tick ? "the schedule" : run.user ?? "an anonymous caller";
    return [[
      heading(`Run ${run.id}`,
        [status(run), job && link(`/jobs/${job.id}`, nameOf("Job", job)), h("span", {}, `Started by ${starter} on ${moment(run.started)}`), onYarn(run.application)],
        run.ended ? job && action("Run again", outlet, again) : [progress(run), action("Stop", outlet, () => send("POST", `${address}/stop`), "danger")]),
      run.error && notice("bad", sentence(run.error)),
      run.warnings.map((warning) => notice("warn", warning)),
      tiles([
        ["Rows", count(run.rows)],
        ["Written", size(run.bytes)],
        [run.ended ? "Took" : "Running for", duration(elapsed(run))],
        ["Rows a second", roughly(rowsPerSecond(run))],
      ]),
      report.log && logTiles(run, report.log),
      run.mark && notice("busy", `The next run starts after ${run.mark}.`),
      tablesCard(report.tables),
      charts(run, report),
      rejectsCard(report),
      report.manifest && run.status === "SUCCEEDED" && manifestCard(report.manifest),
      logCard(lines),
    ], run.ended ? 0 : 500];
  })];
}
