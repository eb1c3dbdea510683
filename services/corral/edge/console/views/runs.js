import { newest, path } from "../api.js";
import { badge, code, empty, field, figures, h, heading, link, select, table, update } from "../dom.js";
import { between, brief, duration, moment, number, tokens } from "../format.js";
import { Pager } from "../pager.js";
import { Steps } from "./steps.js";

const STATUSES = ["running", "waiting", "succeeded", "failed", "cancelled"];

const timeOf = (run) => (run.ended_at ? duration(between(run.created_at, run.ended_at)) : "–");

export function runs(page) {
  const results = h("div");
  const pager = new Pager();
  const read = newest(() =>
    page.get("/v1/runs", { ...Object.fromEntries(page.query), page_token: pager.token }),
  );
  const filter = (name) => ({
    value: page.query.get(name),
    onchange: ({ target }) => {
      page.remember(name, target.value.trim());
      pager.rewind();
      page.attempt(refresh);
    },
  });
  const statuses = [["", "Any"], ...STATUSES.map((each) => [each, each])];
  page.root.append(
    heading(
      "Runs",
      field("Status", select(statuses, page.query.get("status"), filter("status"))),
      field("Session", h("input", filter("session"))),
      field("Schedule", h("input", filter("schedule"))),
    ),
    results,
  );

  async function refresh() {
    const found = await read();
    update(
      results,
      found.runs.length ? listOf(found.runs) : nothing(page.query.size),
      pager.buttons(page, found.next_page_token, refresh),
    );
  }

  return page.keep(refresh, 3);
}

const nothing = (isFiltered) =>
  isFiltered
    ? empty("No run matches", "Loosen the filters. A session or a schedule goes by its whole name.")
    : empty("No runs yet", "Start one in ", link(["chat"], "Chat"), ", or with ", code("corral run"), ".");

const listOf = (found) =>
  table(
    ["Input", "Status", "Model", "Started", "#Time", "#Tokens"],
    found.map((each) => [
      link(["runs", each.id], brief(each.input)),
      badge(each.status),
      each.model,
      moment(each.created_at),
      timeOf(each),
      number(each.usage.prompt_tokens + each.usage.output_tokens),
    ]),
  );

export async function run(page, id) {
  const [top, steps] = [h("div"), new Steps(page)];
  const route = path`/v1/runs/${id}`;
  const read = newest(() => page.get(route));

  async function refresh() {
    const found = await read();
    const cancel = !found.ended_at && page.button("Cancel run", () => page.post(`${route}/cancel`));
    update(
      top,
      heading("Run", badge(found.status), cancel),
      h("p.text.asked", null, found.input),
      figures({
        Started: moment(found.created_at),
        Time: timeOf(found),
        "Host time": duration(found.usage.host_seconds),
        Tokens: tokens(found.usage),
      }),
      h(
        "p.muted.small",
        null,
        `${found.id} · trace ${found.trace_id}`,
        found.session && [" · session ", link(["chat", found.session], found.session)],
        found.schedule && [" · schedule ", link(["schedules", found.schedule], found.schedule)],
      ),
    );
    return found;
  }

  for (const step of (await refresh()).steps) steps.take({ run_id: id, step });
  page.root.classList.add("narrow");
  page.root.append(top, h("section.card", { "aria-label": "Timeline" }, steps.element));
  await steps.follow(id, () => page.attempt(refresh, refresh));
}
