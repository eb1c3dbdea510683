// Buttons, forms and fields.

import { useAction } from "../lib/action.js";
import { createContext, html, useContext, useEffect, useId, useState } from "../lib/preact.js";
import { setFilter, useQuery } from "../lib/router.js";

// `aria-disabled` in place of `disabled`, which would take the focus away.
const stateOf = ({ isBusy, isReady }, disabled) => ({
  "aria-busy": isBusy,
  "aria-disabled": Boolean(disabled) || !isReady,
  "data-off": disabled ? "" : undefined,
});

// A button whose `action` changes something on the server. useAction explains `meaning`.
export function Button({ action, meaning, disabled, children, ...attributes }) {
  const state = useAction(action, meaning);
  const onClick = () => disabled || state.run();
  return html`
    <button type="button" ...${attributes} ...${stateOf(state, disabled)} onClick=${onClick}>
      ${children}
    </button>
  `;
}

const FormState = createContext();

// The same for a form, which has a Submit button.
export function Form({ action, disabled, children, ...attributes }) {
  const state = useAction(action);
  const onSubmit = (event) => {
    event.preventDefault();
    if (!disabled) state.run();
  };
  return html`
    <form ...${attributes} onSubmit=${onSubmit}>
      <${FormState.Provider} value=${stateOf(state, disabled)}>${children}<//>
    </form>
  `;
}

export const Submit = ({ children }) =>
  html`<button class="primary" ...${useContext(FormState)}>${children}</button>`;

// A labelled input. With `choices`, pairs of a value and its label, it is a list; with `rows`, it has several
// lines.
export function Field({ label, hint, value, onValue, choices, ...attributes }) {
  const id = useId();
  const shared = {
    id,
    value: value ?? "",
    onInput: (event) => onValue(event.target.value),
    "aria-describedby": hint && `${id}-hint`,
    ...attributes,
  };
  let control = html`<input autocomplete="off" ...${shared} />`;
  if (attributes.rows) control = html`<textarea dir="auto" ...${shared} />`;
  if (choices) {
    const isListed = choices.some(([each]) => each === shared.value);
    const all = isListed ? choices : [...choices, [shared.value, shared.value]];
    control = html`
      <select ...${shared}>
        ${all.map(([each, text]) => html`<option value=${each}>${text}</option>`)}
      </select>
    `;
  }
  return html`
    <div class="field">
      <label for=${id}>${label}</label>
      ${control} ${hint && html`<p class="hint" id=${`${id}-hint`}>${hint}</p>`}
    </div>
  `;
}

export const choicesOf = (values) => values.map((value) => [value, value]);

const TYPING_MILLISECONDS = 250;

// A field whose value is `name` in the address's query.
export function Filter({ name, fallback = "", ...field }) {
  const applied = useQuery()[name] ?? fallback;
  const [typed, setTyped] = useState(null);
  useEffect(() => {
    if (typed === null) return undefined;
    const timer = setTimeout(() => {
      setFilter({ [name]: typed });
      setTyped(null);
    }, TYPING_MILLISECONDS);
    return () => clearTimeout(timer);
  }, [typed]);
  const onValue = field.choices ? (value) => setFilter({ [name]: value }) : setTyped;
  return html`<${Field} ...${field} value=${typed ?? applied} onValue=${onValue} />`;
}

// Looks like a button. `onFiles` gets the chosen files.
export function FilePicker({ onFiles, children, ...attributes }) {
  const onChange = ({ target }) => {
    onFiles([...target.files]);
    target.value = ""; // so that the same file can be chosen again
  };
  return html`
    <label class="button">
      ${children}<input type="file" multiple class="visually-hidden" ...${attributes} onChange=${onChange} />
    </label>
  `;
}

export const FileList = ({ files, onRemove }) =>
  files.length > 0 &&
  html`
    <ul class="chips" aria-label="Chosen files">
      ${files.map(
        (file) => html`
          <li>
            ${file.name}
            <button
              type="button"
              class="quiet"
              aria-label=${`Remove ${file.name}`}
              onClick=${() => onRemove(file)}
            >
              ×
            </button>
          </li>
        `,
      )}
    </ul>
  `;

// Browsers offer the clipboard only over TLS or on localhost.
export function Copy({ text, label = "Copy" }) {
  const [copied, setCopied] = useState(null);
  const onClick = () =>
    navigator.clipboard.writeText(text).then(
      () => setCopied(text),
      () => {},
    );
  return (
    navigator.clipboard &&
    html`
      <button type="button" class="quiet" onClick=${onClick} onBlur=${() => setCopied(null)}>
        ${copied === text ? "Copied" : label}
      </button>
    `
  );
}
