import { badge, code, empty, h, heading, link, table, update } from "../dom.js";
import { moment, number } from "../format.js";

export function batches(page) {
  const results = h("div");
  page.root.append(heading("Batches"), results);
  return page.keep(async () => {
    const found = (await page.get("/v1/batches")).batches;
    const rows = found.map((each) => [
      link(["batches", each.name], each.name),
      badge(each.state),
      moment(each.updated_at),
      ...[each.chunks, each.ok, each.flagged, each.pending, each.calls].map(number),
    ]);
    update(
      results,
      found.length
        ? table(["Batch", "Last run", "Updated", "#Chunks", "#OK", "#Flagged", "#Pending", "#Calls"], rows)
        : empty(
            "No batches yet",
            "A batch shows here once ",
            code("corral batch run FILE"),
            " has started it.",
          ),
    );
  }, 3);
}
