// Drawing one map. No frame draws more than MAX_SHAPES of a kind: a crowd is averaged into cells.

const MAX_SHAPES = 6000;
const BUNCHES_FROM_PX_PER_M = 18;
const INK = "#22261f";
const GROUND = "#f1f0e8";
const HOT = "#d3103c";
const GAP = "#e8590c";
const SITE = "#1c56c4";

// Filters in place, which is several times faster than a typed array's own filter.
function kept(indices, wanted) {
  let count = 0;
  for (let each = 0; each < indices.length; each++) if (wanted(indices[each])) indices[count++] = indices[each];
  return indices.subarray(0, count);
}

class Painter {
  constructor(canvas, dataOf) {
    Object.assign(this, { canvas, dataOf, port: new Viewport(), pen: canvas.getContext("2d") });
  }

  resize(width, height, density) {
    Object.assign(this.port, { width, height });
    Object.assign(this.canvas, { width: Math.round(width * density), height: Math.round(height * density) });
    this.density = density;
  }

  showsBunches(name, layers) {
    return name === "bunches" || (layers.has("bunches") && this.port.scale >= BUNCHES_FROM_PX_PER_M);
  }

  paint(name, layers, chosen) {
    this.data = this.dataOf(name);
    const { pen, port, data } = this;
    const { marks } = data;
    pen.setTransform(this.density, 0, 0, this.density, 0, 0);
    pen.lineJoin = "round";
    pen.fillStyle = GROUND;
    pen.fillRect(0, 0, port.width, port.height);
    this.taken = [];
    this.fill(marks.blocks, data.views[name].scale || name === "zones" ? data.notSurveyedColour : "#fff");
    this.measure(name, layers.has("smooth"));
    this.stroke(marks.blocks, "#22261f88", 1);
    if (this.outlined) {
      this.stroke([this.outlined], "#fff", 5);
      this.stroke([this.outlined], INK, 2);
    }
    if (layers.has("track")) this.track();
    if (layers.has("gaps")) this.gaps();
    if (this.showsBunches(name, layers)) this.bunches();
    if (layers.has("hot_spots")) {
      this.stroke(marks.hot_spots, "#fff", 4.5);
      this.stroke(marks.hot_spots, HOT, 2);
      const large = marks.hot_spots.filter(({ bounds }) => (bounds[2] - bounds[0]) * port.scale > 14);
      for (const spot of large) this.label(spot.label, port.left(spot.at[0]), port.top(spot.at[1]), HOT, 13);
    }
    if (layers.has("sites")) this.pins(marks.sites, 4.5, false);
    if (layers.has("lots") || name === "lots") this.pins(marks.lots, 9, true);
    if (marks.blocks.length > 1) this.blockNames();
    if (layers.has("names")) this.rowNames();
    if (chosen) {
      this.disc(port.left(chosen[0]), port.top(chosen[1]), 13, null, "#fff", 5);
      this.disc(port.left(chosen[0]), port.top(chosen[1]), 13, null, INK, 2);
    }
    this.scaleBar();
  }

  measure(name, smooth) {
    const { data, port } = this;
    const view = data.views[name];
    const smoothed = (block) => smooth && view.surfaces?.[block];
    if (view.scale) view.palette ??= new Palette(view.scale, data.unknownColour);
    if (name === "zones") for (const zone of data.marks.zones) this.fill([zone], zone.colour);
    data.grids.forEach((_, block) => smoothed(block) && this.surface(view, block));
    const spacingPx = data.rowSpacing * port.scale;
    if (spacingPx >= 3) this.stroke(data.marks.rows, "#22261f30", Math.min(1, spacingPx / 10));
    if (view.stretches && !data.grids.every((grid, block) => !grid || smoothed(block))) {
      const [values, rows] = [view.stretches.all, data.stretches.row.all];
      const plain = data.marks.rows.map((row) => !smoothed(row.block));
      const seen = kept(this.inView(data.stretches, 10), (at) => plain[rows[at]] && !Number.isNaN(values[at]));
      const cellPx = 1.5 * Math.max(spacingPx, 1);
      if (seen.length > 2 * MAX_SHAPES) return this.averaged(data.stretches, seen, values, view.palette, cellPx);
      this.byShade(seen, values, view.palette).forEach((same, shade) =>
        this.segments(data.stretches, same, view.palette.css[shade], Math.max(1.5, 0.88 * spacingPx)),
      );
    }
  }

  surface(view, block) {
    const { pen, port, data } = this;
    const { columns, rows, matrix } = data.grids[block];
    const cells = view.surfaces[block];
    if (!port.shows(data.marks.blocks[block].bounds)) return;
    cells.picture ??= view.palette.picture(columns, rows, (cell) => {
      const value = cells.get(cell);
      const shown = Number.isNaN(value) ? this.fringe(cells, cell, block) : value;
      return Number.isNaN(shown) ? -1 : view.palette.shade(shown);
    });
    pen.save();
    this.trace([data.marks.blocks[block]]);
    pen.clip("evenodd");
    pen.transform(port.scale, 0, 0, -port.scale, port.left(0), port.top(0));
    pen.transform(...matrix);
    pen.drawImage(cells.picture, 0, 0);
    pen.restore();
  }

