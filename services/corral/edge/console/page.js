// What a view works through. All that it starts ends when the user goes elsewhere.

import { Refusal, call, events } from "./api.js";
import { h, update } from "./dom.js";

const AWAY = "corral does not answer. Check that it is running, and that you can reach it.";

export class Page {
  #life = new AbortController();
  #problems = new Map();
  #onStranger;

  constructor(root, query, onStranger) {
    this.root = root;
    this.query = query;
    this.#onStranger = onStranger;
    this.#showProblems();
  }

  close() {
    this.#life.abort();
  }

  get = (route, query) => call("GET", route, { query, signal: this.#life.signal });
  post = (route, body = {}) => call("POST", route, { body, signal: this.#life.signal });
  events = (method, route, options) => events(method, route, { ...options, signal: this.#life.signal });

  // Keeps a filter in the address, so that it can be shared and outlasts a reload.
  remember(name, value) {
    if (value) this.query.set(name, value);
    else this.query.delete(name);
    const search = String(this.query);
    history.replaceState(null, "", `${location.hash.split("?")[0]}${search && "?"}${search}`);
  }

  // Gives the error, if there was one. It stays on show until its `source` next succeeds.
  async attempt(work, source = "action") {
    let failure = null;
    try {
      await work();
      this.#problems.delete(source);
    } catch (error) {
      failure = error;
      this.#problems.set(source, error instanceof Refusal ? error.message : AWAY);
    }
    if (this.#life.signal.aborted) return failure;
    if (failure?.status === 401) this.#onStranger();
    else this.#showProblems();
    return failure;
  }

  // Calls `work` until it gives true, through outages too, and only while the tab is in view.
  async keep(work, seconds) {
    for (let done = false, first = true; !done && !this.#life.signal.aborted; first = false) {
      if (first || !document.hidden) {
        const failure = await this.attempt(async () => (done = await work()), work);
        if (failure?.status < 500) return;
      }
      if (!done) await new Promise((wake) => setTimeout(wake, seconds * 1000));
    }
  }

  // A button that ignores clicks while its work is under way, but keeps the focus. It also ignores the second
  // half of a double click, which would undo the first, or approve the next call unseen.
  button(label, work, attributes = {}) {
    let busy = false;
    const onclick = async (event) => {
      if (busy || event.detail > 1) return;
      busy = true;
      await this.attempt(work);
      busy = false;
    };
    return h("button", { type: "button", ...attributes, onclick }, label);
  }

  #showProblems() {
    const messages = [...new Set(this.#problems.values())];
    update(
      document.getElementById("problems"),
      messages.map((text) => h("p", null, text)),
    );
  }
}
