// Tonight's ground, north up. Only new rows are fetched and drawn; all is drawn again when the view must move.
import { $, get, number, whileWatched, write } from "./common.js?token={{token}}";

const METRES_PER_DEGREE = 111_320;
const NEAR_M = 60;
const SLACK = 1.35;

const surveys = new Map(); // by id: the file's mark, the cursor, and the lines
let origin = null;
let here = null;
let view = null; // its centre in metres, and its pixels to a metre
let near = false;

function metres([lon, lat]) {
  origin ??= [lon, lat];
  const east = ((lon - origin[0] + 540) % 360) - 180;
  return [east * METRES_PER_DEGREE * Math.cos((origin[1] * Math.PI) / 180), (lat - origin[1]) * METRES_PER_DEGREE];
}

const allLines = () => [...surveys.values()].flatMap((survey) => survey.lines);
const onScreen = ([x, y]) => [view.width / 2 + (x - view.x) * view.scale, view.height / 2 - (y - view.y) * view.scale];
const isInView = (point) => onScreen(point).every((at, axis) => at > 8 && at < [view.width - 8, view.height - 28][axis]);

function draw({ points, again, area }) {
  const pen = $(again ? "again" : "surveyed").getContext("2d");
  pen.strokeStyle = pen.fillStyle = again ? "#ff6b5e" : "#3fbf6b";
  pen.lineWidth = Math.min(8, Math.max(again ? 4 : 1.5, view.scale));
  pen.lineCap = pen.lineJoin = "round";
  pen.beginPath();
  for (const point of [points[0], ...points]) pen.lineTo(...onScreen(point));
  if (points.length === 1) pen.lineTo(...onScreen(points[0]).map((at) => at + 0.1));
  pen.stroke();
  if (area) pen.fill();
}

function redraw() {
  const { clientWidth: width, clientHeight: height } = $("ground");
  const lines = allLines();
  const points = near && here ? [here] : lines.flatMap((line) => line.points).concat(here ? [here] : []);
  for (const id of ["surveyed", "again"]) {
    Object.assign($(id), { width: width * devicePixelRatio, height: height * devicePixelRatio });
    $(id).getContext("2d").scale(devicePixelRatio, devicePixelRatio);
  }
  view = null;
  if (!points.length || !width) return;
  const [[x, wide], [y, tall]] = [0, 1].map((axis) => {
    const [low, high] = [Math.min, Math.max].map((pick) => points.reduce((kept, point) => pick(kept, point[axis]), points[0][axis]));
    return [(low + high) / 2, SLACK * (high - low)];
  });
  const scale = Math.min((width - 16) / Math.max(wide, NEAR_M), Math.max(height - 56, 20) / Math.max(tall, 1));
  view = { x, y, scale, width, height };
  lines.forEach(draw);
  write({ across: `↔ ${number(width / scale)} m` });
}

function show(lines) {
  const wanted = (near && here ? [] : lines.flatMap((line) => line.points)).concat(here ? [here] : []);
  if (view && wanted.every(isInView)) lines.forEach(draw);
  else redraw();
  $("here").hidden = !(view && here);
  if (view && here) [$("here").style.left, $("here").style.top] = onScreen(here).map((at) => `${at}px`);
}

async function catchUp(id, mark) {
  let survey = surveys.get(id) ?? { cursor: {}, lines: [], doubted: [] };
  for (let more = mark !== survey.mark; more; ) {
    const news = await get(`surveys/${id}/ground`, survey.cursor);
    if (survey.lines.length && news.cursor.revision !== survey.cursor.revision) {
      survey = { lines: [], doubted: [] }; // it was closed, and hindsight may have moved anything
      view = null;
    }
    const lines = news.stretches.map(([camera, first, last, again, { type, coordinates }]) => {
      const points = { Point: [coordinates], LineString: coordinates, Polygon: coordinates[0] }[type];
      return { camera, first, last, again, area: type === "Polygon", points: points.map(metres) };
    });
    lines.push(...news.missed.filter((way) => way.length).map((way) => ({ again: true, points: way.map(metres) })));
    survey.lines.push(...lines);
    survey.doubted.push(...news.doubted);
    for (const [spans, among] of [[survey.doubted, lines], [news.doubted, survey.lines]]) {
      for (const [camera, first, last] of spans) {
        const spoilt = among.filter((line) => !line.again && line.camera === camera && line.first <= last && line.last >= first);
        for (const line of spoilt) line.again = true;
        if (among !== lines) lines.push(...spoilt);
      }
    }
    more = news.more;
    surveys.set(id, Object.assign(survey, { cursor: news.cursor, mark: more ? null : mark }));
    show(lines);
  }
}

async function refresh() {
  const marks = await get("tonight");
  for (const id of surveys.keys()) {
    if (!(id in marks) && surveys.delete(id)) view = null;
  }
  for (const [id, mark] of Object.entries(marks)) await catchUp(id, mark);
  $("unmapped").hidden = [...surveys.values()].some((survey) => survey.lines.length);
  show([]);
}

export function setPlace(place) {
  here = place && metres(place);
  if (document.body.dataset.tab === "map") show([]);
}

function reframe() {
  view = null;
  show([]);
}

$("zoom").onclick = () => {
  near = !near;
  write({ zoom: near ? "All" : "Near me" });
  reframe();
};
new ResizeObserver(reframe).observe($("ground"));
whileWatched("map", 1000, refresh);
