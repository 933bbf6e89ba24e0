// A server of the stateless revision, on the official SDK: on stdio, or over HTTP if it is given a port.
import { createServer } from "node:http";
import { Readable } from "node:stream";
import { McpServer, acceptedContent, createMcpHandler, fromJsonSchema, inputRequired } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";

const text = (text) => ({ content: [{ type: "text", text }] });
const object = (properties) => ({ type: "object", properties });
let grown = false;
let handler;

function build() {
  const server = new McpServer({ name: "stateless", version: "1" });
  const addLeaf = () => server.registerTool("leaf", {}, () => text("green"));
  const region = { type: "string", "x-mcp-header": "Region" };
  server.registerTool("where", { inputSchema: fromJsonSchema(object({ region })) }, (args) => text(`in ${args.region}`));
  server.registerTool("ask", {}, (context) => {
    const answer = acceptedContent(context.mcpReq.inputResponses, "pet");
    const requestedSchema = object({ pet: { type: "string", default: "cat" } });
    const inputRequests = { pet: inputRequired.elicit({ message: "Which pet?", requestedSchema }) };
    return answer ? text(`a ${answer.pet}`) : inputRequired({ inputRequests });
  });
  server.registerTool("grow", {}, async () => {
    grown = true;
    handler ? handler.notify.toolsChanged() : addLeaf();
    await new Promise((resolve) => setTimeout(resolve, 1500));
    return text("grown");
  });
  if (grown) addLeaf();
  return server;
}

async function bridge(request, response) {
  if (request.url === "/health") return response.end();
  const { method, headers } = request;
  const body = method === "POST" ? Readable.toWeb(request) : undefined;
  const answer = await handler.fetch(new Request(`http://${headers.host}${request.url}`, { method, headers, body, duplex: "half" }));
  response.writeHead(answer.status, Object.fromEntries(answer.headers));
  for await (const chunk of answer.body ?? []) response.write(chunk);
  response.end();
}

if (process.argv[2]) {
  handler = createMcpHandler(build, { legacy: "reject" });
  createServer(bridge).listen(process.argv[2], "127.0.0.1");
} else {
  serveStdio(build, { legacy: "reject" });
}
