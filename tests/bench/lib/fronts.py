"""A client of each front end. Making one starts dsh, and `ask` returns the time at which the model's END showed."""

import json
import os
import pty
import re
import termios
import threading
import uuid
from http.client import HTTPConnection
from pathlib import Path

from .model import END
from .rig import now

FAILED = b'"error":{'


class Headless:
    def __init__(self, project, *flags):
        self.dsh = project.spawn("headless", *flags, "-")

    def ask(self, prompt):
        output = self.dsh.communicate(prompt.encode())[0]
        assert output.endswith(f"{END}\n".encode()), output[-500:]
        return now()


class Repl:
    def __init__(self, project, *flags):
        terminal, device = pty.openpty()
        termios.tcsetwinsize(device, (40, 100))
        self.dsh = project.spawn(*flags, stdin=device, stdout=device, stderr=device)
        self.dsh.stdout = self.terminal = open(terminal, "r+b", 0)  # noqa: SIM115 (It closes with the process.)
        os.close(device)
        self.wait_for("›")

    def ask(self, prompt):
        # A long paste must not wait for the screen to be read.
        threading.Thread(target=self.press, args=[f"\x1b[200~{prompt}\x1b[201~\r"]).start()
        return self.wait_for(END)

    def press(self, keys):
        self.terminal.write(keys.encode())
        return now()

    def time(self, keys, text):
        pressed = self.press(keys)
        return self.wait_for(text) - pressed

    def wait_for(self, text):
        seen = b""
        while text.encode() not in seen:
            seen = seen[-200:] + self.terminal.read(1 << 16)
        return now()

    def cpu(self):
        tasks = Path(f"/proc/{self.dsh.pid}/task").iterdir()
        return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e6


class Web:
    """What a page asks of the server, with no browser."""

    def __init__(self, project, query=""):
        line = project.spawn("web", "--port", "0", "--no-open").stdout.readline().decode()
        self.host, self.token = re.search(r"http://(.*)/\?token=(\w+)", line).groups()
        self.open(query)

    def open(self, query):
        self.stream = self.request("GET", f"stream?{query}")
        self.frame = json.loads(next(line for line in self.stream if line.startswith(b"data: "))[6:])
        self.session = self.frame["session"]

    def request(self, method, path, body=None):
        connection = HTTPConnection(self.host)
        connection.request(method, f"/api/{path}", body, {"Authorization": f"Bearer {self.token}"})
        response = connection.getresponse()
        assert response.status == 200, response.read()
        return response

    def ask(self, prompt):
        self.request("POST", "send", json.dumps({"session": self.session, "text": prompt}))
        next(line for line in self.stream if END.encode() in line)
        return now()


class Rpc:
    def call(self, method, until=b'"id":1,', **params):
        """Returns the first line that has `until`."""
        self.dsh.stdin.write(
            json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode()
        )
        self.dsh.stdin.write(b"\n")
        self.dsh.stdin.flush()
        line = next(line for line in self.dsh.stdout if until in line or FAILED in line)
        assert FAILED not in line, line
        return json.loads(line)


class Sdk(Rpc):
    def __init__(self, project):
        self.dsh, self.project, self.session = project.spawn("--profile", "sdk"), project, str(uuid.uuid4())
        self.call("initialize", capabilities={"chunks": True})

    def ask(self, prompt):
        blocks = [{"type": "text", "text": prompt}]
        self.call("session/prompt", b'"status":"idle"', sessionId=self.session, contentBlocks=blocks)
        return now()

    def tool(self, name, expected, **arguments):
        """The milliseconds of a step that calls one tool, in a turn of its own."""
        model = self.project.model
        model.play([(name, arguments)])
        self.ask("Go.")
        result = json.loads(model.body)["messages"][-1]["content"]
        assert expected in result, result[:500]
        return model.steps()[0]


class Acp(Rpc):
    def __init__(self, project):
        self.dsh = project.spawn("acp")
        self.call("initialize", protocolVersion=1)
        self.session = self.call("session/new", cwd=str(project.workspace), mcpServers=[])["result"][
            "sessionId"
        ]

    def ask(self, prompt):
        answer = self.call(
            "session/prompt", sessionId=self.session, prompt=[{"type": "text", "text": prompt}]
        )
        assert answer["result"]["stopReason"] == "end_turn", answer
        return now()
