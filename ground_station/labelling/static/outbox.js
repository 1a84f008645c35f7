// Changes wait in the browser's storage until the server has them on its disk, or the grower gives them up.

import { $, complain, counted, pause } from "./dom.js";
import { folder, post } from "./server.js";

const RETRY_MS = 1000;
const PREFIX = `rowscout ${folder.id} `;

export class Outbox {
  #waiting = Object.keys(localStorage)
    .filter((key) => key.startsWith(PREFIX))
    .sort()
    .map((key) => [key, JSON.parse(localStorage[key])]);
  #refused = [];
  #sending = null;
  #count = 0;

  // `onSaved` gets the last change, and the labels that the server then had.
  constructor({ onSaved, onResolved }) {
    this.onSaved = onSaved;
    $("retry").onclick = () => (this.#waiting.push(...this.#refused.splice(0)), this.emptied().then(onResolved));
    $("discard").onclick = () => {
      for (const [key] of this.#refused.splice(0)) localStorage.removeItem(key);
      this.#showOutcome();
      onResolved();
    };
    this.#showOutcome();
  }

  send(change) {
    const key = `${PREFIX}${Date.now()} ${String(this.#count++).padStart(6, "0")}`;
    this.#waiting.push([key, change]);
    this.emptied();
    localStorage[key] = JSON.stringify(change); // last, so that full storage does not stop the sending
  }

  emptied() {
    if (this.#waiting.length) this.#sending ??= this.#sendAll();
    return this.#sending;
  }

  async #sendAll() {
    this.#show("Saving…", "quiet");
    let last;
    while (this.#waiting.length) {
      const [key, change] = this.#waiting[0];
      try {
        const { tally, labels } = await post("labels", change);
        folder.tallies[change.kind] = tally;
        localStorage.removeItem(key);
        last = [change, labels];
      } catch (error) {
        if (error.status !== 400) {
          this.#show("Not saved yet", "bad");
          complain(`${error.message} This browser keeps your last changes until they are saved.`);
          await pause(RETRY_MS);
          continue;
        }
        this.#refused.push([key, change]);
        $("refusal").textContent = error.message;
      }
      if ($("saved").className === "bad") $("message").hidden = true;
      this.#waiting.shift();
    }
    this.#sending = null;
    this.#showOutcome();
    if (last && !this.#refused.length) this.onSaved(...last);
  }

  #showOutcome() {
    const { length } = this.#refused;
    $("refused").hidden = !length;
    $("refused-count").textContent = `${counted(length, "change")} could not be saved.`;
    this.#show(...(length ? ["Not saved", "bad"] : ["Saved", "good"]));
  }

  #show(textContent, className) {
    Object.assign($("saved"), { textContent, className });
  }
}
