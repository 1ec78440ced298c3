// node trace_processor.js FOLDER: serves Perfetto's trace processor on stdin and stdout.
// FOLDER has the build that Perfetto's web page runs in a worker, so this plays the part of the browser.
const fs = require("node:fs");
const path = require("node:path");
const vm = require("node:vm");

const read = (name) => fs.readFileSync(path.join(process.argv[2], name));

class XMLHttpRequest {
  open(method, name) {
    this.response = read(name);
  }
  send() {}
}

const self = { location: { href: "" } };
const messages = new console.Console(process.stderr);
const browser = { self, XMLHttpRequest, TextDecoder, Uint8Array, performance, setTimeout, crypto: require("node:crypto").webcrypto };
vm.runInNewContext(read("engine_bundle.js").toString(), { ...browser, console: messages, WorkerGlobalScope: Object });

const port = { postMessage: (reply) => process.stdout.write(reply) };
self.onmessage({ data: port });
process.stdin.on("data", (data) => port.onmessage({ data }));
