// A row of the list of classes, and one of the table of pending pods.

import { html } from "./dom.js";
import { explained } from "./explanation.js";
import { age, count, counted, fits, shortId } from "./format.js";

export function classRow(row, chosenId) {
  const { classId, title, traits, cached, hits, batched, pendingPods } = row;
  const counts = [
    cached ? counted(hits, "hit") : "not cached",
    batched && `${count(batched)} batched`,
    pendingPods && `${count(pendingPods)} pending`,
  ];
  return html("li", {},
    html("button", { "data-key": classId, "aria-pressed": classId === chosenId },
      html("span", { class: "ends" },
        html("strong", { class: "clipped", title }, title),
        standing(row)),
      html("span", { class: "ends muted" },
        html("code", {}, shortId(classId)),
        html("span", { class: "counts" }, counts.filter(Boolean).join(", "))),
      html("span", { class: "clipped muted", title: traits }, traits)));
}

/** Green only if nothing is known to stop its pods, and nothing is left unchecked. */
function standing({ feasibleNodes, heldBack, unsure }) {
  if (heldBack) return html("span", { class: "bad" }, "held back");
  return html("span", { class: !feasibleNodes ? "bad" : unsure ? "muted" : "good" }, fits(feasibleNodes, unsure));
}

export function pendingRow(row) {
  const { classId, pods, names, oldestSeconds, reasons, otherNodes } = row;
  const others = pods - names.length;
  const counts = [...reasons, otherNodes && { nodes: otherNodes, reason: "for other reasons" }].filter(Boolean);
  return html("tr", {},
    html("td", {},
      html("ul", {}, names.map((name) => html("li", {}, name))),
      others > 0 && html("span", { class: "muted" }, `and ${count(others)} more`)),
    html("td", {}, oldestSeconds === null ? "–" : age(oldestSeconds)),
    html("td", {},
      html("button", { class: "link", "data-key": classId, "aria-label": `Map of class ${shortId(classId)}` },
        html("code", {}, shortId(classId)))),
    html("td", {}, explained(row, counts)));
}
