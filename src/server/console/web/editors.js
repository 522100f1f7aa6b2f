// Makes the controls for a value of any shape. What the user has not touched is read back exactly as it was given.

import { fill, h } from "./dom.js";
import { field, input, select } from "./forms.js";
import { notice, row, soft, stack } from "./parts.js";
import { ANY, EMPTY_TEXT, escaped, isDefault, unescaped } from "./shapes.js";
import { labelOf, sentence } from "./words.js";

/**
 * `read` gives `undefined` for a value that is left out. `below` holds the fields that depend on the control.
 * @typedef {{ control: HTMLElement, below?: HTMLElement, read: () => any }} Editor
 */

/** @param {HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement} control @param {unknown} value @param {(text: string) => unknown} parse @returns {Editor} */
function single(control, value, parse) {
  const initial = control.value;
  const read = () => {
    if (control.value === initial) {
      return value;
    }
    return control.value === "" ? undefined : parse(control.value);
  };
  return { control, read };
}

/** @param {string} path @param {[string, string][]} choices @param {unknown} value @param {unknown} fallback */
function choice(path, choices, value, fallback) {
  const chosen = String(value ?? "");
  const usual = choices.find(([own]) => own === String(fallback))?.[1];
  /** @type {[string, string][]} */
  const all = [["", usual ? `Default: ${usual}` : "Not set"], ...choices];
  if (!all.some(([own]) => own === chosen)) {
    all.push([chosen, chosen]);
  }
  return select(path, all, chosen);
}

/** @param {Shape} shape @returns {[string, string][]} */
const choicesOf = (shape) => shape.choices.map(({ value, help }) => [value, help ? `${value} – ${help.replace(/\.$/, "")}` : value]);

/** @param {Shape} shape @param {any} value @param {string} path @param {boolean} isLong @returns {Editor} */
function textEditor(shape, value, path, isLong) {
  const shown = value === "" ? EMPTY_TEXT : String(value ?? "");
  const control = isLong || shown.includes("\n")
    ? h("textarea", { name: path, rows: 3, spellcheck: "false" }, shown)
    : input(path, shown, { placeholder: shape.fallback, title: `For empty text, type ${EMPTY_TEXT}` });
  return single(control, value, (text) => (text === EMPTY_TEXT ? "" : text));
}

/** A list or a map, with a row for each entry. @param {Shape} shape @param {any} value @param {string} path @returns {Editor} */
function rowsEditor(shape, value, path) {
  const isMap = shape.type === "map";
  /** @type {Set<{ key: HTMLInputElement, item: Editor }>} */
  const entries = new Set();
  const rows = h("div", "stack tight");
  const add = (name = "", /** @type {unknown} */ given = undefined) => {
    const key = input(`${path}.key`, name, { "aria-label": "Key", placeholder: "Key" });
    const item = editorOf(shape.item ?? ANY, given, `${path}.value`);
    const entry = { key, item };
    const remove = () => {
      entries.delete(entry);
      line.remove();
      more.focus();
    };
    item.control.ariaLabel = "Value";
    const line = h("div", "row pair", isMap && key, item.control, item.below, h("button", { type: "button", onclick: remove }, "Remove"));
    entries.add(entry);
    rows.append(line);
    return line;
  };
  const more = h("button", { type: "button", onclick: () => add().querySelector("input")?.focus() }, "Add an entry");
  Object.entries(value ?? {}).forEach(([name, given]) => add(name, given));
  const read = () => {
    const all = [...entries];
    const items = isMap
      ? Object.fromEntries(all.filter(({ key }) => key.value).map(({ key, item }) => [key.value, item.read() ?? ""]))
      : all.map(({ item }) => item.read()).filter((item) => item !== undefined);
    return Object.keys(items).length || value ? items : undefined;
  };
  return { control: h("div", { class: "stack tight", role: "group" }, rows, row(more)), read };
}

