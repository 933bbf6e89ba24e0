// All that a program can see beyond the language: `tools` and `console`. Gives the host its handles on it.
(names, sendCall, sendPrint) => {
  const { parse, stringify } = JSON;
  const waiting = new Map();
  const unhandled = new Map();
  let calls = 0;
  let outcome;

  // JSON would show these as {}, or refuse them.
  const plain = (_, value) =>
    value instanceof Map ? Object.fromEntries(value)
    : value instanceof Set ? [...value]
    : value instanceof Promise ? "[a Promise: await it]"
    : value instanceof Error || typeof value === "bigint" ? String(value)
    : value;
  const show = (value) => {
    const shown = plain("", value);
    return (typeof shown === "object" ? stringify(shown, plain) : String(shown)).toWellFormed();
  };

  const tool = (name) => (args = {}) =>
    new Promise((resolve, reject) => {
      const json = stringify(args) ?? "null";
      // Made now, while the stack still holds the line that calls.
      const error = Object.assign(new Error(), { name: "ToolError", tool: name });
      waiting.set(++calls, { resolve, reject, error });
      sendCall(calls, name.toWellFormed(), json);
    });
  // An unknown name is sent too, since the host's refusal says more than "not a function".
  const isName = (key) => typeof key === "string" && key !== "then" && key !== "toJSON";
  const others = new Proxy({}, { get: (_, key) => (isName(key) ? tool(key) : undefined) });
  globalThis.tools = Object.setPrototypeOf(Object.fromEntries(names.map((name) => [name, tool(name)])), others);

  const log = (...values) => sendPrint(values.map(show).join(" "));
  globalThis.console = { log, info: log, warn: log, error: log, debug: log };

  const take = (id) => {
    const call = waiting.get(id);
    waiting.delete(id);
    return call;
  };
  const fail = (error) => {
    outcome = { error: show(error), stack: show(error?.stack) };
  };

  return {
    fail,
    start(main) {
      main()
        .then((value) => (outcome = { text: value === undefined ? value : show(value) }))
        .catch(fail);
    },
    resolve: (id, json) => take(id)?.resolve(parse(json)),
    reject(id, code, message) {
      const call = take(id);
      call?.reject(Object.assign(call.error, { code, message }));
    },
    track: (promise, reason, handled) => (handled ? unhandled.delete(promise) : unhandled.set(promise, reason)),
    // Calls that were never awaited still finish, and their failure is the program's.
    ending() {
      if (outcome?.error === undefined) {
        if (waiting.size > 0) return undefined;
        if (unhandled.size > 0) fail(unhandled.values().next().value);
        else if (!outcome) fail("the program awaits a promise that nothing will ever settle");
      }
      return outcome;
    },
  };
};
