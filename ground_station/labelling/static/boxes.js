// Drawing boxes over the model's guesses. A guess becomes a label only when the grower keeps it.

import { $, button, counted, element, hold, shape } from "./dom.js";
import { get } from "./server.js";
import { area, distance, holds } from "./viewer.js";

const SAME_BUNCH_IOU = 0.45;
const INSIDE_SHARE = 0.8;
const MIN_SIDE_PX = 3;
const CORNERS = [[0, 1], [2, 1], [0, 3], [2, 3]]; // as places in x0, y0, x1, y1

export class Boxes {
  #guesses = [];
  #by = null; // the model that guessed, where the teacher did not
  #chosen = null;
  #dragged = null;
  #guessing = true;

  constructor(sheet) {
    this.sheet = sheet;
  }

  async start() {
    try {
      if (!this.sheet.locked) ({ boxes: this.#guesses, by: this.#by } = await get("guesses", this.sheet.query));
    } finally {
      this.#guessing = false;
      this.sheet.refresh();
    }
  }

  // Guesses that still await an answer. A finished photo has none: the grower has spoken.
  get #open() {
    return this.sheet.done ? [] : this.#unsettled.filter((guess) => !this.sheet.marks.some((box) => covers(box, guess)));
  }

  get #unsettled() {
    return this.#guesses.filter((guess) => !this.sheet.settled.some((each) => overlap(each, guess) > SAME_BUNCH_IOU));
  }

  // A guess that a box has once covered is settled, whatever becomes of the box.
  #change({ add = [], remove = [], done }) {
    const touched = [...add, ...remove];
    const settle = this.#unsettled.filter((guess) => touched.some((box) => covers(box, guess)));
    const beside = this.sheet.marks.filter((mark) => touched.some((box) => shared(box, mark)));
    this.sheet.change({ add, remove, settle, beside, done });
  }

  get #selected() {
    return this.sheet.marks.find((box) => `${box}` === `${this.#chosen}`) ?? null;
  }

  tap(point) {
    if (this.sheet.locked) return;
    const under = [...this.sheet.marks, ...this.#open].filter((box) => holds(box, point));
    this.#chosen = under.sort((a, b) => area(a) - area(b))[0];
    if (this.#chosen && !this.#selected) this.#change({ add: [this.#chosen] });
    else this.sheet.refresh();
  }

  grab(start, reach) {
    if (this.sheet.locked) return null;
    const selected = this.#selected;
    const away = ([x, y]) => distance([selected[x], selected[y]], start);
    const corner = selected && CORNERS.filter((each) => away(each) < reach * 1.3).sort((a, b) => away(a) - away(b))[0];
    // Bunches overlap, so any drag draws a new box but one from a handle, which only a tap brings up.
    const [old, moving] = corner ? [selected, corner] : [null, [2, 3]];
    const finish = (keep) => {
      const box = this.#dragged.box;
      this.#dragged = null;
      if (!keep || Math.min(box[2] - box[0], box[3] - box[1]) < MIN_SIDE_PX) return this.sheet.refresh();
      this.#chosen = old && box;
      this.#change({ add: [box], remove: old ? [old] : [] });
    };
    const move = (point) => {
      const [x0, y0, x1, y1] = (old ?? [...start, ...start]).map((edge, place) => {
        const moved = edge + (moving.includes(place) ? point[place % 2] - start[place % 2] : 0);
        return Math.round(Math.max(0, Math.min(this.sheet.size[place % 2], moved)));
      });
      this.#dragged = { old, box: [Math.min(x0, x1), Math.min(y0, y1), Math.max(x0, x1), Math.max(y0, y1)] };
      this.sheet.viewer.draw();
    };
    return { move, end: () => finish(true), cancel: () => finish(false) };
  }

  shapes() {
    const { viewer, marks } = this.sheet;
    const front = this.#dragged?.box ?? this.#selected;
    const handles = CORNERS.map(([x, y]) => front && viewer.toScreen([front[x], front[y]])).filter(Boolean);
    return [
      ...this.#open.flatMap((box) => viewer.outline(box, "guess")),
      ...marks.filter((box) => box !== front && box !== this.#dragged?.old).flatMap((box) => viewer.outline(box, "box")),
      ...(front ? viewer.outline(front, "box") : []),
      ...handles.map(([cx, cy]) => shape("circle", { cx, cy, r: 6, class: "handle" })),
    ];
  }

  keys() {
    const remove = () => this.#remove();
    return { a: () => this.#keepAll(), d: () => this.#finish(), delete: remove, backspace: remove };
  }

  #keepAll() {
    if (this.#open.length) this.#change({ add: this.#open });
  }

  #remove() {
    if (this.#selected) this.#change({ remove: [this.#selected] });
  }

  async #finish() {
    if (this.sheet.done || this.#guessing) return;
    hold();
    const left = this.#open;
    const answer = left.length ? await askAbout(left.length) : "drop";
    if (!answer) return;
    this.#change({ add: answer === "keep" ? left : [], done: true });
    await this.sheet.next();
  }

  #reopen() {
    hold();
    this.#change({ done: false });
  }

  hint() {
    if (this.sheet.locked) return "This photo was labelled with another tool. Its labels are used as they are.";
    if (this.sheet.done) return `Finished, with ${counted(this.sheet.marks.length, "bunch", "bunches")}. You can still correct it.`;
    if (this.#guessing) return "Rowscout is looking for bunches. You can draw boxes meanwhile.";
    if (this.#selected) return "Drag a corner to correct this box, or remove it.";
    if (this.#open.length) return `Tap each of ${this.#by ?? "the teacher"}'s dashed guesses that is a bunch. Drag to box one that it missed.`;
    return "Drag a box around each bunch in the near row, then press Done. Tap a box to correct it.";
  }

  controls() {
    const [guesses, boxes] = [this.#open.length, this.sheet.marks.length];
    const keep = { id: "keep-all", onclick: () => this.#keepAll(), disabled: !guesses };
    const remove = { id: "remove", onclick: () => this.#remove(), disabled: !this.#selected };
    const done = { id: "done", onclick: () => this.#finish(), disabled: this.#guessing, className: boxes ? "primary" : "" };
    const reopen = { id: "reopen", onclick: () => this.#reopen(), disabled: this.sheet.locked };
    return [
      element("div", { className: "row" }, button(keep, null, guesses ? `Keep ${counted(guesses, "guess", "guesses")}` : "Keep guesses"), button(remove, null, "Remove box")),
      this.sheet.done
        ? button(reopen, null, "Reopen this photo")
        : button(done, null, boxes ? `Done: ${counted(boxes, "bunch", "bunches")} in this photo` : "Done: no bunches in this photo"),
    ];
  }
}

function askAbout(count) {
  const dialog = $("leftover");
  $("leftover-title").textContent = `You have not kept ${counted(count, "guess", "guesses")}`;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue)));
}

const shared = (a, b) => area(a.map((edge, place) => (place < 2 ? Math.max : Math.min)(edge, b[place])));

const overlap = (a, b) => shared(a, b) / (area(a) + area(b) - shared(a, b));

const covers = (box, guess) => overlap(box, guess) > SAME_BUNCH_IOU || shared(box, guess) > INSIDE_SHARE * area(guess);
