// What lies under a tap, as a card: { at, title, lines, jpeg }.

const REACH_PX = 16;

const decimal = (value, digits) => value.toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits });

function dayText(days) {
  const [, day, month, year] = new Date(days * 86400e3).toUTCString().split(" ");
  return `${Number(day)} ${month} ${year}`;
}

function nearest(count, distanceAt, reach) {
  let best = -1;
  for (let at = 0; at < count; at++) {
    const distance = distanceAt(at);
    if (distance <= reach) [best, reach] = [at, distance];
  }
  return best;
}

const length = (dx, dy) => Math.sqrt(dx * dx + dy * dy);

function cardAt(painter, name, layers, left, top) {
  const { data, port } = painter;
  const [x, y] = port.ground(left, top);
  const reach = REACH_PX / port.scale;
  const pinned = ["hot_spots", "sites", "lots"].filter((kind) => layers.has(kind) || kind === name);
  const pins = pinned.flatMap((kind) => data.marks[kind]);
  const pin = nearest(pins.length, (at) => length(pins[at].at[0] - x, pins[at].at[1] - y), 0.7 * reach);
  if (pin >= 0) return pins[pin];
  if (painter.showsBunches(name, layers)) {
    const [xs, ys] = [data.bunches.x.all, data.bunches.y.all];
    const bunch = nearest(xs.length, (at) => length(xs[at] - x, ys[at] - y), reach);
    if (bunch >= 0) return bunchCard(data, bunch);
  }
  const [xs, ys, dxs, dys] = ["x", "y", "dx", "dy"].map((column) => data.stretches[column].all);
  const fromStretch = (at) => {
    const along = ((x - xs[at]) * dxs[at] + (y - ys[at]) * dys[at]) / (dxs[at] ** 2 + dys[at] ** 2);
    const share = Math.max(-1, Math.min(1, along));
    return length(xs[at] + share * dxs[at] - x, ys[at] + share * dys[at] - y);
  };
  const stretch = nearest(xs.length, fromStretch, Math.max(reach, 0.6 * data.rowSpacing));
  return stretch >= 0 ? stretchCard(data, stretch, name) : null;
}

function nearestPictureCard(data, [x, y]) {
  const { pictured } = data;
  const [xs, ys] = [data.bunches.x.all, data.bunches.y.all];
  const found = nearest(pictured.length, (at) => length(xs[pictured[at]] - x, ys[pictured[at]] - y), Infinity);
  return bunchCard(data, pictured[found]);
}

function rowName({ marks }, row) {
  const { label, block } = marks.rows[row];
  return marks.blocks.length > 1 ? `${marks.blocks[block].label}, row ${label}` : `Row ${label}`;
}

function bunchCard(data, index) {
  const value = (column) => data.bunches[column].get(index);
  const [jpeg, details] = data.pictures[index] ?? [null, []];
  const at = [value("x"), value("y")];
  const [rating, row] = [value("compactness"), value("row")];
  const lines = [["Compactness", Number.isNaN(rating) ? "not rated" : `${decimal(rating, 1)} of 9`], ...details];
  if (value("use")) lines.push(["Left out", data.uses[value("use")]]);
  lines.push(["Place", degreesAt(data.projection, ...at).map((degrees) => degrees.toFixed(6)).join(", ")]);
  const place = Number.isNaN(row) ? "" : `${rowName(data, row)}, at ${decimal(value("along"), 1)} m`;
  const source = `Bunch ${value("id")} of survey ${data.surveys[value("survey")]}`;
  return { at, title: place || `Bunch ${value("id")}`, lines, jpeg, source, offersPicture: !jpeg };
}

function stretchCard(data, index, name) {
  const value = (column) => data.stretches[column].get(index);
  const title = `${rowName(data, value("row"))}, vine ${value("number")}`;
  const at = [value("x"), value("y")];
  const lines = [["Along the row", `${decimal(value("from_m"), 1)} to ${decimal(value("to_m"), 1)} m`]];
  if (Number.isNaN(value("bunches"))) return { at, title, lines: [...lines, ["Not surveyed", data.doubts[value("doubt")] ?? ""]] };
  lines.push(["Date", dayText(value("day"))], ["Bunches seen", decimal(value("bunches"), value("passes") > 1 ? 1 : 0)]);
  const dated = ["bunches_per_m", "area_cm2_per_m", "compactness"].map((each) => (isEarlier(name) ? `earlier_${each}` : each));
  for (const each of new Set([...dated, name.replace("later_", "")])) {
    const measure = data.views[each]?.stretches?.get(index) ?? NaN;
    if (Number.isNaN(measure)) continue;
    const sign = each.startsWith("change_") && measure > 0 ? "+" : "";
    const text = sign + (each.includes("area") ? `${decimal(measure, 0)} cm²/m` : decimal(measure, 1)).replace("-", "−");
    lines.push([data.views[each.replace("earlier_", "")].title, each === "tight_share" ? `${decimal(100 * measure, 0)}%` : text]);
  }
  if (value("zone") >= 0) lines.push(["Zone", data.marks.zones[value("zone")].label]);
  lines.push(["Passes", decimal(value("passes"), 0)]);
  if (value("uncertain")) lines.push(["Uncertain", "may be the next row"]);
  return { at, title, lines, offersPicture: true };
}

function fillCard(element, card) {
  const part = (selector) => element.querySelector(selector);
  const made = (tag, textContent) => Object.assign(document.createElement(tag), { textContent });
  part("h3").textContent = card.title;
  part("dl").replaceChildren(...card.lines.flatMap(([label, text]) => [made("dt", label), made("dd", text)]));
  part("small").textContent = card.source ?? "";
  part("img").hidden = !card.jpeg;
  if (card.jpeg) part("img").src = `data:image/jpeg;base64,${card.jpeg}`;
}
