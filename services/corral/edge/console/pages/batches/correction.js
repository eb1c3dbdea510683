// The output of one paragraph or stage, and the editor that corrects it.

import { Button, Form, Submit } from "../../components/controls.js";
import { confirm } from "../../components/dialog.js";
import { Badge, Text } from "../../components/display.js";
import { post } from "../../lib/api.js";
import { html, useLayoutEffect, useRef, useState } from "../../lib/preact.js";
import { refreshAll } from "../../lib/resource.js";
import { draftNames, draftStore, useTabState } from "../../lib/saved.js";
import { Store, useStore } from "../../lib/store.js";
import { nameOf, routeOf } from "./chunks.js";

const prefixOf = (batch) => `correction/${encodeURIComponent(batch)}/`;
const prefixIn = (batch, chunk) => `${prefixOf(batch)}${encodeURIComponent(nameOf(chunk))}/`;
const placeOf = ({ target }) => target.stage ?? `paragraph ${target.paragraph}`;
const editorsToggled = new Store(0);

// Their names, such as ch1.txt:3.
export function useChunksWithDrafts(batch) {
  useStore(editorsToggled);
  const names = draftNames().filter((name) => name.startsWith(prefixOf(batch)));
  return new Set(names.map((name) => decodeURIComponent(name.split("/")[2])));
}

const mayDiscard = () => confirm({ title: "Discard this correction?", label: "Discard", isDangerous: true });

// Drafts for which the chunk now has no row, as when a new answer cannot be matched to its paragraphs.
export function StrandedDrafts({ batch, chunk, rows }) {
  useStore(editorsToggled);
  const prefix = prefixIn(batch, chunk);
  const placed = rows.map((row) => prefix + placeOf(row));

  async function discard(name) {
    if (!(await mayDiscard())) return;
    draftStore(name).set(null);
    editorsToggled.set(editorsToggled.value + 1);
  }

  return draftNames()
    .filter((name) => name.startsWith(prefix) && !placed.includes(name))
    .map(
      (name) => html`
        <div class="note" data-tone="warn" key=${name}>
          <p class="row spread">
            Your unsaved correction of ${name.slice(prefix.length)} has no place in the chunk as it is now:
            <button type="button" class="quiet" onClick=${() => discard(name)}>Discard</button>
          </p>
          <${Text}>${draftStore(name).value?.text}<//>
        </div>
      `,
    );
}

