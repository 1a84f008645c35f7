// Choosing a photo. Only one page of small pictures is ever loaded.

import { $, button, element } from "./dom.js";
import { address, folder } from "./server.js";
import { picturesFor } from "./tasks.js";

const [PAGE, SUGGESTED] = [9, 3];

export async function choosePhoto({ kind, photo }, suggestions, open) {
  const [labelled, started] = [new Set(folder.tallies[kind].labelled), new Set(folder.tallies[kind].started)];
  const tile = (name) =>
    button(
      { title: name, onclick: () => ($("picker").close(), open(name)) },
      name === photo,
      element("img", { src: address("picture", { photo: name, small: true }), alt: "" }),
      labelled.has(name) && element("b", { className: "good" }, "✓ "),
      started.has(name) && element("b", { className: "bad" }, "Unfinished: "),
      name,
    );
  const listed = () => picturesFor(kind).filter((name) => !$("only-labelled").checked || labelled.has(name) || started.has(name));
  const showPlace = () => {
    const [first, count] = [$("page").value * PAGE, listed().length];
    $("page-text").textContent = `${first + 1} to ${Math.min(count, first + PAGE)} of ${count.toLocaleString("en")}`;
  };
  const showPage = () => {
    showPlace();
    $("listed").replaceChildren(...listed().slice($("page").value * PAGE).slice(0, PAGE).map(tile));
  };
  const showList = () => {
    $("page").max = Math.ceil(listed().length / PAGE) - 1;
    $("page").value = Math.floor(Math.max(0, listed().indexOf(photo)) / PAGE);
    $("pages").hidden = listed().length <= PAGE;
    showPage();
  };
  Object.assign($("page"), { oninput: showPlace, onchange: showPage });
  $("only-labelled").onchange = showList;
  // Blank tiles hold the room, so that the list does not move under the finger.
  const suggest = (names) => $("suggested").replaceChildren(...Array.from({ length: SUGGESTED }, (_, place) => (names[place] ? tile(names[place]) : blank())));
  suggest([]);
  showList();
  $("picker").showModal();
  suggest(await suggestions);
}

const blank = () => button({ disabled: true, ariaHidden: true }, null, element("img", { alt: "" }), "\u00a0");
