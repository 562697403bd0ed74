// An HTTPS server that judges the client's certificate only after the first handshake.
import { readFileSync } from "node:fs";
import { createServer } from "node:https";

const [way, port, ...files] = process.argv.slice(2);
const [cert, key, ca] = files.map((file) => readFileSync(file));
const demand = { requestCert: true, rejectUnauthorized: true };

/** @type {import("node:http").RequestListener} */
const accept = (request, response) => request.resume().on("end", () => response.writeHead(204).end());

/** @type {import("node:http").RequestListener} */
const renegotiate = (request, response) => {
  const socket = /** @type {import("node:tls").TLSSocket} */ (request.socket);
  const judge = () => response.writeHead(socket.getPeerCertificate().subject?.CN === "former" ? 204 : 403).end();
  request.resume().on("end", () => {
    if (socket.getPeerCertificate().subject) judge();
    else socket.renegotiate({ requestCert: true, rejectUnauthorized: false }, judge);
  });
};

const server =
  way === "renegotiation"
    ? createServer({ cert, key, ca, maxVersion: "TLSv1.2" }, renegotiate)
    : createServer({ cert, key, ca, ...demand }, accept);
server.listen(Number(port), "127.0.0.1");