  // A blank cell that the outline only grazes takes a neighbour's value, or the edge would look chewed.
  fringe(cells, cell, block) {
    const { columns, rows, matrix } = this.data.grids[block];
    const [column, row] = [cell % columns, Math.floor(cell / columns)];
    let value = NaN;
    for (let down = Math.max(row - 1, 0); down <= Math.min(row + 1, rows - 1); down++) {
      for (let across = Math.max(column - 1, 0); across <= Math.min(column + 1, columns - 1); across++) {
        if (Number.isNaN(value)) value = cells.get(down * columns + across);
      }
    }
    if (Number.isNaN(value)) return NaN;
    const [x, y] = [0, 1].map((axis) => matrix[axis] * (column + 0.5) + matrix[axis + 2] * (row + 0.5) + matrix[axis + 4]);
    return encloses(this.data.marks.blocks[block].paths, x, y) ? NaN : value;
  }

  bunches() {
    const { port, data } = this;
    const palette = (data.bunchPalette ??= new Palette(data.bunchScale, data.unknownColour));
    const [xs, ys, ratings] = [data.bunches.x.all, data.bunches.y.all, data.bunches.compactness.all];
    const seen = this.inView(data.bunches, 0.1);
    if (seen.length > MAX_SHAPES) return this.averaged(data.bunches, seen, ratings, palette, 2);
    const radius = Math.max(1.6, Math.min(9, 0.04 * port.scale + 2, 0.2 * port.scale));
    const outlined = radius > 2.5;
    const somePictured = data.pictured.length < xs.length;
    for (const at of seen) {
      const colour = palette.css[palette.shade(ratings[at])];
      const edge = outlined && (somePictured && at in data.pictures ? INK : "#ffffffcc");
      this.disc(port.left(xs[at]), port.top(ys[at]), radius, colour, edge, 1);
    }
  }

  track() {
    const { track, unknownColour } = this.data;
    const palette = new Palette({ low: 0, high: 1, colours: ["#5b7fb5", "#111111"] }, unknownColour);
    this.averaged(track, this.inView(track, 0), track.blind.all, palette, this.port.scale > 8 ? 3 : 2);
  }

  gaps() {
    const { gaps, rowSpacing } = this.data;
    const spacingPx = rowSpacing * this.port.scale;
    const seen = this.inView(gaps, 200);
    const width = Math.max(1, Math.min(6, 0.3 * spacingPx));
    if (width > 2) this.segments(gaps, seen, "#fff", width + 2);
    this.segments(gaps, seen, GAP, width);
  }

  inView(table, marginM) {
    const [west, south, east, north] = this.port.bounds(10 + marginM * this.port.scale);
    const [xs, ys] = [table.x.all, table.y.all];
    const found = (table.x.scratch ??= new Uint32Array(xs.length));
    let count = 0;
    for (let at = 0; at < xs.length; at++) {
      if (xs[at] >= west && xs[at] <= east && ys[at] >= south && ys[at] <= north) found[count++] = at;
    }
    return found.subarray(0, count);
  }

  averaged(table, seen, values, palette, cellPx) {
    const { pen, port } = this;
    const [columns, rows] = [Math.ceil(port.width / cellPx), Math.ceil(port.height / cellPx)];
    const [sums, known, all] = [0, 1, 2].map(() => new Float32Array(columns * rows));
    const [xs, ys, cellsPerM] = [table.x.all, table.y.all, port.scale / cellPx];
    const [west, north] = port.ground(0, 0);
    for (let each = 0; each < seen.length; each++) {
      const at = seen[each];
      const column = Math.floor((xs[at] - west) * cellsPerM);
      const row = Math.floor((north - ys[at]) * cellsPerM);
      if (column < 0 || column >= columns || row < 0 || row >= rows) continue;
      const cell = row * columns + column;
      all[cell]++;
      if (Number.isNaN(values[at])) continue;
      known[cell]++;
      sums[cell] += values[at];
    }
    const picture = palette.picture(columns, rows, (cell) => (all[cell] ? palette.shade(sums[cell] / known[cell]) : -1));
    pen.imageSmoothingEnabled = false;
    pen.drawImage(picture, 0, 0, columns * cellPx, rows * cellPx);
    pen.imageSmoothingEnabled = true;
  }

  byShade(seen, values, palette) {
    const groups = [];
    for (const at of seen) (groups[palette.shade(values[at])] ??= []).push(at);
    return groups;
  }

