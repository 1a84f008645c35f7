// The mount, the light and the model, with the preflight's findings beside them.
import { $, ask, element, explained, fill, get, post, whileWatched, write } from "./common.js?token={{token}}";

const PIECE_BYTES = 65_536;
const TRIAL_MS = 130_000;

const fields = $("choices").elements;
const edited = new Set();
let suggested = {};
let saves = 0;

async function refresh() {
  const before = saves;
  const hfov = edited.has("hfov") && fields.hfov.checkValidity() && fields.hfov.value;
  const setup = await get("setup", hfov ? { hfov } : {});
  if (saves !== before) return;
  for (const [name, value] of Object.entries(setup.values)) {
    if (fields[name] && !edited.has(name)) fields[name].value = value ?? "";
  }
  for (const list of document.querySelectorAll(".findings")) {
    const checks = list.dataset.checks.split(" ");
    fill(list, setup.findings.filter(({ check }) => checks.includes(check.split(" ")[0])), finding);
  }
  const { side, distance } = (suggested = setup.suggested);
  const lacking = fields.hfov.value ? "Drive on past fruit, at 2 km/h or more," : "Set the lens";
  const far = distance ? `, ${distance} m from the fruit` : `. ${lacking} to get the distance`;
  write({
    model: setup.values.model,
    suggestion: side
      ? `By the picture's movement, the camera looks ${side}${far}.`
      : "Start, and drive a few metres along a row: the picture then suggests side and distance.",
  });
  $("accept").hidden = !side || (!distance && side === fields.side.value);
  $("revert").hidden = !setup.uploaded;
}

function finding({ check, verdict, found, fix }) {
  const item = element("li", {}, element("b", {}, `${check.replace("gps", "GPS")}: ${verdict}. `), `${found} ${fix ?? ""}`);
  item.dataset.verdict = verdict;
  return item;
}

function edit(name) {
  edited.add(name);
  $("save").disabled = false;
  write({ saved: "Not saved yet. Saving closes an open survey, and begins another." });
  if (name === "hfov") refresh().catch(() => {});
}

async function change(id, done, action) {
  try {
    await action();
    saves += 1;
    write({ [id]: done });
    await refresh();
  } catch (error) {
    write({ [id]: explained(error) });
  }
}

async function upload(file) {
  let offset = 0;
  do {
    const last = offset + PIECE_BYTES >= file.size;
    write({ uploaded: last ? "Trying the model…" : `Sending, ${Math.round((100 * offset) / file.size)}%` });
    const body = file.slice(offset, offset + PIECE_BYTES);
    await ask("model", { name: file.name, size: file.size, offset }, { method: "POST", body, patienceMs: TRIAL_MS });
    offset += PIECE_BYTES;
  } while (offset < file.size);
}

$("choices").oninput = ({ target }) => edit(target.name);
$("accept").onclick = () => {
  for (const [name, value] of Object.entries(suggested).filter(([, value]) => value)) {
    fields[name].value = value;
    edit(name);
  }
};
$("choices").onsubmit = (event) => {
  event.preventDefault();
  const given = [...edited].map((name) => fields[name]).filter(({ value }) => value);
  const changes = Object.fromEntries(given.map(({ name, type, value }) => [name, type === "number" ? Number(value) : value]));
  change("saved", "Saved.", async () => {
    await post("setup", changes);
    edited.clear();
    $("save").disabled = true;
  });
};
$("bundle").onchange = async ({ target }) => {
  if (!target.files.length) return;
  target.disabled = true;
  await change("uploaded", "The model is now in use.", () => upload(target.files[0]));
  Object.assign(target, { disabled: false, value: "" });
};
$("revert").onclick = () => change("uploaded", "", () => ask("model", {}, { method: "DELETE" }));
whileWatched("setup", 2000, refresh);
