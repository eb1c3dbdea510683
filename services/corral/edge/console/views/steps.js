// A run's steps as they arrive, for the timeline and for the chat.

import { path } from "../api.js";
import { badge, code, fold, h, muted } from "../dom.js";
import { between, brief, counted, duration, tokens, written } from "../format.js";

const WHY_THIS_HOST = {
  conversation: "it had this conversation cached",
  model_loaded: "it had the model loaded",
  cold_load: "no host had the model loaded",
  spread: "the hosts with the model were busy",
  least_inflight: "it had the fewest calls",
};

const text = (content) => content && h("p.text", null, content);
const longText = (content) => (content.length > 300 ? fold(brief(content), content) : text(content));
const aside = (...parts) => h("p.muted", null, parts.filter(Boolean).join(" · "));
const failedAttempts = (holder) =>
  holder?.failed_attempts.map(({ host, error }) =>
    h("p", null, badge("failed"), " ", h("strong", null, host), `: ${error}`),
  );

// By a step's kind: its label, then what to show of it.
const DESCRIBERS = {
  route: ({ route, tools }) => [
    "Route",
    h("p", null, h("strong", null, route.model), route.category && ` for ${route.category}`),
    aside(route.reason, `${counted(tools.length, "tool")} offered`),
  ],
  model: (reply, seconds) => [
    reply.purpose === "turn" ? "Model" : `Model: ${reply.purpose}`,
    failedAttempts(reply.placement),
    reply.placement &&
      h(
        "p",
        null,
        h("strong", null, reply.placement.host),
        ` because ${WHY_THIS_HOST[reply.placement.reason] ?? reply.placement.reason}`,
      ),
    reply.placement
      ? aside(duration(seconds), `tokens: ${tokens(reply.usage)}`)
      : aside("Only one call was possible, so no host was asked"),
    reply.reused && h("p", null, badge("reused"), " The answer came from the store."),
    reply.salvaged && h("p", null, badge("salvaged"), ` A call was written as text (${reply.salvaged}).`),
    reply.correction && h("p", null, badge("corrected"), ` ${reply.correction}`),
    reply.thinking && fold("Thinking", reply.thinking),
    (reply.raw || reply.text) && fold("What it wrote", reply.raw || reply.text),
  ],
  tool_call: ({ call }) => ["Call", h("p", null, code(written(call)))],
  tool_result: (result, seconds) => [
    result.is_error ? "Error" : "Result",
    longText(result.text),
    aside(
      result.name,
      duration(seconds),
      result.outcome_unknown && "it may have taken effect",
      ...result.sources,
    ),
  ],
  approval_request: ({ call }) => ["Approval", h("p", null, code(written(call)))],
  result_request: ({ calls }) => [
    "Waiting",
    calls.map((call) => h("p", null, code(written(call)))),
    aside("The program that started the run makes these calls, and posts their results"),
  ],
  decision: ({ verdict, by, team, reason, for_session }) => [
    "Decision",
    h(
      "p",
      null,
      badge(verdict),
      by ? ` by ${by}` : team && team !== "default" && ` by the team ${team}`,
      for_session && " for the rest of the session",
    ),
    text(reason),
  ],
  summary: (summary) => ["History", fold("Shortened to fit the model's window", summary.text)],
  end: ({ status, output, error }) => [
    status === "succeeded" ? "Answer" : "End",
    status !== "succeeded" && h("p", null, badge(status)),
    text(output),
    failedAttempts(error),
    error && h("p.bad", null, error.message),
  ],
};

export class Steps {
  #page;
  #isShown;
  #list = h("ol.steps");
  #writing = h("p.text.writing");
  #status = h("p.muted", { role: "status" });
  #prompt = null;
  #steps = [];

  constructor(page, isShown = () => true) {
    this.#page = page;
    this.#isShown = isShown;
    this.element = h("div", null, this.#list, this.#writing, this.#status);
  }

  get ended() {
    return this.#steps.at(-1)?.kind === "end";
  }

  // Until the run ends. After an outage it goes on from the next step.
  follow(runId, onStep = () => {}) {
    return this.#page.keep(async () => {
      if (this.ended) return true;
      const query = { from_index: this.#steps.length };
      for await (const event of this.#page.events("GET", path`/v1/runs/${runId}/events`, { query })) {
        this.take(event);
        if (event.step) onStep(event.step);
      }
      return this.ended;
    }, 1);
  }

  take(event) {
    if (event.delta) this.#writing.append(event.delta);
    if (event.reset || event.started || event.step) this.#writing.replaceChildren();
    if (event.step) this.#add(event.run_id, event.step);
    const doing = event.notice ?? (event.thinking ? "Thinking…" : "Working…");
    const waits = this.#prompt || this.#steps.at(-1)?.result_request;
    this.#status.textContent = this.ended || waits || event.delta ? "" : doing;
  }

  #add(runId, step) {
    const call =
      step.tool_result &&
      this.#steps.findLast((each) => each.tool_call?.call.id === step.tool_result.call_id);
    const seconds = between((call ?? this.#steps.at(-1) ?? step).at, step.at);
    this.#steps.push(step);
    this.#prompt?.remove();
    this.#prompt = step.approval_request ? this.#askForApproval(runId, step.approval_request.call) : null;
    const describe = this.#isShown(step) && DESCRIBERS[step.kind];
    const [label, ...body] = describe ? describe(step[step.kind], seconds) : ["Note"];
    if (!describe && !step.warnings.length) return;
    this.#list.append(
      h(
        "li",
        { "data-kind": step.kind },
        h(
          "div.when",
          null,
          h("strong", null, label),
          muted(`+${duration(between(this.#steps[0].at, step.at))}`),
        ),
        h(
          "div",
          null,
          body,
          step.warnings.map((warning) => h("p.warn", null, warning)),
          this.#prompt,
        ),
      ),
    );
  }

  #askForApproval(runId, call) {
    const reason = h("input", { placeholder: "A reason, if you deny it", "aria-label": "Reason" });
    const decide = (verdict, scope) => () =>
      this.#page.post(path`/v1/runs/${runId}/${verdict}`, {
        call_id: call.id,
        reason: reason.value,
        ...scope,
      });
    return h(
      "div.approval",
      null,
      h("p", { role: "status" }, "This call waits for your approval."),
      h(
        "div.row",
        null,
        this.#page.button("Approve", decide("approve"), { class: "primary" }),
        this.#page.button("Approve for this session", decide("approve", { for_session: true })),
        this.#page.button("Deny", decide("deny")),
        reason,
      ),
    );
  }
}
