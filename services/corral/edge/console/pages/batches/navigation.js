// The buttons and keys that go from chunk to chunk, and from flag to flag.

import { report } from "../../lib/action.js";
import { html, useLayoutEffect, useRef } from "../../lib/preact.js";
import { isSame, neighbourAmong, readChunks } from "./chunks.js";

const isTyping = (event) => event.target.closest("input, textarea, select, dialog");

// `known` is what the map has read, which of a very large batch is only the start.
export function Navigation({ batch, known, hasFlags, chosen, onChoose }) {
  const bar = useRef();

  function open(candidates, direction) {
    if (!candidates.length) return;
    onChoose(neighbourAmong(candidates, chosen, direction, known.chunks));
    bar.current?.parentNode.scrollIntoView({ block: "start" });
  }

  async function toFlag(direction) {
    const { chunks } = known.isWhole ? known : await readChunks(batch, { state: "flagged" });
    open(
      chunks.filter((chunk) => chunk.state === "flagged"),
      direction,
    );
  }

  function toChunk(direction) {
    const isOnMap =
      known.isWhole || !chosen || known.chunks.slice(0, -1).some((chunk) => isSame(chunk, chosen));
    open(isOnMap ? known.chunks : [{ ...chosen, number: Math.max(chosen.number + direction, 1) }], direction);
  }

  const moves = {
    k: { label: "Previous chunk", go: () => toChunk(-1) },
    j: { label: "Next chunk", go: () => toChunk(1) },
    p: { label: "Previous flag", go: () => toFlag(-1).catch(report), isOff: !hasFlags },
    n: { label: "Next flag", go: () => toFlag(1).catch(report), isOff: !hasFlags },
  };

  useLayoutEffect(() => {
    const onKeyDown = (event) => {
      if (!(isTyping(event) || event.ctrlKey || event.metaKey || event.altKey)) moves[event.key]?.go();
    };
    addEventListener("keydown", onKeyDown);
    return () => removeEventListener("keydown", onKeyDown);
  });

  return html`
    <nav class="row" aria-label="Chunks" ref=${bar}>
      ${Object.entries(moves).map(
        ([key, { label, go, isOff }]) => html`
          <button
            type="button"
            data-repeats
            aria-keyshortcuts=${key}
            aria-disabled=${isOff}
            data-off=${isOff || undefined}
            onClick=${go}
          >
            ${label}<kbd aria-hidden="true">${key}</kbd>
          </button>
        `,
      )}
    </nav>
  `;
}
