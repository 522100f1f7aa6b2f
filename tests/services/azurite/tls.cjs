// Puts TLS in front of a port on loopback: node tls.cjs TLS-PORT PLAIN-PORT CERTIFICATES
const { readFileSync } = require("node:fs");
const net = require("node:net");
const { pipeline } = require("node:stream");
const tls = require("node:tls");

const [tlsPort, plainPort, folder] = process.argv.slice(2);
const identity = { key: readFileSync(`${folder}/server.key`), cert: readFileSync(`${folder}/server.pem`) };
const server = tls.createServer({ ...identity, noDelay: true }, (client) => {
  const plain = net.connect({ port: Number(plainPort), host: "127.0.0.1", noDelay: true });
  pipeline(client, plain, client, () => {});
});
server.listen(Number(tlsPort), "127.0.0.1", () => console.log("listening"));
