// The form of a job. It edits a copy of the job as it was read, so saving loses no field.

import { send, withQuery } from "./api.js";
import { fill, h } from "./dom.js";
import { Field, Fields, findingsAbout, fold, reveal, showFindings } from "./editors.js";
import { input, select } from "./forms.js";
import { STATE, linkOf, placeLabel, sideOfField, tableOf } from "./job-model.js";
import { card, stack } from "./parts.js";
import { kindOf, nameOf } from "./words.js";

/** @typedef {import("./job-model.js").Model} Model */

/** The settings of connectors that are not folded away. */
const USUAL_SETTINGS = ["format", "compression", "family", "row_key"];
const NO_LINK = "none";
const UNSEEN_LINK = "unseen";

/** @param {string} path @param {string} label @param {string} help @param {HTMLInputElement | HTMLSelectElement} control */
const plainField = (path, label, help, control) => new Field(path, label, help, { control, read: () => control.value });

/**
 * Hides a field that does not apply. Only a choice of the user's may take away a value that the job came with.
 * @param {Field} field @param {boolean} applies @param {boolean} isUsersChoice
 */
function showIf(field, applies, isUsersChoice) {
  field.element.hidden = !applies && (isUsersChoice || !field.hasValue);
}

/** A source or a target: its link or its own address, and the settings of its connector. */
class EndEditor {
  /** @param {Model} model @param {Side} side @param {Link[]} links @param {Json} endpoint @param {Json} overrides The table's own settings. */
  constructor(model, side, links, endpoint, overrides) {
    this.model = model;
    this.side = side;
    this.endpoint = endpoint;
    this.overrides = overrides;
    this.links = model.linksFor(side, links);
    const link = linkOf(endpoint, this.links);
    this.givenKind = model.kindOf(endpoint, link);
    this.givenChoice = endpoint.link === undefined ? NO_LINK : String(link?.id ?? UNSEEN_LINK);
    /** @type {[string, string][]} */
    const choices = this.links.map((it) => [String(it.id), `${nameOf("Link", it)} (${kindOf(it.connector)})`]);
    if (!link) {
      choices.unshift([this.givenChoice, this.givenChoice === NO_LINK ? "No link: the job has its own address" : `${endpoint.link} (you may not use it)`]);
    }
    this.choice = select(`${side}.link`, choices, this.givenChoice);
    this.link = plainField(`${side}.link`, "Link", "", this.choice);
    this.address = stack();
    this.usual = stack();
    this.more = stack();
    /** The fields of each kind that was chosen, so that going back to it loses nothing. @type {Map<string, ReturnType<EndEditor["makeFields"]>>} */
    this.byKind = new Map();
    this.current = this.showFields();
    this.choice.addEventListener("change", () => (this.current = this.showFields()));
  }

  get kind() {
    const link = this.links.find((it) => String(it.id) === this.choice.value);
    return link ? this.model.kindOfLink(link) : this.givenKind;
  }

  makeFields() {
    const given = this.kind === this.givenKind ? { ...this.endpoint, ...this.overrides } : {};
    const fields = new Fields(this.model.endShape(this.side, this.kind), given, `${this.side}.`);
    const url = fields.place("url");
    const login = ["kind", "properties", "password"].map((name) => fields.place(name));
    const schema = fields.place("schema");
    const usual = fields.rest((name) => USUAL_SETTINGS.includes(name));
    const more = fields.rest((name) => name !== "link");
    return { fields, url, login, schema, usual, more };
  }

  showFields() {
    const current = this.byKind.get(this.kind) ?? this.makeFields();
    this.byKind.set(this.kind, current);
    const { url, login, schema, usual, more } = current;
    const hasNoLink = this.choice.value === NO_LINK;
    const isChanged = this.choice.value !== this.givenChoice;
    // Beside a link to files, the URL still names the parent folder.
    showIf(url, hasNoLink || (this.kind === "files" && url.hasValue), isChanged);
    login.forEach((field) => showIf(field, hasNoLink && this.kind !== "files", isChanged));
    showIf(schema, ["database", "hive"].includes(this.kind), false);
    fill(this.address, [url, ...login, schema].map((field) => field.element).filter((element) => !element.hidden));
    fill(this.usual, usual);
    fill(this.more, more);
    return current;
  }

