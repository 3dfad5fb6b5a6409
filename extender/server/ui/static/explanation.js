// What `eqclass explain` says of a class, under the same headings.

import { html } from "./dom.js";
import { count } from "./format.js";

/** `counts` are the nodes by first reason, for where no legend gives them. */
export function explained({ summary, sections }, counts = []) {
  return html("div", { class: "explanation" },
    html("p", { class: "summary" }, summary),
    counts.length && html("ul", { class: "reasons" }, counts.map(({ nodes, reason }) =>
      html("li", {}, html("span", {}, count(nodes)), " ", html("span", {}, reason)))),
    sections.length && html("dl", {}, sections.map(({ heading, lines }) =>
      [html("dt", {}, heading), html("dd", {}, html("ul", {}, lines.map((line) => html("li", {}, line))))])));
}
