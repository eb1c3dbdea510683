// State that lives outside any component.

import { useLayoutEffect, useReducer } from "./preact.js";

export class Store {
  #value;
  #listeners = new Set();

  constructor(value) {
    this.#value = value;
  }

  get value() {
    return this.#value;
  }

  set(value) {
    if (value === this.#value) return;
    this.#value = value;
    for (const listener of [...this.#listeners]) listener(value);
  }

  // Gives the function that unsubscribes.
  subscribe(listener) {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }
}

// The store's value. The component is drawn again when it changes.
export function useStore(store) {
  const [, redraw] = useReducer((count) => count + 1, 0);
  const drawn = store.value;
  useLayoutEffect(() => {
    if (store.value !== drawn) redraw();
    return store.subscribe(redraw);
  }, [store]);
  return drawn;
}
