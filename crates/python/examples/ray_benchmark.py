#!/usr/bin/env python3
"""Runs a file of tasks over Ray with the Minimal preset, and gathers results, cost and logs.

Each line of the file is {"id", "prompt", "files"?: {path: text}, "check"?: a command that exits 0 on success}.
Run it again with the same OUT, and only the tasks that have no result yet are run.
"""

import argparse
import json
import os
import subprocess
import tempfile
from dataclasses import asdict
from pathlib import Path
from typing import Any
from urllib.parse import quote

import dsh

Task = dict[str, Any]


class AttemptFailed(Exception):
    """The provider failed, which says nothing of the model. Ray tries the task again from its start."""


def attempt(task: Task, model: str | None, timeout: float) -> tuple[Task, bytes]:
    """Runs on a worker, in a new workspace. Gives the task's result, and its log."""
    with tempfile.TemporaryDirectory(prefix="dsh-task-") as scratch:
        workspace, logs = Path(scratch, "workspace"), Path(scratch, "logs")
        workspace.mkdir()
        for name, text in task.get("files", {}).items():
            (workspace / name).parent.mkdir(parents=True, exist_ok=True)
            (workspace / name).write_text(text, encoding="utf-8")

        with dsh.Harness(model=model, cwd=workspace, session_root=logs, cordis=dsh.MINIMAL) as harness:
            try:
                result = harness.run(task["prompt"], timeout=timeout)
            except dsh.RunTimeoutError as late:
                result = late.result
        if result.error and result.error["code"] != "CONTEXT_WINDOW_EXCEEDED":
            raise AttemptFailed(f"{result.error['code']}: {result.error['message']}")

        row = {"id": task["id"], "finish_reason": result.finish_reason, "answer": result.final_response}
        row |= asdict(result.usage) | {"passed": check(task, workspace, timeout)}
        return row, next(logs.rglob("session.jsonl")).read_bytes()


def check(task: Task, workspace: Path, timeout: float) -> bool | None:
    """In the sandbox, since it runs what the model wrote."""
    if "check" not in task:
        return None
    command = [dsh.binary(), "sandbox", "--", "bash", "-c", task["check"]]
    quiet = subprocess.DEVNULL
    try:
        return subprocess.call(command, cwd=workspace, timeout=timeout, stdin=quiet, stdout=quiet) == 0
    except subprocess.TimeoutExpired:
        return False


def read_lines(path: Path) -> list[Task]:
    rows = []
    for number, line in enumerate(path.read_text(encoding="utf-8-sig").split("\n"), 1):
        try:
            rows += [json.loads(line)] if line.strip() else []
        except ValueError as error:
            raise SystemExit(f"{path}:{number}: {error}") from None
    return rows


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--model", help="PROVIDER/ID; by default, that of each worker's settings")
    parser.add_argument("--address", help="a running cluster; by default, one is started on this machine")
    parser.add_argument("--cpus", type=float, default=0.25, help="for each task, which mostly waits")
    parser.add_argument("--retries", type=int, default=2)
    parser.add_argument("--timeout", type=float, default=1800, help="seconds, for each attempt")
    args = parser.parse_args()

    tasks, results = read_lines(args.tasks), args.out / "results.jsonl"
    ids = {str(task["id"]) for task in tasks if "id" in task and task.get("prompt")}
    if not tasks or len(ids) != len(tasks):
        raise SystemExit(f'{args.tasks}: give a task a line, each with a "prompt" and an "id" of its own')
    (args.out / "logs").mkdir(parents=True, exist_ok=True)
    results.touch()
    finished = {row["id"] for row in read_lines(results)}

    if not args.address:
        # Ray reads these as it is imported. The second keeps it to loopback, on Linux too.
        os.environ.update(RAY_USAGE_STATS_ENABLED="0", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0")
    import ray  # type: ignore[import-not-found, unused-ignore]

    ray.init(address=args.address or "local", include_dashboard=False)
    retried = [AttemptFailed, dsh.TransportClosedError]
    remote = ray.remote(num_cpus=args.cpus, max_retries=args.retries, retry_exceptions=retried)(attempt)
    running = {
        remote.remote(task, args.model, args.timeout): task["id"]
        for task in tasks
        if task["id"] not in finished
    }

    failed = 0
    while running:
        [ready], _ = ray.wait(list(running))
        task_id = running.pop(ready)
        try:
            row, log = ray.get(ready)
        except ray.exceptions.RayError as error:
            failed += 1
            print(f"{task_id} has no result: {getattr(error, 'cause', error)}")
            continue
        (args.out / "logs" / f"{quote(str(task_id), safe='')}.jsonl").write_bytes(log)
        with results.open("a", encoding="utf-8") as file:
            file.write(json.dumps(row) + "\n")

    rows = read_lines(results)
    passed, costs = sum(bool(row["passed"]) for row in rows), [row["cost"] for row in rows]
    cost = "unknown" if None in costs else f"${sum(costs):.4f}"
    print(f"{passed} of {len(tasks)} passed, {failed} without a result; cost {cost}")
    return 1 if failed else 0


if __name__ == "__main__":
    raise SystemExit(main())
