// The table of top functions; a row opens to its histogram, slowest calls and commands.
{
  const FIRST_ROWS = 15;
  const latency = value => value === null ? "–" : data.timed ? duration(value) : count(value);
  const plain = text => element("td", text);

  function shareCell(part) {
    const cell = element("td.share", percent(part, data.instructions));
    cell.title = counted(part, "instruction");
    cell.style.setProperty("--share", part / data.instructions);
    return cell;
  }

  // On a log scale, so that a single outlier shows beside a million usual calls.
  function bars(buckets) {
    const most = Math.log1p(Math.max(...buckets.map(([, , calls]) => calls)));
    return element("div.bars", ...buckets.map(([from, to, calls]) => {
      const bar = element("i"), slot = element("div", bar);
      bar.style.height = calls ? `max(2px, ${100 * Math.log1p(calls) / most}%)` : "0";
      addTip(slot, () => [counted(calls, "call"), `from ${latency(from)}, below ${latency(to)}`]);
      return slot;
    }));
  }

  const name = ({id}) => {
    const {name, module} = functions.get(id), cell = element("td.clip", swatch(module), name);
    cell.title = `${name}\n${module}`;
    return cell;
  };

  // [heading, the key that it sorts by, its cell]
  const columns = [
    ["Function", null, name],
    ["Calls", "calls", row => plain(count(row.calls))],
    ["Self instr.", "self", row => shareCell(row.self)],
    ["Total instr.", "total", row => shareCell(row.total)],
    ...data.timed ? [["Self time", "self_ns", row => plain(duration(row.self_ns))],
                     ["Total time", "total_ns", row => plain(duration(row.total_ns))]] : [],
    ["Median", null, row => plain(latency(row.median))],
    ["p99", null, row => plain(latency(row.p99))],
    ["Max", null, row => plain(latency(row.max))],
    ["Latency", null, row => element("td", bars(row.buckets))],
  ];

  function slowCall(call) {
    const range = ["--from", call.from, "--to", call.to];
    const commands = [["Why it is slow", command("explain", call.from)],
                      ["Its calls in order", command("tree", ...range)], ...rangeCommands(range).slice(1)];
    return element("div.call", button(".link", () => offer(`Call at ${call.from}`, commands), call.from),
                   element("span", data.timed && duration(call.ns)),
                   element("span.muted", counted(call.instructions, "instruction")));
  }

  function details(row) {
    const every = Math.ceil(row.buckets.length / 10);
    const edges = row.buckets.map(([from], at) => element("span", at % every ? "" : latency(from)));
    const cell = element("td", element("div.panels",
      element("div", element("h3", `${counted(row.measured, "complete call")}`,
                             row.measured && `, by ${data.timed ? "duration" : "instructions"} (log scale)`,
                             row.incomplete && `; ${count(row.incomplete)} cut by a gap or an end of the trace`),
              row.measured && bars(row.buckets), element("div.edges", ...edges)),
      element("div", row.measured && element("h3", "Slowest calls"), ...row.slowest.map(slowCall)),
      element("div", ...functionCommands(functions.get(row.id)).map(commandLine))));
    cell.colSpan = columns.length;
    return element("tr.details", cell);
  }

  function drawRow(row) {
    const line = element("tr.function", ...columns.map(([, , cell]) => cell(row)));
    const toggle = () => {
      const open = line.getAttribute("aria-expanded") !== "true";
      line.setAttribute("aria-expanded", open);
      if (open) line.after(details(row));
      else line.nextSibling.remove();
    };
    line.tabIndex = 0;
    line.addEventListener("click", toggle);
    line.addEventListener("keydown", event => event.key === "Enter" && toggle());
    return line;
  }

  function draw(order, shown) {
    const table = byId("top");
    table.tHead.replaceChildren(element("tr", ...columns.map(([heading, key]) => {
      const cell = element("th", key ? button("", () => draw(key, shown), heading) : heading);
      if (key === order) cell.setAttribute("aria-sort", "descending");
      return cell;
    })));
    const rows = data.top.sort((a, b) => b[order] - a[order]).slice(0, data.top_count);
    table.tBodies[0].replaceChildren(...rows.slice(0, shown).map(drawRow));
    table.tBodies[0].firstChild?.click();
    byId("functions-foot").replaceChildren(
      element("span.muted", `${Math.min(shown, rows.length)} of ${counted(data.function_count, "function")}`),
      shown < rows.length ? button(".plain", () => draw(order, rows.length), "Show more") : "");
  }

  byId("functions-hint").textContent = !data.timed ? "Latencies are in instructions."
    : data.resolution ? `A latency can be off by ${duration(data.resolution)}, the clock's resolution.` : "";
  draw("self", FIRST_ROWS);
}
