// The list of jobs.

import { get } from "../api.js";
import { select } from "../forms.js";
import { badge, empty, heading, link, searchable, status, table, when } from "../parts.js";
import { count } from "../words.js";
import { jobCell, ofRun } from "./overview.js";

/** @param {Visit} visit */
export async function jobsPage(visit) {
  const state = select("state", [["", "Any last run"], ["failed", "Failed"], ["running", "Running"], ["succeeded", "Succeeded"], ["never_run", "Never run"]]);
  state.ariaLabel = "The last run";
  const starts = () => [link("/jobs/paste", "Paste a Sqoop command", "button"), link("/jobs/new", "New job", "button primary")];
  /** @param {Entry[]} entries @param {boolean} isSearch */
  const show = (entries, isSearch) => {
    if (!entries.length) {
      return isSearch ? empty("No job fits", "Try fewer words, or any last run.") : empty("You have no jobs yet", "Choose a table and a target, or paste a line from a script.", starts());
    }
    return table(entries, [
      ["Job", jobCell],
      ["Owner", ({ job }) => job?.owner, "wide-only"],
      ["Last run", ({ run }) => (run ? link(`/runs/${run.id}`, status(run)) : status(run))],
      ["Started", ofRun((run) => when(run.started)), "wide-only"],
      ["Rows", ofRun((run) => count(run.rows)), "number wide-only"],
      ["Next run", ({ job }) => (job?.enabled ? job.next && when(job.next) : badge("Disabled", "soft"))],
    ]);
  };
  const list = await searchable(visit, "Search by name, table, folder or owner", (query) => get("jobs", query), show, state);
  return [heading("Jobs", null, starts()), list];
}
