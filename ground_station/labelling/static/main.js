// Which task and photo are open, undo, and the keys. The address holds the place, so a reload returns to it.

import { $, button, complain, counted, element, isHeld } from "./dom.js";
import { loadModels, onDetails } from "./models.js";
import { Outbox } from "./outbox.js";
import { choosePhoto } from "./picker.js";
import { describeScale } from "./ratings.js";
import { ServerError, address, folder, get, post } from "./server.js";
import { Sheet } from "./sheet.js";
import { TASKS, doneSoFar, picturesFor, soFar } from "./tasks.js";
import { followTeaching, showModel, teach, teachingLabel } from "./teaching.js";
import { Viewer } from "./viewer.js";

const PAN_PX = 80;
const MAX_SEEN = 500;

const viewer = new Viewer();
const outbox = new Outbox({
  onSaved: ({ kind, photo }, labels) => (sheet?.kind === kind && sheet.query.photo === photo ? sheet.saved(labels) : sheet?.refresh(), showTeach()),
  onResolved: route,
});
let place = null; // the kind and photo that are open or opening
let sheet = null;
let [undos, redos, seen] = [[], [], []];

function go(query) {
  history.pushState(null, "", `#${new URLSearchParams(query)}`);
  return route();
}

function route() {
  const { kind, photo } = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  if (kind !== place?.kind) [undos, redos, seen] = [[], [], []];
  const known = Object.hasOwn(TASKS, kind) && picturesFor(kind).includes(photo);
  return known ? show({ kind, photo }) : showHome();
}

function leave(query) {
  if (sheet) sheet.isOpen = false;
  [place, sheet, viewer.tool] = [query, null, null];
  [$("home").hidden, $("work").hidden] = [Boolean(query), !query];
}

async function showHome() {
  leave(null);
  await outbox.emptied();
  const [{ tallies, notices }] = await Promise.all([get("folder"), loadModels()]);
  Object.assign(folder.tallies, tallies);
  const cards = Object.entries(TASKS).map(([kind, { title, how }]) => {
    const { fault } = folder.tallies[kind];
    return button(
      { id: `task-${kind}`, disabled: Boolean(fault), onclick: () => begin(kind) },
      null,
      element("strong", {}, title),
      element("span", {}, fault ?? how),
      doneSoFar(kind) && element("small", { className: "good" }, `So far: ${soFar(kind)}`),
    );
  });
  $("tasks").replaceChildren(...cards);
  $("notices").replaceChildren(...notices.map((notice) => element("p", {}, notice)));
  $("quick").hidden = !folder.photos.length;
  const pictures = counted(folder.photos.length + folder.thumbnails.length, "picture");
  $("where").textContent = `${pictures}. Every label is saved at once, in ${folder.path}`;
}

async function begin(kind) {
  const { started, labelled } = folder.tallies[kind];
  const [disputed] = kind === "boxes" ? await get("disputed") : [];
  return go({ kind, photo: started[0] ?? disputed ?? labelled.at(-1) ?? middleOf(kind) });
}

// The Teach buttons also show the job, so that nothing moves under the finger when it begins or ends.
function showTeach() {
  const label = teachingLabel();
  const isReady = place && doneSoFar(place.kind) >= TASKS[place.kind].goal;
  for (const [id, text] of [["teach", label ?? "Teach"], ["teach-now", label ?? "Teach from my photos"]]) {
    if ($(id).textContent !== text) $(id).textContent = text;
  }
  $("teach").className = label || isReady ? "primary" : "";
}

// A recording often begins in the yard.
function middleOf(kind) {
  const names = kind === "compactness" && folder.thumbnails.length ? folder.thumbnails : folder.photos;
  return names[Math.floor((names.length - 1) / 2)];
}

async function show(query) {
  leave(query);
  seen = [...seen.slice(-MAX_SEEN), query.photo];
  $("title").textContent = TASKS[query.kind].title;
  $("caption").textContent = `Opening ${query.photo}…`;
  $("stage").classList.add("loading");
  $("overlay").hidden = true;
  for (const each of $("tools").querySelectorAll("button")) each.disabled = true; // they are the last photo's
  $("scale").hidden = query.kind !== "compactness";
  showTeach();
  $("undo").disabled = !undos.length;
  $("photo").src = address("picture", { photo: query.photo });
  await outbox.emptied();
  const [labels, picture] = await Promise.allSettled([get("labels", query), $("photo").decode()]);
  if (place !== query) return;
  if (labels.reason || picture.reason) {
    $("caption").textContent = labels.reason?.message ?? `${query.photo} did not load. Reload the page.`;
    $("hint").textContent = "Go on to the next photo.";
    return $("tools").replaceChildren();
  }
  sheet = new Sheet(query, labels.value, { viewer, record, next });
  viewer.tool = sheet.tool;
  sheet.refresh();
  viewer.open(sheet.size);
  $("stage").classList.remove("loading");
  await sheet.tool.start();
}

