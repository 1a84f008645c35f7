// The server's teaching job. Every page follows it, whichever started it, and labelling goes on meanwhile.

import { $, button, element, pause } from "./dom.js";
import { loadModels, report } from "./models.js";
import { folder, get, post } from "./server.js";

const POLL_MS = { running: 400, other: 1500 };
const SEEN = `rowscout-seen ${folder.id}`; // the last job whose ending this browser has shown
const dialog = $("teaching");

let status = { state: "idle" };
let connected = true;
let shown = null; // the job and state that the dialog is built for
let requests = 0;
let listeners;

const isRunning = () => status.state === "running";
const hasNews = () => ["done", "failed"].includes(status.state) && localStorage[SEEN] !== `${status.began_s}`;
const percent = () => (status.share === null ? "" : ` ${Math.floor(100 * status.share)}%`);

// What a Teach button says, and does, in place of starting another job.
export function teachingLabel() {
  if (isRunning()) return connected ? `Teaching…${percent()}` : "Offline";
  return hasNews() ? "See the result" : null;
}

export async function followTeaching(given) {
  listeners = given;
  for (;;) {
    await update(get("teaching")).catch(() => ((connected = false), showJob()));
    await pause(isRunning() ? POLL_MS.running : POLL_MS.other);
  }
}

async function update(answer) {
  const mine = ++requests;
  const fresh = await answer;
  const ended = fresh.state === "done" && (status.state !== "done" || status.began_s !== fresh.began_s);
  if (ended) await loadModels();
  if (mine !== requests) return; // a poll that was overtaken by Teach or Stop
  [status, connected] = [fresh, true];
  showJob();
}

export async function teach(kind) {
  if (teachingLabel()) return openJob();
  const { missing, warning, unfinished } = await get("readiness", { kind });
  if (!missing && !warning) return start(kind);
  open(
    element("h2", {}, missing ? "Not ready to teach yet" : "Before you teach"),
    element("p", {}, missing ?? warning),
    unfinished && button({ id: "finish-first", className: "primary", onclick: () => (dialog.close(), listeners.openPhoto(kind, unfinished)) }, null, `Finish ${unfinished}`),
    warning && button({ id: "teach-anyway", onclick: () => start(kind) }, null, "Teach without them"),
    closer("Go back"),
  );
}

async function start(kind) {
  status = await post("teaching", { kind });
  requests++;
  openJob();
}

export function showModel(name) {
  open(...report(name, () => showModel(name)), closer("Close"));
}

function open(...children) {
  shown = null;
  dialog.replaceChildren(...children.filter(Boolean));
  dialog.querySelector("h2").tabIndex = -1; // or the dialog opens scrolled to its first button
  if (!dialog.open) dialog.showModal();
  dialog.querySelector("h2").focus();
}

const closer = (title) => button({ id: "close-teaching", onclick: () => dialog.close() }, null, title);

function openJob() {
  if (isRunning()) {
    open(
      element("h2", {}, "Rowscout is learning"),
      element("p", { id: "stage-text" }),
      element("progress", { id: "job-bar" }),
      element("p", { className: "quiet" }, `It takes ${status.kind === "boxes" ? "a few minutes" : "under a minute"}, and goes on if you close this page.`),
      element("div", { className: "row" }, button({ id: "stop", onclick: () => update(post("teaching/stop")) }, null, "Stop"), button({ id: "carry-on", onclick: () => dialog.close() }, null, "Hide")),
    );
    shown = status.began_s;
  } else if (status.state === "done") {
    showModel(status.model);
  } else {
    const why = { failed: status.error, stopped: "Teaching was stopped.", idle: "Rowscout was started again while it was learning." };
    open(element("h2", {}, "No model was made"), element("p", {}, `${why[status.state]}`), closer("Close"));
  }
  if (!isRunning()) localStorage[SEEN] = status.began_s;
  showJob();
}

function showJob() {
  const following = dialog.open && shown !== null;
  if (following && (!isRunning() || shown !== status.began_s)) return openJob();
  if (following) {
    $("stage-text").textContent = connected ? `${status.stage}${percent()}` : "No connection. Reconnecting…";
    if (status.share === null) $("job-bar").removeAttribute("value");
    else $("job-bar").value = status.share;
  }
  listeners.changed();
}
