// Polls the server, and says what state it is in.

import { Failed, get, hasToken, setToken } from "./api.js";
import { $, show } from "./dom.js";
import { clock, shortId } from "./format.js";
import { Listing } from "./listing.js";
import { showMap, showNoMap } from "./nodes.js";
import { showOverview } from "./overview.js";
import { classRow, pendingRow } from "./rows.js";

const POLL_MS = 2000;
// A slow server is asked less often: it has pods to place.
const PAUSE_PER_BUSY_MS = 10;
const LONGEST_PAUSE_MS = 20_000;
const LABELS = {
  live: "Live",
  snapshot: "Snapshot",
  paused: "Paused",
  unsynced: "Not synced",
  gone: "No answer",
  error: "Error",
  locked: "Token needed",
};

let chosenId = idInAddress();
let [paused, busy, again] = [false, false, false];
let timer, answeredAt;

const classes = new Listing($("#classes"), {
  path: "classes",
  row: (each) => classRow(each, chosenId),
  empty: "No classes yet. One appears when a pod is pending or the scheduler asks about one.",
  onChange: refresh,
  onChoose: choose,
});
const pending = new Listing($("#pending"), {
  path: "pending",
  row: pendingRow,
  empty: "No pod is pending.",
  onChange: refresh,
  onChoose(id) {
    choose(id);
    $("#nodes").scrollIntoView({ block: "nearest" });
    $("#map").focus({ preventScroll: true });
  },
});

addEventListener("hashchange", () => choose(idInAddress()));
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

function idInAddress() {
  return /^#([0-9a-f]{32})$/.exec(location.hash)?.[1] ?? null;
}

function choose(id) {
  chosenId = id;
  if (id) history.replaceState(null, "", `#${id}`);
  classes.draw();
  refresh();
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
  await loadMap();
  await pending.refresh();
  setState(paused ? "paused" : status.live ? "live" : "snapshot");
}

async function loadMap() {
  if (!chosenId) {
    chosenId = classes.rows[0]?.classId ?? null;
    classes.draw();
  }
  const id = chosenId;
  if (!id) return showNoMap("A class's nodes are shown here.");
  try {
    const map = await get("nodes", { class: id });
    if (id === chosenId) showMap(map);
  } catch (error) {
    if (error.status !== 404) throw error;
    showNoMap(`Class ${shortId(id)} is not cached and has no pending pod. Choose another.`);
  }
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

function setState(state, message) {
  document.body.dataset.state = state;
  show($("#state"), LABELS[state]);
  show($("#banner"), message);
  $("#banner").hidden = !message;
}
