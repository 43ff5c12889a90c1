// node --experimental-websocket load.mjs PID ADDON loads an add-on into a running Node process, through its inspector.
import { readlinkSync } from "node:fs";
import { resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

const pid = Number(process.argv[2]), addon = resolve(process.argv[3]);
if (!/\/node[^/]*$/.test(readlinkSync(`/proc/${pid}/exe`))) throw new Error(`process ${pid} is not Node, and SIGUSR1 might end it`);
process.kill(pid, "SIGUSR1"); // That opens the inspector's port.

let targets;
for (let tries = 0; !targets; tries++) {
  targets = await fetch("http://127.0.0.1:9229/json").then((reply) => reply.json(), (error) => {
    if (tries === 300) throw error;
    return sleep(100);
  });
}

// Another process may have had the port first. The inspector is closed again once this client has gone.
const expression = `
  if (process.pid !== ${pid}) throw new Error("the inspector's port belongs to process " + process.pid);
  setTimeout(require("node:inspector").close, 500).unref();
  process.dlopen({ exports: {} }, ${JSON.stringify(addon)});`;
const socket = new WebSocket(targets[0].webSocketDebuggerUrl);
socket.onopen = () => socket.send(JSON.stringify({ id: 1, method: "Runtime.evaluate", params: { expression, includeCommandLineAPI: true } }));
socket.onmessage = (message) => {
  const failure = JSON.parse(message.data).result.exceptionDetails;
  if (failure) console.error(failure.exception.description);
  process.exit(failure ? 1 : 0);
};
