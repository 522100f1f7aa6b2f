// Makes, clones or changes a job: in a form, or from a pasted command.

import { all, get, send, withQuery } from "../api.js";
import { fill, h } from "../dom.js";
import { Inputs, checking, field, form, input, saved, select } from "../forms.js";
import { action, card, cell, empty, go, heading, link, notice, soft, stack, table } from "../parts.js";
import { DATABASE, counted, kindOf, nameOf, sentence } from "../words.js";

/** For a new job. @type {Record<string, Values>} */
const GOOD_TARGETS = { "hdfs-connector": { "toJobConfig.format": "PARQUET" } };

/** A choice of link, and the inputs of its connector. */
class EndEditor {
  /** @param {"from" | "to"} side @param {Link[]} links @param {Catalogue} catalogue @param {Partial<End>} given */
  constructor(side, links, catalogue, given) {
    const formsOf = (/** @type {Link | undefined} */ chosen) => catalogue.connectors.find((it) => it.name === chosen?.connector)?.[side] ?? [];
    const offered = links.filter((it) => formsOf(it).length);
    const usual = offered.find((it) => (it.connector === DATABASE) === (side === "from"));
    this.choice = select(side, offered.map((it) => [String(it.id), `${nameOf("Link", it)} (${kindOf(it.connector)})`]), given.link ?? usual?.id);
    const chosen = () => offered.find((it) => String(it.id) === this.choice.value);
    const start = () => (side === "to" && GOOD_TARGETS[chosen()?.connector ?? ""]) || {};
    this.inputs = new Inputs(side, formsOf(chosen()), given.inputs ?? start());
    this.tables = h("datalist", { id: `${side}-tables` });
    const holder = stack(this.inputs.element);
    let connector = chosen()?.connector;
    this.choice.addEventListener("change", () => {
      if (connector !== chosen()?.connector) {
        connector = chosen()?.connector;
        this.inputs = new Inputs(side, formsOf(chosen()), start());
        fill(holder, this.inputs.element);
      }
    });
    holder.addEventListener("focusin", ({ target }) => target === this.inputs.control("tableName") && connector === DATABASE && this.offerTables());
    const lacks = given.link !== undefined && !offered.some((it) => it.id === given.link);
    this.element = card(side === "from" ? "From" : "To",
      lacks && notice("warn", `You may not use link ${given.link}. Saving puts the one below in its place.`),
      field("Link", this.choice), holder, this.tables);
  }

  /** A failure shows in the preview, so here it only leaves the list empty. */
  async offerTables() {
    this.inputs.control("tableName")?.setAttribute("list", this.tables.id);
    const path = withQuery(`links/${this.choice.value}/tables`, { schema: this.inputs.control("schemaName")?.value });
    /** @type {Table[]} */
    const tables = await send("GET", path).catch(() => []);
    fill(this.tables, tables.map(({ name }) => h("option", { value: name })));
  }

  read() {
    return { link: Number(this.choice.value), inputs: this.inputs.read() };
  }
}

/** @param {Preview} preview */
function previewCards({ source, target, columns, splits, heading: names, rows }) {
  /** @type {Parameters<typeof table<(string | null)[]>>[1]} */
  const values = names.map((name, index) => [name, (row) => cell(row[index] ?? null)]);
  return [
    card("The first rows", rows.length ? table(rows, values) : h("p", "soft", "There are no rows to read.")),
    card("The plan",
      h("p", "long", `From ${source} to ${target}.`),
      table(columns, [
        ["Column", (column) => column.name],
        ["Type", (column) => column.type + (column.stored_as ? `, stored as ${column.stored_as}` : "")],
        ["At risk", (column) => (column.risks?.length ? column.risks.map((risk) => h("p", "warn small", sentence(risk))) : soft("Nothing"))],
      ]),
      h("details", {}, h("summary", {}, counted(splits.length, "split")), h("pre", {}, splits.join("\n")))),
  ];
}

/** @param {Visit} visit */
export async function jobFormPage({ key, query }) {
  const model = key || query.get("clone");
  /** @type {[Link[], Catalogue, Job | null]} */
  const [links, catalogue, old] = await Promise.all([all("links"), get("connectors"), model ? get(`jobs/${Number(model)}`) : null]);
  if (!links.length) {
    const starts = [link("/links/new", "Create a link", "button primary"), link("/jobs/paste", "Paste a Sqoop command", "button")];
    return [heading("New job"), card(null, empty("A job needs links", "Create one for the database, and one for the files.", starts))];
  }
  const chosen = [["fromJobConfig.schemaName", query.get("schema")], ["fromJobConfig.tableName", query.get("table")]];
  const browsed = { link: Number(query.get("link")) || undefined, inputs: Object.fromEntries(chosen.filter(([, value]) => value)) };
  const from = new EndEditor("from", links, catalogue, old?.from ?? browsed);
  const to = new EndEditor("to", links, catalogue, old?.to ?? {});
  const driver = new Inputs("driver", catalogue.driver, old?.driver ?? {});
  const name = input("name", old ? (key ? old.name : `${nameOf("Job", old)} copy`) : query.get("table"));
  const ask = (/** @type {string} */ method, /** @type {string} */ path) => {
    const job = { name: name.value, from: from.read(), to: to.read(), driver: driver.read(), updated: key ? old?.updated : null };
    return checking([from.inputs, to.inputs, driver], send(method, path, job));
  };
  const save = async () => {
    /** @type {Checked} */
    const { id, findings } = await (key ? ask("PUT", `jobs/${key}`) : ask("POST", "jobs"));
    go(`/jobs/${id}`, saved("The job is saved.", findings));
  };
  const previewed = stack();
  const preview = async () => {
    fill(previewed);
    fill(previewed, previewCards(await ask("POST", "previews")));
    previewed.scrollIntoView({ block: "start" });
  };
  const content = [
    h("div", "columns", from.element, to.element),
    h("div", "columns", card("Job", field("Name", name, "Scripts can start the job by this name.")), card("How it runs", driver.element)),
  ];
  const more = (/** @type {Element} */ outlet) => [action("Preview", outlet, preview), link(key ? `/jobs/${key}` : "/jobs", "Cancel", "button")];
  return [heading(key && old ? `Edit ${nameOf("Job", old)}` : "New job"), form("Save", save, content, more), previewed];
}

export async function pastePage() {
  const example = "sqoop import --connect jdbc:postgresql://db/shop --username ann -P \\\n  --table orders --target-dir /data/orders --delete-target-dir";
  const line = h("textarea", { name: "line", rows: 8, required: true, autofocus: true, spellcheck: "false", placeholder: example });
  const [name, password] = [input("name", ""), input("password", "", { type: "password", autocomplete: "new-password" })];
  const create = async () => {
    /** @type {{ id: number, notes: string[] }} */
    const { id, notes } = await send("POST", "pasted-jobs", { line: line.value, name: name.value, password: password.value });
    go(`/jobs/${id}`, [notice("good", "The job is saved."), notes.map((note) => notice("busy", note))]);
  };
  return h("div", "stack narrow", heading("Paste a Sqoop command", "The job writes the same files as the command. Nothing runs yet."),
    card(null, form("Create the job", create, [
      field("Command", line, "An import or an export, quoted as for a shell."),
      field("Name", name),
      field("Database password", password, "Needed where the command has it in a file or asks for it, unless you have a link with that login."),
    ])));
}
