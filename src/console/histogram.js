// histogram.js - a bar for each interval of time. Dragging over bars, or choosing one, gives a range.

import { h, svg } from "./dom.js";
import { count, counted, exactDuration, moment } from "./units.js";

const BARS_MAX = 120;
const HEIGHT = 100;
const DAY = 86400;
const INTERVALS = [1, 5, 15, 30, 60, 300, 900, 1800, 3600, 10800, 21600, 43200, DAY, 7 * DAY];

/**
 * The shortest round interval, in seconds, that divides a span into few enough bars.
 * @param {number} milliseconds
 */
export function intervalFor(milliseconds) {
  return INTERVALS.find((seconds) => milliseconds / 1000 / seconds <= BARS_MAX) ?? 366 * DAY;
}

/** @param {number} milliseconds */
const timeAt = (milliseconds) => new Date(milliseconds).toISOString();

/**
 * @param {SB.SearchCount[]} counts In order. An interval with no events may be missing.
 * @param {number} seconds The length of an interval.
 * @param {(since: string, until: string) => void} onChoice
 */
export function histogram(counts, seconds, onChoice) {
  const step = seconds * 1000;
  const start = Date.parse(counts[0]?.Value ?? "");
  const placeOf = (/** @type {string} */ time) => (Date.parse(time) - start) / step;
  const places = placeOf(counts.at(-1)?.Value ?? "") + 1;
  const most = Math.max(...counts.map(({ Events }) => Events));
  const selection = svg("rect", { class: "selection", height: HEIGHT, width: 0 });
  let anchor = -1;

  /** @type {(a: number, b: number) => void} */
  const choose = (a, b) =>
    onChoice(timeAt(start + Math.min(a, b) * step), timeAt(start + (Math.max(a, b) + 1) * step));

  /** @param {Event} event */
  const placeUnder = (event) => {
    const { left, width } = drawing.getBoundingClientRect();
    const part = event instanceof PointerEvent ? (event.clientX - left) / width : 0;
    return Math.min(places - 1, Math.max(0, Math.floor(part * places)));
  };

  /** @param {Event} event */
  const onpointermove = (event) => {
    if (anchor < 0) return;
    selection.setAttribute("x", String(Math.min(anchor, placeUnder(event))));
    selection.setAttribute("width", String(Math.abs(placeUnder(event) - anchor) + 1));
  };

  const endDrag = () => {
    anchor = -1;
    selection.setAttribute("width", "0");
  };

  const bars = counts.map(({ Value, Events }) => {
    const height = Math.max(2, (HEIGHT * Events) / most);
    return svg(
      "rect",
      {
        x: placeOf(Value) + 0.05,
        y: HEIGHT - height,
        width: 0.9,
        height,
        tabindex: 0,
        role: "button",
        onkeydown: (event) => {
          if (/** @type {KeyboardEvent} */ (event).key === "Enter")
            choose(placeOf(Value), placeOf(Value));
        },
      },
      svg("title", {}, `${counted(Events, "event")} from ${moment(Value)}`),
    );
  });

  /** @type {SVGElement} */
  const drawing = svg(
    "svg",
    {
      viewBox: `0 0 ${places} ${HEIGHT}`,
      preserveAspectRatio: "none",
      onpointerdown: (event) => {
        drawing.setPointerCapture(/** @type {PointerEvent} */ (event).pointerId);
        anchor = placeUnder(event);
        onpointermove(event);
      },
      onpointermove,
      onpointerup: (event) => {
        if (anchor >= 0) choose(anchor, placeUnder(event));
        endDrag();
      },
      onpointercancel: endDrag,
    },
    bars,
    selection,
  );
  return h(
    "figure",
    { class: "histogram" },
    drawing,
    h(
      "figcaption",
      { class: "quiet" },
      h("span", {}, moment(timeAt(start))),
      h(
        "span",
        {},
        `Up to ${count(most)} in ${exactDuration(seconds)}. Drag to narrow the search.`,
      ),
      h("span", {}, moment(timeAt(start + places * step))),
    ),
  );
}
