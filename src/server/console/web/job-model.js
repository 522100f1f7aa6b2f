// What the server says a job can hold, for the form and for the job's page.

import { get } from "./api.js";
import { ANY, shapeOf } from "./shapes.js";

/** What the server keeps beside a job's definition. */
export const STATE = ["id", "enabled", "checkpoint", "obstacle", "owner", "updated"];

export class Model {
  /** @param {Catalogue} catalogue @param {Record<string, Json>} schemas Those of the OpenAPI document. */
  constructor(catalogue, schemas) {
    this.catalogue = catalogue;
    this.job = shapeOf(schemas.JobBody, schemas);
    this.table = this.job.fields.tables.item ?? ANY;
  }

  /** By kind, the schemas of the connectors' own settings. @param {Side} side */
  settings(side) {
    return side === "source" ? this.catalogue.sources : this.catalogue.targets;
  }

  /** The fields that every source or target has, and those of its connector. @param {Side} side @param {string} kind @returns {Shape} */
  endShape(side, kind) {
    const common = this.job.fields[side];
    return { ...common, fields: { ...common.fields, ...shapeOf(this.settings(side)[kind] ?? {}).fields } };
  }

  /** @param {Link} link */
  kindOfLink(link) {
    return this.catalogue.connectors.find((it) => it.name === link.connector)?.kind ?? "";
  }

  /** @param {Side} side @param {Link[]} links */
  linksFor(side, links) {
    return links.filter((link) => this.kindOfLink(link) in this.settings(side));
  }

  /** It is empty where the endpoint has a link that the user may not see. @param {Json} endpoint @param {Link | undefined} link @returns {string} */
  kindOf(endpoint, link) {
    if (endpoint.link !== undefined) {
      return link ? this.kindOfLink(link) : "";
    }
    const url = (endpoint.url ?? "").trim().toLowerCase();
    return endpoint.kind ?? KINDS_BY_URL.find(([pattern]) => pattern.test(url))?.[1] ?? "files";
  }

  /** @param {string} name */
  modeInWords(name) {
    const meaning = this.table.fields.mode.choices.find((it) => it.value === name)?.help;
    return meaning ? `${meaning.replace(/\.$/, "")} (${name})` : name;
  }
}

/** As the server tells the kind of an end that has neither a link nor a `kind`. @type {[RegExp, string][]} */
const KINDS_BY_URL = [[/^jdbc:/, "database"], [/^hive:$/, "hive"], [/^(hbase:$|accumulo:)/, "cells"]];

export async function loadModel() {
  const [catalogue, api] = await Promise.all([get("connectors"), get("openapi.json")]);
  return new Model(catalogue, api.components.schemas);
}

/** The first table, which is the only one unless the job has `one_commit`. @param {Json} job @returns {[name: string, table: Json]} */
export function tableOf(job) {
  const [name, table] = Object.entries(job.tables)[0] ?? ["", null];
  return [name, table ?? {}];
}

/** A job can be shared without its links. @param {Json} endpoint @param {Link[]} links Those that the user may see. */
export const linkOf = (endpoint, links) => links.find((it) => it.id === endpoint.link || it.name === endpoint.link);

/** The end that a field of a table is shown with. @param {string} name @returns {Side} */
export const sideOfField = (name) => (["to", "mode", "key", "onto", "target"].includes(name) ? "target" : "source");

/** @param {string} kind */
export const placeLabel = (kind) => ({ "files": "Folder", "": "Table or folder" })[kind] ?? "Table";
