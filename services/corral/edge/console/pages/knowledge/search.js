// Shows the passages that a run would find.

import { Field, Form, Submit } from "../../components/controls.js";
import { Section, Text, Warnings } from "../../components/display.js";
import { post } from "../../lib/api.js";
import { html, useState } from "../../lib/preact.js";

const MODES = [
  ["both", "Meaning and keywords"],
  ["vector", "Meaning"],
  ["keyword", "Keywords"],
];

// Without `collection`, it searches them all. A search calls a model, so it is made only when asked for.
export function Search({ collection }) {
  const [query, setQuery] = useState("");
  const [mode, setMode] = useState("both");
  const [found, setFound] = useState(null);

  async function search() {
    setFound(null);
    setFound(await post("/v1/knowledge/search", { query, mode, collection }));
  }

  const placeOf = (each) =>
    [!collection && each.collection, each.document, each.place].filter(Boolean).join(" › ");
  const passage = (each) => html`
    <li>
      <strong>${placeOf(each)}</strong>
      <${Text}>${each.text}<//>
    </li>
  `;
  return html`
    <${Section} title="Try a search">
      <${Form} class="card stack" action=${search}>
        <${Field} label="Question" type="search" required value=${query} onValue=${setQuery} />
        <div class="row bottom">
          <${Field} label="By" value=${mode} onValue=${setMode} choices=${MODES} /><${Submit}>Search<//>
        </div>
        <div class="stack" role="status">
          ${found && html`<${Warnings} of=${found.warnings} />`}
          ${found?.passages.length === 0 && html`<p class="muted">No passage matches.</p>`}
        </div>
        ${
          found?.passages.length > 0 &&
          html`
            <ol class="list" aria-label="Passages">
              ${found.passages.map(passage)}
            </ol>
          `
        }
      <//>
    <//>
  `;
}
