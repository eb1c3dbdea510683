// The address, as #/SECTION/NAME?QUERY. Filters and pages are in it, so they outlast Back and a reload.

import { withQuery } from "./api.js";
import { Store, useStore } from "./store.js";

function decoded(segment) {
  try {
    return decodeURIComponent(segment);
  } catch {
    return segment;
  }
}

function read() {
  const [, route, search] = location.hash.match(/^#?\/?([^?]*)\??(.*)/);
  const [section, name] = route.split("/").map(decoded);
  return { section, name, query: Object.fromEntries(new URLSearchParams(search)) };
}

export const address = new Store(read());
export const useQuery = () => useStore(address).query;

// The query without its page, and without the spaces that come along with a pasted name.
export function useFilters() {
  const { page, ...filters } = useQuery();
  return Object.fromEntries(Object.entries(filters).map(([name, value]) => [name, value.trim()]));
}

export const href = (parts, query) => withQuery(`#/${parts.map(encodeURIComponent).join("/")}`, query);

// This page, with changes to its query.
export function hrefWith(changes) {
  const { section, name, query } = address.value;
  return href(name ? [section, name] : [section], { ...query, ...changes });
}

export const go = (target) => location.assign(target);

// Leaves no entry in the history.
export function replace(target) {
  history.replaceState(history.state, "", target);
  address.set(read());
}

// Another filter starts from the first page.
export const setFilter = (changes) => replace(hrefWith({ ...changes, page: "" }));

// Each entry of the history is numbered, so that Back can return to where it was scrolled.
const scrolled = new Map();
let entry;

function enter() {
  if (!history.state) history.replaceState(performance.timeOrigin + performance.now(), "");
  entry = history.state;
}

export const restoreScroll = () => scrollTo(0, scrolled.get(entry) ?? 0);

history.scrollRestoration = "manual";
enter();
addEventListener("hashchange", () => {
  scrolled.set(entry, scrollY);
  enter();
  address.set(read());
});
