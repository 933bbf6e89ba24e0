"""A scripted model on loopback that answers at once, in any wire format, and times the gaps between requests."""

import itertools
import json
import ssl
import struct
import sys
import threading
import time
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

END = "FIN"
PIECE = 12
IDS = (f"call_{number}" for number in itertools.count())


class Model(ThreadingHTTPServer):
    """`script(body)` gives a reply: a list of chunks of text, and of calls as (name, arguments)."""

    request_queue_size = 1024

    def __init__(self, api="openai-completions", certificate=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.api, self.url = api, f"http{'s' * bool(certificate)}://127.0.0.1:{self.server_port}"
        self.play()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def play(self, *replies):
        """Gives these replies, and then says END."""
        left = iter(replies)
        self.follow(lambda _: next(left, [END]))

    def follow(self, script):
        self.script, self.asked, self.answered, self.body = script, [], [], b""

    def steps(self):
        """The milliseconds from each reply's first byte to the next request's last."""
        return [asked - answered for answered, asked in zip(self.answered, self.asked[1:], strict=False)]

    def handle_error(self, request, address):
        """Programs are killed in the middle of requests."""
        if not isinstance(sys.exception(), ConnectionError | ssl.SSLError):
            super().handle_error(request, address)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        model = self.server
        model.body = body = self.rfile.read(int(self.headers["Content-Length"]))
        model.asked.append(time.perf_counter() * 1000)
        reply = model.script(body)
        calls = [(next(IDS), part[0], json.dumps(part[1])) for part in reply if isinstance(part, tuple)]
        events = FORMATS[model.api]([part for part in reply if isinstance(part, str)], calls)
        kind, encode = ("application/vnd.amazon.eventstream", frame) if "bedrock" in model.api else SSE
        stream = b"".join(map(encode, events))
        head = f"HTTP/1.1 200 OK\r\nContent-Type: {kind}\r\nContent-Length: {len(stream)}\r\n\r\n"
        whole = head.encode() + stream
        model.answered.append(time.perf_counter() * 1000)
        self.wfile.write(whole)


def pieces(text):
    return (text[at : at + PIECE] for at in range(0, len(text), PIECE))


def chat(words, calls):
    def chunk(delta, finish=None):
        choice = {"index": 0, "delta": delta, "logprobs": None, "finish_reason": finish}
        about = {"id": "chatcmpl-0123456789", "object": "chat.completion.chunk", "created": 1, "model": "m"}
        return about | {"choices": [choice]}

    yield from (chunk({"content": word}) for word in words)
    for index, (id, name, arguments) in enumerate(calls):
        yield chunk({"tool_calls": [{"index": index, "id": id, "function": {"name": name}}]})
        for piece in pieces(arguments):
            yield chunk({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
    yield chunk({}, "tool_calls" if calls else "stop")


def responses(words, calls):
    def event(kind, index, **rest):
        return {"type": f"response.{kind}", "output_index": index, "sequence_number": 1, **rest}

    yield from (event("output_text.delta", 0, item_id="msg_0123456789", delta=word) for word in words)
    for index, (id, name, arguments) in enumerate(calls, 1):
        item = {"type": "function_call", "call_id": id, "name": name, "arguments": ""}
        yield event("output_item.added", index, item=item)
        yield from (event("function_call_arguments.delta", index, delta=it) for it in pieces(arguments))
        yield event("output_item.done", index, item=item | {"arguments": arguments})
    yield {"type": "response.completed", "response": {}}


def messages(words, calls):
    def event(kind, index, **rest):
        return {"type": f"content_block_{kind}", "index": index, **rest}

    yield from (event("delta", 0, delta={"type": "text_delta", "text": word}) for word in words)
    for index, (id, name, arguments) in enumerate(calls, 1):
        yield event("start", index, content_block={"type": "tool_use", "id": id, "name": name, "input": {}})
        for piece in pieces(arguments):
            yield event("delta", index, delta={"type": "input_json_delta", "partial_json": piece})
        yield event("stop", index)
    yield {"type": "message_delta", "delta": {"stop_reason": "tool_use" if calls else "end_turn"}}
    yield {"type": "message_stop"}


def gemini(words, calls):
    def chunk(parts, **rest):
        return {"candidates": [{"content": {"role": "model", "parts": parts}, **rest}], "modelVersion": "m"}

    yield from (chunk([{"text": word}]) for word in words)
    whole = [{"functionCall": {"id": id, "name": name, "args": json.loads(args)}} for id, name, args in calls]
    yield chunk(whole, finishReason="STOP")


def converse(words, calls):
    def event(kind, index, **rest):
        return f"contentBlock{kind}", {"contentBlockIndex": index, "p": "abcdefghijklmnop", **rest}

    yield from (event("Delta", 0, delta={"text": word}) for word in words)
    for index, (id, name, arguments) in enumerate(calls, 1):
        yield event("Start", index, start={"toolUse": {"toolUseId": id, "name": name}})
        yield from (event("Delta", index, delta={"toolUse": {"input": it}}) for it in pieces(arguments))
        yield event("Stop", index)
    yield "messageStop", {"stopReason": "tool_use" if calls else "end_turn"}
    yield "metadata", {"usage": {}}


def server_sent(event):
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n".encode()


def frame(event):
    """A message of Amazon's binary event stream."""
    fields = {
        b":event-type": event[0].encode(),
        b":content-type": b"application/json",
        b":message-type": b"event",
    }
    headers = b"".join(bytes([len(key), *key, 7, 0, len(value), *value]) for key, value in fields.items())
    payload = json.dumps(event[1]).encode()
    lengths = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    message = lengths + struct.pack(">I", zlib.crc32(lengths)) + headers + payload
    return message + struct.pack(">I", zlib.crc32(message))


SSE = "text/event-stream", server_sent
FORMATS = {
    "openai-completions": chat,
    "openai-responses": responses,
    "anthropic-messages": messages,
    "google-generative-ai": gemini,
    "bedrock-converse-stream": converse,
}
