// Adds files to a collection.

import { Field, FileList, FilePicker, Form, Submit } from "../../components/controls.js";
import { confirm } from "../../components/dialog.js";
import { Section, Warnings } from "../../components/display.js";
import { get, path, post } from "../../lib/api.js";
import { base64Of } from "../../lib/files.js";
import { counted } from "../../lib/format.js";
import { html, useState } from "../../lib/preact.js";

const ENDINGS = ".md,.markdown,.txt,.html,.htm,.pdf,.docx,.epub,.xlsx,.csv,.tsv";

async function mayReplace(route, files) {
  const { documents } = await get(route).catch((error) =>
    error.status === 404 ? { documents: [] } : Promise.reject(error),
  );
  const taken = files.map((file) => file.name).filter((name) => documents.some((each) => each.name === name));
  const body = `The collection already has ${taken.join(", ")}.`;
  return (
    !taken.length ||
    confirm({ title: `Replace ${counted(taken.length, "document")}?`, body, label: "Replace" })
  );
}

async function mayEmbedAnew(name) {
  const found = (await get("/v1/knowledge")).collections.find((each) => each.name === name);
  if (!found?.outdated) return true;
  const passages = counted(found.passages, "passage");
  const body = `The embedding model has changed, so its ${passages} must be embedded anew.`;
  return confirm({ title: `Embed all of ${name} again?`, body, label: "Embed and add" });
}

// Without `collection`, the user names one, which may be new.
export function AddDocuments({ collection, known }) {
  const [typed, setTyped] = useState("");
  const [files, setFiles] = useState([]);
  const [outcomes, setOutcomes] = useState([]);
  const drop = (file) => setFiles((old) => old.filter((each) => each !== file));
  const choose = (added) =>
    setFiles([...new Map([...files, ...added].map((file) => [file.name, file])).values()]);

  // A file that is refused stays chosen, and does not keep the others out.
  async function add() {
    const name = collection ?? typed.trim();
    const route = path`/v1/knowledge/${name}/documents`;
    if (!((await mayReplace(route, files)) && (await mayEmbedAnew(name)))) return;
    setOutcomes([]);
    for (const file of files) {
      const outcome = { name: file.name };
      try {
        outcome.added = await post(route, { name: file.name, content: await base64Of(file) });
        drop(file);
      } catch (error) {
        outcome.error = error;
      }
      setOutcomes((old) => [...old, outcome]);
    }
  }

  return html`
    <${Section} title="Add documents">
      <${Form} class="card stack" action=${add} disabled=${!files.length}>
        ${
          !collection &&
          html`
            <${Field}
              label="Collection"
              required
              list="collections"
              value=${typed}
              onValue=${setTyped}
              hint="A new name makes a new collection."
            />
            <datalist id="collections">${known.map((name) => html`<option value=${name} />`)}</datalist>
          `
        }
        <${FileList} files=${files} onRemove=${drop} />
        <div class="row">
          <${FilePicker} accept=${ENDINGS} onFiles=${choose}>Choose files<//><${Submit}>Add<//>
        </div>
        <p class="hint">Markdown, text, HTML, PDF, Word, EPUB or a table, of up to 20 MiB each.</p>
        <div class="stack" role="status">
          ${outcomes.map((outcome) => html`<${Outcome} ...${outcome} />`)}
        </div>
      <//>
    <//>
  `;
}

const Outcome = ({ name, added, error }) =>
  error
    ? html`
        <p class="note" data-tone="bad">${!error.message.includes(name) && `${name}:`} ${error.message}</p>
      `
    : html`
        <p class="note" data-tone="good">Added ${name}, in ${counted(added.passages, "passage")}.</p>
        <${Warnings} of=${added.warnings} />
      `;