  /** Each setting goes back to where it came from: the endpoint, or the table. */
  read() {
    const endpoint = this.current.fields.read();
    /** @type {Json} */
    const overrides = {};
    if (this.kind === this.givenKind) {
      for (const name of Object.keys(this.overrides).filter((name) => name in endpoint)) {
        overrides[name] = endpoint[name];
        endpoint[name] = this.endpoint[name];
      }
    }
    endpoint.link = this.choice.value === this.givenChoice ? this.endpoint.link : Number(this.choice.value);
    return { endpoint, overrides: Object.keys(overrides).length ? overrides : undefined };
  }
}

export class JobEditor {
  /** @param {Model} model @param {Link[]} links @param {Json} job @param {boolean} isNew */
  constructor(model, links, job, isNew) {
    const [name, table] = tableOf(job);
    this.model = model;
    this.given = job;
    this.isNew = isNew;
    this.job = new Fields(model.job, job, "");
    this.table = new Fields(model.table, table, "");
    this.source = new EndEditor(model, "source", links, job.source, table.source ?? {});
    this.target = new EndEditor(model, "target", links, job.target, table.target ?? {});

    this.reads = select("reads", [["table", "A table"], ["query", "A query"]], table.query ? "query" : "table");
    this.readsField = plainField("reads", "Read", "", this.reads);
    this.from = plainField("from", "Table", "", input("from", table.query ? table.from : table.from ?? name, { list: "source-tables" }));
    this.query = this.table.place("query", { isLong: true });
    this.selection = [this.table.place("columns"), this.table.place("where")];
    this.splitBy = this.table.place("split_by");
    this.watermark = this.table.place("watermark");
    const startHelp = "The first run reads the rows after this value of the watermark. Left empty, it reads them all.";
    this.start = plainField("checkpoint", "Start after", startHelp, input("checkpoint", job.checkpoint?.watermarks[name]));

    this.to = plainField("to", "Table", "", input("to", table.to ?? name));
    this.givenMode = table.mode ?? job.mode ?? "";
    this.wantedMode = this.givenMode;
    this.mode = select("mode", []);
    this.key = this.table.place("key");
    this.onto = this.table.place("onto");

    this.element = stack(findingsAbout(""), h("div", "columns", this.sourceCard(), this.targetCard()), h("div", "columns", this.otherCards()));
    this.mode.addEventListener("change", () => (this.wantedMode = this.mode.value));
    this.element.addEventListener("change", () => this.showWhatApplies());
    this.watermark.control.addEventListener("input", () => this.showWhatApplies());
    this.target.choice.addEventListener("change", () => this.offerModes());
    // The browser cannot point at a wrong value inside a closed fold.
    this.element.addEventListener("invalid", ({ target }) => target instanceof Element && reveal(target), true);
    this.offerModes();
    this.showWhatApplies();
  }

  sourceCard() {
    const { source } = this;
    const tables = h("datalist", { id: "source-tables" });
    this.from.control.addEventListener("focus", () => this.offerTables(tables));
    const rest = this.table.rest((name) => sideOfField(name) === "source" && !["from", "source"].includes(name));
    const isSet = this.table.anyIsSet(rest) || source.current.fields.anyIsSet(source.current.more);
    const rows = [this.readsField, this.from, this.query, ...this.selection, this.splitBy, this.watermark, this.start];
    return card("From", findingsAbout("source"), source.link.element, source.address, rows.map((field) => field.element), source.usual,
      fold("More about the source", [source.more, ...rest], isSet), tables);
  }

  targetCard() {
    const { target } = this;
    const mode = plainField("mode", "Mode", "What each run does to the target.", this.mode);
    const isSet = this.onto.hasValue || target.current.fields.anyIsSet(target.current.more);
    return card("To", findingsAbout("target"), target.link.element, target.address, this.to.element, mode.element, this.key.element, target.usual,
      fold("More about the target", [target.more, this.onto.element], isSet));
  }

  otherCards() {
    const { job } = this;
    const name = job.place("name", { help: "Scripts can start the job by this name." });
    const accept = job.place("accept", { label: "Accepted losses" });
    const safeguards = job.place("safeguards");
    const running = [job.place("parallelism").element, job.place("executor").element];
    const rest = job.rest((field) => ![...STATE, "source", "target", "tables", "mode"].includes(field));
    return [
      card("Job", name.element, accept.element, fold("Errors, retries and limits", [safeguards.element], safeguards.hasValue)),
      card("How it runs", running, fold("More options", rest, job.anyIsSet(rest))),
    ];
  }