function record(change, inverse) {
  undos.push([inverse, change]);
  redos = [];
  $("undo").disabled = false;
  outbox.send(change);
}

async function replay(from, to) {
  if (!from.length) return;
  const [change, inverse] = from.pop();
  to.push([inverse, change]);
  $("undo").disabled = !undos.length;
  outbox.send(change);
  if (sheet?.query.photo === change.photo) sheet.apply(change);
  else await go({ kind: change.kind, photo: change.photo });
  sheet?.tool.undone?.(change);
}

async function suggestions() {
  const { kind } = place;
  await outbox.emptied();
  return post("suggestions", { kind, seen });
}

async function next() {
  const [from, lastChange] = [place, undos.at(-1)];
  const [photo] = await suggestions();
  // The answer can be long in coming, as when offline, and must not take away a photo that is being worked on.
  if (place !== from || undos.at(-1) !== lastChange || viewer.isPressed) return;
  if (photo) return go({ kind: from.kind, photo });
  // Once all have been seen, those that were passed over come round again.
  const { labelled } = folder.tallies[from.kind];
  const skipped = seen.find((name) => name !== from.photo && !labelled.includes(name));
  seen = seen.filter((name) => name !== skipped);
  if (skipped) return go({ kind: from.kind, photo: skipped });
  complain("There is no other photo without labels. Press Teach, or look at one again under Photos.");
}

function step(by) {
  const names = picturesFor(place.kind);
  return go({ kind: place.kind, photo: names.at((names.indexOf(place.photo) + by) % names.length) });
}

const actions = {
  back: () => go({}),
  choose: () => choosePhoto(place, suggestions(), (photo) => go({ kind: place.kind, photo })),
  help: () => $("keys").showModal(),
  "zoom-in": () => viewer.zoom(1.6),
  "zoom-out": () => viewer.zoom(1 / 1.6),
  fit: () => viewer.fit(),
  undo: () => replay(undos, redos),
  next,
  "teach-now": () => teach("boxes"),
  teach: async () => {
    const { kind } = place;
    await outbox.emptied();
    await teach(kind);
  },
};
const keys = {
  "+": actions["zoom-in"],
  "=": actions["zoom-in"],
  "-": actions["zoom-out"],
  0: actions.fit,
  "?": actions.help,
  n: next,
  p: actions.choose,
  t: actions.teach,
  ",": () => step(-1),
  ".": () => step(1),
  arrowleft: () => viewer.pan(PAN_PX, 0),
  arrowright: () => viewer.pan(-PAN_PX, 0),
  arrowup: () => viewer.pan(0, PAN_PX),
  arrowdown: () => viewer.pan(0, -PAN_PX),
};

for (const [id, action] of Object.entries(actions)) $(id).onclick = action;
addEventListener("keydown", (event) => {
  if (!place || event.altKey || document.querySelector("dialog[open]")) return;
  const [key, redo] = [event.key.toLowerCase(), () => replay(redos, undos)];
  const withControl = { z: event.shiftKey ? redo : actions.undo, y: redo };
  const action = (event.ctrlKey || event.metaKey ? withControl : { ...keys, ...(isHeld() ? {} : sheet?.tool.keys()) })[key];
  if (!action) return;
  event.preventDefault();
  if (!event.repeat || /^(arrow|[-+=z])/.test(key)) action(); // a held key must not rate bunch after bunch
});
addEventListener("unhandledrejection", (event) => {
  complain(event.reason.message);
  if (event.reason instanceof ServerError) event.preventDefault();
});
addEventListener("popstate", route);

history.replaceState(null, "", location.pathname + location.hash); // the token is in a cookie by now
route();
onDetails(showModel);
followTeaching({ changed: showTeach, openPhoto: (kind, photo) => go({ kind, photo }) });
$("scale").append(...describeScale());
