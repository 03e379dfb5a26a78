// Node's fetch ignores the proxy variables, unless it is new enough and told. This works in every version.
const direct = globalThis.fetch;
const DISPATCHER = Symbol.for("undici.globalDispatcher.1");

function connect({ hostname, port, protocol }, done) {
  const host = hostname.replace(/^\[|\]$/g, "");
  const number = port || (protocol === "https:" ? 443 : 80);
  const finish = (socket) => {
    if (protocol !== "https:") return done(null, socket);
    const servername = require("net").isIP(host) ? undefined : host;
    const secure = require("tls").connect({ socket, host, servername, ALPNProtocols: ["http/1.1"] });
    secure.once("error", done).once("secureConnect", () => done(null, secure.off("error", done)));
  };
  if (host === "localhost" || host === "::1" || host.startsWith("127.")) {
    const socket = require("net").connect(number, host);
    return socket.once("error", done).once("connect", () => finish(socket.off("error", done)));
  }
  const path = `${host.includes(":") ? `[${host}]` : host}:${number}`;
  require("http")
    .request(process.env.https_proxy, { method: "CONNECT", path, agent: false })
    .once("error", done)
    .once("connect", (answer, socket) => {
      if (answer.statusCode === 200) return finish(socket);
      socket.destroy();
      done(new Error(answer.statusMessage));
    })
    .end();
}

// At the first call, since loading fetch takes 20 ms. A program's own dispatcher is left alone.
if (direct && !process.versions.bun && process.env.https_proxy) {
  let isReady = false;
  globalThis.fetch = function fetch(...args) {
    if (!isReady) {
      isReady = true;
      const wasChosen = globalThis[DISPATCHER]?.constructor.name;
      new Response();
      if (!wasChosen || wasChosen === "Agent") globalThis[DISPATCHER] = new globalThis[DISPATCHER].constructor({ connect });
    }
    return direct(...args);
  };
}
