// A lane for each thread: its instructions and gaps over time.
{
  const {start, bin_width: binWidth, bins} = data.axis;
  const onAxis = start ? duration : compact;
  const tallest = Math.max(1, ...data.lanes.filter(lane => lane.thread).flatMap(lane => lane.instructions));

  byId("threads-hint").append(
    start ? `Instructions over time, from ${start}. ` : "By each thread's own instructions. ",
    data.gap_count ? element("span.bad", "Gaps are marked in red. ") : "",
    "Drag to select a stretch.");

  function shape(tag, attributes) {
    const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
    return made;
  }

  // Nanoseconds since boot can be too many for a Number.
  function timeAt(offset) {
    const digits = String(BigInt(start.replace(/\D/g, "")) + BigInt(offset)).padStart(10, "0");
    return `${digits.slice(0, -9)}.${digits.slice(-9)}s`;
  }

  function offerBins(lane, first, end) {
    const index = bin => lane.first + sum(lane.instructions.slice(0, bin));
    const title = `${onAxis(first * binWidth)} to ${onAxis(end * binWidth)}`;
    const commands = [];
    if (lane.thread && index(first) < index(end)) {
      const from = `${lane.thread}:${index(first)}`;
      const range = ["--from", from, "--to", `${lane.thread}:${index(end) - 1}`];
      commands.push(["Call stack at the start", command("stack", from)], ...rangeCommands(range));
    }
    if (sum(lane.gaps.slice(first, end))) {
      const range = lane.thread ? ["--from", `${lane.thread}:${index(first)}`] : wholeRange;
      commands.push(["Gaps from here on", command("errors", ...range)]);
    }
    if (start) {
      commands.push(["Report on all threads", command(
        "report", "--from", timeAt(first * binWidth), "--to", timeAt(end * binWidth - 1), "-o", "part.html")]);
    }
    offer(lane.thread ? `Thread ${lane.thread}, ${title}` : title,
          commands.length ? commands : [["Every thread", command("threads")]]);
  }

  const headroom = data.gap_count ? 66 : 86; // gaps get a strip of their own
  const selection = shape("rect", {class: "selection", height: 100});

  function drawLane(lane) {
    const chart = shape("svg", {viewBox: `0 0 ${bins} 100`, preserveAspectRatio: "none"});
    const top = instructions => instructions ? 96 - headroom * Math.min(instructions / tallest, 1) : 100;
    const steps = lane.instructions.map(instructions => `V${top(instructions).toFixed(1)}h1`);
    const gaps = lane.gaps.map((gaps, bin) => gaps ? `M${bin + 0.5} 0V24` : "");
    chart.append(shape("path", {class: "activity", d: `M0 100${steps.join("")}V100Z`}),
                 shape("path", {class: "gap", d: gaps.join("")}));

    const binAt = event => {
      const box = chart.getBoundingClientRect();
      return Math.max(0, Math.min(bins - 1, Math.floor((event.clientX - box.left) / box.width * bins)));
    };
    let anchor = null;
    const select = event => {
      if (anchor === null) return;
      const first = Math.min(anchor, binAt(event)), end = Math.max(anchor, binAt(event)) + 1;
      selection.setAttribute("x", first);
      selection.setAttribute("width", end - first);
      offerBins(lane, first, end);
    };
    chart.addEventListener("pointerdown", event => {
      anchor = binAt(event);
      chart.setPointerCapture(event.pointerId);
      chart.append(selection);
      select(event);
    });
    chart.addEventListener("pointermove", select);
    chart.addEventListener("lostpointercapture", () => anchor = null);
    addTip(chart, event => {
      const bin = binAt(event);
      return [`${onAxis(bin * binWidth)} to ${onAxis((bin + 1) * binWidth)}`,
              counted(lane.instructions[bin], "instruction"),
              lane.gaps[bin] ? counted(lane.gaps[bin], "gap") : ""];
    });
    return chart;
  }

  byId("lanes").append(...data.lanes.map(lane => {
    const name = lane.thread ? [lane.name, lane.thread].filter(Boolean).join(" ")
                             : `${count(lane.threads)} other threads`;
    const gaps = sum(lane.gaps);
    return element("div.lane", button(
      "", () => offerBins(lane, 0, bins), element("span.clip", name),
      element("span.muted.clip", `${compact(sum(lane.instructions))} instr.`,
              gaps && element("span.bad", ` · ${counted(gaps, "gap")}`))), drawLane(lane));
  }));

  const length = bins * binWidth;
  const power = 10 ** Math.max(0, Math.floor(Math.log10(length / 10)));
  const step = power * [1, 2, 5, 10].find(factor => length / (power * factor) <= 10);
  for (let at = 0; at < length * 0.95; at += step) {
    const tick = element("span", at ? onAxis(at) : "0");
    tick.style.left = `${100 * at / length}%`;
    byId("ticks").append(tick);
  }
}
