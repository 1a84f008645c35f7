// One open photo with its labels. A change shows at once, and is saved behind it.

import { $, complain } from "./dom.js";
import { TASKS, doneSoFar, goalText, picturesFor } from "./tasks.js";

export class Sheet {
  isOpen = true;

  // `labels` is the server's: size, marks, done, locked and settled.
  constructor(query, labels, { viewer, record, next }) {
    Object.assign(this, labels, { query, kind: query.kind, viewer, record, next });
    this.tool = new TASKS[this.kind].Tool(this);
  }

  change({ add = [], remove = [], settle = [], done, beside }) {
    const change = { ...this.query, add, remove, settle, unsettle: [], done, beside };
    this.record(change, { ...change, add: remove, remove: add, settle: [], unsettle: settle, done: this.done });
    this.apply(change);
  }

  apply({ add, remove, settle, unsettle, done }) {
    this.marks = changed(this.marks, add, remove);
    this.settled = changed(this.settled, settle, unsettle);
    this.done = done ?? (this.done && this.marks.length > 0);
    this.refresh();
  }

  // The server's labels stand. They differ only where another page has this photo open.
  saved(labels) {
    const text = ({ marks }) => marks.map(String).sort().join(" ");
    if (text(labels) !== text(this)) {
      this.marks = labels.marks;
      complain(`${this.query.photo} was also changed on another page. It now has the labels of both.`);
    }
    Object.assign(this, { done: labels.done, settled: labels.settled });
    this.refresh();
    this.tool.saved?.();
  }

  refresh() {
    if (!this.isOpen) return;
    const { goal } = TASKS[this.kind];
    const [count, names] = [doneSoFar(this.kind), picturesFor(this.kind)];
    const place = (names.indexOf(this.query.photo) + 1).toLocaleString("en");
    $("caption").textContent = `${this.query.photo} · ${place} of ${names.length.toLocaleString("en")}`;
    $("hint").textContent = this.tool.hint();
    updateControls(this.tool.controls());
    $("goal-text").textContent = goalText(this.kind);
    Object.assign($("goal-bar"), { max: goal, value: count });
    this.viewer.draw();
  }
}

function changed(marks, add, remove) {
  const gone = new Set([...remove, ...add].map(String));
  return [...marks.filter((mark) => !gone.has(String(mark))), ...add];
}

// A button that is replaced between press and release loses its click, so the old ones are given the new looks.
function updateControls(controls) {
  const buttons = (roots) => roots.flatMap((root) => (root.matches("button") ? [root] : [...root.querySelectorAll("button")]));
  const [old, fresh] = [buttons([...$("tools").children]), buttons(controls)];
  if (String(old.map(({ id }) => id)) !== String(fresh.map(({ id }) => id))) return $("tools").replaceChildren(...controls);
  old.forEach((each, index) => {
    const { onclick, disabled, className, ariaPressed, childNodes } = fresh[index];
    Object.assign(each, { onclick, disabled, className, ariaPressed }).replaceChildren(...childNodes);
  });
}
