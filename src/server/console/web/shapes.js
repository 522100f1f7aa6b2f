// Reads the server's JSON Schemas, from which the fields of a job are made.

/** @type {Shape} */
export const ANY = { type: "any", help: "", isOptional: false, choices: [], fields: {}, required: [] };

/** @param {Json} schema @param {Record<string, Json>} definitions What a `$ref` may name. @returns {Shape} */
export function shapeOf(schema, definitions = {}) {
  const all = alternatives(schema, definitions);
  const given = all.filter((it) => it.type !== "null");
  const isOptional = all.some((it) => [it.type].flat().includes("null"));
  const common = { ...ANY, help: schema.description ?? "", isOptional, fallback: schema.default ?? undefined };
  const tagged = given.filter((it) => it.properties?.kind?.const);
  if (tagged.length) {
    const choices = tagged.map(({ properties: { kind, ...properties }, ...rest }) =>
      ({ value: kind.const, help: rest.description ?? "", shape: shapeOf({ ...rest, properties }, definitions) }));
    return { ...common, type: "variant", choices };
  }
  if (given.length && given.every((it) => it.enum || it.const)) {
    const choices = given.flatMap((it) => (it.const
      ? [{ value: it.const, help: it.description ?? "" }]
      : it.enum.filter(Boolean).map((/** @type {string} */ value) => ({ value, help: "" }))));
    return { ...common, type: "choice", choices };
  }
  return given.length === 1 ? { ...common, ...ofOneType(given[0], definitions) } : common;
}

/** @param {Json} schema @param {Record<string, Json>} definitions @returns {Json[]} */
function alternatives(schema, definitions) {
  if (schema.$ref) {
    return alternatives(definitions[schema.$ref.split("/").at(-1)], definitions);
  }
  const several = schema.anyOf ?? schema.oneOf;
  return several ? several.flatMap((/** @type {Json} */ it) => alternatives(it, definitions)) : [schema];
}

/** @param {Json} schema @param {Record<string, Json>} definitions @returns {Partial<Shape>} */
function ofOneType(schema, definitions) {
  switch ([schema.type].flat().find((type) => type !== "null")) {
    case "string": {
      // A pattern that starts with a choice of words tells what may be typed.
      const words = /^\^\(([\w|-]+)\)/.exec(schema.pattern ?? "")?.[1].split("|") ?? [];
      return { type: schema.maxLength === 1 ? "character" : "text", choices: words.map((value) => ({ value, help: "" })) };
    }
    case "integer":
      return { type: "number", minimum: schema.minimum, maximum: schema.maximum };
    case "boolean":
      return { type: "boolean", fallback: schema.default ?? false };
    case "array":
      return { type: "list", item: shapeOf(schema.items ?? {}, definitions) };
    case "object":
      if (schema.properties) {
        const fields = Object.entries(schema.properties).map(([name, inner]) => [name, shapeOf(inner, definitions)]);
        return { type: "object", fields: Object.fromEntries(fields), required: schema.required ?? [] };
      }
      return typeof schema.additionalProperties === "object" ? { type: "map", item: shapeOf(schema.additionalProperties, definitions) } : {};
    default:
      return {};
  }
}

/** Whether leaving the value out would mean the same. @param {Shape | undefined} shape @param {any} value @returns {boolean} */
export function isDefault(shape, value) {
  if (value === undefined || value === null || JSON.stringify(value) === JSON.stringify(shape?.fallback)) {
    return true;
  }
  if (shape?.type === "object" && !shape.isOptional) {
    return Object.entries(value).every(([name, inner]) => isDefault(shape.fields[name], inner));
  }
  return (shape?.type === "list" || shape?.type === "map") && Object.keys(value).length === 0;
}

/** An empty field means the default, so empty text needs a spelling of its own. */
export const EMPTY_TEXT = '""';

/** Makes a tab, a line break or empty text visible. @param {string} character */
export function escaped(character) {
  if (character === "") {
    return EMPTY_TEXT;
  }
  return character < " " ? JSON.stringify(character).slice(1, -1) : character;
}

/** Reads `\t`, `\n`, `\r` and `\u0001`. @param {string} text @returns {string} */
export const unescaped = (text) => (/^\\([tnrbf]|u[0-9a-fA-F]{4})$/.test(text) ? JSON.parse(`"${text}"`) : text);
