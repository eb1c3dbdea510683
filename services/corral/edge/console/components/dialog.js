// Asks before an action that costs much, or that cannot be undone.

import { identity } from "../lib/connection.js";
import { html, useLayoutEffect, useRef } from "../lib/preact.js";
import { address } from "../lib/router.js";
import { Store, useStore } from "../lib/store.js";
import { Button } from "./controls.js";

const question = new Store(null);

function answer(isConfirmed) {
  question.value?.resolve(isConfirmed);
  question.set(null);
}

// A question is about one page, and one team.
address.subscribe(() => answer(false));
identity.subscribe(() => answer(false));

// Gives whether the user pressed the button with `label`. Without a label, the dialog only informs.
export function confirm({ title, body, label, isDangerous = false }) {
  answer(false);
  return new Promise((resolve) => question.set({ title, body, label, isDangerous, resolve }));
}

export function Dialog() {
  const asked = useStore(question);
  const element = useRef();
  useLayoutEffect(() => (asked ? element.current.showModal() : element.current.close()), [asked]);
  return html`
    <dialog ref=${element} aria-labelledby="dialog-title" onCancel=${() => answer(false)}>
      ${
        asked &&
        html`
          <div class="stack">
            <h2 id="dialog-title">${asked.title}</h2>
            <div class="stack">${asked.body}</div>
            <div class="row end">
              <button type="button" autofocus onClick=${() => answer(false)}>
                ${asked.label ? "Cancel" : "Close"}
              </button>
              ${
                asked.label &&
                html`
                  <${Button}
                    class=${asked.isDangerous ? "danger" : "primary"}
                    meaning=${asked}
                    action=${() => answer(true)}
                  >
                    ${asked.label}
                  <//>
                `
              }
            </div>
          </div>
        `
      }
    </dialog>
  `;
}

// A button that asks, and then does what cannot be undone.
export function DangerButton({ title, body, label, action, children, ...attributes }) {
  const ask = async () => (await confirm({ title, body, label, isDangerous: true })) && action();
  return html`<${Button} ...${attributes} action=${ask}>${children ?? label}<//>`;
}
