"""Runs each Python block of the pages that it is given, against the obedient model."""

import ast
import asyncio
import inspect
import json
import os
import re
import sys
import tempfile
from pathlib import Path

import dsh
from obedient_model import Model

model = Model()
os.environ["DEEPSEEK_BASE_URL"] = model.url


async def run(code, page):
    """Runs a block with the names that the examples take as given, and then a `solve` that it defines."""
    Path("my-project").mkdir()
    given = {"workspace": "my-project", "logs": "logs", "task": "Run: true", "tasks": ["One.", "Two."]}
    with dsh.Harness() as harness:
        names = {"dsh": dsh, "asyncio": asyncio, "harness": harness, **given}
        outcome = eval(compile(code, page, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), names)
        if inspect.iscoroutine(outcome):
            await outcome
    if "solve" in names:
        async with dsh.AsyncHarness() as harness:
            await names["solve"](harness, given["workspace"], given["task"])


def endings():
    events = (json.loads(line) for log in Path().rglob("session.jsonl") for line in log.open())
    return {event["data"]["reason"]["kind"] for event in events if event["type"] == "turn/end"}


workspace, count = os.getcwd(), 0
for page in sys.argv[1:]:
    for code in re.findall(r"^ *```python\n(.*?)^ *```", Path(page).read_text(), re.DOTALL | re.MULTILINE):
        os.chdir(tempfile.mkdtemp(dir=workspace))
        os.environ["DSH_HOME"] = os.path.abspath("dsh-home")
        os.mkdir("project")
        os.chdir("project")
        asyncio.run(run(code, page))
        os.chdir("..")
        assert endings() == {"completed"}, f"{page}: the turns ended as {endings()} in\n{code}"
        count += 1
assert count > 0, "the manual has no Python example"
print(f"\nok: {count} examples")
