// Past surveys: their results, and renaming or downloading one.
import { $, address, ask, element, explained, fill, get, joined, number, post, whileWatched, write } from "./common.js?token={{token}}";

let wanted = 1;

async function refresh() {
  const surveys = [];
  let more = true;
  while (more && surveys.length < wanted) {
    const page = await get("surveys", { skip: surveys.length }, { patienceMs: 60_000 });
    surveys.push(...page.surveys);
    more = page.more;
  }
  fill($("past"), surveys, card);
  $("older").hidden = !more;
  if (!surveys.length) $("past").replaceChildren("There are no surveys yet.");
}

function card(survey) {
  const path = `surveys/${survey.id}`;
  const when = survey.started_ms && new Date(survey.started_ms).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  const count = joined(`${number(survey.bunches)} bunches`, survey.compactness && `compactness ${number(survey.compactness, 1)}`);
  const state = survey.open ? "Open now" : survey.synced ? "Synced" : "Not synced";
  const item = element(
    "li",
    {},
    element("h2", {}, survey.block ?? "Unnamed"),
    element("p", { className: "count" }, count),
    element("small", {}, joined(when, survey.minutes && `${number(survey.minutes, 1)} min`, state)),
    element("p", { className: "notes" }, joined(...survey.notes)),
  );
  const rename = async () => {
    const block = prompt("The block's name", survey.block ?? "");
    if (block !== null) await post(path, { block }).then(refresh);
  };
  const download = async () => {
    await ask(path, {}, { headers: { Range: "bytes=0-0" } }); // so that a refusal is shown, and not saved
    element("a", { href: address(path), download: "" }).click();
  };
  if (!survey.open) {
    item.append(element("button", { onclick: told(rename) }, "Rename"), element("button", { onclick: told(download) }, "Download"));
  }
  return item;
}

const told = (action) => async () => {
  write({ listing: "" });
  await action().catch((error) => {
    write({ listing: explained(error) });
    $("listing").scrollIntoView();
  });
};

$("older").onclick = told(() => {
  wanted = $("past").children.length + 1;
  return refresh();
});
whileWatched("surveys", 3000, refresh);
