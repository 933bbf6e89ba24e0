"""What every benchmark needs: a scratch project with a model, and Markdown tables for docs/performance.md."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from .model import Model

ROOT = Path(__file__).resolve().parents[3]
CACHE = Path(os.environ["DSH_CACHE"])
CRATES = Path(os.environ.get("CARGO_HOME", Path.home() / ".cargo")) / "registry/src"
CODE = "".join(path.read_text() for path in sorted((ROOT / "crates").glob("*/src/**/*.rs")))

DEADLINE_SECONDS = 180

# A benchmark that is stopped, or waits for what never comes, shows where and cleans up.
for number in signal.SIGTERM, signal.SIGALRM:
    signal.signal(number, signal.default_int_handler)


class Project:
    """An empty home and workspace, whose default model is `model`. With `probe`, `held` works."""

    def __init__(self, model=None, probe=True, window=10**7):
        self.root = Path(tempfile.mkdtemp(dir=CACHE))
        self.home, self.workspace = self.root / "home", self.root / "workspace"
        self.model, self.started = model or Model(), []
        self.notes, self.stderr = self.write("held", "").open(), (self.root / "stderr").open("a")
        self.env = {"PATH": os.environ["PATH"], "HOME": str(self.root), "DSH_HOME": str(self.home)}
        self.env |= {"TERM": "xterm-256color", "HELD_FILE": self.notes.name, "LLM_BENCH_API_KEY": "dummy"}
        provider = {"api": self.model.api, "baseURL": self.model.url, "defaultContextWindow": window}
        provider["defaultInput"] = ["text", "image"]
        self.settings = {}
        self.set("llm-pi-ai", providers={"bench": provider})
        self.set("agent-default-model", provider="bench", model="m")
        self.write("workspace/code.rs", CODE)
        if probe:
            self.write("home/plugins/probe.lua", Path(__file__).with_name("probe.lua").read_text())

    def __enter__(self):
        signal.alarm(DEADLINE_SECONDS)
        return self

    def __exit__(self, failure, *_):
        self.stop()
        if failure:
            sys.stderr.write(Path(self.stderr.name).read_text()[-2000:])
        shutil.rmtree(self.root)

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def set(self, row, **config):
        self.settings[row] = config
        self.write("home/settings.yaml", json.dumps(self.settings))

    def spawn(self, *words, **streams):
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": self.stderr} | streams
        command = [os.environ["DSH"], *words]
        self.started.append(subprocess.Popen(command, cwd=self.workspace, env=self.env, **streams))
        return self.started[-1]

    def run(self, *words, stdin=b"", code=0):
        """Returns the milliseconds that it took, and its output."""
        began = now()
        output = self.spawn(*words).communicate(stdin)[0]
        assert self.started[-1].returncode == code, (words, output[-500:])
        return now() - began, output.decode()

    def stop(self):
        while self.started:
            with self.started.pop() as process:
                process.kill()

    def megabytes(self, field="VmHWM"):
        """Of the latest process."""
        status = Path(f"/proc/{self.started[-1].pid}/status").read_text()
        return int(re.search(rf"{field}:\s*(\d+)", status)[1]) * 1024 / 1e6

    def held(self):
        """The longest that the Lua thread went without a turn of the scheduler, since this was last asked."""
        time.sleep(0.02)
        longest = max(map(float, self.notes.read().split()), default=0)
        return ms(longest) if longest else "under 3 ms"


def now():
    return time.perf_counter() * 1000


def read(step, lines=100):
    """A call that reads another part of a real source file at each step: about 4 KB."""
    return "read", {"file_path": "code.rs", "offset": 1 + step * lines % 10_000, "limit": lines}


def ms(*times):
    return ", ".join(f"{time:,.{2 if time < 2 else 1 if time < 20 else 0}f} ms" for time in times)


def table(*columns):
    row(*columns or ("Work", "Result", "Target", "Lua thread held"))
    print("|---" * (len(columns) or 4) + "|")


def row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def report(work, result, target="", held=""):
    row(work, result, target, held)
