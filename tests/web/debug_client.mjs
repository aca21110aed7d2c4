// Lets the Python tests drive `tracedb debug` through VS Code's own test client. Each line of input
// is an order in JSON, and gets one line of output.
import { createInterface } from "node:readline";
import process from "node:process";
import { clearTimeout, setTimeout } from "node:timers";
import { DebugClient } from "@vscode/debugadapter-testsupport";

const EVENTS = ["initialized", "stopped", "continued", "breakpoint", "output", "terminated"];
const TIMEOUT_MS = 120000;

/**
 * @typedef {object} Order
 * @property {string} [start] the program, for a new session
 * @property {string} [cwd] its folder
 * @property {string} command a request, or "hitBreakpoint" for the client's scenario of that name
 * @property {any} arguments
 * @property {string} [until] an event to wait for after a successful response
 */

/** @type {DebugClient | undefined} */
let client;
/** @type {object[]} */
const events = [];

/** @param {Order} order */
async function carryOut(order) {
  if (order.start) {
    await client?.stop();
    events.length = 0;
    client = new DebugClient(order.start, "debug", "tracedb", { cwd: order.cwd });
    client.defaultTimeout = TIMEOUT_MS;
    for (const name of EVENTS) client.on(name, (event) => events.push(event));
    await client.start();
  }
  const session = client;
  if (!session) throw new Error("no session has been started");
  if (order.command === "hitBreakpoint") {
    await session.hitBreakpoint(order.arguments.launch, order.arguments.location);
    return {};
  }
  const until = order.until;
  const event = until && new Promise((resolve) => session.once(until, resolve));
  const response = await session.send(order.command, order.arguments);
  await event;
  return response.body;
}

for await (const line of createInterface({ input: process.stdin })) {
  const watchdog = setTimeout(() => process.exit(1), TIMEOUT_MS);
  const result = await carryOut(JSON.parse(line)).then(
    (body) => ({ body }),
    (error) => ({ error: error.message }),
  );
  clearTimeout(watchdog);
  process.stdout.write(JSON.stringify({ ...result, events: events.splice(0) }) + "\n");
}
await client?.stop();
