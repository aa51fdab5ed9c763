// Usage: node call.mjs 1|2 COMMAND|URL TOOL ARGUMENTS_JSON; a URL gets the bearer token $TOKEN.
const [major, target, name, json] = process.argv.slice(2);
const sdk = "@modelcontextprotocol/sdk/client";
const modules = {
  1: [`${sdk}/index.js`, `${sdk}/stdio.js`, `${sdk}/streamableHttp.js`],
  2: ["@modelcontextprotocol/client", "@modelcontextprotocol/client/stdio"],
}[major];
const { Client, StdioClientTransport, StreamableHTTPClientTransport } = Object.assign(
  {},
  ...(await Promise.all(modules.map((module) => import(module)))),
);

const requestInit = { headers: { Authorization: `Bearer ${process.env.TOKEN}` } };
const client = new Client({ name: "test", version: "1" });
await client.connect(
  target.startsWith("http")
    ? new StreamableHTTPClientTransport(new URL(target), { requestInit })
    : new StdioClientTransport({ command: target, env: process.env }),
);
const { tools } = await client.listTools();
const result = await client.callTool({ name, arguments: JSON.parse(json) });
const refusal = await client.callTool({ name, arguments: {} });
await client.close();
console.log(JSON.stringify({ tools: tools.map((tool) => tool.name), result, refusal }));
