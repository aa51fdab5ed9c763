// Usage: node call.mjs 1|2 COMMAND TOOL ARGUMENTS_JSON
const [major, command, name, json] = process.argv.slice(2);
const modules = {
  1: ["@modelcontextprotocol/sdk/client/index.js", "@modelcontextprotocol/sdk/client/stdio.js"],
  2: ["@modelcontextprotocol/client", "@modelcontextprotocol/client/stdio"],
}[major];
const { Client } = await import(modules[0]);
const { StdioClientTransport } = await import(modules[1]);

const client = new Client({ name: "test", version: "1" });
await client.connect(new StdioClientTransport({ command, env: process.env }));
const { tools } = await client.listTools();
const result = await client.callTool({ name, arguments: JSON.parse(json) });
const refusal = await client.callTool({ name, arguments: {} });
await client.close();
console.log(JSON.stringify({ tools: tools.map((tool) => tool.name), result, refusal }));
