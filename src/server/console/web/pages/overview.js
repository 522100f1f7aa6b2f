// Did last night's loads work?

import { get } from "../api.js";
import { h } from "../dom.js";
import { card, empty, heading, link, live, progress, soft, status, table, tiles, titled, twoLines, when } from "../parts.js";
import { count, counted, duration, elapsed, nameOf, roughly, rowsPerSecond, sentence } from "../words.js";

/** @param {Entry} entry */
export function jobCell({ job, run }) {
  return job
    ? twoLines(link(`/jobs/${job.id}`, nameOf("Job", job)), `${job.source ?? "A query"} → ${job.target ?? ""}`)
    : twoLines(link(`/runs/${run?.id}`, `Run ${run?.id}`), `Sent by ${run?.user ?? "an anonymous caller"}`);
}

/** @param {(run: Run) => Child} show @returns {(entry: Entry) => Child} */
export const ofRun = (show) => ({ run }) => run && show(run);

/** @param {string} title @param {Listing<Entry>} listing @param {string | null} state @param {Parameters<typeof table<Entry>>[1]} columns */
function section(title, { total, items }, state, columns) {
  const more = total > items.length && (state ? link(`/jobs?state=${state}`, `Show all ${count(total)}`) : soft(`The first ${items.length} of ${count(total)}`));
  return total > 0 && card(titled(title, more), table(items, [["Job", jobCell], ...columns]));
}

/** @param {Overview} overview */
function verdict({ failed, running, succeeded }) {
  if (failed.total) {
    return `${counted(failed.total, "load")} ${failed.total === 1 ? "needs" : "need"} attention`;
  }
  return succeeded.total ? "All loads have worked" : running.total ? "Loads are running" : "Nothing has run in the last day";
}

/** @param {Visit} visit */
export function overviewPage({ signal }) {
  /** The rows of each run at the last look. @type {Map<number, [number, number]>} */
  let seen = new Map();
  return live(signal, async () => {
    /** @type {Overview} */
    const overview = await get("overview");
    const { jobs, failed, running, succeeded, upcoming } = overview;
    const [before, now] = [seen, performance.now()];
    seen = new Map(running.items.map(({ run }) => [run?.id ?? 0, [now, run?.rows ?? 0]]));
    const pace = (/** @type {Run} */ run) => {
      const [time, rows] = before.get(run.id) ?? [];
      return time === undefined || rows === undefined ? rowsPerSecond(run) : (Math.max(0, run.rows - rows) * 1000) / (now - time);
    };
    const outcome = ofRun((run) => link(`/runs/${run.id}`, status(run)));
    if (jobs + failed.total + running.total + succeeded.total === 0) {
      const advice = "A link says where a database or a file system is. A job moves a table from one link to another.";
      const starts = [link("/links/new", "Create a link", "button primary"), link("/jobs/paste", "Paste a Sqoop command", "button")];
      return [[heading("Welcome to Ladle"), card(null, empty("You have no jobs yet", advice, starts))], 5000];
    }
    return [[
      heading(verdict(overview), "The last run of each job that you may see", link("/jobs/new", "New job", "button primary")),
      tiles([
        ["Failed", count(failed.total), failed.total ? "bad" : "", "/jobs?state=failed"],
        ["Running", count(running.total), running.total ? "busy" : "", "/jobs?state=running"],
        ["Succeeded in the last day", count(succeeded.total), succeeded.total ? "good" : "", "/jobs?state=succeeded"],
        ["On a schedule", count(upcoming.total)],
      ]),
      section("Failed", failed, "failed", [
        ["Cause", ofRun((run) => h("span", "long", sentence(run.error ?? "Unknown")))],
        ["Ended", ofRun((run) => when(run.ended ?? run.started)), "wide-only"],
        ["Run", outcome],
      ]),
      section("Running", running, "running", [
        ["Progress", ofRun(progress)],
        ["Rows", ofRun((run) => count(run.rows)), "number wide-only"],
        ["Rows a second", ofRun((run) => roughly(pace(run))), "number wraps"],
        ["For", ofRun((run) => duration(elapsed(run))), "number wide-only"],
        ["Run", outcome],
      ]),
      section("Succeeded", succeeded, "succeeded", [
        ["Rows", ofRun((run) => count(run.rows)), "number"],
        ["Took", ofRun((run) => duration(elapsed(run))), "number wide-only"],
        ["Warnings", ofRun((run) => run.warnings.length > 0 && h("span", "warn", count(run.warnings.length))), "number wide-only"],
        ["Ended", ofRun((run) => when(run.ended ?? run.started)), "wide-only"],
        ["Run", outcome],
      ]),
      section("Coming up", upcoming, null, [["Next run", ({ job }) => job?.next && when(job.next), "number"]]),
    ], running.total ? 1000 : 5000];
  });
}
