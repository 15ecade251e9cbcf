// chart.js - a small chart of the last samples of one or two quantities.

import { h, svg } from "./dom.js";

export const POINTS = 60;

const HEIGHT = 100;

/** Marks the samples from `start` up to `end`. @typedef {{level: string, start: number, end: number}} Band */

/**
 * The first series is filled, and the second dashed. The newest sample is at the right.
 * @param {{label: string, values: number[]}[]} series
 * @param {(value: number) => string} format
 * @param {{points?: number, bands?: Band[], axis?: string[]}} [layout]
 */
export function chart(series, format, { points: width = POINTS, bands = [], axis = [] } = {}) {
  const most = Math.max(0, ...series.flatMap(({ values }) => values));

  /** @type {(values: number[], index: number) => SVGElement[]} */
  const trace = (values, index) => {
    const start = width - values.length;
    const points = values
      .map((value, i) => `${start + i},${(HEIGHT - (HEIGHT * value) / (most || 1)).toFixed(1)}`)
      .join(" ");
    const line = svg("polyline", { class: `series-${index}`, points });
    return index
      ? [line]
      : [svg("polygon", { points: `${start},${HEIGHT} ${points} ${width - 1},${HEIGHT}` }), line];
  };
  /** @param {Band} band */
  const shade = ({ level, start, end }) =>
    svg("rect", { class: level, x: start - 0.5, width: end - start, height: HEIGHT });
  const legend = series.map(({ label, values }, index) =>
    h(
      "span",
      { class: `key series-${index}` },
      `${label} `,
      h("strong", {}, format(values.at(-1) ?? 0)),
    ),
  );
  return h(
    "figure",
    { class: "chart" },
    h("span", { class: "peak quiet" }, format(most)),
    h("figcaption", {}, legend),
    svg(
      "svg",
      {
        viewBox: `0 0 ${width - 1} ${HEIGHT}`,
        preserveAspectRatio: "none",
        "aria-hidden": "true",
      },
      bands.map(shade),
      series.map(({ values }, index) => trace(values, index)),
    ),
    axis.length > 0 &&
      h(
        "div",
        { class: "axis quiet" },
        axis.map((label) => h("span", {}, label)),
      ),
  );
}