  /** A failure shows in the preview, so here it only leaves the list empty. @param {Element} list */
  async offerTables(list) {
    const { link, schema } = this.source.read().endpoint;
    const canList = this.source.kind === "database" && link !== undefined;
    /** @type {Table[]} */
    const tables = canList ? await send("GET", withQuery(`links/${this.source.choice.value}/tables`, { schema })).catch(() => []) : [];
    fill(list, tables.map(({ name }) => h("option", { value: name })));
  }

  /** The modes of the target's kind, or of every kind while that is unknown. */
  modes() {
    const { modes } = this.model.catalogue;
    return modes[this.target.kind] ?? Object.values(modes).flat();
  }

  offerModes() {
    const names = new Set(this.modes().map((mode) => mode.name));
    const isAsGiven = !this.isNew && this.target.kind === this.target.givenKind;
    if (isAsGiven && this.givenMode) {
      names.add(this.givenMode);
    }
    // Only a job that has named no mode so far may go on without one.
    this.mode.required = !isAsGiven || Boolean(this.givenMode);
    fill(this.mode, h("option", { value: "" }, this.mode.required ? "Choose one" : "The target's default"),
      [...names].map((name) => h("option", { value: name }, this.model.modeInWords(name))));
    this.mode.value = names.has(this.wantedMode) ? this.wantedMode : "";
  }

  showWhatApplies() {
    const { source, target } = this;
    const runsSql = ["database", ""].includes(source.kind);
    const isQuery = runsSql && this.reads.value === "query";
    const isOtherSource = source.kind !== source.givenKind || isQuery !== this.query.hasValue;
    showIf(this.readsField, runsSql, true);
    showIf(this.from, !isQuery, true);
    showIf(this.query, isQuery, isOtherSource);
    this.selection.forEach((field) => showIf(field, runsSql && !isQuery, isOtherSource));
    showIf(this.splitBy, runsSql, isOtherSource);
    showIf(this.watermark, source.kind !== "hive", isOtherSource);
    showIf(this.start, this.isNew && Boolean(this.watermark.read()), true);

    const isOtherTarget = target.kind !== target.givenKind || this.mode.value !== this.givenMode;
    const needsKey = this.modes().some((mode) => mode.name === this.mode.value && mode.needs_key);
    showIf(this.onto, target.kind === "files", target.kind !== target.givenKind);
    showIf(this.key, needsKey || Boolean(this.onto.read()), isOtherTarget);
    fill(this.from.element.children[0], placeLabel(source.kind));
    fill(this.to.element.children[0], this.mode.value === "call" ? "Procedure" : placeLabel(target.kind));
  }

  /** The table's key in `tables`. It follows the source's table, unless the job has a name of its own for it. */
  tableName() {
    const [name, table] = tableOf(this.given);
    const from = this.from.read();
    const readsTable = from !== undefined && this.source.kind !== "files";
    if (name && (table.from || table.query || !readsTable)) {
      return name;
    }
    return (readsTable ? from : this.to.read().split("/").findLast(Boolean)) || "rows";
  }

  /** @returns {Json} */
  read() {
    const [givenName, given] = tableOf(this.given);
    const name = this.tableName();
    const source = this.source.read();
    const target = this.target.read();
    /** @type {Json} */
    const table = { ...this.table.read(), source: source.overrides, target: target.overrides };
    for (const [field, value] of [["from", this.from.read()], ["to", this.to.read()]]) {
      table[field] = value === name && !given[field] ? undefined : value;
    }
    if (this.mode.value !== this.givenMode) {
      table.mode = this.mode.value || undefined;
    }
    const definition = Object.entries(this.job.read()).filter(([field]) => !STATE.includes(field));
    const otherTables = Object.entries(this.given.tables).slice(1);
    // A stored job's checkpoint is only for its preview, and only holds for the column that it was made for.
    const stored = table.watermark === given.watermark ? this.given.checkpoint?.watermarks[givenName] : undefined;
    const start = this.isNew ? this.start.read() : stored;
    return {
      ...Object.fromEntries(definition),
      source: source.endpoint,
      target: target.endpoint,
      tables: Object.fromEntries([[name, table], ...otherTables]),
      checkpoint: start ? { watermarks: { [name]: start } } : undefined,
      updated: this.isNew ? undefined : this.given.updated,
    };
  }

  /** @param {Finding[]} findings */
  show(findings) {
    showFindings(this.element, findings);
  }
}
