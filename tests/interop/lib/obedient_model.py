"""A loopback model that does as the prompt's last line says. Run as a program, it serves the port that it is given.

Call: NAME JSON    calls a tool, and then answers with its result
Run: COMMAND       the same, for bash
History            answers with the earlier prompts
Stall              streams a word, and no more
Fail N: PROMPT     refuses N times, and then follows PROMPT
anything else      is answered with "Echo: " and itself
"""

import json
import re
import sys
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Model(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, port=0):
        super().__init__(("127.0.0.1", port), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests, self.refusals = [], Counter()
        self.barrier = None
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def handle_error(self, *args):
        if not isinstance(sys.exc_info()[1], ConnectionError):
            super().handle_error(*args)


def text_of(message):
    content = message["content"] or ""
    return content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content)


class Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def begin(self, status, kind="text/event-stream"):
        self.send_response(status)
        self.send_header("content-type", kind)
        self.end_headers()

    def do_GET(self):
        self.begin(200)

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.requests.append(body)
        if self.server.barrier:
            self.server.barrier.wait(60)
        if self.path.endswith("/messages"):
            return self.greet_in_messages_format()
        prompts = [text_of(each).split("\n")[-1] for each in body["messages"] if each["role"] == "user"]
        prompt, last = prompts[-1], body["messages"][-1]
        if failing := re.fullmatch(r"Fail (\d+): (.*)", prompt):
            self.server.refusals[prompt] += 1
            if self.server.refusals[prompt] <= int(failing[1]):
                self.begin(401, "application/json")
                return self.wfile.write(b'{"error": {"message": "refused, as asked"}}')
            prompt = failing[2]
        self.begin(200)
        self.delta({"reasoning_content": "Obeying."})
        if last["role"] == "tool":
            self.say(text_of(last))
        elif prompt.startswith("Run: "):
            self.call("bash", json.dumps({"command": prompt[5:]}))
        elif prompt.startswith("Call: "):
            self.call(*prompt[6:].split(" ", 1))
        elif prompt == "Stall":
            self.delta({"content": "Stalling"})
            self.rfile.read()
        else:
            self.say("\n".join(prompts[:-1]) if prompt == "History" else f"Echo: {prompt}")

    def delta(self, delta, finish=None):
        chunk = {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}
        usage = {"usage": {"prompt_tokens": 1000, "completion_tokens": 10}} if finish else {}
        self.wfile.write(f"data: {json.dumps(chunk | usage)}\n\n".encode())
        self.wfile.write(b"data: [DONE]\n\n" if finish else b"")

    def say(self, text):
        self.delta({"content": text}, "stop")

    def call(self, name, arguments):
        call = {
            "index": 0,
            "id": "call_0",
            "type": "function",
            "function": {"name": name, "arguments": arguments},
        }
        self.delta({"tool_calls": [call]}, "tool_calls")

    def greet_in_messages_format(self):
        """What DeepSeek Harness's own runtime speaks. It is only ever told "Hello"."""
        self.begin(200)
        usage = {"input_tokens": 1000, "output_tokens": 10}
        for event in [
            {
                "type": "message_start",
                "message": {"id": "m", "role": "assistant", "content": [], "usage": usage},
            },
            {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
            {
                "type": "content_block_delta",
                "index": 0,
                "delta": {"type": "text_delta", "text": "Echo: Hello"},
            },
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": usage},
            {"type": "message_stop"},
        ]:
            self.wfile.write(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())


if __name__ == "__main__":
    Model(int(sys.argv[1]))
    threading.Event().wait()
