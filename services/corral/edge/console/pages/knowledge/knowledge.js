// The team's collections, and the documents of one.

import { DangerButton } from "../../components/dialog.js";
import { Empty, Heading, Link, Loaded, Section } from "../../components/display.js";
import { Table } from "../../components/table.js";
import { path, remove } from "../../lib/api.js";
import { moment, number } from "../../lib/format.js";
import { html } from "../../lib/preact.js";
import { useGet } from "../../lib/resource.js";
import { go, href } from "../../lib/router.js";
import { AddDocuments } from "./add.js";
import { Search } from "./search.js";

const COLUMNS = {
  Collection: ({ name }) => html`<${Link} to=${["knowledge", name]}>${name}<//>`,
  "Searched by": ({ model }) => (model ? `Keywords and ${model}` : "Keywords alone"),
  Documents: (each) => number(each.documents),
  Passages: (each) => number(each.passages),
};

export function KnowledgePage() {
  const found = useGet("/v1/knowledge");
  const names = found.data?.collections.map((each) => each.name) ?? [];
  return html`
    <div class="page">
      <${Heading} title="Knowledge" />
      <${Loaded} resource=${found}>
        ${({ collections }) =>
          collections.length
            ? html`
                <${Table}
                  label="Collections"
                  rows=${collections}
                  id="name"
                  columns=${COLUMNS}
                  numeric=${["Documents", "Passages"]}
                />
              `
            : html`
                <${Empty} title="No collections yet">
                  Add a document below. Runs then search it, and name it as a source.
                <//>
              `}
      <//>
      <div class="columns"><${AddDocuments} known=${names} /><${Search} /></div>
    </div>
  `;
}

export function CollectionPage({ name }) {
  const route = path`/v1/knowledge/${name}`;
  const found = useGet(`${route}/documents`, { every: 10 });
  const toList = () => go(href(["knowledge"]));

  async function removeDocument(document) {
    await remove(route + path`/documents/${document}`);
    if (found.data.documents.length === 1) toList();
  }

  const columns = {
    Document: (each) => each.name,
    Added: (each) => html`<time>${moment(each.added_at)}</time>`,
    Passages: (each) => number(each.passages),
    Action: (each) => html`
      <${DangerButton}
        aria-label=${`Remove ${each.name}`}
        title=${`Remove ${each.name}?`}
        body="Runs will no longer find it."
        label="Remove"
        action=${() => removeDocument(each.name)}
      />
    `,
  };
  return html`
    <div class="page">
      <${Heading} title=${name} above=${["knowledge", "Knowledge"]}>
        <${DangerButton}
          title=${`Delete ${name}?`}
          body="All its documents are deleted for good."
          label="Delete"
          action=${() => remove(route).then(toList)}
        />
      <//>
      <div class="columns"><${AddDocuments} collection=${name} /><${Search} collection=${name} /></div>
      <${Section} title="Documents">
        <${Loaded} resource=${found}>
          ${({ documents }) => html`
            <${Table}
              label="Documents"
              rows=${documents}
              id="name"
              columns=${columns}
              numeric=${["Passages", "Action"]}
            />
          `}
        <//>
      <//>
    </div>
  `;
}
