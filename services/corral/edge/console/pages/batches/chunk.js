// One chunk: each paragraph beside its source, or for a record each stage's answer.

import { Button } from "../../components/controls.js";
import { Badge, Fold, Loaded, Text } from "../../components/display.js";
import { post } from "../../lib/api.js";
import { html } from "../../lib/preact.js";
import { useResource } from "../../lib/resource.js";
import { nameOf, routeOf } from "./chunks.js";
import { Correctable, StrandedDrafts } from "./correction.js";
import { mayRunOne } from "./plan.js";
import { askAgain, useIsQueued } from "./rerolls.js";

export function ChunkPanel({ batch, address, version }) {
  const read = (signal) => post(`${routeOf(batch)}/show`, { chunk: address }, signal);
  const found = useResource(`chunk/${batch}/${nameOf(address)}`, read, { version, patience: 120 });
  return html`
    <${Loaded} resource=${found}>
      ${(trace) => html`<${Chunk} batch=${batch} address=${address} ...${trace} />`}
    <//>
  `;
}

// A flag on a correction asks for a person's look, not for another answer.
const doubtsCorrection = ({ reason }) => reason.startsWith("correction:");

// Each row is { target, source, text, state, reason, isCorrected }. `target` tells the API what a correction
// is for.
const paragraphRows = (chunk) =>
  chunk.paragraphs.map((each, index) => ({
    target: { paragraph: index + 1 },
    source: each.source,
    text: each.output,
    state: each.state,
    reason: each.reason === chunk.reason && !doubtsCorrection(each) ? "" : each.reason,
    isCorrected: each.state === "corrected" || doubtsCorrection(each),
  }));

const stageRows = (chunk, stages) =>
  stages.map((stage) => ({
    target: { stage: stage.name },
    source: chunk.source,
    text: stage.output,
    state: stage.state,
    isCorrected: Boolean(stage.corrected_at),
  }));

function Chunk({ batch, address, chunk, stages }) {
  const isQueued = useIsQueued(batch, address);
  const isDoubted = doubtsCorrection(chunk);
  const hasDoubtedRow = chunk.paragraphs.some(doubtsCorrection); // it then shows the reason itself
  const isRecord = !chunk.paragraphs.length;
  const whole = stages.filter((stage) => !stage.part);
  const rows = isRecord ? stageRows(chunk, whole) : paragraphRows(chunk);
  const earlierStages = isRecord ? [] : stageRows(chunk, whole.slice(0, -1));

  // A chunk with no accepted text still has something to read, and to start a correction from.
  const rejected =
    chunk.state === "flagged" &&
    !isDoubted &&
    stages.findLast((each) => each.attempts.length)?.attempts.at(-1).text;
  const fallback = !chunk.output && !isDoubted && (rejected || chunk.earlier_output);
  const unaccepted = fallback && { title: rejected ? "Rejected output" : "Last output", text: fallback };
  const holder = unaccepted && (isRecord || rows.length === 1) && rows.at(-1);
  if (holder) Object.assign(holder, { unaccepted, text: holder.isCorrected ? holder.text : "" });

  async function ask() {
    if (!(await mayRunOne(batch, address))) return;
    if (chunk.state !== "pending") await post(`${routeOf(batch)}/reroll`, { chunks: [address] });
    await askAgain(batch, address);
  }

  const confirmCorrection = () =>
    post(`${routeOf(batch)}/correct`, { chunk: address, revision: chunk.revision, confirm: true });
  const correctable = (row) => html`<${Correctable} batch=${batch} chunk=${chunk} row=${row} />`;
  return html`
    <div class="row spread">
      <div class="row" role="status">
        <h2>${nameOf(chunk)}</h2>
        <${Badge} state=${chunk.state} />
      </div>
      <div class="row">
        ${
          (isDoubted || hasDoubtedRow) &&
          html` <${Button} meaning=${chunk.revision} action=${confirmCorrection}>The correction is right<//> `
        }
        ${
          chunk.state !== "corrected" &&
          !isDoubted &&
          html`
            <${Button}
              meaning=${chunk.state}
              action=${ask}
              disabled=${isQueued}
              title=${chunk.state === "pending" ? "" : "Rejects this answer, and asks for another"}
            >
              ${chunk.state === "pending" ? "Run this chunk" : "Re-roll"}
            <//>
          `
        }
      </div>
    </div>
    ${
      chunk.reason &&
      !(isDoubted && hasDoubtedRow) &&
      html` <p class="note" data-tone="bad">Flagged at ${chunk.stage}. ${chunk.reason}</p> `
    }
    <${StrandedDrafts} batch=${batch} chunk=${chunk} rows=${[...rows, ...earlierStages]} />
    <div class="pairs">
      <div class="pair titles">
        <h3>Source</h3>
        <h3>Output</h3>
      </div>
      ${
        isRecord
          ? html`
              <div class="pair">
                <${Text}>${chunk.source}<//>
                <div class="stack">${rows.map(correctable)}</div>
              </div>
            `
          : rows.map((row) => html`<div class="pair"><${Text}>${row.source}<//>${correctable(row)}</div>`)
      }
    </div>
    ${
      unaccepted &&
      !holder &&
      html`
        <div>
          <h3>${unaccepted.title}</h3>
          <${Text}>${unaccepted.text}<//>
        </div>
      `
    }
    <div>
      ${
        earlierStages.length > 0 &&
        html`
          <details open=${earlierStages.some((row) => row.isCorrected)}>
            <summary>Earlier stages</summary>
            <div class="stack">${earlierStages.map(correctable)}</div>
          </details>
        `
      }
      ${stages.flatMap((stage) =>
        stage.attempts.map(
          (each, index) => html` <${Fold} title=${titleOf(stage, each, index)}>${each.text}<//> `,
        ),
      )}
    </div>
  `;
}

function titleOf(stage, attempt, index) {
  const verdict = attempt.accepted ? "accepted" : attempt.verdict || "not used";
  const part = stage.part && `, part ${stage.part}`;
  return `${stage.name}${part}, try ${index + 1}: ${attempt.model} on ${attempt.placement.host} · ${verdict}`;
}
