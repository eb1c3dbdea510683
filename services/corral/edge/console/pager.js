import { h } from "./dom.js";

// Steps through a list that the API gives in pages, newest first.
export class Pager {
  #tokens = [];

  get token() {
    return this.#tokens.at(-1);
  }

  rewind() {
    this.#tokens = [];
  }

  buttons(page, nextToken, refresh) {
    const button = (label, move) => {
      const work = () => {
        move();
        return refresh();
      };
      return page.button(label, work, { id: label, "data-next": nextToken });
    };
    const newer = this.token && button("Newer", () => this.#tokens.pop());
    return h("div.row", null, newer, nextToken && button("Older", () => this.#tokens.push(nextToken)));
  }
}
