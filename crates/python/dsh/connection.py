"""The runtime's process, and JSON-RPC with it. Nothing here blocks its caller, and every future ends."""

import contextlib
import itertools
import json
import queue
import subprocess
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from typing import IO, Any

from .errors import JsonRpcError, TransportClosedError
from .results import Json

STDERR_LINES = 200
GRACE_SECONDS = 2


def in_thread(work: Callable[..., Any], *args: Any) -> threading.Thread:
    thread = threading.Thread(target=work, args=args, name="dsh", daemon=True)
    thread.start()
    return thread


def pending() -> "Future[Any]":
    """A future that whoever waits for it cannot cancel."""
    future: Future[Any] = Future()
    future.set_running_or_notify_cancel()
    return future


class Connection:
    def __init__(
        self,
        command: list[str],
        cwd: str,
        env: dict[str, str],
        on_message: Callable[[Json], None],
        on_death: Callable[[str], None],
    ) -> None:
        """Both callbacks come on a thread of the connection's, and must not wait."""
        pipe = subprocess.PIPE
        try:
            # In a session of its own, so that Ctrl-C reaches only Python, which then cancels the run.
            self.process = subprocess.Popen(
                command, cwd=cwd, env=env, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True
            )
        except OSError as error:
            raise TransportClosedError(f"cannot start the runtime: {error}") from error
        self.ended = pending()
        self._on_message, self._on_death = on_message, on_death
        self._lock, self._ids = threading.Lock(), itertools.count()
        self._waiting: dict[int, Future[Json]] = {}
        self._death: str | None = None
        self._stderr: deque[bytes] = deque(maxlen=STDERR_LINES)
        self._outbox: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        in_thread(self._write, self.process.stdin)
        readers = [in_thread(self._read, self.process.stdout), in_thread(self._keep, self.process.stderr)]
        in_thread(self._reap, readers)

    @property
    def stderr(self) -> str:
        return b"".join(self._stderr.copy()).decode(errors="replace")

    def request(self, method: str, params: Json, answer: "Future[Json] | None" = None) -> "Future[Json]":
        answer, number = answer or pending(), next(self._ids)
        line = encode({"id": number, "method": method, "params": params})
        with self._lock:
            if self._death:
                raise TransportClosedError(self._death)
            self._waiting[number] = answer
        self._outbox.put(line)
        return answer

    def respond(self, request: Json, result: Json) -> None:
        self._outbox.put(encode({"id": request["id"], "result": result}))

    def close(self, timeout: float) -> "Future[None]":
        """The end of its input asks the runtime to stop. If it has not after `timeout`, it is killed."""
        self._outbox.put(None)
        in_thread(self._kill_after, timeout)
        return self.ended

    def _kill_after(self, timeout: float) -> None:
        ended = threading.Event()
        self.ended.add_done_callback(lambda _: ended.set())
        if not ended.wait(timeout):
            self.process.kill()

    def _write(self, stdin: IO[bytes]) -> None:
        with contextlib.suppress(OSError), stdin:
            for line in iter(self._outbox.get, None):
                stdin.write(line)
                stdin.flush()

    def _read(self, stdout: IO[bytes]) -> None:
        try:
            with stdout:
                for line in stdout:
                    self._receive(line)
        finally:
            self.close(GRACE_SECONDS)

    def _receive(self, line: bytes) -> None:
        try:
            message = json.loads(line)
        except ValueError:
            message = None
        if not isinstance(message, dict):
            # A wrapper script may have printed it.
            self._stderr.append(line)
        elif "method" in message:
            self._on_message(message)
        elif answer := self._waiting.pop(message.get("id", -1), None):
            if error := message.get("error"):
                answer.set_exception(JsonRpcError(error["message"], error["code"], error.get("data")))
            else:
                answer.set_result(message["result"])

    def _keep(self, stderr: IO[bytes]) -> None:
        with stderr:
            for line in iter(lambda: stderr.readline(4096), b""):
                self._stderr.append(line)

    def _reap(self, readers: list[threading.Thread]) -> None:
        code = self.process.wait()
        # A process that the runtime left behind may hold its pipes open.
        for reader in readers:
            reader.join(GRACE_SECONDS)
        self._outbox.put(None)
        how = f"was killed by signal {-code}" if code < 0 else f"has exited with code {code}"
        with self._lock:
            self._death = death = f"the runtime {how}\n{self.stderr}".rstrip()
            unanswered, self._waiting = self._waiting, {}
        for answer in unanswered.values():
            answer.set_exception(TransportClosedError(death))
        self._on_death(death)
        self.ended.set_result(None)


def encode(message: Json) -> bytes:
    """A lone surrogate, as in a file name that is not UTF-8, becomes a question mark."""
    text = json.dumps({"jsonrpc": "2.0", **message}, ensure_ascii=False, allow_nan=False)
    return text.encode(errors="replace") + b"\n"
