"""What the plain and the asyncio harness share: all but the waiting."""

import contextlib
import inspect
import os
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from typing import Any

from . import launch
from .callbacks import Approval, Decision, Tool, as_tool
from .connection import Connection, in_thread, pending
from .errors import HarnessError, JsonRpcError, RunTimeoutError, SessionBusyError, TransportClosedError
from .results import Json, Notification, RunResult

Input = str | list[Json]
Sink = Callable[[Notification | None], None]
"""Takes a run's notifications, and then None."""

CANCEL_GRACE_SECONDS = 10


def new_session_id() -> str:
    return f"session-{os.urandom(16).hex()}"


def message(session_id: str, input: Input) -> Json:
    blocks = [{"type": "text", "text": input}] if isinstance(input, str) else input
    return {"sessionId": session_id, "contentBlocks": blocks}


class ActiveRun:
    """From a prompt until its session is idle."""

    def __init__(self, client: "Client", session_id: str, sink: Sink) -> None:
        self.client, self.session_id, self.sink = client, session_id, sink
        self.family = {session_id}
        self.accepted: Future[Json] = pending()
        self.done: Future[RunResult] = pending()
        self.accepted.add_done_callback(self._check_accepted)
        self._notifications: list[Notification] = []
        self._ended = threading.Event()
        self._timeout: float | None = None

    def _check_accepted(self, accepted: "Future[Json]") -> None:
        if error := accepted.exception():
            self.finish(error)

    def take(self, notification: Notification) -> None:
        payload = notification.payload
        if notification.method != "session.chunk":
            self._notifications.append(notification)
        self.sink(notification)
        # An earlier `idle` is the end of something else, such as the answer to a job's notice.
        if (
            payload.get("status") == "idle"
            and payload["sessionId"] == self.session_id
            and self.accepted.done()
        ):
            self.finish()

    def cancel(self) -> None:
        if not self.done.done():
            with contextlib.suppress(HarnessError):
                self.client.connection.request("session/cancel", {"sessionId": self.session_id})

    def limit(self, timeout: float) -> None:
        if not self._ended.wait(min(timeout, threading.TIMEOUT_MAX)):
            self._timeout = timeout
            self.cancel()
            self._ended.wait(CANCEL_GRACE_SECONDS)
            self.finish()

    def finish(self, error: BaseException | None = None) -> None:
        if not self.client.forget(self):
            return
        self._ended.set()
        result = RunResult.collect(self.session_id, self._notifications.copy())
        if not error and self._timeout is not None:
            error = RunTimeoutError(f"the run was cancelled after {self._timeout:g} seconds", result)
        if error:
            self.done.set_exception(error)
        else:
            self.done.set_result(result)
        self.sink(None)


