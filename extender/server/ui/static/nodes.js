// The chosen class on every node: the verdict, the legend, the search and the node in hand.

import { $, html, onKeys, onPress, show } from "./dom.js";
import { explained } from "./explanation.js";
import { count, counted, shortId } from "./format.js";
import { Grid } from "./grid.js";
import { marked, swatch } from "./marks.js";

// Beyond this many the smallest zones share a group, or the map would be mostly headings.
const MAX_GROUPS = 24;
const byName = new Intl.Collator("en", { numeric: true }).compare;

let drawn = "";
let classId = null;
let onlyKey = null;
let [reasons, groups] = [[], []];
let selectedName = null;

const grid = new Grid($("#map"), { onHover: showTip, onSelect: select });
$("#order").addEventListener("change", sortAndDraw);
$("#find").addEventListener("input", () => {
  onlyKey = null;
  draw();
  const found = sought() ? matches() : [];
  select(found.find((node) => node.name.toLowerCase() === sought()) ?? found[0]);
});
onKeys($("#find"), {
  Enter({ shiftKey }) {
    const found = matches();
    const at = found.findIndex((node) => node.name === selectedName);
    select(found.at(shiftKey ? Math.max(at, 0) - 1 : (at + 1) % found.length));
    grid.reveal();
  },
});
onPress($("#legend"), (key) => {
  onlyKey = key === onlyKey ? null : key;
  $("#find").value = "";
  draw();
});

/** Nothing of the last class stays. The card keeps its height, so that the page does not jump. */
export function showLoading() {
  const height = $("#nodes").offsetHeight;
  showNoMap("Loading…");
  $("#nodes").style.minHeight = `${height}px`;
}

export function showNoMap(message) {
  [drawn, reasons, groups] = ["", [], []];
  show($("#nodes-title"), "Nodes");
  for (const part of ["#found", "#verdict", "#legend", "#map", "#node", "#fields dl"]) show($(part));
  $("#nodes").style.minHeight = "";
  $("#tip").hidden = true;
  show($("#nodes .empty"), message);
  $("#chosen").hidden = true;
}

export function showMap(map) {
  const text = JSON.stringify(map);
  if (text === drawn) return;
  if (!map.zones.length) return showNoMap("The cluster has no nodes.");
  drawn = text;
  if (map.classId !== classId) [classId, onlyKey] = [map.classId, null];
  reasons = marked(map.reasons.map((each) =>
    ({ ...each, key: JSON.stringify([each.kind, each.predicate, each.reason]) })));
  if (!reasons.some((reason) => reason.key === onlyKey)) onlyKey = null;
  groups = grouped(map.zones);
  show($("#nodes-title"), "Nodes for ", html("bdi", {}, map.title), " ",
    html("code", { class: "muted", title: classId }, shortId(classId)));
  show($("#nodes .empty"));
  show($("#verdict"), explained(map));
  show($("#fields dl"), Object.entries({ id: classId, ...map.fields }).map(([name, value]) =>
    [html("dt", {}, name), html("dd", {}, html("code", {}, value))]));
  $("#chosen").hidden = false;
  $("#nodes").style.minHeight = "";
  sortAndDraw();
}

function grouped(zones) {
  const all = zones.map((zone) => {
    const title = zone.name ?? "No zone";
    const cordoned = new Set(zone.cordoned);
    const nodes = zone.nodes.map((name, index) =>
      ({ name, zone: title, cordoned: cordoned.has(name), reason: reasons[zone.reasons[index]] }));
    return { title, nodes, unnamed: zone.name === null };
  });
  all.sort((a, b) => b.nodes.length - a.nodes.length);
  const small = all.length > MAX_GROUPS ? all.splice(MAX_GROUPS - 1) : [];
  all.sort((a, b) => a.unnamed - b.unnamed || byName(a.title, b.title));
  if (small.length) {
    all.push({ title: counted(small.length, "smaller zone"), nodes: small.flatMap((zone) => zone.nodes) });
  }
  return all;
}

function sortAndDraw() {
  const rank = new Map(reasons.map((reason, index) => [reason, $("#order").value === "reason" ? index : 0]));
  for (const { nodes } of groups) {
    nodes.sort((a, b) => rank.get(a.reason) - rank.get(b.reason) || byName(a.name, b.name));
  }
  draw();
}

function draw() {
  if (!drawn) return;
  show($("#legend"), reasons.map(({ key, mark, nodes, predicate, reason }) =>
    html("li", {}, html("button", { "data-key": key, "aria-pressed": key === onlyKey, title: predicate },
      swatch(mark), html("strong", {}, count(nodes)), " ", html("span", {}, reason)))));
  show($("#found"), sought() && counted(matches().length, "match", "matches"));
  grid.update(groups, matcher());
  select(everyNode().find((node) => node.name === selectedName));
}

const sought = () => $("#find").value.trim().toLowerCase();
const everyNode = () => groups.flatMap((group) => group.nodes);
const matches = () => everyNode().filter(matcher());

/** The search and the legend are never both in use, so neither hides what the other finds. */
function matcher() {
  const text = sought();
  return ({ name, zone, reason }) =>
    (!onlyKey || reason.key === onlyKey) && [name, zone].some((each) => each.toLowerCase().includes(text));
}

function select(node) {
  selectedName = node?.name ?? null;
  grid.select(selectedName);
  const hint = html("span", { class: "muted" }, "Point at a node, click it, or focus the map and use the arrow keys.");
  show($("#node"), node ? described(node) : hint);
}

function described({ name, zone, cordoned, reason }) {
  return [
    html("span", {}, html("strong", {}, html("bdi", {}, name)), " ", html("bdi", { class: "muted" }, zone),
      cordoned && [" ", html("span", { class: "bad" }, "cordoned")]),
    " ",
    html("span", {}, swatch(reason.mark), " ", html("bdi", {}, reason.reason), " ",
      !reason.reason.includes(reason.predicate) && html("span", { class: "muted" }, reason.predicate)),
  ];
}

function showTip(node, { clientX, clientY }) {
  const tip = $("#tip");
  tip.hidden = !node;
  if (!node) return;
  show(tip, described(node));
  // Measured at the left edge, where nothing makes it wrap.
  tip.style.left = "0";
  const { clientWidth, clientHeight } = document.documentElement;
  const fitsBelow = clientY + 16 + tip.offsetHeight < clientHeight;
  tip.style.left = `${Math.max(0, Math.min(clientX + 12, clientWidth - tip.offsetWidth - 8))}px`;
  tip.style.top = `${fitsBelow ? clientY + 16 : clientY - tip.offsetHeight - 12}px`;
}
