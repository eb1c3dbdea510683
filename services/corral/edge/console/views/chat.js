import { path } from "../api.js";
import { empty, field, h, heading, href, link, select } from "../dom.js";
import { Steps } from "./steps.js";

const isForChat = (step) => !["route", "model", "summary"].includes(step.kind);
const randomName = () => crypto.getRandomValues(new BigUint64Array(1))[0].toString(36);

export async function chat(page, named) {
  const session = named ?? `chat-${randomName()}`;
  const [{ data: models }, { runs, next_page_token: hasMore }] = await Promise.all([
    page.get("/v1/models", { only_hosted: true }),
    page.get("/v1/runs", { session, with_steps: true }),
  ]);
  const names = models.filter((each) => each.capabilities.includes("completion")).map(({ id }) => [id, id]);
  const model = select([["auto", "Let the router choose"], ...names], "auto");
  const welcome =
    !runs.length &&
    empty(
      "Ask something",
      "The agent can use your team's tools. Each call shows here, and a risky one waits for you.",
    );
  const turns = h(
    "div.turns",
    null,
    welcome,
    hasMore && h("a", { href: `#/runs?${new URLSearchParams({ session })}` }, "Earlier turns"),
  );
  const input = h("textarea", {
    rows: 2,
    required: true,
    "aria-label": "Message",
    placeholder: "Enter sends, and Shift+Enter starts a new line",
    onkeydown,
  });
  const sendButton = h("button.primary", null, "Send");
  const stopButton = page.button("Stop", () => page.post(path`/v1/runs/${currentRun}/cancel`), {
    hidden: true,
  });
  const form = h("form.composer", { onsubmit }, input, sendButton, stopButton);
  let currentRun = null;
  page.root.classList.add("narrow");
  page.root.append(heading("Chat", field("Model", model), named && link(["chat"], "New chat")), turns, form);
  input.focus();
  keepEndInView(turns);

  function addTurn(text) {
    const steps = new Steps(page, isForChat);
    const element = h("article.turn", null, h("p.text.asked", null, text), steps.element);
    turns.append(element);
    return { steps, element };
  }

  async function follow({ steps, element }, runId) {
    element.append(h("p.small", null, link(["runs", runId], "Timeline")));
    if (steps.ended) return;
    setBusy(runId);
    await steps.follow(runId);
    setBusy(null);
  }

  function setBusy(runId) {
    currentRun = runId;
    sendButton.hidden = Boolean(runId);
    stopButton.hidden = !runId;
  }

  async function send(text) {
    // With a key, the run goes on when this page is left, and is here again when it is opened.
    const request = {
      body: { input: text, session, model: model.value, stream: true },
      headers: { "Idempotency-Key": randomName() },
    };
    let turn;
    try {
      for await (const event of page.events("POST", "/v1/runs", request)) {
        turn ??= begin(text, event.run_id);
        turn.steps.take(event);
      }
    } catch (error) {
      if (!turn) throw error; // else it is followed from where it broke off
    }
    await follow(turn, currentRun);
    setBusy(null);
  }

  // Only now is the text cleared, so that a refusal loses none of it.
  function begin(text, runId) {
    if (input.value === text) input.value = "";
    if (welcome) welcome.remove();
    if (!location.hash.includes(href("chat", session))) {
      history.replaceState(null, "", href("chat", session));
      page.root.querySelector(".heading .row").append(link(["chat"], "New chat"));
    }
    setBusy(runId);
    return addTurn(text);
  }

  async function onsubmit(event) {
    event.preventDefault();
    if (currentRun || sendButton.disabled) return;
    sendButton.disabled = true;
    await page.attempt(() => send(input.value));
    sendButton.disabled = false;
  }

  function onkeydown(event) {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    form.requestSubmit();
  }

  for (const run of runs.reverse()) {
    const turn = addTurn(run.input);
    for (const step of run.steps) turn.steps.take({ run_id: run.id, step });
    follow(turn, run.id);
  }
}

// Unless the reader has scrolled up.
function keepEndInView(element) {
  let height = 0;
  new ResizeObserver(() => {
    const wasAtEnd = scrollY + innerHeight >= height - 80;
    height = document.documentElement.scrollHeight;
    if (wasAtEnd && element.isConnected) scrollTo(0, height);
  }).observe(element);
}
