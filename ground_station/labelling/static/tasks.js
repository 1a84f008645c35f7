// What can be taught, and how many labels make a good start.

import { Boxes } from "./boxes.js";
import { Clicks } from "./clicks.js";
import { counted } from "./dom.js";
import { Ratings } from "./ratings.js";
import { folder } from "./server.js";

const clicks = { Tool: Clicks, unit: ["click"] };

export const TASKS = {
  boxes: { title: "Count bunches", how: "Correct the guessed boxes in six photos. This gives the best counts.", Tool: Boxes, goal: 6, unit: ["photo finished", "photos finished"] },
  grapes: { title: "Spot grapes", how: "Tap grapes and other things, and watch it learn. It counts less well than boxes do.", ...clicks, goal: 30 },
  compactness: { title: "Rate compactness", how: "Rate 20 bunches from loose to tight, so that it uses your OIV 204 scale.", Tool: Ratings, goal: 20, unit: ["bunch rated", "bunches rated"] },
  canopy: { title: "Map the canopy", how: "Tap grapes, stems, wood, leaves and gaps, to teach it your vineyard's colours.", ...clicks, goal: 70 },
  olives: { title: "Grade olives", how: "Tap green, purple and black olives, and the tray that they lie in.", ...clicks, goal: 50 },
};

export const doneSoFar = (kind) => Object.values(folder.tallies[kind].counts).reduce((sum, count) => sum + count, 0);

export const soFar = (kind) => counted(doneSoFar(kind), ...TASKS[kind].unit);

export const goalText = (kind) => (doneSoFar(kind) < TASKS[kind].goal ? `${soFar(kind)}, of about ${TASKS[kind].goal}` : `${soFar(kind)}: ready to teach`);

export const picturesFor = (kind) => (kind === "compactness" ? [...folder.thumbnails, ...folder.photos] : folder.photos);
