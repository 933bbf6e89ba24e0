"""Drive the dsh coding-agent harness from Python.

with dsh.Harness(cwd="my-project") as harness:
    print(harness.run("Fix the failing test.").final_response)
"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from .callbacks import Approval, Decision, Tool, tool
from .errors import HarnessError, JsonRpcError, RunTimeoutError, SessionBusyError, TransportClosedError
from .harness import Harness, Run, Session
from .launch import Config, binary
from .results import Notification, RunResult, Usage

MINIMAL = Path(__file__).with_name("minimal.cordis.yml")
"""A patch to pass as `cordis`, which selects the Minimal preset."""

DeepSeekHarness = Harness
DeepSeekHarnessConfig = Config

if TYPE_CHECKING:
    from .aio import AsyncHarness, AsyncRun, AsyncSession
else:

    def __getattr__(name: str) -> Any:
        # Importing asyncio takes longer than starting the runtime does.
        if name not in __all__:
            raise AttributeError(f"module 'dsh' has no attribute {name!r}")
        from . import aio

        return getattr(aio, name)


__all__ = [
    "MINIMAL",
    "Approval",
    "AsyncHarness",
    "AsyncRun",
    "AsyncSession",
    "Config",
    "Decision",
    "DeepSeekHarness",
    "DeepSeekHarnessConfig",
    "Harness",
    "HarnessError",
    "JsonRpcError",
    "Notification",
    "Run",
    "RunResult",
    "RunTimeoutError",
    "Session",
    "SessionBusyError",
    "Tool",
    "TransportClosedError",
    "Usage",
    "binary",
    "tool",
]
