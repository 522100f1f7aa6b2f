// Forms, and those that are made from the inputs of a link.

import { Problem } from "./api.js";
import { fill, h } from "./dom.js";
import { attempt, notice, row, soft, stack } from "./parts.js";
import { sentence } from "./words.js";

/** These come first, in this order. The others are folded away until they have a value or a finding. */
const USUAL = ["connectionString", "server", "zookeepers", "instance", "username", "password", "uri"];

let lastId = 0;

/** @param {string} label @param {HTMLElement} control @param {Child} [help] */
export function field(label, control, help) {
  control.id = `field-${++lastId}`;
  control.setAttribute("aria-describedby", `help-${lastId}`);
  const below = h("div", { class: "stack tight", id: `help-${lastId}` }, help && soft(help));
  return h("div", "stack tight", h("label", { for: control.id }, label), control, below);
}

/** @param {string} name @param {string | number | null | undefined} value @param {import("./dom.js").Attributes} more */
export const input = (name, value, more = {}) => h("input", { name, value, autocomplete: "off", spellcheck: "false", ...more });

/** @param {string} name @param {[value: string, text: string][]} choices @param {unknown} [chosen] */
export function select(name, choices, chosen) {
  return h("select", { name }, choices.map(([value, text]) => h("option", { value, selected: value === String(chosen) }, text)));
}

/**
 * @param {string} verb On its button.
 * @param {() => unknown} submit
 * @param {Child} content
 * @param {(outlet: Element) => Child} moreActions
 */
export function form(verb, submit, content, moreActions = () => null) {
  const [outlet, button] = [stack(), h("button", { class: "primary" }, verb)];
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    attempt(button, outlet, submit);
  };
  return h("form", { class: "stack", onsubmit }, content, outlet, row(button, moreActions(outlet)));
}

/** @typedef {{ control: HTMLElement, read: () => Value | undefined }} Editor */

/** @param {Input} described @param {Record<string, string>} value @returns {Editor} */
function mapEditor({ name, label }, value) {
  const pairs = h("div", "stack tight");
  const add = (key = "", text = "") => {
    const remove = h("button", { type: "button", onclick: () => (pair.remove(), more.focus()) }, "Remove");
    const pair = h("div", "row pair", input(`${name}.key`, key, { "aria-label": `${label}: key`, placeholder: "Key" }),
      input(`${name}.value`, text, { "aria-label": `${label}: value`, placeholder: "Value" }), remove);
    pairs.append(pair);
    return pair;
  };
  const more = h("button", { type: "button", onclick: () => add().querySelector("input")?.focus() }, "Add an entry");
  Object.entries(value).forEach(([key, text]) => add(key, text));
  const read = () => {
    const entries = [...pairs.children].map((pair) => [...pair.querySelectorAll("input")].map((part) => part.value));
    return entries.some(([key]) => key) ? Object.fromEntries(entries.filter(([key]) => key)) : undefined;
  };
  return { control: h("div", { class: "stack tight", role: "group", "aria-label": label }, pairs, row(more)), read };
}

/** @param {Input} described @param {Value | undefined} value @returns {Editor} */
function editor(described, value) {
  const { name, kind, choices } = described;
  if (kind === "map") {
    return mapEditor(described, typeof value === "object" ? value : {});
  }
  const shown = value === undefined ? "" : kind === "time" ? new Date(Number(value)).toISOString().slice(0, -1) : String(value);
  /** @type {[string, string][]} */
  const options = kind === "boolean" ? [["true", "Yes"], ["false", "No"]] : choices.map((choice) => [choice, choice]);
  /** @type {Record<string, import("./dom.js").Attributes>} */
  const looks = {
    password: { type: "password", autocomplete: "new-password" },
    integer: { type: "number" },
    time: { type: "datetime-local", step: "0.001", title: "In UTC" },
  };
  const control = options.length ? select(name, [["", "Not set"], ...options], shown)
    : shown.includes("\n") ? h("textarea", { name, rows: 3 }, shown) : input(name, shown, looks[kind]);
  /** @type {Record<string, (text: string) => Value>} */
  const parsers = { boolean: (text) => text === "true", integer: Number, time: (text) => Date.parse(`${text}Z`) };
  // An input that is empty on purpose, such as the word for NULL, stays so.
  const read = () => (control.value === "" && value !== "" ? undefined : (parsers[kind] ?? String)(control.value));
  return { control, read };
}

/** The inputs of a link. */
export class Inputs {
  /** @param {Form[]} forms @param {Values} values */
  constructor(forms, values) {
    const rank = (/** @type {Input} */ { name }) => USUAL.indexOf(name.split(".")[1] ?? "");
    this.fields = forms.flatMap((form) => form.inputs).map((described) => {
      const { control, read } = editor(described, values[described.name]);
      const finding = h("div", "stack tight small");
      const element = field(described.label, control, sentence(described.help));
      element.lastElementChild?.prepend(finding);
      return { name: described.name, rank: rank(described), control, read, finding, element };
    });
    const isShown = (/** @type {{ name: string, rank: number }} */ it) => it.rank >= 0 || it.name in values;
    const shown = this.fields.filter(isShown).sort((one, other) => (one.rank >>> 0) - (other.rank >>> 0));
    const folded = this.fields.filter((it) => !isShown(it));
    this.general = stack();
    this.fold = h("details", { hidden: !folded.length }, h("summary", {}, "More options"), stack(folded.map((it) => it.element)));
    this.element = stack(this.general, shown.map((it) => it.element), this.fold);
  }

  /** @returns {Values} */
  read() {
    return Object.fromEntries(this.fields.map(({ name, read }) => [name, read()]).filter(([, value]) => value !== undefined));
  }

  /** Puts each finding beside its input. @param {Finding[]} findings */
  show(findings) {
    for (const { name, control, finding } of this.fields) {
      const found = findings.filter(({ subject }) => subject === name);
      fill(finding, found.map((it) => h("span", it.is_error ? "bad" : "warn", sentence(it.message))));
      control.ariaInvalid = found.some((it) => it.is_error) ? "true" : null;
      this.fold.open ||= found.length > 0 && this.fold.contains(control);
    }
    const general = findings.filter(({ subject }) => !this.fields.some(({ name }) => name === subject));
    fill(this.general, general.map((it) => notice(it.is_error ? "bad" : "warn", sentence(it.message))));
  }
}

/**
 * Shows the findings of an answer, or of a refusal, in the form that they are about.
 * @template T
 * @param {{ show: (findings: Finding[]) => void }} inputs @param {Promise<T & { findings?: Finding[] }>} asked
 */
export async function checking(inputs, asked) {
  inputs.show([]);
  try {
    const answer = await asked;
    inputs.show(answer.findings ?? []);
    return answer;
  } catch (problem) {
    if (!(problem instanceof Problem && problem.findings.length)) {
      throw problem;
    }
    inputs.show(problem.findings);
    /** @type {HTMLElement | null} */ (document.querySelector("[aria-invalid]"))?.focus();
    throw new Error("Some inputs need a change. Each is marked above", { cause: problem });
  }
}

/** @param {string} done @param {Finding[]} warnings */
export const saved = (done, warnings) => [notice("good", done), warnings.map((it) => notice("warn", sentence(it.message)))];
