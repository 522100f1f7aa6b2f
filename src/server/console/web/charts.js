// Charts. Their marks stretch with the window, and their words are plain text beside them.

import { h, svg } from "./dom.js";
import { count, duration, roughly } from "./words.js";

const SIDE = 100;

/**
 * @param {string} description For those who cannot see it.
 * @param {[top: string, bottom: string]} up
 * @param {[left: string, right: string]} along
 * @param {Child} marks In a square of `SIDE`.
 */
function chart(description, up, along, marks) {
  const rules = [0, SIDE / 2].map((y) => svg("line", { x1: 0, x2: SIDE, y1: y, y2: y }));
  const frame = { viewBox: `0 0 ${SIDE} ${SIDE}`, preserveAspectRatio: "none", role: "img", "aria-label": description };
  const ends = (/** @type {string} */ style, /** @type {string[]} */ texts) => h("div", style, texts.map((text) => h("span", {}, text)));
  return h("figure", "chart", ends("up", up), svg("svg", frame, rules, marks), ends("along", along));
}

/**
 * @param {string} description
 * @param {{ value: number, title: string, tone: string, address: string }[]} bars
 * @param {(value: number) => string} inWords
 * @param {[string, string]} along
 */
export function barChart(description, bars, inWords, along) {
  const [most, step] = [Math.max(1, ...bars.map((bar) => bar.value)), SIDE / Math.max(12, bars.length)];
  const start = SIDE - step * bars.length;
  return chart(description, [inWords(most), "0"], along, bars.map(({ value, title, tone, address }, index) => {
    const height = Math.max(2, (value / most) * SIDE);
    const bar = { x: start + (index + 0.15) * step, width: step * 0.7, y: SIDE - height, height, class: tone };
    return svg("a", { href: `#${address}`, tabindex: -1 }, svg("rect", bar, svg("title", {}, title)));
  }));
}

/** @param {[number, number][]} samples Each a time, and the rows so far. @param {number} end */
export function throughputChart(samples, end) {
  const steps = samples.map(([time, rows], index) => {
    const [before, rowsBefore] = samples[index - 1] ?? [0, 0];
    return { before, time, rate: (Math.max(0, rows - rowsBefore) * 1000) / Math.max(1, time - before) };
  });
  const most = Math.max(1, ...steps.map((step) => step.rate));
  const point = (/** @type {number} */ time, /** @type {number} */ rate) => `${(time / end) * SIDE},${SIDE - (rate / most) * SIDE}`;
  const line = steps.flatMap(({ before, time, rate }) => [point(before, rate), point(time, rate)]);
  const points = [point(0, 0), ...line, point(steps.at(-1)?.time ?? 0, 0)].join(" ");
  return chart(`Rows a second, at most ${count(most)}`, [`${roughly(most)}/s`, "0"], ["0", duration(end)], svg("polygon", { points }));
}

/** A lane for each split. @param {Span[]} spans @param {number} end @param {boolean} isRunning */
export function timeline(spans, end, isRunning) {
  const lanes = Math.max(...spans.map((span) => span.split)) + 1;
  const step = SIDE / lanes;
  return chart(`When each of ${lanes} splits was read`, ["Split 1", lanes > 1 ? `Split ${lanes}` : ""], ["0", duration(end)], spans.map((span) => {
    const again = spans.find((other) => other.split === span.split && other.start > span.start);
    const length = (span.end ?? again?.start ?? end) - span.start;
    const tone = span.end !== null ? "accent" : isRunning && !again ? "busy" : "bad";
    const height = Math.min(step * 0.7, 20);
    const bar = { x: (span.start / end) * SIDE, width: Math.max(0.4, (length / end) * SIDE), y: span.split * step + (step - height) / 2, height };
    return svg("rect", { ...bar, class: tone }, svg("title", {}, `Split ${span.split + 1}: ${count(span.rows)} rows in ${duration(length)}`));
  }));
}

/** @param {[name: string, amount: number, tone: string][]} parts */
export function shares(parts) {
  const total = parts.reduce((sum, [, amount]) => sum + amount, 0) || 1;
  const piece = (/** @type {typeof parts[0]} */ [, amount, tone]) => {
    const element = h("div", tone);
    element.style.flex = (amount / total).toFixed(3);
    return element;
  };
  const legend = parts.map(([name, amount, tone]) => h("span", "whole", h("span", `swatch ${tone}`), `${name} ${count((amount * 100) / total)}%`));
  return [h("div", "shares", parts.map(piece)), h("div", "row spread small", legend)];
}
