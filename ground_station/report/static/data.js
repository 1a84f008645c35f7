// The map's data. Columns of numbers are packed by encoding.py.

class Column {
  constructor(bytes, { at, length, width, base, step }) {
    Object.assign(this, { bytes, start: at, length, width, base, step });
  }

  get(index) {
    let code = 0;
    for (let plane = this.width - 1; plane >= 0; plane--) {
      code = code * 256 + this.bytes[this.start + plane * this.length + index];
    }
    return code ? (code + this.base) * this.step : NaN;
  }

  // Unpacked when first drawn. Columns that only a card reads stay packed.
  get all() {
    if (!this.values) {
      const values = new (this.width > 2 ? Float64Array : Float32Array)(this.length);
      for (let index = 0; index < values.length; index++) values[index] = this.get(index);
      this.values = values;
    }
    return this.values;
  }
}

// Gives a function from a view's name to the data of that view's date.
async function readData(element) {
  const data = JSON.parse(element.textContent);
  element.remove();
  const text = atob(data.packed);
  const deflated = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) deflated[index] = text.charCodeAt(index);
  const stream = new Blob([deflated]).stream().pipeThrough(new DecompressionStream("deflate"));
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
  const unpack = (table) => {
    for (const name in table) table[name] = new Column(bytes, table[name]);
  };
  [data.segments, data.track].forEach(unpack);
  for (const view of Object.values(data.views).filter((view) => view.stretches)) {
    view.stretches = new Column(bytes, view.stretches);
    unpack(view.surfaces);
  }
  delete data.packed;
  const whole = ({ hot_spots, ...date }, otherMarks) => {
    [date.bunches, date.stretches, date.gaps].forEach(unpack);
    Object.assign(date.stretches, data.segments);
    const marks = { ...data.marks, hot_spots, ...otherMarks };
    for (const mark of Object.values(marks).flat()) mark.bounds = boundsOf(mark.paths ?? [mark.at]);
    return { ...data, ...date, marks, pictured: Object.keys(date.pictures).map(Number) };
  };
  const [latest, earlier] = [whole(data.latest), data.earlier && whole(data.earlier, { sites: [] })];
  return (view) => (isEarlier(view) ? earlier : latest);
}

const isEarlier = (view) => view.startsWith("earlier_");

function boundsOf(paths) {
  const bounds = [Infinity, Infinity, -Infinity, -Infinity];
  for (const path of paths) {
    path.forEach((value, index) => {
      const axis = index % 2;
      bounds[axis] = Math.min(bounds[axis], value);
      bounds[axis + 2] = Math.max(bounds[axis + 2], value);
    });
  }
  return bounds;
}

// The inverse of Mercator on WGS 84, by fixed-point iteration.
function degreesAt({ lon, north_m, radius_m }, x, y) {
  const eccentricity = 0.0818191908426;
  let lat = 0;
  for (let step = 0; step < 6; step++) {
    lat = Math.atan(Math.sinh((north_m + y) / radius_m + eccentricity * Math.atanh(eccentricity * Math.sin(lat))));
  }
  return [(lat * 180) / Math.PI, ((lon + ((x / radius_m) * 180) / Math.PI + 540) % 360) - 180];
}

// Metres on the ground for each unit of the map.
function groundScaleAt({ north_m, radius_m }, y) {
  return Math.cosh(north_m / radius_m) / Math.cosh((north_m + y) / radius_m);
}

function encloses(rings, x, y) {
  let inside = false;
  for (const ring of rings) {
    for (let at = 2; at < ring.length; at += 2) {
      const share = (y - ring[at + 1]) / (ring[at - 1] - ring[at + 1]);
      const crosses = ring[at - 1] > y !== ring[at + 1] > y;
      if (crosses && x < ring[at] + share * (ring[at - 2] - ring[at])) inside = !inside;
    }
  }
  return inside;
}