class Client:
    def __init__(
        self,
        config: launch.Config,
        tools: dict[str, Tool[..., Any]],
        schedule: Callable[[Awaitable[Any]], "Future[Any]"],
        created: dict[str, Json],
    ) -> None:
        """Starts the runtime. `schedule` runs what an async callback returns, and `created` is of earlier runtimes."""
        self._config, self._tools, self._schedule = config, tools, schedule
        self._created = created.copy()
        self._lock = threading.Lock()
        self._runs: dict[str, ActiveRun] = {}
        """By the id of its session, and of each subagent's."""
        self._callbacks: dict[str, Future[Any]] = {}
        cwd = str(config.get("runtime_cwd") or config["cwd"])
        if not os.path.isdir(cwd):
            raise TransportClosedError(f"cannot start the runtime: there is no folder {cwd}")
        self.connection = Connection(
            launch.command(config), cwd, launch.environment(config), self._route, self._fail
        )

    def handshake(self) -> "list[Future[Json]]":
        config = self._config
        params = {
            "cwd": config["cwd"],
            "provider": config.get("provider"),
            "model": config.get("model"),
            "reasoningEffort": config.get("reasoning_effort"),
            "maxTokens": config.get("max_tokens"),
            "capabilities": {"chunks": True, "approvals": "approve" in config},
        }
        return [self.connection.request("initialize", params), *map(self.register, self._tools.values())]

    def register(self, tool: Tool[..., Any]) -> "Future[Json]":
        return self.connection.request("tool/register", tool.definition)

    def add(self, tool: Tool[..., Any]) -> "Future[Json]":
        """Registers a tool that came after the start. One that is refused would fail every later start, so it goes."""

        def forget(answer: "Future[Json]") -> None:
            if not answer.cancelled() and isinstance(answer.exception(), JsonRpcError):
                self._tools.pop(tool.name, None)

        answer = self.register(tool)
        answer.add_done_callback(forget)
        return answer

    def reopen(self, session_id: str) -> "Future[Json] | None":
        """Opens a session that an earlier runtime gave a workspace or a preset of its own."""
        if session_id not in self._created:
            return None
        # One that never ran has left no log. For any other, this is refused.
        self.connection.request("session/create", self._created[session_id])
        return self.connection.request("session/resume", {"sessionId": session_id})

    def silence(self, seconds: float) -> TimeoutError:
        return TimeoutError(
            f"the runtime did not answer in {seconds:g} seconds\n{self.connection.stderr}".rstrip()
        )

    def close(self) -> "Future[None]":
        # A process that was forked since the start, as a pool's worker is, keeps the runtime's input from ending.
        with contextlib.suppress(HarnessError):
            self.connection.request("shutdown", {})
        return self.connection.close(self._config.get("shutdown_timeout_seconds") or 6)

    def begin(self, session_id: str, input: Input, timeout: float | None, sink: Sink) -> ActiveRun:
        run = ActiveRun(self, session_id, sink)
        with self._lock:
            if self._runs.setdefault(session_id, run) is not run:
                raise SessionBusyError(f"the session {session_id!r} has a run; wait for it, or steer it")
        try:
            self.connection.request("session/prompt", message(session_id, input), run.accepted)
        except BaseException:
            self.forget(run)
            raise
        if timeout is not None:
            in_thread(run.limit, timeout)
        return run

    def forget(self, run: ActiveRun) -> bool:
        """True the first time."""
        with self._lock:
            is_live = self._runs.get(run.session_id) is run
            for session_id in run.family if is_live else ():
                self._runs.pop(session_id, None)
            return is_live

    def _fail(self, death: str) -> None:
        for run in self._runs.copy().values():
            run.finish(TransportClosedError(death))
        for callback in self._callbacks.copy().values():
            callback.cancel()

    def _route(self, received: Json) -> None:
        method, params = received["method"], received.get("params", {})
        if "id" in received:
            in_thread(self._answer, received)
        elif method == "$/cancel_request":
            if callback := self._callbacks.get(params["requestId"]):
                callback.cancel()
        elif run := self._runs.get(params.get("sessionId") or params.get("parentSessionId")):
            if method == "subagent.started":
                with self._lock:
                    run.family.add(params["childSessionId"])
                    self._runs[params["childSessionId"]] = run
            run.take(Notification(method, params))

    def _answer(self, request: Json) -> None:
        """Whatever a callback does, the runtime gets an answer, and a failure allows nothing."""
        handler = {"tool/call": self._call_tool, "approval/request": self._approve}.get(request["method"])
        try:
            if not handler:
                raise NotImplementedError(request["method"])
            self.connection.respond(request, handler(request))
        except BaseException as error:  # noqa: BLE001
            text = f"{type(error).__name__}: {error}"
            self.connection.respond(
                request, {"isError": True, "content": text, "outcome": "rejected", "reason": text}
            )

    def _call_tool(self, request: Json) -> Json:
        params = request["params"]
        value = self._settle(request, self._tools[params["name"]].function(**params["arguments"]))
        return {} if value is None else {"content": value}

    def _approve(self, request: Json) -> Json:
        params, approve = request["params"], self._config["approve"]
        approval = Approval(
            session_id=params["sessionId"],
            tool=params.get("toolName"),
            arguments=params.get("arguments", {}),
            reason=params.get("reason", ""),
            detail=params.get("detail", ""),
            outcomes=[choice["outcome"] for choice in params["choices"]],
        )
        answer = approve and self._settle(request, approve(approval))
        # Not whatever is truthy: "no" is.
        decision = (
            answer
            if isinstance(answer, Decision)
            else approval.allow()
            if answer is True
            else approval.deny()
        )
        return {"outcome": decision.outcome, "reason": decision.reason}

    def _settle(self, request: Json, value: Any) -> Any:
        if not inspect.isawaitable(value):
            return value
        self._callbacks[request["id"]] = future = self._schedule(value)
        try:
            return future.result()
        finally:
            del self._callbacks[request["id"]]


class Base:
    """The options and the tools of a harness."""

    def __init__(self, config: launch.Config) -> None:
        self.config = launch.checked(config)
        self._tools = {tool.name: tool for tool in map(as_tool, self.config.get("tools", []))}
        self._client: Client | None = None
        self._created: dict[str, Json] = {}
        """The params of each `session/create`, by the session's id."""
        self._start_seconds = self.config.get("initialize_timeout_seconds", 30)
        self._request_seconds = self.config.get("request_timeout_seconds") or 60

    @property
    def stderr(self) -> str:
        """The last lines of the running runtime's standard error: its warnings, and what it denied."""
        return self._client.connection.stderr if self._client else ""

    @property
    def pid(self) -> int | None:
        """Of the running runtime."""
        return self._client.connection.process.pid if self._client else None