/** @param {Shape} shape @param {any} value @param {string} path @returns {Editor} */
function objectEditor(shape, value, path) {
  const fields = new Fields(shape, value ?? {}, `${path}.`);
  const inner = h("div", { class: "stack nested", role: "group" }, fields.rest());
  if (!shape.isOptional) {
    return { control: inner, read: () => (value || Object.keys(fields.read()).length ? fields.read() : undefined) };
  }
  const control = select(path, [["", "No"], ["yes", "Yes"]], value ? "yes" : "");
  const below = stack(value && inner);
  control.addEventListener("change", () => fill(below, control.value && inner));
  return { control, below, read: () => (control.value ? fields.read() : undefined) };
}

/** The value is an object with a `kind`, or only the kind's name. @param {Shape} shape @param {any} value @param {string} path @returns {Editor} */
function variantEditor(shape, value, path) {
  const { kind: givenKind, ...given } = typeof value === "string" ? { kind: value } : value ?? {};
  const control = choice(path, shape.choices.map((it) => [it.value, it.value]), givenKind, shape.fallback?.kind);
  const below = stack();
  /** @type {Fields} */
  let fields;
  const showFields = () => {
    const chosen = shape.choices.find((it) => it.value === control.value);
    fields = new Fields(chosen?.shape ?? ANY, control.value === givenKind ? given : {}, `${path}.`);
    fill(below, chosen?.help && soft(chosen.help), fold(`Options of ${control.value}`, fields.rest()));
  };
  control.addEventListener("change", showFields);
  showFields();
  const read = () => {
    const own = fields.read();
    if (control.value === value && !Object.keys(own).length) {
      return value;
    }
    return control.value ? { kind: control.value, ...own } : undefined;
  };
  return { control, below, read };
}

/** @param {Shape} shape @param {any} value @param {string} path @param {boolean} isLong @returns {Editor} */
function editorOf(shape, value, path, isLong = false) {
  switch (shape.type) {
    case "text":
      return textEditor(shape, value, path, isLong);
    case "character": {
      const looks = { placeholder: shape.fallback && escaped(shape.fallback), title: "One character, or \\t, \\n, \\r or \\u0001" };
      return single(input(path, value && escaped(value), looks), value, unescaped);
    }
    case "number":
      return single(input(path, value, { type: "number", min: shape.minimum, max: shape.maximum, placeholder: shape.fallback }), value, Number);
    case "boolean":
      return single(choice(path, [["true", "Yes"], ["false", "No"]], value, shape.fallback), value, (text) => text === "true");
    case "choice":
      return single(choice(path, choicesOf(shape), value, shape.fallback), value, String);
    case "list":
      if (shape.item?.type !== "text" || String(value?.join("")).includes(",")) {
        return rowsEditor(shape, value, path);
      }
      return single(input(path, value?.join(", "), { placeholder: "With commas between" }), value,
        (text) => text.split(",").map((item) => item.trim()).filter(Boolean));
    case "map":
      return rowsEditor(shape, value, path);
    case "object":
      return objectEditor(shape, value, path);
    case "variant":
      return variantEditor(shape, value, path);
    case "any":
      return single(input(path, JSON.stringify(value), { placeholder: "JSON" }), value, (text) => {
        try {
          return JSON.parse(text);
        } catch (cause) {
          throw new Error(`The field ${path} must be JSON, such as "text" or 12`, { cause });
        }
      });
  }
}

/** A labelled editor. One that is hidden is left out of the job. */
export class Field {
  /** @param {string} path As findings name it. @param {string} label @param {string} help @param {Editor} editor */
  constructor(path, label, help, editor) {
    this.editor = editor;
    this.control = editor.control;
    this.hasValue = false;
    this.element = field(label, editor.control, help);
    if (editor.control.role === "group") {
      editor.control.ariaLabel = label;
      editor.control.before(this.element.lastElementChild ?? "");
    }
    this.element.querySelector(":scope > [id^=help]")?.prepend(h("div", { class: "stack tight small", "data-findings": path }));
    this.element.append(editor.below ?? "");
  }

