// A row of the list of classes, and one of the table of pending pods.

import { html } from "./dom.js";
import { age, count, counted, fits, shortId } from "./format.js";

export function classRow({ classId, title, traits, cached, hits, pendingPods, feasibleNodes, unasked }, chosenId) {
  const counts = [cached ? counted(hits, "hit") : "not cached", pendingPods && `${count(pendingPods)} pending`];
  return html("li", {},
    html("button", { "data-key": classId, "aria-pressed": classId === chosenId },
      html("span", { class: "ends" },
        html("strong", { class: "clipped", title }, title),
        html("span", { class: feasibleNodes ? "good" : "bad" }, fits(feasibleNodes, unasked))),
      html("span", { class: "ends muted" },
        html("code", {}, shortId(classId)),
        html("span", {}, counts.filter(Boolean).join(", "))),
      html("span", { class: "clipped muted", title: traits }, traits)));
}

export function pendingRow({ classId, pods, names, oldestSeconds, summary, reasons, otherNodes }) {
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
    html("td", {},
      html("p", {}, summary),
      html("ul", { class: "reasons" }, counts.map(({ nodes, reason }) =>
        html("li", {}, html("span", {}, count(nodes)), " ", html("span", {}, reason))))));
}
