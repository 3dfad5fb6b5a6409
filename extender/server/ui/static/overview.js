// The totals, the two charts and the batches.

import { Chart } from "./chart.js";
import { $, html, show } from "./dom.js";
import { count, counted, duration, percent } from "./format.js";

const hitRate = new Chart($("#hit-rate"));
const latency = new Chart($("#latency"));
const verbChoice = $("#verb");
let status = null;
let chosenVerb = null;

verbChoice.addEventListener("change", () => {
  chosenVerb = verbChoice.value;
  drawLatency();
});

// The address is the class's, so this link only moves the view.
$("#totals").addEventListener("click", (event) => {
  if (!event.target.closest("a")) return;
  event.preventDefault();
  $("#pending").scrollIntoView();
  $("#pending").focus({ preventScroll: true });
});

export function showOverview(newest) {
  status = newest;
  drawTotals(status.stats);
  drawBatches(status);
  hitRate.update({
    ...timeline(({ hits, misses }) => hits + misses > 0 && {
      values: [hits / (hits + misses)],
      note: `${counted(hits, "hit")}, ${counted(misses, "miss", "misses")}`,
    }),
    series: [""],
    top: 1,
    format: percent,
    empty: "The cache has not been asked about a pod lately.",
  });
  drawLatency();
}

function drawTotals({ nodes, bound_pods: boundPods, pending_pods: pendingPods, classes, hits, misses }) {
  const totals = {
    Nodes: count(nodes),
    "Bound pods": count(boundPods),
    "Pending pods": html("a", { href: "#pending", "aria-label": counted(pendingPods, "pending pod") },
      count(pendingPods)),
    "Cached classes": count(classes),
    "Hits since start": hits + misses ? percent(hits / (hits + misses)) : "none yet",
  };
  show($("#totals"), Object.entries(totals).map(([name, value]) =>
    html("div", {}, html("dt", {}, name), html("dd", {}, value))));
}

function drawBatches({ live, stats, skipped }) {
  const row = (pods, ...text) => html("li", {}, html("strong", {}, count(pods)), " ", html("span", {}, text));
  $("#batches").hidden = !live;
  show($("#batches ul"), [
    row(stats.batch_bound, "bound in a batch since the start"),
    skipped.map(({ pods, reason, label }) => row(pods, `not batched: ${reason} (`, html("code", {}, label), ")")),
  ]);
}

function drawLatency() {
  const called = new Set(status.samples.flatMap((sample) => Object.keys(sample.verbs)));
  const verb = [chosenVerb, "place", "filter", ...called].find((name) => called.has(name));
  show(verbChoice, [...called].sort().map((name) => html("option", {}, name)));
  verbChoice.value = verb;
  verbChoice.hidden = !verb;
  const data = timeline(({ verbs }) => verbs[verb] && {
    values: [verbs[verb].p50, verbs[verb].p99],
    note: counted(verbs[verb].calls, "call"),
  });
  latency.update({
    ...data,
    series: ["p50", "p99"],
    top: roundedUp(Math.max(0.001, ...data.points.map((point) => point.values[1]))),
    format: duration,
    empty: "The scheduler has not called lately.",
  });
}

function timeline(pointOf) {
  const { samples, time } = status;
  const all = samples.map(pointOf);
  const points = samples.flatMap((sample, index) =>
    all[index] ? { ...all[index], time: sample.time, follows: Boolean(all[index - 1]) } : []);
  return { points, start: samples[0]?.time ?? time, end: samples.at(-1)?.time ?? time };
}

function roundedUp(value) {
  const unit = 10 ** Math.floor(Math.log10(value));
  return [1, 2, 3, 5, 10].find((factor) => factor * unit >= value * 0.999) * unit;
}
