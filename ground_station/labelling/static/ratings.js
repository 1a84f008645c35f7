// Rating bunches on the OIV 204 scale. Rowscout's own rating is not shown, as it would sway the grower's.

import { button, element, hold, shape } from "./dom.js";
import { get } from "./server.js";
import { area, holds } from "./viewer.js";

const CLASSES = {
  1: ["Very loose", "Berries stand well apart, and many stalks show"],
  3: ["Loose", "Berries barely touch, and some stalks show"],
  5: ["Medium", "Berries touch and hide the stalks, but could be moved"],
  7: ["Dense", "Berries are packed too tightly to move"],
  9: ["Very dense", "Berries squeeze each other out of shape"],
};
const RATINGS = [1, 2, 3, 4, 5, 6, 7, 8, 9];
const MARGIN = 0.1; // of the bunch's size, shown around it

export const describeScale = () => Object.entries(CLASSES).map(([rating, [name, signs]]) => element("tr", {}, element("th", {}, `${rating} ${name}`), element("td", {}, signs)));

export class Ratings {
  #bunches = null;
  #chosen = null;

  constructor(sheet) {
    this.sheet = sheet;
  }

  async start() {
    this.#bunches = await get("bunches", this.sheet.query);
    this.#choose(this.#bunches.find((bunch) => !this.#markOf(bunch)));
  }

  #markOf(bunch) {
    return this.sheet.marks.find(([number]) => number === bunch?.number);
  }

  #choose(bunch) {
    this.#chosen = bunch;
    if (bunch && this.sheet.isOpen) {
      const margin = MARGIN * Math.sqrt(area(bunch.box));
      this.sheet.viewer.frame(bunch.box.map((edge, place) => edge + (place < 2 ? -margin : margin)));
    }
    this.sheet.refresh();
  }

  undone(change) {
    const [number] = [...change.add, ...change.remove][0];
    this.#choose(this.#bunches?.find((bunch) => bunch.number === number));
  }

  #rate(rating) {
    if (!this.#chosen) return;
    const old = this.#markOf(this.#chosen);
    this.sheet.change({ add: [[this.#chosen.number, rating]], remove: old ? [old] : [] });
    return this.#moveOn();
  }

  #moveOn() {
    if (!this.#chosen) return;
    hold();
    const later = this.#bunches.slice(this.#bunches.indexOf(this.#chosen) + 1);
    this.#choose(later.find((bunch) => !this.#markOf(bunch)));
    return this.#chosen ? null : this.sheet.next();
  }

  tap(point) {
    const bunch = this.#bunches?.find(({ box }) => holds(box, point));
    if (bunch) this.#choose(bunch);
  }

  shapes() {
    const { viewer } = this.sheet;
    return (this.#bunches ?? []).flatMap((bunch) => {
      const [[x, y], rating] = [viewer.toScreen(bunch.box), this.#markOf(bunch)?.[1]];
      const look = bunch === this.#chosen ? "chosen" : rating ? "box" : "guess";
      return [...viewer.outline(bunch.box, look), shape("text", { x: x + 6, y: y + 19 }, rating ?? "")];
    });
  }

  keys() {
    return { ...Object.fromEntries(RATINGS.map((rating) => [rating, () => this.#rate(rating)])), s: () => this.#moveOn() };
  }

  hint() {
    if (!this.#bunches) return "Looking for bunches…";
    if (!this.#bunches.length) return "No bunch here is whole, sharp and near enough to rate. Try the next photo.";
    return this.#chosen
      ? "How tight is the bunch in the white frame? Press ? for the scale."
      : "To change a rating, tap its bunch. Or go on to the next photo.";
  }

  controls() {
    const [disabled, given] = [!this.#chosen, this.#markOf(this.#chosen)?.[1]];
    const choices = RATINGS.map((rating) => {
      const [name, signs] = CLASSES[rating] ?? [];
      return button(
        { id: `rate-${rating}`, onclick: () => this.#rate(rating), disabled, className: name ? "" : "between" },
        rating === given,
        element("b", {}, `${rating}`),
        name && element("span", {}, element("strong", {}, name), element("span", { className: "signs" }, `. ${signs}`)),
      );
    });
    const skip = button({ id: "skip", className: "between", onclick: () => this.#moveOn(), disabled }, null, "Skip");
    return [element("div", { className: "scale" }, ...choices, skip)];
  }
}
