// What the user has typed or chosen, kept in the browser for the signed-in team.
// It outlasts a change of page, a reload and a new sign-in.

import { identity } from "./connection.js";
import { parse } from "./json.js";
import { Store, useStore } from "./store.js";

const stores = new Map();

const prefix = () => `corral/${encodeURIComponent(identity.value?.team)}/`;
const namesIn = (storage) => Object.keys(storage).filter((key) => key.startsWith(prefix()));

function storeIn(storage, name) {
  const key = prefix() + name;
  if (!stores.has(key)) {
    const store = new Store(parse(storage.getItem(key) ?? "null"));
    store.subscribe((value) => {
      try {
        if (value === null) storage.removeItem(key);
        else storage.setItem(key, JSON.stringify(value));
      } catch {
        // The browser's storage is full. The value still lasts until a reload.
      }
    });
    stores.set(key, store);
  }
  return stores.get(key);
}

addEventListener("storage", ({ key, newValue }) => stores.get(key)?.set(parse(newValue ?? "null")));

// Each of these stores holds null until it is set. A draft is shared by all tabs, and outlasts the browser.
export const draftStore = (name) => storeIn(localStorage, name);
export const tabStore = (name) => storeIn(sessionStorage, name);

export function useTabState(name) {
  const store = tabStore(name);
  return [useStore(store), (value) => store.set(value)];
}

export const draftNames = () => namesIn(localStorage).map((key) => key.slice(prefix().length));

export function forgetAll() {
  for (const storage of [localStorage, sessionStorage])
    for (const key of namesIn(storage)) storage.removeItem(key);
  stores.clear();
}
