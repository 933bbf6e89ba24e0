// An editor made of the official TypeScript SDK. Every message from the agent is also held to the SDK's JSON Schema.
import * as acp from "@agentclientprotocol/sdk";
import Ajv from "ajv/dist/2020.js";
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { Readable, Writable } from "node:stream";

const { agent: toAgent, client: toClient } = acp.methods;
const cwd = process.cwd();
const schema = JSON.parse(readFileSync(new URL("node_modules/@agentclientprotocol/sdk/schema/v1/schema.json", import.meta.url)));
const ajv = new Ajv({ strict: false, validateFormats: false }).addSchema(schema, "acp");

function conforms(type, value) {
  assert(ajv.validate(`acp#/$defs/${type}`, value), `${type}: ${ajv.errorsText()}\n${JSON.stringify(value)}`);
  return value;
}

async function withAgent(work) {
  const child = spawn(process.env.DSH_BIN, ["acp"], { stdio: ["pipe", "pipe", "inherit"] });
  let wire = "";
  child.stdout.on("data", (bytes) => (wire += bytes));
  const editor = { updates: [], asked: [], answer: "reject_once", onUpdate() {} };
  await acp
    .client({ name: "test-editor" })
    .onNotification(toClient.session.update, ({ params }) => {
      editor.updates.push(params.update);
      editor.onUpdate(params.update);
    })
    .onRequest(toClient.session.requestPermission, ({ params }) => {
      editor.asked.push(params);
      const { optionId } = params.options.find((option) => option.kind === editor.answer);
      return { outcome: { outcome: "selected", optionId } };
    })
    .connectWith(acp.ndJsonStream(Writable.toWeb(child.stdin), Readable.toWeb(child.stdout)), async (agent) => {
      const hello = { protocolVersion: acp.PROTOCOL_VERSION, clientCapabilities: { auth: { terminal: true } } };
      const about = conforms("InitializeResponse", await agent.request(toAgent.initialize, hello));
      assert.deepEqual([about.agentCapabilities.loadSession, about.authMethods[0].args], [true, ["login"]]);
      editor.of = (kind) => editor.updates.filter((update) => update.sessionUpdate === kind);
      editor.text = (kind) => editor.of(kind).map((update) => update.content.text).join("");
      editor.prompt = async (sessionId, text) => {
        editor.updates = [];
        return (await agent.request(toAgent.session.prompt, { sessionId, prompt: [{ type: "text", text }] })).stopReason;
      };
      await work(agent, editor);
    });
  child.stdin.end();
  assert.deepEqual(await once(child, "exit"), [0, null]);
  const types = { "session/update": "SessionNotification", "session/request_permission": "RequestPermissionRequest" };
  for (const message of wire.split("\n").slice(0, -1).map((line) => JSON.parse(line))) {
    if (message.method) conforms(types[message.method], message.params);
  }
}

const call = (name, args) => `Call: ${name} ${JSON.stringify(args)}`;
const mcpServers = [{ name: "Editor's own", command: process.argv[2], args: [], env: [{ name: "FROM_EDITOR", value: "present" }] }];
let sessionId;

await withAgent(async (agent, editor) => {
  const session = conforms("NewSessionResponse", await agent.request(toAgent.session.new, { cwd, mcpServers }));
  sessionId = session.sessionId;
  assert.deepEqual(session.modes.availableModes.map((mode) => mode.id), ["read-only", "workspace-write", "danger-full-access", "plan"]);

  assert.equal(await editor.prompt(sessionId, "Hello"), "end_turn");
  assert.deepEqual([editor.text("agent_thought_chunk"), editor.text("agent_message_chunk")], ["Obeying.", "Echo: Hello"]);
  assert(editor.of("usage_update")[0].cost.amount > 0);

  await editor.prompt(sessionId, call("todo_write", { todos: [{ content: "Write", status: "pending" }] }));
  assert.equal(editor.of("plan")[0].entries[0].content, "Write");

  await agent.request(toAgent.session.setMode, { sessionId, modeId: "read-only" });
  const write = call("write", { file_path: "a.txt", content: "one\n", sandbox_permissions: "workspace-write", justification: "Asked to." });
  await editor.prompt(sessionId, write);
  assert.deepEqual([editor.asked.length, existsSync("a.txt"), editor.of("tool_call_update").at(-1).status], [1, false, "failed"]);
  editor.answer = "allow_once";
  await editor.prompt(sessionId, write);
  assert.deepEqual(editor.of("tool_call_update").at(-1).content, [{ type: "diff", path: `${cwd}/a.txt`, newText: "one\n" }]);
  assert.equal(readFileSync("a.txt", "utf8"), "one\n");
  await agent.request(toAgent.session.setMode, { sessionId, modeId: "workspace-write" });

  await editor.prompt(sessionId, call("mcp__Editor_s_own__get-env", {}));
  assert.match(editor.text("agent_message_chunk"), /"FROM_EDITOR": "present"/);
  const other = await agent.request(toAgent.session.new, { cwd, mcpServers: [] });
  await editor.prompt(other.sessionId, call("mcp__Editor_s_own__get-env", {}));
  assert.match(editor.text("agent_message_chunk"), /there is no tool/);

  await editor.prompt(sessionId, "/todos");
  assert.match(editor.text("agent_message_chunk"), /\[ \] Write/);

  // The command's output shows while it runs.
  editor.onUpdate = (update) => update.content?.[0]?.content?.text.includes("begun") && agent.notify(toAgent.session.cancel, { sessionId });
  assert.equal(await editor.prompt(sessionId, "Run: echo begun; sleep 300"), "cancelled");

  await assert.rejects(editor.prompt("absent", "Hello"), { code: -32002 });
});

await withAgent(async (agent, editor) => {
  const { sessions } = conforms("ListSessionsResponse", await agent.request(toAgent.session.list, { cwd }));
  assert.equal(sessions.find((session) => session.sessionId === sessionId).title, "Hello");
  conforms("LoadSessionResponse", await agent.request(toAgent.session.load, { sessionId, cwd, mcpServers: [] }));
  assert.match(editor.text("user_message_chunk"), /^HelloCall: todo_write/);
  assert.equal(new Set(editor.of("tool_call").map((update) => update.toolCallId)).size, 5);
  await editor.prompt(sessionId, "History");
  assert.match(editor.text("agent_message_chunk"), /Hello/);
});

console.log("the editor is satisfied");
