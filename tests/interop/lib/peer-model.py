"""A scripted model for `claude` (Messages) and `codex` (Responses).

Usage: peer-model.py PORT FOLDER. It makes the calls in FOLDER/calls.json, one a request, and then answers.
The latest request goes to FOLDER/request, its tool results to FOLDER/results, and its key to FOLDER/key.
"""

import json
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

FOLDER = Path(sys.argv[2])
ANSWER, ASIDE = "The final answer.", "An aside."
USAGE = {"input_tokens": 1, "output_tokens": 1}


def messages_results(body):
    blocks = [
        block for message in body["messages"] for block in message["content"] if isinstance(block, dict)
    ]
    return [block["content"] for block in blocks if block["type"] == "tool_result"]


def messages_events(call, number):
    message = {
        "id": f"msg_{number}",
        "type": "message",
        "role": "assistant",
        "model": "script",
        "content": [],
    }
    yield "message_start", {"message": {**message, "usage": USAGE}}
    blocks = [({"type": "text", "text": ""}, {"type": "text_delta", "text": ASIDE if call else ANSWER})]
    if call:
        start = {"type": "tool_use", "id": f"toolu_{number}", "name": call[0], "input": {}}
        blocks.append((start, {"type": "input_json_delta", "partial_json": json.dumps(call[1])}))
    for index, (start, delta) in enumerate(blocks):
        yield "content_block_start", {"index": index, "content_block": start}
        yield "content_block_delta", {"index": index, "delta": delta}
        yield "content_block_stop", {"index": index}
    yield "message_delta", {"delta": {"stop_reason": "tool_use" if call else "end_turn"}, "usage": USAGE}
    yield "message_stop", {}


def responses_results(body):
    return [item["output"] for item in body["input"] if item.get("type") == "function_call_output"]


def responses_events(call, number):
    yield "response.created", {"response": {"id": f"resp_{number}"}}
    content = [{"type": "output_text", "text": ASIDE if call else ANSWER}]
    yield "response.output_item.done", {"item": {"type": "message", "role": "assistant", "content": content}}
    if call:
        item = {"type": "function_call", "call_id": f"call_{number}", "name": call[0]}
        yield "response.output_item.done", {"item": {**item, "arguments": json.dumps(call[1])}}
    yield "response.completed", {"response": {"id": f"resp_{number}", "usage": {**USAGE, "total_tokens": 2}}}


FORMATS = {
    "/v1/messages": (messages_results, messages_events),
    "/v1/responses": (responses_results, responses_events),
}


class Handler(BaseHTTPRequestHandler):
    def reply(self, status, kind, text):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(text.encode())

    def do_GET(self):
        self.reply(200 if self.path == "/" else 404, "text/plain", "The model is here.")

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        calls = json.loads((FOLDER / "calls.json").read_text())
        path = self.path.split("?")[0]
        if path not in FORMATS or calls is None:
            error = {
                "type": "error",
                "error": {"type": "invalid_request_error", "message": "The script says no."},
            }
            return self.reply(400, "application/json", json.dumps(error))
        read, write = FORMATS[path]
        results = read(body)
        (FOLDER / "results").write_text("".join(json.dumps(result) + "\n" for result in results))
        (FOLDER / "request").write_text(json.dumps(body))
        (FOLDER / "key").write_text(self.headers["x-api-key"] or self.headers["Authorization"])
        events = write(calls[len(results)] if len(results) < len(calls) else None, len(results))
        stream = (f"event: {kind}\ndata: {json.dumps({'type': kind, **data})}\n\n" for kind, data in events)
        return self.reply(200, "text/event-stream", "".join(stream))


ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
