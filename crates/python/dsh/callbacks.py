"""What the runtime calls in Python: tools, and the answer to approval requests."""

import enum
import inspect
import types
import typing
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Literal, ParamSpec, TypeVar, overload

from .results import Json

P = ParamSpec("P")
R = TypeVar("R")

SCALARS = {str: "string", int: "integer", float: "number", bool: "boolean", type(None): "null"}


@dataclass(frozen=True)
class Decision:
    outcome: str
    reason: str | None = None


@dataclass(frozen=True)
class Approval:
    """A call that needs more than the sandbox gives, or that a plugin wants confirmed."""

    session_id: str
    tool: str | None
    arguments: Json
    reason: str
    """The question."""
    detail: str
    """Exactly what will run or change."""
    outcomes: list[str]
    """Those that are on offer."""

    def allow(self, scope: Literal["once", "session", "project"] = "once") -> Decision:
        """Allows it. What cannot be remembered is allowed once."""
        outcome = f"allowed-{scope}"
        return Decision(outcome if outcome in self.outcomes else "allowed-once")

    def deny(self, reason: str | None = None) -> Decision:
        """Refuses it. The model is told the reason."""
        return Decision("rejected", reason)


Approver = Callable[[Approval], bool | Decision | Awaitable[bool | Decision]]


class Tool(Generic[P, R]):
    """A function that the model may call. It can still be called as it was."""

    def __init__(self, function: Callable[P, R], options: Json) -> None:
        self.function = function
        self.name: str = options.pop("name") or function.__name__
        description = options.pop("description") or inspect.getdoc(function)
        if not description:
            raise TypeError(f"the tool {self.name} needs a docstring, which is what the model reads")
        schema = parameters(function)
        self.definition = {"name": self.name, "description": description, "inputSchema": schema, **options}

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self.function(*args, **kwargs)


@overload
def tool(function: Callable[P, R], /) -> Tool[P, R]: ...
@overload
def tool(
    *, name: str | None = None, description: str | None = None, read_only: bool = False, timeout: float = 600
) -> Callable[[Callable[P, R]], Tool[P, R]]: ...
def tool(
    function: Callable[..., Any] | None = None,
    /,
    *,
    name: str | None = None,
    description: str | None = None,
    read_only: bool = False,
    timeout: float = 600,
) -> Any:
    """Makes a tool of a function, plain or async, from its type hints and its docstring.

    It runs in this process, outside the sandbox, with arguments that the model chose. Calls of tools that are
    `read_only` may run side by side.
    """

    def decorate(function: Callable[P, R]) -> Tool[P, R]:
        options = {"readOnly": read_only, "concurrencySafe": read_only, "timeoutMs": timeout * 1000}
        return Tool(function, {"name": name, "description": description, **options})

    return decorate(function) if function else decorate


def as_tool(function: Callable[P, R]) -> Tool[P, R]:
    return function if isinstance(function, Tool) else tool(function)


def parameters(function: Callable[..., Any]) -> Json:
    hints, declared = (
        typing.get_type_hints(function, include_extras=True),
        inspect.signature(function).parameters,
    )
    for name, parameter in declared.items():
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise TypeError(f"{function.__name__} cannot be a tool: {name} cannot be passed by name")
    required = [name for name, parameter in declared.items() if parameter.default is parameter.empty]
    return record({name: hints.get(name, Any) for name in declared}, required)


def record(hints: Mapping[str, Any], required: list[str]) -> Json:
    properties = {name: schema_of(hint) for name, hint in hints.items()}
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


def schema_of(hint: Any) -> Json:
    """The JSON Schema of a type that JSON's own values have."""
    origin, args = typing.get_origin(hint) or hint, typing.get_args(hint)
    if hint is Any:
        return {}
    if origin is typing.Annotated:
        notes = [note for note in args[1:] if isinstance(note, str)]
        return schema_of(args[0]) | ({"description": " ".join(notes)} if notes else {})
    if marker(hint):
        return schema_of(args[0])
    if origin in SCALARS:
        return {"type": SCALARS[origin]}
    if origin is Literal and not any(isinstance(value, enum.Enum | bytes) for value in args):
        kinds = sorted({SCALARS[type(value)] for value in args})
        return {"type": kinds[0] if len(kinds) == 1 else kinds, "enum": list(args)}
    if origin in (typing.Union, types.UnionType):
        return union([schema_of(each) for each in args])
    if origin in (list, Sequence):
        return {"type": "array", "items": schema_of(args[0] if args else Any)}
    if origin in (dict, Mapping) and args[:1] in ((), (str,)):
        return {"type": "object", "additionalProperties": schema_of(args[1] if args else Any)}
    if typing.is_typeddict(hint):
        return typed_dict(hint)
    raise TypeError(
        f"a tool cannot take {hint!r}; use str, int, float, bool, Literal, list, dict or a TypedDict"
    )


def typed_dict(kind: Any) -> Json:
    """The class's own list of required keys is wrong under `from __future__ import annotations`."""
    hints, required = typing.get_type_hints(kind, include_extras=True), set(kind.__required_keys__)
    for name, hint in hints.items():
        bare = typing.get_args(hint)[0] if typing.get_origin(hint) is typing.Annotated else hint
        if marker(bare) == "NotRequired":
            required.discard(name)
        elif marker(bare) == "Required":
            required.add(name)
    return record(hints, sorted(required))


def marker(hint: Any) -> str | None:
    """By its name, since before Python 3.11 it comes from `typing_extensions`."""
    name = getattr(typing.get_origin(hint), "_name", None)
    return name if name in ("Required", "NotRequired", "ReadOnly") else None


def union(schemas: list[Json]) -> Json:
    """The runtime checks arguments against a list of types, but leaves `anyOf` to the model."""
    some = [schema for schema in schemas if schema != {"type": "null"}]
    if all(schema.keys() == {"type"} and isinstance(schema["type"], str) for schema in schemas):
        return {"type": [schema["type"] for schema in schemas]}
    if len(some) > 1 or "type" not in some[0]:
        return {"anyOf": schemas}
    [schema] = some
    kinds = schema["type"] if isinstance(schema["type"], list) else [schema["type"]]
    if "null" in kinds:
        return schema
    return (
        schema | {"type": [*kinds, "null"]} | ({"enum": [*schema["enum"], None]} if "enum" in schema else {})
    )
