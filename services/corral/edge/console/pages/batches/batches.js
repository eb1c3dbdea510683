// The team's batches.

import { Badge, Empty, Heading, Link, Loaded, Meter } from "../../components/display.js";
import { Table } from "../../components/table.js";
import { moment, number } from "../../lib/format.js";
import { html } from "../../lib/preact.js";
import { useGet } from "../../lib/resource.js";

// `ok` counts the corrected chunks too.
export function Completion({ chunks, ok, flagged }) {
  const share = (count) => count / (chunks || 1);
  const label = `${number(ok)} of ${number(chunks)} chunks done, ${number(flagged)} flagged`;
  return html`<${Meter} parts=${{ good: share(ok), bad: share(flagged) }} label=${label} />`;
}

const COLUMNS = {
  Batch: ({ name }) => html`<${Link} to=${["batches", name]}>${name}<//>`,
  "Last run": (batch) => html`<${Badge} state=${batch.state} />`,
  Progress: (batch) => html`<${Completion} ...${batch} />`,
  Chunks: (batch) => number(batch.chunks),
  Flagged: (batch) => number(batch.flagged),
  Pending: (batch) => number(batch.pending),
  Updated: (batch) => html`<time>${moment(batch.updated_at)}</time>`,
};

export function BatchesPage() {
  return html`
    <div class="page">
      <${Heading} title="Batches" />
      <${Loaded} resource=${useGet("/v1/batches", { every: 3 })}>
        ${({ batches }) =>
          batches.length
            ? html`
                <${Table}
                  label="Batches"
                  rows=${batches}
                  id="name"
                  columns=${COLUMNS}
                  numeric=${["Chunks", "Flagged", "Pending"]}
                />
                <p class="hint">The counts are those of each batch's last run.</p>
              `
            : html`
                <${Empty} title="No batches yet">
                  A batch shows here once <code>corral batch run FILE</code> has started it.
                <//>
              `}
      <//>
    </div>
  `;
}