  read() {
    return this.element.hidden ? undefined : this.editor.read();
  }
}

/** The fields of an object. A form places those that it knows by name, and then the rest. */
export class Fields {
  /** @param {Shape} shape @param {Json} value @param {string} prefix Of each field's path. */
  constructor(shape, value, prefix) {
    this.shape = shape;
    this.value = value;
    this.prefix = prefix;
    /** @type {Map<string, Field>} */
    this.placed = new Map();
  }

  /** @param {string} name @param {{ label?: string, help?: string, isLong?: boolean }} looks */
  place(name, { label = labelOf(name), help, isLong } = {}) {
    const shape = this.shape.fields[name] ?? ANY;
    const words = shape.type === "list" && shape.item?.type === "text" ? shape.item.choices.map((it) => it.value).join(", ") : "";
    const editor = editorOf(shape, this.value[name], this.prefix + name, isLong);
    const placed = new Field(this.prefix + name, label, (help ?? shape.help) + (words && ` The kinds are ${words}.`), editor);
    placed.hasValue = !isDefault(shape, this.value[name]);
    this.placed.set(name, placed);
    return placed;
  }

  /** Places every field that is left, with those of the value that the shape lacks. @param {(name: string) => boolean} isWanted */
  rest(isWanted = () => true) {
    const names = new Set([...Object.keys(this.shape.fields), ...Object.keys(this.value)]);
    return [...names].filter((name) => !this.placed.has(name) && isWanted(name)).map((name) => this.place(name).element);
  }

  /** Whether any of these fields came with a value that is not its default. @param {Element[]} elements */
  anyIsSet(elements) {
    return [...this.placed.values()].some((it) => it.hasValue && elements.includes(it.element));
  }

  /** A copy of the value, with the changes in the fields that were placed. */
  read() {
    const copy = { ...this.value };
    for (const [name, placed] of this.placed) {
      copy[name] = placed.read();
      if (copy[name] === undefined && this.shape.required.includes(name) && this.shape.fields[name].type === "object") {
        copy[name] = {};
      }
    }
    return Object.fromEntries(Object.entries(copy).filter(([, value]) => value !== undefined));
  }
}

/** @param {string} title @param {Element[]} elements @param {boolean} isOpen */
export const fold = (title, elements, isOpen = false) =>
  elements.length > 0 && h("details", { open: isOpen }, h("summary", {}, title), stack(elements));

/** Opens the folds that an element lies in. @param {Element} element */
export function reveal(element) {
  for (let around = element.closest("details"); around; around = around.parentElement?.closest("details") ?? null) {
    around.open = true;
  }
}

/** A place for the findings about a group of fields. With an empty path, it takes those that fit nowhere else. @param {string} path */
export const findingsAbout = (path) => h("div", { class: "stack", "data-findings": path });

/** Puts each finding at its field, or else at the nearest group around that. @param {Element} form @param {Finding[]} findings */
export function showFindings(form, findings) {
  const places = /** @type {HTMLElement[]} */ ([...form.querySelectorAll("[data-findings]")]);
  places.forEach((place) => fill(place));
  form.querySelectorAll("[aria-invalid]").forEach((control) => control.removeAttribute("aria-invalid"));
  const pathOf = (/** @type {HTMLElement} */ place) => place.dataset.findings ?? "";
  const deepestFirst = places.filter((place) => !place.closest("[hidden]")).sort((one, other) => pathOf(other).length - pathOf(one).length);
  for (const { subject, is_error: isError, message } of findings) {
    const place = deepestFirst.find((it) => !pathOf(it) || `${subject}.`.startsWith(`${pathOf(it)}.`)) ?? form;
    const control = place.parentElement?.id && form.querySelector(`[aria-describedby="${place.parentElement.id}"]`);
    const tone = isError ? "bad" : "warn";
    place.append(control ? h("span", tone, sentence(message)) : notice(tone, sentence(message)));
    if (control && isError) {
      control.ariaInvalid = "true";
    }
    reveal(place);
  }
}
