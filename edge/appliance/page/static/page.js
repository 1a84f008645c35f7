// What is on every tab: the banner, the figures, and starting, stopping and naming.
import { $, element, fill, get, joined, number, post, whileWatched, write } from "./common.js?token={{token}}";
import { setPlace } from "./map.js?token={{token}}";
import { clearPicture, setCameras } from "./picture.js?token={{token}}";
import "./setup.js?token={{token}}";
import "./surveys.js?token={{token}}";

const STATUS_MS = 300;
const LIVE_MS = 1700; // how long after it was asked for a status may be shown
const DOUBLE_TAP_MS = 1000;

let status = null;
let liveUntilMs = 0;
let lockedUntilMs = 0;
let typed = false;
let restarted = false;
let orders = 0;
let unconfirmed = null; // an order that has had no answer

function show(next, askedMs) {
  if (status && next.boot !== status.boot) [restarted, unconfirmed] = [status.started, null];
  if (status && next.started !== status.started) lockedUntilMs = Date.now() + DOUBLE_TAP_MS;
  if (unconfirmed?.isObeyed(next)) unconfirmed = null;
  if (typed && $("block").value.trim() === (next.block ?? "")) typed = false;
  status = next;
  liveUntilMs = askedMs + LIVE_MS;
  if (Date.now() > liveUntilMs) return;
  document.body.dataset.level = status.level;
  showProblems(status.problems);
  const { result, interrupted } = status;
  write({
    state: joined(status.state, result && !status.started ? result.block : status.block),
    speed: number(status.speed_mps === null ? null : 3.6 * status.speed_mps, 1),
    bunches: number(status.bunches),
    fix: status.fix ?? "No fix",
    board: [
      status.satellites !== null && `${status.satellites} sats`,
      status.hours_left !== null && `Disk ${status.hours_left > 99 ? "99+" : number(status.hours_left, +(status.hours_left < 10))} h`,
    ].filter(Boolean).join("\n"),
    remarks: joined(...(result?.notes ?? []), status.dropped_frames && `${number(status.dropped_frames)} frames dropped`),
    restarted: interrupted ? `Rowscout went off during ${interrupted}` : "Rowscout has restarted. The earlier survey is kept.",
  });
  $("restart").hidden = !interrupted && !restarted;
  $("resume").hidden = !interrupted;
  if (!typed && document.activeElement !== $("block")) $("block").value = status.block ?? "";
  setCameras(status.cameras);
  setPlace(status.place);
  showOrders();
}

function showProblems(problems) {
  fill($("problems"), problems, ([cause, advice]) => element("li", {}, element("b", {}, `${cause}.`), ` ${advice}`));
}

// The buttons work on a poor link too: the box drops an order that no longer fits.
function showOrders() {
  if (!status) return;
  const renames = Boolean(status.started && status.block);
  write({ toggle: status.started ? "Stop" : "Start" });
  $("toggle").classList.toggle("stops", status.started);
  for (const id of ["toggle", "name", "next", "resume"]) $(id).disabled = Boolean(unconfirmed?.waiting);
  $("toggle").disabled ||= Date.now() < lockedUntilMs;
  $("name").hidden = !typed;
  $("next").hidden = !(typed && renames);
  const late = unconfirmed && !unconfirmed.waiting;
  write({ name: renames ? "Rename" : "Name", unsure: late ? `The box has not confirmed ${unconfirmed.label}.` : "" });
}

function showLost(advice = "Rowscout is off, restarting or out of range.") {
  liveUntilMs = 0;
  document.body.dataset.level = "lost";
  write({ state: "No connection", speed: "–", bunches: "–", fix: "–", board: "", remarks: "" });
  showProblems([["not live", advice]]);
  clearPicture();
  setPlace(null);
  showOrders();
}

async function refresh() {
  const [before, askedMs] = [orders, Date.now()];
  const next = await get("status", {}, { patienceMs: 2 * LIVE_MS });
  if (orders === before) show(next, askedMs); // or an answer from before a tap would undo it on the screen
}

// The status, and not the answer, says whether an order was obeyed: the answer alone may have been lost.
async function order(label, changes) {
  const seen = [status.boot, status.stops];
  const isObeyed = (now) =>
    (changes.started ?? now.started) === now.started &&
    (changes.block?.trim() ?? now.block ?? "") === (now.block ?? "") &&
    (!changes.next || now.stops > seen[1]);
  const sent = (unconfirmed = { label, isObeyed, waiting: true });
  const askedMs = Date.now();
  showOrders();
  try {
    const next = await post("control", { ...changes, seen }, { patienceMs: 2 * LIVE_MS });
    orders += 1;
    if (unconfirmed === sent && isObeyed(next)) unconfirmed = null;
    show(next, askedMs);
  } catch {
    // It may yet have arrived.
  }
  sent.waiting = false;
  showOrders();
}

const naming = () => (typed ? { block: $("block").value } : {});
$("toggle").onclick = () => order($("toggle").textContent, { started: !status.started, ...naming() });
$("name").onclick = () => order("the name", naming());
$("next").onclick = () => order("the next block", { next: true, ...naming() });
$("resume").onclick = () => {
  restarted = typed = false;
  order("the name", { block: status.interrupted, started: true });
};
$("dismiss").onclick = () => {
  restarted = false;
  if (status.interrupted) order("that", { block: status.block ?? "" });
};
$("block").oninput = () => {
  typed = true;
  showOrders();
};
$("naming").onsubmit = (event) => {
  event.preventDefault();
  $("block").blur();
  if (typed && $("next").hidden) $("name").click(); // a named survey's driver must say which of the two is meant
};
for (const button of document.querySelectorAll("nav button")) {
  button.onclick = () => {
    document.body.dataset.tab = button.dataset.tab;
    for (const each of document.querySelectorAll("nav button")) {
      each.ariaCurrent = each === button ? "page" : null;
      $(each.dataset.tab).hidden = each !== button;
    }
    document.querySelector("main").scrollTop = 0;
  };
}

document.onvisibilitychange = () => showLost("Asking the box…");
setInterval(() => (liveUntilMs && Date.now() > liveUntilMs ? showLost() : showOrders()), 100);
whileWatched(null, STATUS_MS, refresh, (error) => {
  if (error.cause === "refused") showLost(error.message);
  else if (Date.now() > liveUntilMs) showLost();
});
