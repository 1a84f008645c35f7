// The photo under zoom and pan. Tools work in the photo's own pixels, and only this file knows the screen's.

import { $, shape } from "./dom.js";

const MAX_SCALE = 24;
const TAP_SLACK_PX = { mouse: 5, touch: 10, pen: 10 };
const REACH_PX = { mouse: 9, touch: 18, pen: 12 };

export class Viewer {
  tool = null;
  #size = [1, 1];
  #scale = 1;
  #origin = [0, 0];
  #pointers = new Map();
  #press = null;
  #framed = null; // the box that is kept in view as the window changes, until the grower moves the photo

  constructor() {
    const stage = $("stage");
    stage.onpointerdown = (event) => this.#down(event);
    stage.onpointermove = (event) => this.#move(event);
    stage.onpointerup = stage.onpointercancel = (event) => this.#up(event);
    stage.oncontextmenu = (event) => event.preventDefault();
    stage.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    new ResizeObserver(() => (this.#framed ? this.frame(this.#framed) : this.pan(0, 0))).observe(stage);
  }

  get isPressed() {
    return this.#press !== null;
  }

  open(size) {
    this.#size = size;
    for (const picture of [$("photo"), $("overlay")]) [picture.width, picture.height] = size;
    this.fit();
  }

  fit() {
    this.frame([0, 0, ...this.#size]);
  }

  frame(box) {
    const [x0, y0, x1, y1] = box;
    const room = this.#room();
    this.#scale = this.#allowed(Math.min(room[0] / (x1 - x0), room[1] / (y1 - y0)));
    this.#origin = [room[0] - (x0 + x1) * this.#scale, room[1] - (y0 + y1) * this.#scale].map((each) => each / 2);
    this.pan(0, 0);
    this.#framed = box;
  }

  zoom(factor, about = this.#room().map((side) => side / 2)) {
    const fixed = this.#toPhoto(about);
    this.#scale = this.#allowed(this.#scale * factor);
    this.#origin = about.map((place, axis) => place - fixed[axis] * this.#scale);
    this.pan(0, 0);
  }

  pan(...shift) {
    this.#framed = null;
    this.#origin = this.#room().map((room, axis) => {
      const least = room / 2 - this.#size[axis] * this.#scale; // any pixel can come to the middle, and no further
      return Math.min(room / 2, Math.max(least, this.#origin[axis] + shift[axis]));
    });
    const transform = `translate(${this.#origin[0]}px, ${this.#origin[1]}px) scale(${this.#scale})`;
    $("photo").style.transform = $("overlay").style.transform = transform;
    $("stage").classList.toggle("close", this.#scale > 8);
    this.draw();
  }

  draw() {
    $("marks").replaceChildren(...(this.tool?.shapes() ?? []));
  }

  toScreen(point) {
    return this.#origin.map((start, axis) => start + point[axis] * this.#scale);
  }

  outline(box, className) {
    const [[x, y], [right, bottom]] = [box, box.slice(2)].map((corner) => this.toScreen(corner));
    const place = { x, y, width: right - x, height: bottom - y };
    return ["shade", className].map((each) => shape("rect", { ...place, class: each }));
  }

  #room() {
    const { width, height } = $("stage").getBoundingClientRect();
    return [width || 1, height || 1];
  }

  #allowed(scale) {
    const whole = Math.min(...this.#room().map((room, axis) => room / this.#size[axis]));
    return Math.max(whole, Math.min(MAX_SCALE, scale));
  }

  #place(event) {
    const { left, top } = $("stage").getBoundingClientRect();
    return [event.clientX - left, event.clientY - top];
  }

  #toPhoto(place) {
    return place.map((each, axis) => (each - this.#origin[axis]) / this.#scale);
  }

  #wheel(event) {
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode ? 30 : 1) * (event.ctrlKey ? 4 : 1); // a trackpad's pinch
    this.zoom(Math.exp(-Math.max(-300, Math.min(300, pixels)) / 400), this.#place(event));
  }

  #down(event) {
    $("stage").setPointerCapture(event.pointerId);
    const start = this.#place(event);
    this.#pointers.set(event.pointerId, start);
    this.#press?.drag?.cancel();
    const reach = (REACH_PX[event.pointerType] ?? REACH_PX.touch) / this.#scale;
    // A second finger, or another button, only moves the photo.
    this.#press = this.#pointers.size === 1 && event.button === 0 ? { start, reach, tool: this.tool } : null;
  }

  #move(event) {
    const [last, now] = [this.#pointers.get(event.pointerId), this.#place(event)];
    if (!last) return;
    const press = this.#press;
    if (press && !press.moved) {
      if (distance(now, press.start) < (TAP_SLACK_PX[event.pointerType] ?? TAP_SLACK_PX.touch)) return;
      press.moved = true;
      press.drag = press.tool?.grab?.(this.#toPhoto(press.start), press.reach);
    }
    this.#pointers.set(event.pointerId, now);
    const other = [...this.#pointers].find(([id]) => id !== event.pointerId)?.[1];
    if (press?.drag) {
      press.drag.move(this.#toPhoto(now));
    } else if (other) {
      this.zoom(distance(now, other) / Math.max(1, distance(last, other)), [0, 1].map((axis) => (last[axis] + other[axis]) / 2));
      this.pan((now[0] - last[0]) / 2, (now[1] - last[1]) / 2);
    } else {
      this.pan(now[0] - last[0], now[1] - last[1]);
    }
  }

  #up(event) {
    const press = this.#press;
    this.#pointers.delete(event.pointerId);
    this.#press = null;
    if (!press || press.tool !== this.tool) return;
    if (event.type === "pointercancel") return press.drag?.cancel();
    if (press.moved) return press.drag?.end();
    const point = this.#toPhoto(press.start);
    if (point.every((each, axis) => each >= 0 && each < this.#size[axis])) this.tool?.tap(point, press.reach);
  }
}

export const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);

export const holds = ([x0, y0, x1, y1], [x, y]) => x0 <= x && x <= x1 && y0 <= y && y <= y1;

export const area = ([x0, y0, x1, y1]) => Math.max(0, x1 - x0) * Math.max(0, y1 - y0);
