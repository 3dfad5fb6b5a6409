// Each reason has a colour and a shape, so that colour is never the only difference.

import { svg } from "./dom.js";

const COLOURS = 6;

const polygon = (...corners) => (x, y, size) =>
  `M${corners.map(([u, v]) => `${(x + u * size).toFixed(1)} ${(y + v * size).toFixed(1)}`).join("L")}z`;
const disc = (x, y, size) =>
  `M${x} ${y + size / 2}a${size / 2} ${size / 2} 0 1 0 ${size} 0a${size / 2} ${size / 2} 0 1 0 ${-size} 0z`;
const square = polygon([0, 0], [1, 0], [1, 1], [0, 1]);
const frame = (x, y, size) => square(x, y, size) + square(x + size / 5, y + size / 5, size * 0.6);
const [A, B] = [0.31, 0.69];

// Seven shapes and six colours: a pair comes again only after 42 reasons.
const SHAPES = [
  disc,
  polygon([0.5, 0], [1, 1], [0, 1]),
  polygon([0.5, -0.05], [1.05, 0.5], [0.5, 1.05], [-0.05, 0.5]),
  polygon([A, 0], [B, 0], [B, A], [1, A], [1, B], [B, B], [B, 1], [A, 1], [A, B], [0, B], [0, A], [A, A]),
  polygon([0, 0.25], [1, 0.25], [1, 0.75], [0, 0.75]),
  polygon([0, 0], [1, 0], [0, 1], [1, 1]),
  polygon([0, 0], [1, 0], [0.5, 1]),
];

const NOT_REFUSED = {
  fits: { colour: "fits", shape: square },
  held: { colour: "neutral", shape: square },
  unsure: { colour: "neutral", shape: square },
  unasked: { colour: "neutral", shape: frame },
};
// By reason, the one shown longest ago first.
const slots = new Map();

/** Adds each reason's mark, which stays the same for every class while the tab is open. */
export function marked(reasons) {
  const refusals = reasons.filter(({ kind }) => kind === "refused");
  for (const { key } of refusals) {
    const slot = slots.get(key);
    if (slots.delete(key)) slots.set(key, slot);
  }
  return reasons.map((reason) => ({ ...reason, mark: NOT_REFUSED[reason.kind] ?? markOf(reason.key) }));
}

function markOf(key) {
  if (!slots.has(key)) {
    const [oldest] = slots.keys();
    const full = slots.size === COLOURS * SHAPES.length;
    slots.set(key, full ? slots.get(oldest) : slots.size);
    if (full) slots.delete(oldest);
  }
  const slot = slots.get(key);
  return { colour: `reason-${slot % COLOURS}`, shape: SHAPES[slot % SHAPES.length] };
}

export const swatch = ({ colour, shape }) =>
  svg("svg", { class: "swatch", viewBox: "-1 -1 14 14", "aria-hidden": true },
    svg("path", { class: `mark ${colour}`, d: shape(0, 0, 12) }));
