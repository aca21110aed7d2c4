// The flame graph, with callers above their callees.
{
  const view = byId("flame");
  const root = {depth: 0, children: []};
  const path = [root];
  const functions = new Map(), modules = new Map();
  for (const [depth, named, calls, instructions, selfInstructions, time, selfTime] of data.flame.nodes) {
    if (named.id) functions.set(named.id, named);
    const node = {depth: depth + 1, parent: path[depth], children: [],
                  function: functions.get(named.id ?? named),
                  calls, instructions, selfInstructions, time, selfTime};
    modules.set(node.function.module, (modules.get(node.function.module) ?? 0) + selfInstructions);
    node.parent.children.push(node);
    path[depth + 1] = node;
  }
  root.instructions = data.instructions;
  root.time = sum(root.children.map(child => child.time));

  let focus = root, weight = !root.instructions && root.time ? "time" : "instructions", query = "";
  const nodeOf = new WeakMap();
  const matches = node => query && node.function?.name.toLowerCase().includes(query);
  const amount = value => weight === "time" ? duration(value) : counted(value, "instruction");

  // Neighbours in one module differ a little, and a function always looks the same.
  const shade = id => `${id * 7 % 11 - 5}%`;

  function drawFrame(node, left, width, pixels) {
    const name = node.function?.name ?? `All threads · ${amount(root[weight])}`;
    const frame = element("div.frame.clip", pixels > 34 && name);
    frame.classList.toggle("root", node === root);
    frame.classList.toggle("above", node.depth < focus.depth);
    frame.classList.toggle("match", Boolean(matches(node)));
    frame.style.cssText = `left:${100 * left}%;width:${100 * width}%;top:calc(${node.depth}*var(--row))`;
    if (node.function) paint(frame, node.function.module).style.setProperty("--shade", shade(node.function.id));
    nodeOf.set(frame, node);
    return frame;
  }

  // A match inside a match counts once.
  const matched = node => matches(node) ? node[weight] : sum(node.children.map(matched));

  function draw() {
    const frames = document.createDocumentFragment(), pixels = view.clientWidth;
    let deepest = 0;
    const descend = (node, left, width) => {
      if (width * pixels < 1.5) return;
      frames.append(drawFrame(node, left, width, width * pixels));
      deepest = Math.max(deepest, node.depth);
      for (const child of node.children.sort((a, b) => b[weight] - a[weight])) {
        const share = child[weight] / (focus[weight] || 1);
        descend(child, left, share);
        left += share;
      }
    };
    for (let node = focus.parent; node; node = node.parent) frames.append(drawFrame(node, 0, 1, pixels));
    descend(focus, 0, 1);
    view.replaceChildren(frames);
    view.style.height = `calc(${deepest + 1}*var(--row))`;
    view.classList.toggle("searching", Boolean(query));
    byId("reset").disabled = focus === root;
    const found = query && matched(root);
    byId("matches").textContent = !query ? "" : found ? `${percent(found, root[weight])} matches` : "No match";
  }

  function zoom(node) {
    focus = node;
    draw();
    // In a graph too tall to show whole, the trunk down to the first fork is the part to give up.
    let top = node;
    while (node === root && top.children[0]?.[weight] > 0.8 * root[weight]) top = top.children[0];
    byId("flame-scroll").scrollTop =
      (top.depth - 3) * parseFloat(getComputedStyle(view).getPropertyValue("--row"));
  }

  view.addEventListener("click", event => {
    const node = nodeOf.get(event.target);
    if (!node) return;
    zoom(node);
    if (node.function) offer(node.function.name, functionCommands(node.function, node.calls));
    else offer("All threads", rangeCommands(wholeRange));
  });
  addTip(view, event => {
    const node = nodeOf.get(event.target);
    return node?.function && [
      node.function.name, `${node.function.module} · ${counted(node.calls, "call")}`,
      `${counted(node.instructions, "instruction")} (${percent(node.instructions, root.instructions)}), ` +
        `${count(node.selfInstructions)} its own`,
      data.timed ? `${duration(node.time)} (${percent(node.time, root.time)}), ${duration(node.selfTime)} its own` : "",
    ];
  });
  byId("reset").addEventListener("click", () => zoom(root));
  addEventListener("keydown", event => event.key === "Escape" && zoom(root));
  addEventListener("resize", draw);
  byId("search").addEventListener("input", event => {
    query = event.target.value.trim().toLowerCase();
    draw();
  });
  byId("weight").hidden = !data.timed;
  for (const choice of byId("weight").children) {
    choice.setAttribute("aria-pressed", choice.dataset.weight === weight);
    choice.addEventListener("click", () => {
      weight = choice.dataset.weight;
      for (const other of byId("weight").children) other.setAttribute("aria-pressed", other === choice);
      draw();
    });
  }

  // The busiest modules get the first colours.
  byId("legend").append(...[...modules].sort((a, b) => b[1] - a[1]).slice(0, 8)
    .map(([module]) => element("span.muted.clip", swatch(module), module)));

  const cut = data.flame.nodes.some(([depth]) => depth + 1 === data.flame.max_depth);
  byId("flame-note").textContent = [
    data.flame.left_out && `The ${count(data.flame.left_out)} lightest stacks are left out.`,
    cut && `Levels past ${data.flame.max_depth} are left out.`,
    data.origin.unmatched_returns &&
      `${counted(data.origin.unmatched_returns, "return")} in the store matched no call.`,
    data.gap_count && "What ran in gaps is missing.",
  ].filter(Boolean).join(" ");
  zoom(root);
}
