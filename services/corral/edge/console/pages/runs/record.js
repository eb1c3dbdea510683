// What a run's steps add up to.

const isReply = (step) => step.model?.purpose === "turn" && !step.model.correction;

// The answer as far as it has come. A run that was stopped keeps what the model had written.
export function answerOf(run) {
  const reply = run.steps.findLast(isReply)?.model;
  return run.output || run.text || (reply && !reply.calls.length ? reply.text : "");
}

function stateOf({ result, refusal, isAsked }, run) {
  if (refusal) return refusal;
  if (result) return result.outcome_unknown ? "outcome unknown" : result.is_error ? "failed" : "done";
  if (run.steps.at(-1).end) return "not run";
  return isAsked ? "waiting" : "running";
}

// Each call that was made or asked about, in order: { call, state, result, remark, childRun, startedAt }.
// `remark` is what the model said before it.
export function toolCallsOf(run) {
  const calls = new Map();
  let [remark, request] = ["", null];
  const note = (call, more) => {
    calls.set(call.id, { call, remark, ...calls.get(call.id), ...more });
    remark = "";
  };
  for (const step of run.steps) {
    const { tool_call: made, tool_result: result, decision } = step;
    if (isReply(step)) remark = step.model.text;
    if (made) note(made.call, { childRun: made.child_run, startedAt: step.at, isAsked: false });
    if (result && calls.has(result.call_id)) note(calls.get(result.call_id).call, { result });
    for (const call of step.result_request?.calls ?? []) note(call, {});
    // A child's request has a call id of the child's, which this run may use for another call.
    request = step.approval_request ?? request;
    if (request?.child_run) continue;
    if (step.approval_request) note(request.call, { isAsked: true });
    if (decision && request)
      note(request.call, { isAsked: false, refusal: decision.verdict !== "approved" && decision.verdict });
  }
  return [...calls.values()].map((each) => ({ ...each, state: stateOf(each, run) }));
}
