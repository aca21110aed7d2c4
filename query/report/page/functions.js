// The table of top functions; a row opens to its histogram, slowest calls and commands.
{
  const FIRST_ROWS = 15;
  // The clock cannot tell apart what is shorter than one of its steps.
  const step = data.resolution ?? 0;
  const time = ns => ns < step ? `<${duration(step)}` : duration(ns);
  const measure = data.timed ? "time" : "instructions";
  const edgeText = {time: ns => ns ? duration(ns) : "0",
                    instructions: edge => edge < 1e5 ? count(edge) : compact(edge)};
  const latency = value => value === null ? "–" : data.timed ? time(value) : count(value);
  const plain = text => element("td", text);

  function shareCell(part) {
    const cell = element("td.share", percent(part, data.instructions));
    cell.title = counted(part, "instruction");
    cell.style.setProperty("--share", part / data.instructions);
    return cell;
  }

  // On a log scale, so that a single outlier shows beside a million usual calls.
  function bars(row, measure) {
    const {buckets} = row[measure], edge = measure === "time" ? duration : count;
    const most = Math.log1p(Math.max(...buckets.map(([, , calls]) => calls)));
    return element("div.bars", ...buckets.map(([from, to, calls]) => {
      const bar = element("i"), slot = element("div", bar);
      bar.style.height = calls ? `max(2px, ${100 * Math.log1p(calls) / most}%)` : "0";
      addTip(slot, () => [counted(calls, "call"), `from ${edge(from)}, below ${edge(to)}`]);
      return slot;
    }));
  }

  const name = ({function: {name, module}}) => {
    const cell = element("td.clip", swatch(module), name);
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
    ["Median", null, row => plain(latency(row[measure].median))],
    ["p99", null, row => plain(latency(row[measure].p99))],
    ["Max", null, row => plain(latency(row[measure].max))],
    ["Latency", null, row => element("td", bars(row, measure))],
  ];

  function slowCall(call, _, calls) {
    const range = ["--from", call.from, "--to", call.to];
    const commands = [calls.length > 1 && ["Why it is slow", command("explain", call.from)],
                      ["Its calls in order", command("tree", call.from)],
                      ...rangeCommands(range).slice(1)].filter(Boolean);
    return element("div.call", button(".link", () => offer(`Call at ${call.from}`, commands), call.from),
                   element("span", data.timed && time(call.ns)),
                   element("span.muted", `${count(call.instructions)} instr.`));
  }

  function histogram(row, measure, title) {
    const {buckets} = row[measure], every = Math.ceil(buckets.length / 6);
    const edges = buckets.map(([from], at) => element("span", at % every ? "" : edgeText[measure](from)));
    return element("div", element("h3", title), bars(row, measure), element("div.edges", ...edges));
  }

  function details(row) {
    const cut = row.incomplete ? `; a gap or an end of the trace cuts ${count(row.incomplete)} more` : "";
    const cell = element(
      "td",
      row.measured && element(
        "div.panels",
        data.timed && histogram(row, "time", "Calls by duration"),
        histogram(row, "instructions", "Calls by instructions"),
        element("div", element("h3", "Slowest calls"), ...row.slowest.map(slowCall))),
      element("p.muted", counted(row.measured, "complete call"), cut, ".",
              row.measured && " Bar heights are on a log scale."),
      ...functionCommands(row.function, row.measured).map(commandLine));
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
