// One chunk: its source beside its output, and the two ways to put it right.

import { badge, fold, h, muted } from "../dom.js";

export function chunkPanel(page, route, { chunk, stages }, onChange) {
  const address = { file: chunk.file, number: chunk.number };
  const isDoubtful = chunk.reason.startsWith("correction:");
  const rejected =
    chunk.state === "flagged" &&
    !isDoubtful &&
    stages.findLast((stage) => stage.attempts.length)?.attempts.at(-1).text;
  const isEarlier = !chunk.output && !rejected && chunk.earlier_output;
  const shown = chunk.output || rejected || chunk.earlier_output;
  const correct = (change) =>
    page.post(`${route}/correct`, { chunk: address, revision: chunk.revision, ...change });
  const output = h("div", null, shown ? h("p.text", null, shown) : muted("There is no answer yet."));
  const note = h("p.warn", { role: "status" });

  async function reroll() {
    const { rerolled } = await page.post(`${route}/reroll`, { chunks: [address] });
    if (!rerolled) return note.replaceChildren("This chunk has no answer to reject.");
    // A new run would take the place of the one that is under way.
    if ((await page.get(route)).state !== "running") await page.post(`${route}/run`, { chunks: [address] });
    return onChange();
  }

  function edit() {
    const [before, text] = [output.firstChild, h("textarea", { rows: 8, "aria-label": "Correction" }, shown)];
    const close = () => {
      output.replaceChildren(before);
      actions.hidden = false;
      actions.querySelector("button").focus();
      return onChange(); // the panel is not redrawn while its form is open
    };
    const save = page.button("Save", () => correct({ text: text.value }).then(close), { class: "primary" });
    output.replaceChildren(h("form", null, text, h("div.row", null, save, page.button("Cancel", close))));
    actions.hidden = true;
    text.focus();
  }

  const actions = h(
    "div.row",
    null,
    page.button("Correct", edit, { id: "correct" }),
    isDoubtful && page.button("It is right", () => correct({ confirm: true }).then(onChange)),
    (chunk.state === "corrected" || isDoubtful) &&
      page.button("Take the correction back", () => correct({ remove: true }).then(onChange)),
    ["ok", "flagged"].includes(chunk.state) &&
      !isDoubtful &&
      page.button("Re-roll", reroll, { id: "reroll", title: "Rejects this answer, and asks for another" }),
  );
  return h(
    "section.card",
    { "aria-label": "Chunk", tabindex: -1 },
    h(
      "div.row.spread",
      null,
      h("div.row", null, h("h2", null, `${chunk.file}:${chunk.number}`), badge(chunk.state)),
      actions,
    ),
    chunk.reason && h("p.bad", null, `Flagged at ${chunk.stage}. ${chunk.reason}`),
    note,
    h(
      "div.pair",
      null,
      h("div", null, h("h3", null, "Source"), h("p.text", null, chunk.source)),
      h("div", null, h("h3", null, rejected ? "Rejected output" : isEarlier ? "Last output" : "Output"), output),
    ),
    stages.flatMap((stage) =>
      stage.attempts.map((each, index) => fold(titleOf(stage, each, index), each.text)),
    ),
  );
}

function titleOf(stage, attempt, index) {
  const verdict = attempt.accepted ? "accepted" : attempt.verdict || "not used";
  return `${stage.name}${stage.part && `, part ${stage.part}`}, try ${index + 1}: ${attempt.model} on ${attempt.placement.host} · ${verdict}`;
}