// chunk.js says what a `row` has.
export function Correctable({ batch, chunk, row }) {
  const place = placeOf(row);
  const name = prefixIn(batch, chunk) + place;
  // A draft is { text, began, source, replaces }: as typed, as it began, and the row's source and text at
  // that time.
  const draft = draftStore(name);
  const edit = useStore(draft);
  const [takenBack, setTakenBack] = useTabState(`taken-back/${name}`);
  const [twins, setTwins] = useState([]);
  const element = useRef();
  const wantsFocus = useRef(false);

  useLayoutEffect(() => {
    if (wantsFocus.current) element.current.querySelector("textarea, .actions button")?.focus();
    wantsFocus.current = false;
  }, [Boolean(edit)]);

  function toggleEditor(value) {
    wantsFocus.current = true;
    draft.set(value);
    editorsToggled.set(editorsToggled.value + 1);
  }

  // With the revision, the server refuses to write over anything that this page has not shown.
  async function correct(change) {
    const address = { file: chunk.file, number: chunk.number };
    const answer = await post(`${routeOf(batch)}/correct`, {
      chunk: address,
      revision: chunk.revision,
      ...row.target,
      ...change,
    });
    setTwins(answer.twins);
    setTakenBack(change.remove ? { text: row.text, source: row.source } : null);
  }

  async function save() {
    await correct({ text: edit.text });
    await refreshAll(); // or the old text would show for a moment
    if (draft.value === edit) toggleEditor(null);
    else if (draft.value) draft.set({ ...draft.value, replaces: edit.text.trim() }); // the user has typed on
  }

  function open() {
    const text = row.text || row.unaccepted?.text || "";
    toggleEditor({ text, began: text, source: row.source, replaces: row.text });
  }

  const mayUndo = takenBack && !row.isCorrected && takenBack.source === row.source;
  return html`
    <div class="output" ref=${element} role="group" aria-label=${`Output of ${place}`}>
      ${row.target.stage && html`<h3>${row.target.stage}</h3>`}
      ${
        edit
          ? html`
              <${Editor}
                row=${row}
                edit=${edit}
                onEdit=${(next) => draft.set(next)}
                onSave=${save}
                onClose=${() => toggleEditor(null)}
              />
            `
          : html`
              <${Output} row=${row} />
              <div class="row actions">
                <button type="button" class="quiet" aria-label=${`Edit ${place}`} onClick=${open}>
                  Edit
                </button>
                ${
                  row.isCorrected &&
                  html`
                    <${Button} class="quiet" meaning=${row.text} action=${() => correct({ remove: true })}>
                      Take the correction back
                    <//>
                    <${Badge} state="corrected" />
                  `
                }
              </div>
            `
      }
      ${
        mayUndo &&
        html`
          <div class="note" role="status">
            <p class="row spread">
              This correction was taken back:
              <${Button} class="quiet" meaning="undo" action=${() => correct({ text: takenBack.text })}>
                Undo
              <//>
            </p>
            <${Text}>${takenBack.text}<//>
          </div>
        `
      }
      ${
        twins.length > 0 &&
        html`
          <p class="hint" role="status">
            These have the same source, and changed too: ${twins.map(nameOf).join(", ")}
          </p>
        `
      }
    </div>
  `;
}

function Output({ row: { text, unaccepted, reason } }) {
  if (!text && unaccepted)
    return html`
      <p class="hint">${unaccepted.title}</p>
      <div class="muted"><${Text}>${unaccepted.text}<//></div>
    `;
  return html`
    ${text ? html`<${Text}>${text}<//>` : html`<p class="muted">There is no accepted text.</p>`}
    ${reason && html`<p class="note" data-tone="bad">${reason}</p>`}
  `;
}

function Editor({ row, edit, onEdit, onSave, onClose }) {
  const hasNewSource = row.source !== edit.source;
  const hasNewText = ![edit.replaces, edit.text.trim(), ""].includes(row.text);
  const isOutdated = hasNewSource || hasNewText;

  async function cancel() {
    if (edit.text === edit.began || (await mayDiscard())) onClose();
  }

  function onKeyDown(event) {
    if (event.isComposing) return;
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) event.target.form.requestSubmit();
    if (event.key !== "Escape") return;
    event.preventDefault(); // or the same key would close the dialog that it opens
    cancel();
  }

  // Saving over a newer text takes a button of its own, so that a click or a key meant for Save cannot do it.
  return html`
    <${Form} class="stack" action=${onSave} disabled=${isOutdated}>
      <textarea
        rows="3"
        dir="auto"
        aria-label="Correction"
        value=${edit.text}
        onKeyDown=${onKeyDown}
        onInput=${(event) => onEdit({ ...edit, text: event.target.value })}
      />
      <div class="row">
        <${Submit}>Save<//>
        <button type="button" onClick=${cancel}>Cancel</button>
        <span class="hint">Ctrl+Enter saves</span>
      </div>
      ${
        isOutdated &&
        html`
          <div class="note stack" data-tone="warn" role="alert">
            ${
              hasNewSource &&
              html`
                <p>The source has changed since you began. It was:</p>
                <${Text}>${edit.source}<//>
              `
            }
            ${
              hasNewText &&
              html`
                <p>The text has changed since you began. It is now:</p>
                <${Text}>${row.text}<//>
              `
            }
            <div><${Button} meaning=${row.text} action=${onSave}>Save mine instead<//></div>
          </div>
        `
      }
    <//>
  `;
}
