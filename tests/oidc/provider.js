// Runs oidc-provider with one client, and with its own pages for signing in, which take any
// password. Takes a certificate and its key, and prints the issuer. Then it reads one line of JSON,
// {client, groups}, where `groups` has each person's, and starts to answer.
"use strict";

const { once } = require("events");
const fs = require("fs");
const https = require("https");
const readline = require("readline");

async function main(cert, key) {
  const { default: Provider } = await import(require.resolve("oidc-provider"));
  const server = https.createServer({ cert: fs.readFileSync(cert), key: fs.readFileSync(key) });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const issuer = `https://127.0.0.1:${server.address().port}`;
  console.log(issuer);

  const [line] = await once(readline.createInterface({ input: process.stdin }), "line");
  const { client, groups } = JSON.parse(line);
  const provider = new Provider(issuer, {
    clients: [client],
    claims: { openid: ["sub"], profile: ["preferred_username"], groups: ["groups"] },
    pkce: { required: () => true },
    findAccount: (_context, name) => ({
      accountId: name,
      claims: () => ({ sub: name, preferred_username: name, groups: groups[name] }),
    }),
  });
  server.on("request", provider.callback());
  console.log("ready");
}

main(...process.argv.slice(2));
