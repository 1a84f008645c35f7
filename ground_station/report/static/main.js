// Joins the page's controls to its maps.

const PAPER_MAP_PX = [700, 440];
const FIGURE_PX_DENSITY = 2; // sharp on paper too
const byId = (id) => document.getElementById(id);
const every = (selector) => [...document.querySelectorAll(selector)];

function startMap(dataOf) {
  const data = dataOf("");
  const [canvas, choice, card] = ["map", "view", "card"].map(byId);
  const painter = new Painter(canvas, dataOf);
  const { port } = painter;
  const ofThisDate = (layer) => !(isEarlier(choice.value) && ["track", "sites"].includes(layer));
  const layers = () => new Set(every("#layers input:checked").map((box) => box.value).filter(ofThisDate));
  let chosen = null;
  let waiting = false;
  let atHome = true;

  function paint() {
    waiting = false;
    const [name, shown] = [choice.value, layers()];
    painter.paint(name, shown, chosen?.at);
    const keyed = new Set([name, ...shown]);
    if (!painter.showsBunches(name, shown)) keyed.delete("bunches");
    else keyed.add("unrated");
    if (name === "compactness") keyed.delete("bunches"); // the same scale
    if (data.views[name].scale || name === "zones") keyed.add("blank");
    for (const key of every("#legend [data-key]")) key.hidden = !keyed.has(key.dataset.key);
    byId("shown").textContent = data.views[name].title;
  }

  function repaint() {
    if (!waiting) requestAnimationFrame(paint);
    waiting = true;
  }

  function moved() {
    atHome = false;
    repaint();
  }

  function resize([width, height], density) {
    const before = { ...port };
    painter.resize(width, height, density);
    port.fit(choice.value === "lots" ? data.homeOfLots : data.home, 34);
    port.leastScale = Math.min(port.leastScale, port.scale / 4);
    if (!atHome) Object.assign(port, { x: before.x, y: before.y, scale: before.scale });
    paint();
  }

  function fitScreen() {
    if (canvas.clientWidth && !matchMedia("print").matches) {
      resize([canvas.clientWidth, canvas.clientHeight], Math.min(devicePixelRatio, 2));
    }
  }

  function choose(found) {
    chosen = found;
    painter.outlined = null;
    card.hidden = !found;
    if (found) fillCard(card, found);
    byId("nearest-picture").hidden = !(found?.offersPicture && dataOf(choice.value).pictured.length);
    if (found) card.scrollIntoView({ block: "nearest" }); // on a phone it lies below the map
    repaint();
  }

  function tapped(left, top) {
    const near = ({ at }) => at && Math.hypot(port.left(at[0]) - left, port.top(at[1]) - top) < 2 * REACH_PX;
    const speck = data.marks.blocks.find((block) => painter.isSpeck(block) && near(block));
    if (!speck) return choose(cardAt(painter, choice.value, layers(), left, top));
    port.fit(speck.bounds, 34);
    moved();
  }

  listenForGestures(canvas, port, { moved, tapped });
  const actions = {
    "zoom-in": () => (port.zoom(2), moved()),
    "zoom-out": () => (port.zoom(0.5), moved()),
    home: () => ((atHome = true), fitScreen()),
    "close-card": () => choose(null),
    "nearest-picture": () => {
      choose(nearestPictureCard(dataOf(choice.value), chosen.at));
      Object.assign(port, { x: chosen.at[0], y: chosen.at[1], scale: Math.max(port.scale, 60) });
      moved();
    },
  };
  for (const [id, action] of Object.entries(actions)) byId(id).addEventListener("click", action);
  choice.addEventListener("change", () => choose(null));
  byId("map-controls").addEventListener("change", fitScreen);
  for (const link of every("[data-show]")) {
    link.addEventListener("click", () => {
      const [kind, index] = link.dataset.show.split(" ");
      if (kind !== "rows") choice.value = choice.value.replace("earlier_", ""); // the tables are of the latest date
      const mark = kind === "gaps" ? gapMark(data.gaps, Number(index)) : data.marks[kind][index];
      port.fit(mark.bounds, 60);
      choose(mark.lines ? mark : null);
      painter.outlined = kind === "rows" ? mark : null;
      moved();
    });
  }
  new ResizeObserver(fitScreen).observe(canvas);
  addEventListener("beforeprint", () => resize(PAPER_MAP_PX, FIGURE_PX_DENSITY));
  addEventListener("afterprint", fitScreen);
  fitScreen();
}

function gapMark({ gap, x, y, dx, dy }, index) {
  const [first, last] = [gap.all.indexOf(index), gap.all.lastIndexOf(index)];
  const end = (at, way) => [x.get(at) + way * dx.get(at), y.get(at) + way * dy.get(at)];
  return { bounds: boundsOf([end(first, -1), end(last, 1)]) };
}

function paintFigure(canvas, dataOf) {
  const painter = new Painter(canvas, dataOf);
  const width = Math.max(canvas.clientWidth, 240);
  painter.resize(width, (width * canvas.height) / canvas.width, FIGURE_PX_DENSITY);
  painter.port.fit(dataOf("").frame, 22);
  painter.paint(canvas.dataset.view, new Set(canvas.dataset.layers.split(" ")));
}

async function start() {
  document.body.classList.add("scripted");
  byId("print").addEventListener("click", () => print());
  every("table.sortable").forEach(makeSortable);
  if (byId("data")) {
    const dataOf = await readData(byId("data"));
    startMap(dataOf);
    for (const canvas of every("canvas[data-view]")) {
      await new Promise((resume) => setTimeout(resume)); // the main map can be used meanwhile
      paintFigure(canvas, dataOf);
    }
  }
  document.body.classList.add("ready");
}

start();
