// One batch: a map of its chunks by state.

import { newest, path } from "../api.js";
import { badge, code, empty, field, figures, h, heading, select, update } from "../dom.js";
import { number } from "../format.js";
import { chunkPanel } from "./chunk.js";

const STATES = ["ok", "flagged", "corrected", "pending"];
const AT_A_TIME = 2000;
const MOVES = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 };

export async function batch(page, name) {
  const route = path`/v1/batches/${name}`;
  const [top, map, detail] = [h("div"), h("div", { onkeydown }), h("div")];
  let [most, chosen, drawnAt, drawnTrace] = [AT_A_TIME, null, null, null];
  const onchange = ({ target }) => {
    page.remember("state", target.value);
    page.attempt(drawMap);
  };
  const filter = select(
    [["", "All chunks"], ...STATES.map((each) => [each, each])],
    page.query.get("state"),
    { onchange },
  );
  const legend = h(
    "div.row",
    null,
    STATES.map((state) => h("span.key", null, h("i.chunk", { "data-state": state }), state)),
  );

  const readBatch = newest(() => page.get(route));
  const readChosen = newest(() => page.post(`${route}/show`, { chunk: chosen }));
  const readChunks = newest(async () => {
    const [chunks, query] = [[], { state: page.query.get("state") }];
    for await (const some of page.events("GET", `${route}/chunks`, { query })) {
      chunks.push(...some.chunks);
      if (chunks.length > most) break;
    }
    return chunks;
  });

  async function refresh() {
    const last = await readBatch();
    const [label, action] = last.state === "running" ? ["Cancel", "cancel"] : ["Run again", "run"];
    update(
      top,
      heading(
        name,
        badge(last.state),
        page.button(label, () => page.post(`${route}/${action}`).then(refresh), { id: "run" }),
      ),
      last.error && h("p.bad", null, last.error),
      last.warnings.map((warning) => h("p.warn", null, warning)),
      figures({
        Chunks: number(last.chunks),
        "Flagged in the last run": number(last.flagged),
        "Calls made": number(last.calls),
        Reused: number(last.reused),
      }),
    );
    if (last.updated_at === drawnAt) return;
    await drawMap();
    drawnAt = last.updated_at;
    if (chosen && last.state !== "running") await drawChosen();
  }

  async function drawMap() {
    const chunks = await readChunks();
    const files = [...Map.groupBy(chunks.slice(0, most), (chunk) => chunk.file)];
    update(
      map,
      files.map(([file, own]) =>
        h(
          "div.file",
          { role: "group", "aria-label": file },
          h("span", null, file),
          h("div.chunks", null, own.map(square)),
        ),
      ),
      !files.length && empty("No chunk is in this state", "Choose another."),
      chunks.length > most && page.button("Show more", () => ((most += AT_A_TIME), drawMap())),
    );
    markChosen();
  }

  const idOf = (chunk) => `chunk-${chunk.file}:${chunk.number}`;

  function square(chunk) {
    const title = `${chunk.file}:${chunk.number}, ${chunk.state}`;
    const attributes = {
      class: "chunk",
      id: idOf(chunk),
      "data-state": chunk.state,
      title,
      "aria-label": title,
      tabindex: -1,
    };
    return page.button("", () => choose({ file: chunk.file, number: chunk.number }), attributes);
  }

  // The map is one stop of the Tab key, and the arrow keys move within it.
  function markChosen() {
    const current = chosen && document.getElementById(idOf(chosen));
    for (const each of map.querySelectorAll("[tabindex='0']"))
      Object.assign(each, { tabIndex: -1, ariaCurrent: null });
    const stop = current ?? map.querySelector(".chunk");
    if (stop) Object.assign(stop, { tabIndex: 0, ariaCurrent: current ? "true" : null });
  }

  function onkeydown(event) {
    if (!MOVES[event.key]) return;
    event.preventDefault();
    const squares = [...map.querySelectorAll(".chunk")];
    squares[squares.indexOf(event.target) + MOVES[event.key]]?.focus();
  }

  async function choose(address) {
    chosen = address;
    markChosen();
    await drawChosen();
    detail.scrollIntoView({ block: "nearest" });
  }

  // A redraw would close the folds, and take away a correction that is being typed.
  async function drawChosen() {
    const trace = await readChosen();
    const isSameChunk = drawnTrace && idOf(drawnTrace.chunk) === idOf(trace.chunk);
    if (isSameChunk && detail.querySelector("form")) return;
    if (JSON.stringify(trace) === JSON.stringify(drawnTrace)) return;
    drawnTrace = trace;
    const focused = detail.contains(document.activeElement) && document.activeElement;
    const onChange = () => Promise.all([drawMap(), drawChosen()]).then(refresh);
    detail.replaceChildren(chunkPanel(page, route, trace, onChange));
    if (focused) (document.getElementById(focused.id) ?? detail.firstChild).focus();
  }

  await refresh();
  detail.append(h("p.muted", null, "Choose a chunk to see its source beside its output."));
  page.root.append(
    top,
    h(
      "section.card",
      { "aria-label": "Chunks" },
      h("div.row.spread", null, legend, field("Show", filter)),
      h("div.map", null, map),
    ),
    detail,
    h("p.muted.small", null, "Changes reach the output files at the next ", code("corral batch run"), "."),
  );
  await page.keep(refresh, 1);
}