  segments(table, indices, colour, width) {
    const { pen, port } = this;
    const [xs, ys, dxs, dys] = [table.x.all, table.y.all, table.dx.all, table.dy.all];
    Object.assign(pen, { strokeStyle: colour, lineWidth: width });
    for (const at of indices) {
      pen.beginPath(); // one path of thousands of lines is far slower to draw
      pen.moveTo(port.left(xs[at] - dxs[at]), port.top(ys[at] - dys[at]));
      pen.lineTo(port.left(xs[at] + dxs[at]), port.top(ys[at] + dys[at]));
      pen.stroke();
    }
  }

  trace(marks) {
    const { pen, port } = this;
    pen.beginPath();
    for (const path of marks.flatMap((mark) => (port.shows(mark.bounds) ? mark.paths : []))) {
      pen.moveTo(port.left(path[0]), port.top(path[1]));
      for (let at = 2; at < path.length; at += 2) pen.lineTo(port.left(path[at]), port.top(path[at + 1]));
    }
  }

  fill(marks, colour) {
    this.trace(marks);
    this.pen.fillStyle = colour;
    this.pen.fill("evenodd");
  }

  stroke(marks, colour, width) {
    this.trace(marks);
    Object.assign(this.pen, { strokeStyle: colour, lineWidth: width }).stroke();
  }

  disc(left, top, radius, colour, edge, edgeWidth) {
    const { pen } = this;
    pen.beginPath();
    pen.arc(left, top, radius, 0, 2 * Math.PI);
    if (colour) Object.assign(pen, { fillStyle: colour }).fill();
    if (edge) Object.assign(pen, { strokeStyle: edge, lineWidth: edgeWidth }).stroke();
  }

  pins(marks, radius, named) {
    const { port } = this;
    const seen = marks.filter((mark) => port.shows(mark.bounds));
    for (const { at, colour } of seen) this.disc(port.left(at[0]), port.top(at[1]), radius, colour ?? SITE, "#fff", 2);
    if (!named && port.scale < 3) return;
    for (const { at, label } of seen.reverse()) this.label(label, port.left(at[0]), port.top(at[1]) - radius - 9, INK, 12);
  }

  isSpeck({ bounds }) {
    return Math.max(bounds[2] - bounds[0], bounds[3] - bounds[1]) * this.port.scale < 12;
  }

  blockNames() {
    const { port } = this;
    for (const block of this.data.marks.blocks.filter(({ at }) => at)) {
      const { at, bounds, label } = block;
      if (this.isSpeck(block)) this.disc(port.left(at[0]), port.top(at[1]), 4, INK, "#fff", 2);
      this.label(label, port.left(at[0]), port.top(bounds[3]) - 11, INK, 13);
    }
  }

  rowNames() {
    const { port, data } = this;
    if (data.rowSpacing * port.scale < 2.5) return;
    for (const { paths, label } of data.marks.rows.filter(({ paths }) => paths.length)) {
      const [x, y, nextX, nextY] = paths[0];
      const outward = 12 / (Math.hypot(nextX - x, nextY - y) || 1);
      this.label(label, port.left(x) - (nextX - x) * outward, port.top(y) + (nextY - y) * outward, "#5d6357", 11);
    }
  }

  // Left out if it would cover an earlier one.
  label(words, left, top, colour, sizePx) {
    const { pen, port } = this;
    if (left < 0 || left > port.width || top < 0 || top > port.height) return;
    const text = words.length > 32 ? `${words.slice(0, 31)}…` : words;
    Object.assign(pen, { font: `600 ${sizePx}px system-ui, sans-serif`, textAlign: "center", textBaseline: "middle" });
    const half = pen.measureText(text).width / 2 + 3;
    if (this.taken.some(([x, y, other]) => Math.abs(x - left) < half + other && Math.abs(y - top) < sizePx + 2)) return;
    this.taken.push([left, top, half]);
    Object.assign(pen, { strokeStyle: "#ffffffdd", lineWidth: 3, fillStyle: colour });
    pen.strokeText(text, left, top);
    pen.fillText(text, left, top);
  }

  scaleBar() {
    const { pen, port } = this;
    const pxPerM = port.scale / groundScaleAt(this.data.projection, port.y);
    const most = Math.min(120, port.width / 4) / pxPerM;
    const decade = 10 ** Math.floor(Math.log10(most));
    const length = decade * [5, 2, 1].find((step) => step * decade <= most);
    const text = length >= 1000 ? `${length / 1000} km` : `${Number(length.toPrecision(1))} m`;
    const [left, right, top] = [14, 14 + length * pxPerM, port.height - 12];
    const north = "M18 46V28m-4 5l4-6l4 6";
    const lines = new Path2D(`M${left} ${top - 5}V${top}H${right}V${top - 5}${north}`);
    pen.fillStyle = `${GROUND}dd`;
    pen.fillRect(left - 8, top - 20, right - left + 16, 26);
    pen.fillRect(8, 8, 20, 43);
    Object.assign(pen, { strokeStyle: INK, lineWidth: 1.5 }).stroke(lines);
    this.taken = [];
    this.label(text, (left + right) / 2, top - 10, INK, 11);
    this.label("N", 18, 17, INK, 11);
    this.canvas.dataset.scaleBar = text;
  }
}
