"""Receives OTLP/HTTP traces with OpenTelemetry's definitions. A GET gives the tree of those that it accepted."""

import base64
import json
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer

from google.protobuf.json_format import ParseDict
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.semconv._incubating.attributes import gen_ai_attributes
from opentelemetry.semconv.attributes.error_attributes import ERROR_TYPE

KNOWN = {value for name, value in vars(gen_ai_attributes).items() if name.startswith("GEN_AI_")} | {
    ERROR_TYPE
}
OPERATIONS = {operation.value for operation in gen_ai_attributes.GenAiOperationNameValues}
spans = []


def ids_to_base64(fields):
    """OTLP's JSON differs from protobuf's in that ids are hexadecimal."""
    for key in fields.keys() & {"traceId", "spanId", "parentSpanId"}:
        fields[key] = base64.b64encode(bytes.fromhex(fields[key])).decode()
    return fields


def accept(span):
    attributes = {attribute.key: attribute.value for attribute in span.attributes}
    assert (len(span.trace_id), len(span.span_id)) == (16, 8)
    assert 1.7e18 < span.start_time_unix_nano <= span.end_time_unix_nano
    assert all(key in KNOWN or key.startswith("dsh.") for key in attributes), attributes.keys()
    assert span.name == "step" or attributes["gen_ai.operation.name"].string_value in OPERATIONS
    assert (ERROR_TYPE in attributes) == (span.status.code == span.status.STATUS_CODE_ERROR)
    failure = f" ({attributes[ERROR_TYPE].string_value})" if ERROR_TYPE in attributes else ""
    spans.append((span, span.name + failure))


def tree(parent=None, depth=0):
    for span, label in sorted(spans, key=lambda entry: (entry[0].start_time_unix_nano, "invoke" in entry[1])):
        if span.parent_span_id == (parent.span_id if parent else b""):
            assert not parent or parent.trace_id == span.trace_id
            yield "  " * depth + label
            yield from tree(span, depth + 1)


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        assert (self.path, self.headers["content-type"]) == ("/v1/traces", "application/json")
        body = json.loads(self.rfile.read(int(self.headers["content-length"])), object_hook=ids_to_base64)
        for resource in ParseDict(body, ExportTraceServiceRequest()).resource_spans:
            for scope in resource.scope_spans:
                for span in scope.spans:
                    accept(span)
        self.answer("{}")

    def do_GET(self):
        self.answer("\n".join(tree()))

    def answer(self, text):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(text.encode())


HTTPServer(("127.0.0.1", int(sys.argv[1])), Receiver).serve_forever()
