// Talking to the box, and writing text into the page.
const TOKEN = new URLSearchParams(location.search).get("token");

export const $ = (id) => document.getElementById(id);
export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
export const joined = (...parts) => parts.filter(Boolean).join(" · ");
export const number = (value, digits = 0) =>
  value?.toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits }) ?? "–";
export const address = (path, fields = {}) => `${path}?${new URLSearchParams({ ...fields, token: TOKEN })}`;
export const explained = (error) => (error.cause === "refused" ? error.message : "The box did not answer.");

export async function ask(path, fields = {}, { patienceMs = 8000, ...options } = {}) {
  const response = await fetch(address(path, fields), { signal: AbortSignal.timeout(patienceMs), ...options });
  if (!response.ok) throw new Error(await response.text(), { cause: "refused" });
  return response;
}

export const get = async (...given) => (await ask(...given)).json();
export const post = (path, body, options) => get(path, {}, { method: "POST", body: JSON.stringify(body), ...options });

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function write(texts) {
  for (const [id, text] of Object.entries(texts)) {
    if ($(id).textContent !== text) $(id).textContent = text;
  }
}

// Rebuilt only on a change, so that a screen reader does not repeat it and a tap does not miss.
export function fill(list, items, make) {
  const key = JSON.stringify(items);
  if (list.shown !== key) list.replaceChildren(...items.map(make));
  list.shown = key;
}

// A phone in a pocket asks for nothing, and neither does a tab that is not open. Each refreshes as it opens.
export async function whileWatched(tab, intervalMs, refresh, onFailure) {
  const watched = () => !document.hidden && (!tab || document.body.dataset.tab === tab);
  for (;;) {
    let dueMs = 100;
    if (watched()) {
      try {
        await refresh();
        dueMs = intervalMs;
      } catch (error) {
        onFailure?.(error);
        dueMs = 500;
      }
    }
    while (dueMs > 0) {
      await pause(Math.min(dueMs, 100));
      dueMs = watched() ? dueMs - 100 : 0;
    }
  }
}
