// One batch: how far it has come, a map of its chunks, and the chunk that is being proofread.

import { Button, Filter, choicesOf } from "../../components/controls.js";
import { Heading, Loaded, Warnings } from "../../components/display.js";
import { post, withQuery } from "../../lib/api.js";
import { counted, number } from "../../lib/format.js";
import { html, useState } from "../../lib/preact.js";
import { useGet, useResource } from "../../lib/resource.js";
import { hrefWith, replace, useQuery } from "../../lib/router.js";
import { Completion } from "./batches.js";
import { ChunkPanel } from "./chunk.js";
import { countsOf, isSame, nameOf, readChunks, routeOf } from "./chunks.js";
import { ChunkMap, Legend, STATES } from "./map.js";
import { Navigation } from "./navigation.js";
import { runAfterPlan } from "./plan.js";
import { forgetRerolls } from "./rerolls.js";

const AT_A_TIME = 3000;

export function BatchPage({ name }) {
  const found = useGet(routeOf(name), { every: (batch) => (batch.state === "running" ? 1 : 2) });
  return html`
    <div class="page full">
      <${Loaded} resource=${found}>${(batch) => html`<${Batch} batch=${batch} />`}<//>
    </div>
  `;
}

function Batch({ batch }) {
  const { name, run_id: runId } = batch;
  const isRunning = batch.state === "running";
  const { state, file, chunk } = useQuery();
  const chosen = file && Number(chunk) > 0 ? { file, number: Number(chunk) } : null;
  const choose = (address) => replace(hrefWith({ file: address.file, chunk: address.number }));

  const [most, setMost] = useState(AT_A_TIME);
  const version = `${runId}/${batch.state}`;
  const useChunks = (key, query) =>
    useResource(key, (signal) => readChunks(name, query, { most, signal }), {
      every: isRunning ? 1 : 10,
      version: `${version}/${most}`,
      patience: 120,
    });
  const all = useChunks(`chunks/${name}`, {});
  const filtered = useChunks(state && `${state} chunks/${name}`, { state });
  // The batch's own counts are as of its last run, and know of no correction since.
  const counts = all.data?.isWhole ? countsOf(all.data.chunks) : batch;

  function cancel() {
    forgetRerolls(name);
    return post(withQuery(`${routeOf(name)}/cancel`, { run_id: runId }));
  }

  const drawMap = ({ chunks, isWhole }) => html`
    <${ChunkMap} batch=${name} chunks=${chunks} chosen=${chosen} onChoose=${choose} />
    ${
      !isWhole &&
      html`
        <div><button type="button" onClick=${() => setMost(most + AT_A_TIME)}>Show more chunks</button></div>
      `
    }
  `;
  const stateOnMap = all.data?.chunks.find((each) => isSame(each, chosen))?.state;
  return html`
    <${Heading} title=${name} above=${["batches", "Batches"]} state=${batch.state}>
      <${Button} meaning=${isRunning} action=${isRunning ? cancel : () => runAfterPlan(name)}>
        ${isRunning ? "Cancel run" : "Run again…"}
      <//>
    <//>
    ${batch.error && html`<p class="note" data-tone="bad">${batch.error}</p>`}
    <${Warnings} of=${batch.warnings} />
    <section class="card stack" aria-label="Chunks">
      <div class="row spread">
        <p>
          <strong>${number(counts.ok)} of ${counted(counts.chunks, "chunk")} done</strong>
          <span class="muted">
            · ${number(counts.flagged)} flagged · ${number(counts.pending)} pending ·
            ${counted(batch.calls, "call")} in ${isRunning ? "this" : "the last"} run
          </span>
        </p>
        <div class="row">
          <${Legend} />
          <${Filter} name="state" label="Show" choices=${[["", "All chunks"], ...choicesOf(STATES)]} />
        </div>
      </div>
      <${Completion} ...${counts} />
      <${Loaded} resource=${state ? filtered : all}>${drawMap}<//>
    </section>
    <div class="stack proofreading">
      <section class="card stack" aria-label="Proofreading">
        ${
          all.data &&
          html`
            <${Navigation}
              batch=${name}
              known=${all.data}
              hasFlags=${counts.flagged > 0}
              chosen=${chosen}
              onChoose=${choose}
            />
          `
        }
        ${
          chosen
            ? html`
                <${ChunkPanel}
                  key=${nameOf(chosen)}
                  batch=${name}
                  address=${chosen}
                  version=${`${version}/${stateOnMap}`}
                />
              `
            : html`<p class="muted">Choose a chunk to read each paragraph beside its source.</p>`
        }
      </section>
      <p class="hint">Changes reach the output files at the next <code>corral batch run</code>.</p>
    </div>
  `;
}
