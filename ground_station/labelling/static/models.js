// The models that were taught: the list on the home screen, and each one beside the best before it.

import { $, button, element, shape } from "./dom.js";
import { address, ask, folder, get, post } from "./server.js";
import { TASKS } from "./tasks.js";

const HEADINGS = { better: "Your new model is ready", worse: "This model did worse", unproven: "This model is not shown to be better" };
const UNRELIABLE_HEADING = "This model did better, but is marked unreliable";
const VERDICTS = { better: "Passed its test", worse: "Did worse", unproven: "Not shown to be better" };
const BUNCH_COLOUR = "#3dff7a";

let models = [];
let open;

export const onDetails = (show) => (open = show);

export async function loadModels(answer = get("models")) {
  models = await answer;
  listModels();
}

function listModels() {
  for (const [id, best] of [["best-models", true], ["other-models", false]]) {
    $(id).replaceChildren(...models.filter((model) => model.best === best).map(card));
    $(id).parentElement.hidden = !$(id).children.length;
  }
}

function card(model) {
  const { name, best, kinds, comparison, unreliable } = model;
  const learnt = kinds.map((kind) => TASKS[kind].title).join(" + ");
  return element(
    "article",
    { className: `${best ? "best" : ""} ${unreliable ? "unreliable" : ""}` },
    element("h3", {}, name, best && element("span", { className: "badge" }, "Use this one")),
    element("p", { className: "quiet" }, comparison ? `${learnt}. ${VERDICTS[comparison.verdict]}.` : "The model that you started with."),
    unreliable && element("p", { className: "bad" }, "Its results are marked unreliable. Correct more photos in Count bunches, and teach again."),
    comparison && scores(comparison),
    ...(best ? commands(model) : []),
    element("div", { className: "row" }, comparison && button({ onclick: () => open(name) }, null, "Details"), downloader(model), !best && chooser(model)),
  );
}

export function report(name, redraw) {
  const model = models.find((each) => each.name === name && each.comparison);
  if (!model) return [element("h2", {}, `${name} has been deleted`)];
  const [{ comparison, notes }, best] = [model, models.find((each) => each.best && each.crop === model.crop)];
  const passed = comparison.verdict === "better";
  const heading = passed && model.unreliable ? UNRELIABLE_HEADING : HEADINGS[comparison.verdict];
  return [
    element("h2", { className: passed && !model.unreliable ? "good" : "bad" }, passed && !model.best ? name : heading),
    element("p", {}, comparison.reason),
    scores(comparison),
    ...notes.map((note) => element("p", {}, note)),
    element("p", { id: "advice" }, element("b", {}, model.best ? `Use ${name}:` : `Stay with ${best.name}:`)),
    ...commands(best),
    downloader(best),
    ...comparison.examples.map((example) => element("div", { className: "pair" }, drawn(example, "before"), drawn(example, "after"))),
    !model.best && element("p", { className: "quiet" }, `It is kept as ${name}.`),
    !model.best && chooser(model, redraw),
  ];
}

const commands = (model) => model.commands.map((command) => element("code", {}, command));

// The rig counts bunches, and takes a bundle as a zip. It is fetched first, so that a refusal is shown and not saved.
function downloader({ name, crop, comparison }) {
  const download = async () => {
    const zip = await (await ask(address("models/zip", { name }))).blob();
    element("a", { href: URL.createObjectURL(zip), download: `${name}.zip` }).click();
  };
  return comparison && crop === "vines" && button({ className: "download", onclick: download }, null, "Download for the rig");
}

function chooser({ name, crop, comparison }, redraw) {
  const choose = () => loadModels(post("models/best", { crop, name: comparison && name })).then(redraw);
  return button({ className: "choose", onclick: choose }, null, "Use it instead");
}

function scores({ figures }) {
  const row = (tag, name, ...cells) => element("tr", {}, element("th", {}, name), ...cells.map((cell) => element(tag, {}, cell)));
  return element("table", { className: "scores" }, row("th", "", "Before", "After"), ...figures.map(({ name, before, after }) => row("td", name, before, after)));
}

function drawn(example, when) {
  const found = Object.entries(example[when]);
  const marks = shape("svg", { viewBox: "0 0 1 1", preserveAspectRatio: "none" });
  for (const [name, boxes] of found) {
    const stroke = folder.classes.olives.find((each) => each.name === name)?.colour ?? BUNCH_COLOUR;
    marks.append(...boxes.map(([x, y, right, bottom]) => shape("rect", { x, y, width: right - x, height: bottom - y, stroke })));
  }
  const counts = found.map(([name, { length }]) => `${length} ${name === "bunch" && length !== 1 ? "bunches" : name}`);
  return element(
    "figure",
    {},
    element("div", {}, element("img", { src: address("picture", { photo: example.photo }), alt: example.photo }), marks),
    element("figcaption", {}, `${when === "before" ? "Before" : "After"}: ${counts.join(", ")}`),
  );
}
