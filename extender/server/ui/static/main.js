// Polls the server, and says what state it is in.

import { Failed, get, hasToken, setToken } from "./api.js";
import { $, html, show } from "./dom.js";
import { age, clock, counted } from "./format.js";
import { Listing } from "./listing.js";
import { showLoading, showMap, showNoMap } from "./nodes.js";
import { showOverview } from "./overview.js";
import { classRow, pendingRow } from "./rows.js";

const POLL_MS = 2000;
// A slow server is asked less often: it has pods to place.
const PAUSE_PER_BUSY_MS = 10;
const LONGEST_PAUSE_MS = 20_000;
const LABELS = {
  live: "Live",
  snapshot: "Snapshot",
  standby: "Standby",
  uncalled: "No calls",
  mismatch: "Audit mismatch",
  paused: "Paused",
  unsynced: "Not synced",
  gone: "No answer",
  error: "Error",
  locked: "Token needed",
};

let chosenId = idInAddress();
let [paused, busy, again, revealWhenLoaded] = [false, false, false, false];
let timer, answeredAt;

const classes = new Listing($("#classes"), {
  path: "classes",
  row: (each) => classRow(each, chosenId),
  empty: "No classes yet. One appears when a pod is pending or the scheduler asks about one.",
  onChange: refresh,
  onChoose(id) {
    choose(id);
    // On a narrow screen the map is below the list, out of sight.
    if ($("#nodes").offsetTop > $("#classes").offsetTop) reveal();
  },
});
const pending = new Listing($("#pending"), {
  path: "pending",
  row: pendingRow,
  empty: "No pod is pending.",
  onChange: refresh,
  onChoose(id) {
    choose(id);
    reveal();
    $("#nodes-title").focus({ preventScroll: true });
  },
});

addEventListener("hashchange", () => switchTo(idInAddress()));
document.addEventListener("visibilitychange", poll);
$("#pause").addEventListener("click", () => {
  paused = !paused;
  show($("#pause"), paused ? "Resume" : "Pause");
  if (!paused) refresh();
  else if ($("#banner").hidden && $("#login").hidden) setState("paused");
});
$("#login").addEventListener("submit", (event) => {
  event.preventDefault();
  const token = $("#token").value.trim();
  if (!/^[ -~]+$/.test(token)) return show($("#login-error"), "A token has only printable ASCII characters.");
  $("#token").value = "";
  setToken(token);
  refresh();
});
refresh();

/** As typed: the server says which class it means, if any. */
function idInAddress() {
  return ["", "#pending"].includes(location.hash) ? null : location.hash.slice(1, 65);
}

function choose(id) {
  if (id === chosenId) return;
  history.pushState(null, "", `#${id}`);
  switchTo(id);
}

function switchTo(id) {
  [chosenId, revealWhenLoaded] = [id, false];
  showLoading();
  classes.draw();
  refresh();
}

/** For a class that the user did not just choose, so it adds no step to Back. */
function settleOn(id) {
  chosenId = id;
  history.replaceState(null, "", `#${id}`);
  classes.draw();
}

function reveal() {
  $("#nodes").scrollIntoView();
  // The map's height is not known yet, and the page may be too short to scroll that far.
  revealWhenLoaded = $("#chosen").hidden;
}

function poll() {
  if (!paused && !document.hidden && document.body.dataset.state !== "locked") refresh();
}

/** One round at a time. What the user asks for meanwhile gets a round right after. */
async function refresh() {
  again = busy;
  if (busy) return;
  busy = true;
  clearTimeout(timer);
  const started = performance.now();
  try {
    await load();
  } catch (error) {
    report(error);
  }
  busy = false;
  if (again) return refresh();
  const pause = Math.min(LONGEST_PAUSE_MS, (performance.now() - started) * PAUSE_PER_BUSY_MS);
  timer = setTimeout(poll, Math.max(POLL_MS, pause));
}

async function load() {
  const status = await get("status");
  answeredAt = Date.now() / 1000;
  $("#main").hidden = false;
  $("#login").hidden = true;
  showOverview(status);
  await classes.refresh();
  if (!chosenId && classes.rows.length) settleOn(classes.rows[0].classId);
  await loadMap();
  await pending.refresh();
  const problems = problemsIn(status);
  const usual = paused ? "paused" : status.live ? "live" : "snapshot";
  setState(Object.keys(problems)[0] ?? usual, ...Object.values(problems));
}

async function loadMap() {
  const id = chosenId;
  if (!id) return showNoMap("A class's nodes are shown here.");
  try {
    const map = await get("nodes", { class: id });
    if (id !== chosenId) return;
    if (id !== map.classId) settleOn(map.classId);
    showMap(map);
  } catch (error) {
    if (error.status !== 404) throw error;
    if (id !== chosenId) return;
    showNoMap(error.message);
  }
  if (revealWhenLoaded) $("#nodes").scrollIntoView();
  revealWhenLoaded = false;
}

/** The message for each state that applies, the worst first. */
function problemsIn({ stats, standby, uncalled }) {
  const problems = {
    mismatch: stats.audit_mismatches &&
      `In ${counted(stats.audit_mismatches, "audit")} since the start, a cached answer differed from a fresh one. ` +
      "The server's log has the details.",
    uncalled: uncalled &&
      `The scheduler has not called for ${age(uncalled.seconds)}, although it should have tried ` +
      `${counted(uncalled.pods, "pending pod")}. Check that it runs, and run “eqclass doctor”.`,
    standby: standby && "This replica does not lead. The leader's page has the scheduler's calls and the batches.",
  };
  return Object.fromEntries(Object.entries(problems).filter(([, message]) => message));
}

function report(error) {
  if (!(error instanceof Failed)) reportError(error);
  if (error.status === 401) {
    $("#main").hidden = true;
    $("#login").hidden = false;
    show($("#totals"));
    show($("#login-error"), hasToken() && "The server refused that token.");
    $("#token").focus();
    setState("locked");
  } else if (error.status === 503) {
    setState("unsynced", "eqclass is not synced with the cluster, so it places no pod and has no current answers.");
  } else if (error.status === 0) {
    const since = answeredAt ? ` What you see is from ${clock(answeredAt)}.` : "";
    setState("gone", `The server does not answer.${since}${paused ? "" : " Trying again."}`);
  } else {
    setState("error", `The page could not be updated: ${error.message}`);
  }
}

function setState(state, ...messages) {
  document.body.dataset.state = state;
  show($("#state"), LABELS[state]);
  show($("#banner"), messages.map((message) => html("p", {}, message)));
  $("#banner").hidden = !messages.length;
}
