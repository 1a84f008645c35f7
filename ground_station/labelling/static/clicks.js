// Clicking points, under the overlay of the model that they teach.

import { $, button, element, shape } from "./dom.js";
import { address, ask, folder } from "./server.js";
import { distance } from "./viewer.js";

const chosen = {}; // each kind's class, which stays from photo to photo

export class Clicks {
  #asking = false;
  #stale = false;

  constructor(sheet) {
    this.sheet = sheet;
    this.classes = folder.classes[sheet.kind];
    chosen[sheet.kind] ??= this.classes[0].name;
  }

  start() {
    return this.saved();
  }

  // Clicks that come while the model is being fitted are all taken in by one more fit.
  async saved() {
    this.#stale = true;
    if (this.#asking) return;
    this.#asking = true;
    try {
      while (this.#stale && this.sheet.isOpen) {
        this.#stale = false;
        await this.#showOverlay();
      }
    } finally {
      this.#asking = false;
    }
  }

  async #showOverlay() {
    const png = await (await ask(address("overlay", this.sheet.query))).blob();
    if (!this.sheet.isOpen) return;
    URL.revokeObjectURL($("overlay").src);
    if (png.size) $("overlay").src = URL.createObjectURL(png);
    $("overlay").hidden = !png.size;
    this.sheet.refresh();
  }

  tap(point, reach) {
    const pixel = point.map(Math.floor);
    const [{ marks }, name] = [this.sheet, chosen[this.sheet.kind]];
    const here = marks.filter((mark) => distance(mark, pixel) === 0);
    // Classes meet at edges, so a tap beside a dot of another class is a new click.
    const isRival = (mark) => mark[2] !== name && this.classes.some((each) => each.name === mark[2]);
    const hit = marks.find((mark) => !isRival(mark) && (distance(middle(mark), point) < reach * 0.7 || here.includes(mark)));
    this.sheet.change(hit ? { remove: [hit] } : { add: [[...pixel, name]], remove: here });
  }

  shapes() {
    return this.sheet.marks.flatMap((mark) => {
      const [cx, cy] = this.sheet.viewer.toScreen(middle(mark));
      const fallback = this.sheet.kind === "grapes" ? this.classes[1].colour : "#777";
      const fill = this.classes.find(({ name }) => name === mark[2])?.colour ?? fallback;
      return [shape("circle", { cx, cy, r: 6, class: "shade" }), shape("circle", { cx, cy, r: 6, class: "dot", fill })];
    });
  }

  keys() {
    const choices = this.classes.map(({ name }, index) => [index + 1, () => this.#choose(name)]);
    return { ...Object.fromEntries(choices), o: () => this.#toggleOverlay() };
  }

  #choose(name) {
    chosen[this.sheet.kind] = name;
    this.sheet.refresh();
  }

  #toggleOverlay() {
    $("stage").classList.toggle("bare");
    this.sheet.refresh();
  }

  hint() {
    if (this.sheet.kind === "grapes") {
      if (!$("overlay").hidden) return "Pink is what Rowscout now takes for grapes. Tap wherever it is wrong.";
      return folder.tallies.grapes.counts.grape
        ? "Tap a few more grapes. Then choose Not grape, and tap leaves, wood and sky."
        : "Tap on a few grapes, in light and in shade.";
    }
    return $("overlay").hidden
      ? "Tap a few grapes. Then choose each other class, and tap a few of those."
      : "The colours show what Rowscout sees. Choose a class, and tap where it is wrong.";
  }

  controls() {
    const { counts } = folder.tallies[this.sheet.kind];
    const choices = this.classes.map(({ name, title, colour }, index) => {
      const swatch = element("i");
      swatch.style.background = colour;
      return button(
        { onclick: () => this.#choose(name), id: `class-${index + 1}` },
        name === chosen[this.sheet.kind],
        swatch,
        element("span", {}, title),
        counts[name] && element("small", {}, `${counts[name]} ×`),
        element("kbd", {}, `${index + 1}`),
      );
    });
    const title = `${$("stage").classList.contains("bare") ? "Show" : "Hide"} overlay`;
    const toggle = button({ onclick: () => this.#toggleOverlay(), id: "bare" }, null, element("span", {}, title), element("kbd", {}, "O"));
    return [element("div", { className: "classes" }, ...choices, toggle)];
  }
}

const middle = ([x, y]) => [Math.floor(x) + 0.5, Math.floor(y) + 0.5];
