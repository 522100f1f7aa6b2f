// The tables of a database, and the columns of one.

import { get, send, withQuery } from "../api.js";
import { fill, h } from "../dom.js";
import { input } from "../forms.js";
import { action, card, empty, go, heading, link, row, soft, stack, table, titled } from "../parts.js";
import { count, nameOf, size } from "../words.js";

const SHOWN_TABLES = 200;

/** @param {Visit} visit */
export async function tablesPage({ key, query }) {
  const schema = query.get("schema");
  /** @type {[Link, Table[]]} */
  const [found, tables] = await Promise.all([get(`links/${key}`), send("GET", withQuery(`links/${key}/tables`, { schema }))]);
  const [names, details] = [h("div", "names"), stack(empty("Choose a table", "Its columns will show here."))];
  const describe = async (/** @type {string} */ name) => {
    /** @type {Column[]} */
    const columns = await send("GET", withQuery(`links/${key}/columns`, { schema, table: name }));
    fill(details, titled(name, link(withQuery("/jobs/new", { link: key, schema, table: name }), "Import this table", "button primary")),
      table(columns, [["Column", (column) => column.name], ["Type", (column) => column.type]]));
  };
  const search = input("search", "", { type: "search", placeholder: "Search by name", "aria-label": "Search by name" });
  const list = () => {
    const fitting = tables.filter(({ name }) => name.toLowerCase().includes(search.value.trim().toLowerCase()));
    fill(names, fitting.length
      ? table(fitting.slice(0, SHOWN_TABLES), [
        ["Table", ({ name }) => action(name, details, () => describe(name), "plain")],
        ["Size", ({ bytes }) => bytes !== null && size(bytes), "number"],
      ])
      : empty("No tables", "Try another name, or another schema."),
    fitting.length > SHOWN_TABLES && soft(`The first ${SHOWN_TABLES} of ${count(fitting.length)}. Search for the others.`));
  };
  search.addEventListener("input", list);
  list();
  const other = input("schema", schema, { placeholder: "Another schema", "aria-label": "Schema" });
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    go(withQuery(`/links/${key}/tables`, { schema: other.value.trim() }));
  };
  return [
    heading(`Tables of ${nameOf("Link", found)}`, null, h("form", { class: "row", onsubmit }, other, h("button", {}, "Show"))),
    h("div", "columns", card(row(search), names), card(null, details)),
  ];
}
