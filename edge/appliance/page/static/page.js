const TOKEN = new URLSearchParams(location.search).get("token");
const PATIENCE_MS = 8000;
const STATUS_MS = 500;
const FROZEN_MS = 3000;

const $ = (id) => document.getElementById(id);
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const number = (value, digits = 0) => value.toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits });
const joined = (...parts) => parts.filter(Boolean).join(" · ");
const stacked = (...parts) => parts.filter(Boolean).join("\n");

let wish = { view: "live", camera: 0, x: 0.5, y: 0.5 };
let status = null;
let best = 0;
let typed = false;
let orders = 0;
let beatMs = 0;

async function ask(path, fields = {}, options = {}) {
  const query = new URLSearchParams({ ...fields, token: TOKEN });
  const response = await fetch(`${path}?${query}`, { signal: AbortSignal.timeout(PATIENCE_MS), ...options });
  if (!response.ok) throw new Error(await response.text(), { cause: "refused" });
  return response;
}

function show(next) {
  if (next.beats !== status?.beats) beatMs = performance.now();
  status = next;
  document.body.dataset.level = status.level;
  document.body.classList.toggle("frozen", performance.now() - beatMs > FROZEN_MS);
  const texts = {
    state: joined(status.state, status.block),
    problems: joined(...status.problems),
    advice: status.advice.join(" "),
    bunches: status.bunches === null ? $("bunches").textContent : number(status.bunches),
    dropped: status.dropped_frames ? `${number(status.dropped_frames)} frames dropped` : "",
    fix: status.fix ?? "No fix",
    motion: stacked(
      status.speed_mps !== null && `${number(3.6 * status.speed_mps, 1)} km/h`,
      status.satellites !== null && `${status.satellites} satellites`,
    ),
    hours: status.hours_left === null ? "–" : `${number(status.hours_left, status.hours_left < 10 ? 1 : 0)} h`,
    board: stacked(
      status.free_bytes !== null && `${number(status.free_bytes / 1e9, 1)} GB`,
      status.temperature_c !== null && `${number(status.temperature_c)} °C`,
    ),
    toggle: status.started ? "Stop" : "Start",
  };
  for (const [id, text] of Object.entries(texts)) {
    if ($(id).textContent !== text) $(id).textContent = text;
  }
  if (!typed) $("block").value = status.block ?? "";
  $("name").disabled = !typed;
  $("toggle").disabled = false;
  $("toggle").classList.toggle("stops", status.started);
  $("camera").hidden = status.cameras < 2;
}

function showLost(error) {
  document.body.dataset.level = "lost";
  $("state").textContent = "No connection";
  $("advice").textContent = error.cause === "refused" ? error.message : "Rowscout is off, restarting or out of range.";
  $("toggle").disabled = $("name").disabled = true;
}

async function refreshStatus() {
  const before = orders;
  const next = await (await ask("status")).json();
  if (orders === before) show(next); // or an answer from before a tap would undo it on the screen
  await pause(STATUS_MS);
}

async function refreshPicture() {
  const asked = wish;
  const response = await ask("picture", asked);
  const bitmap = response.status === 200 ? await createImageBitmap(await response.blob()) : null;
  if (asked === wish) {
    showPicture(bitmap);
    if (response.headers.has("Sharpness")) showSharpness(Number(response.headers.get("Sharpness")));
  }
  bitmap?.close();
}

function showPicture(bitmap) {
  const canvas = $("picture");
  canvas.hidden = !bitmap;
  if (!bitmap) return;
  canvas.width = bitmap.width;
  canvas.height = bitmap.height;
  canvas.getContext("2d").drawImage(bitmap, 0, 0);
}

function showSharpness(sharpness) {
  best = Math.max(best, sharpness);
  $("sharpness").textContent = number(sharpness, 2);
  $("best").textContent = number(best, 2);
  $("meter").value = sharpness;
}

function look(changes) {
  wish = { ...wish, ...changes };
  best = 0;
  document.body.dataset.view = wish.view;
  $("view").textContent = wish.view === "live" ? "Focus" : "Whole view";
  $("camera").textContent = `Camera ${wish.camera + 1}`;
}

async function order(changes) {
  const block = $("block").value;
  const body = JSON.stringify(typed ? { ...changes, block } : changes);
  try {
    const next = await (await ask("control", {}, { method: "POST", body })).json();
    orders += 1;
    typed &&= $("block").value !== block;
    $("refusal").textContent = "";
    show(next);
  } catch (error) {
    $("refusal").textContent = error.cause === "refused" ? error.message : "That did not get through. Try again.";
  }
}

// A phone in a pocket asks for nothing, so the vehicle encodes nothing.
async function whileWatched(refresh, onFailure) {
  for (;;) {
    if (document.hidden) {
      await pause(STATUS_MS);
      continue;
    }
    try {
      await refresh();
    } catch (error) {
      onFailure?.(error);
      await pause(STATUS_MS);
    }
  }
}

$("view").onclick = () => look({ view: wish.view === "live" ? "focus" : "live" });
$("camera").onclick = () => look({ camera: (wish.camera + 1) % status.cameras });
$("toggle").onclick = () => order({ started: !status.started });
$("block").oninput = () => {
  typed = true;
  $("name").disabled = false;
};
$("naming").onsubmit = (event) => {
  event.preventDefault();
  order({});
};
$("picture").onclick = ({ target, offsetX, offsetY }) => {
  if (wish.view === "focus") return look({ view: "live" });
  // The picture is centred in its box, with bars on two sides.
  const scale = Math.min(target.clientWidth / target.width, target.clientHeight / target.height);
  const share = (offset, box, natural) => Math.min(1, Math.max(0, 0.5 + (offset - box / 2) / (natural * scale))).toFixed(3);
  look({
    view: "focus",
    x: share(offsetX, target.clientWidth, target.width),
    y: share(offsetY, target.clientHeight, target.height),
  });
};

whileWatched(refreshStatus, showLost);
whileWatched(refreshPicture);
