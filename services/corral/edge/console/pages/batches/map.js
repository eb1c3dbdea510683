// A square for each chunk, file by file.

import { toneOf } from "../../components/display.js";
import { html } from "../../lib/preact.js";
import { isSame, nameOf } from "./chunks.js";
import { useChunksWithDrafts } from "./correction.js";

export const STATES = ["ok", "flagged", "corrected", "pending"];

const MOVES = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 };

export const Legend = () => html`
  <ul class="legend">
    ${STATES.map(
      (state) => html` <li><i class="chunk" data-state=${state} data-tone=${toneOf(state)} />${state}</li> `,
    )}
    <li><i class="chunk" data-draft />unsaved</li>
  </ul>
`;

// The map is one stop of the Tab key. Left and Right move by a chunk, and Up and Down by a file.
function moveFocus(event) {
  const step = MOVES[event.key];
  if (!step || !event.target.matches(".chunk")) return;
  event.preventDefault();
  const isByFile = event.key === "ArrowUp" || event.key === "ArrowDown";
  const stops = [...event.currentTarget.querySelectorAll(isByFile ? ".chunk:first-child" : ".chunk")];
  stops[stops.indexOf(isByFile ? event.target.parentNode.firstChild : event.target) + step]?.focus();
}

export function ChunkMap({ batch, chunks, chosen, onChoose }) {
  const drafted = useChunksWithDrafts(batch);
  if (!chunks.length) return html`<p class="muted">No chunk is in this state.</p>`;
  const tabStop = chunks.find((chunk) => isSame(chunk, chosen)) ?? chunks[0];
  const square = (chunk) => {
    const hasDraft = drafted.has(nameOf(chunk));
    const label = `${nameOf(chunk)}, ${chunk.state}${hasDraft ? ", with an unsaved correction" : ""}`;
    return html`
      <button
        key=${chunk.number}
        type="button"
        class="chunk"
        title=${label}
        aria-label=${label}
        data-state=${chunk.state}
        data-tone=${toneOf(chunk.state)}
        data-draft=${hasDraft || undefined}
        aria-current=${isSame(chunk, chosen) || undefined}
        tabindex=${chunk === tabStop ? 0 : -1}
        onClick=${() => onChoose(chunk)}
      />
    `;
  };
  return html`
    <div class="map" onKeyDown=${moveFocus}>
      ${[...Map.groupBy(chunks, (chunk) => chunk.file)].map(
        ([file, own]) => html`
          <div key=${file} role="group" aria-label=${file}>
            <span title=${file}>${file}</span>
            <div>${own.map(square)}</div>
          </div>
        `,
      )}
    </div>
  `;
}
