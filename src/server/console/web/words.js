// Numbers, times and names, as people read them.

const WHOLE = new Intl.NumberFormat("en");
const SHORT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const RELATIVE = new Intl.RelativeTimeFormat("en");

/** @param {number} number */
export const count = (number) => WHOLE.format(Math.round(number));

/** @param {number} number */
export const roughly = (number) => SHORT.format(number);

/** @param {number} number @param {string} noun */
export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

/** @param {number} bytes */
export function size(bytes) {
  const power = Math.min(4, Math.floor(Math.log2(bytes || 1) / 10));
  return `${(bytes / 1024 ** power).toFixed(power ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/** @param {number} millis */
export function duration(millis) {
  const seconds = Math.round(millis / 1000);
  if (seconds < 60) {
    return millis < 1000 ? `${Math.round(millis)} ms` : `${(millis / 1000).toFixed(1)} s`;
  }
  const [minutes, hours] = [Math.floor(seconds / 60), Math.floor(seconds / 3600)];
  if (hours >= 48) {
    return `${count(hours / 24)} days`;
  }
  return hours ? `${hours} h ${minutes % 60} min` : `${minutes} min${seconds % 60 ? ` ${seconds % 60} s` : ""}`;
}

/** @param {string} time RFC 3339. @param {string} [timeZone] The default is the browser's. */
export function moment(time, timeZone) {
  const known = Intl.supportedValuesOf("timeZone").concat("UTC").find((zone) => zone === timeZone);
  return new Date(time).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "long", timeZone: known });
}

/** @param {string} time RFC 3339. */
export function relative(time) {
  const minutes = Math.trunc((Date.parse(time) - Date.now()) / 60_000);
  if (minutes === 0) {
    return Date.parse(time) > Date.now() + 5000 ? "within a minute" : "just now";
  } else if (Math.abs(minutes) < 90) {
    return RELATIVE.format(minutes, "minute");
  }
  const hours = Math.round(minutes / 60);
  return Math.abs(hours) < 48 ? RELATIVE.format(hours, "hour") : RELATIVE.format(Math.round(hours / 24), "day");
}

/** @param {Run} run */
export const elapsed = (run) => Math.max(0, (run.ended ? Date.parse(run.ended) : Date.now()) - Date.parse(run.started));

/** @param {Run} run */
export const rowsPerSecond = (run) => (run.rows * 1000) / Math.max(1, elapsed(run));

/** @param {string} noun @param {{ id: number, name: string | null }} thing */
export const nameOf = (noun, { id, name }) => name ?? `${noun} ${id}`;

/** @param {string} text */
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1) + (/[.?]$/.test(text) ? "" : ".");

/** @param {string} name Of a field, such as `split_by`. */
export const labelOf = (name) => (name === "url" ? "URL" : name.charAt(0).toUpperCase() + name.slice(1).replaceAll("_", " "));

/** @type {Record<string, string>} */
const CONNECTORS = {
  "generic-jdbc-connector": "Database",
  "hdfs-connector": "Files",
  "hive-connector": "Hive",
  "hbase-connector": "HBase",
  "accumulo-connector": "Accumulo",
};

/** @param {string} connector */
export const kindOf = (connector) => CONNECTORS[connector] ?? connector;

export const DATABASE = "generic-jdbc-connector";
