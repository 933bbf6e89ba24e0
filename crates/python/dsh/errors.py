"""What the package raises. Each can be pickled, so it reaches the driver of a process pool or a cluster."""

from typing import Any

from .results import RunResult

NO_SUCH_SESSION = -32002
"""A `JsonRpcError`'s code."""


class HarnessError(Exception):
    """The base of them all."""

    def __str__(self) -> str:
        return str(self.args[0])


class TransportClosedError(HarnessError):
    """The runtime could not start, has died, or was closed. The message ends with its standard error."""


class SessionBusyError(HarnessError):
    """The session already has a run."""


class JsonRpcError(HarnessError):
    """The runtime refused a request."""

    def __init__(self, message: str, code: int, data: Any = None) -> None:
        super().__init__(message, code, data)
        self.message, self.code, self.data = message, code, data


class RunTimeoutError(HarnessError, TimeoutError):
    """A run passed its timeout, and was cancelled. `result` is what it had done."""

    def __init__(self, message: str, result: RunResult) -> None:
        super().__init__(message)
        self.result = result

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self), self.result)
