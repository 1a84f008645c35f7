// The camera's view, and a close-up to focus by.
import { $, ask, number, whileWatched, write } from "./common.js?token={{token}}";

const FRESH_MS = 2000;

let wish = { view: "live", camera: 0, x: 0.5, y: 0.5 };
let cameras = 1;
let best = null;
let expiry;

export function setCameras(count) {
  cameras = count;
  $("camera").hidden = count < 2;
  if (wish.camera >= count) look({ camera: 0 });
}

export function clearPicture() {
  $("picture").hidden = true;
  showSharpness(null);
}

async function refresh() {
  const asked = wish;
  const response = await ask("picture", asked, { patienceMs: 2 * FRESH_MS });
  const bitmap = response.status === 200 ? await createImageBitmap(await response.blob()) : null;
  if (!bitmap) return clearPicture();
  if (asked === wish && document.body.dataset.level !== "lost") {
    const canvas = Object.assign($("picture"), { hidden: false, width: bitmap.width, height: bitmap.height });
    canvas.getContext("2d").drawImage(bitmap, 0, 0);
    const score = response.headers.get("Sharpness");
    showSharpness(score && Number(score));
    if (score === null) write({ sharpness: "– too dark or plain" });
    clearTimeout(expiry);
    expiry = setTimeout(clearPicture, FRESH_MS);
  }
  bitmap.close();
}

function showSharpness(sharpness) {
  if (sharpness !== null) best = Math.max(best, sharpness);
  write({ sharpness: number(sharpness, 2), best: number(best, 2) });
  $("meter").value = sharpness ?? 0;
  $("meter").hidden = sharpness === null;
}

function look(changes) {
  if ("camera" in changes) clearPicture();
  wish = { ...wish, ...changes };
  best = null;
  showSharpness(null);
  document.body.dataset.view = wish.view;
  write({ view: wish.view === "live" ? "Focus" : "Whole view", camera: `Camera ${wish.camera + 1}` });
}

$("view").onclick = () => look({ view: wish.view === "live" ? "focus" : "live" });
$("camera").onclick = () => look({ camera: (wish.camera + 1) % cameras });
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

whileWatched("drive", 0, refresh, clearPicture);
