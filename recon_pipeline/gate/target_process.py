"""A process that holds the target and calls it, one case at a time."""

import sys
import time
import traceback
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import cache, reduce
from importlib import import_module
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from recon_pipeline.core.processes import serve
from recon_pipeline.core.records import Json, JsonObject, parse_json
from recon_pipeline.formats.receipts import Attempt
from recon_pipeline.formats.traces.spans import parse_run_json
from recon_pipeline.formats.traces.tool_calls import is_guardrail
from recon_pipeline.langsmith.tracing import keep_traces

if TYPE_CHECKING:
    from asyncio import Runner

MAX_ERROR = 2_000


class Setup(msgspec.Struct, frozen=True):
    name: str
    folders: list[str]
    """Where its module is looked for first."""
    needs_children: bool


class Loaded(msgspec.Struct):
    failure: str | None = None
    files: list[str] = []
    """Of the modules that importing the target loaded."""


class Caller:
    def __init__(self, setup: Setup) -> None:
        module, _, attribute = setup.name.partition(":")
        sys.path[:0] = setup.folders
        self.function: Callable[[JsonObject], Any] = reduce(getattr, attribute.split("."), import_module(module))  # type: ignore[assignment]
        if not callable(self.function):
            raise TypeError(f"`{attribute}` is not a function; for a LangChain runnable write {setup.name}.invoke")
        self.setup, self.is_tracing = setup, False
        self.runs: dict[str, JsonObject] = {}
        self._trace_if_needed()

    def _trace_if_needed(self) -> None:
        """The SDK takes a second to import, which a target that has no use for it is spared."""
        if not self.is_tracing and (self.setup.needs_children or "langsmith" in sys.modules):
            keep_traces(self.runs)
            self.is_tracing = True

    def attempt(self, inputs: JsonObject) -> Attempt:
        self._trace_if_needed()
        self.runs.clear()
        started, outputs, error, kind = time.monotonic(), None, None, None
        try:
            returned = self.function(inputs)
            returned = _event_loop().run(_awaited(returned)) if isinstance(returned, Awaitable) else returned
        except BaseException as raised:
            error, kind = _describe(raised)
        else:
            try:
                outputs = _as_outputs(returned)
            except Exception as raised:
                kind = "returned something that is not JSON"
                error = f"{kind}: {_as_text(raised)}"
        runs = list(self.runs.values())
        is_graph = bool(runs) and runs[0].get("metadata", {}).get("ls_integration") == "langgraph"
        children = [
            _as_child(run) for run in runs if run.get("run_type") in ("retriever", "tool") and not is_guardrail(run)
        ]
        return Attempt(outputs, error, children, round(time.monotonic() - started, 3), kind, is_graph)


@cache
def _event_loop() -> "Runner":
    """One for all cases, since an async client is tied to the loop in which it was first used."""
    from asyncio import Runner

    return Runner()


async def _awaited(result: Awaitable[Any]) -> Any:
    return await result


def _describe(error: BaseException) -> tuple[str, str]:
    """What was raised and where, with its message and without."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__)[1:] if not frame.filename.startswith("<")]
    place = f"\nat {Path(frames[-1].filename).name}:{frames[-1].lineno}" if frames else ""
    return f"{type(error).__name__}: {_as_text(error)}{place}", f"{type(error).__name__}{place}"


def _as_text(value: object) -> str:
    return str(value)[:MAX_ERROR].encode(errors="replace").decode()


def _as_outputs(returned: Any) -> JsonObject | None:
    """As LangSmith records them: anything but an object goes under `output`."""
    value = _as_json(returned, _dumped)
    return value if isinstance(value, dict | None) else {"output": value}


def _as_child(run: JsonObject) -> JsonObject:
    def leniently(value: Any) -> Any:
        try:
            return _dumped(value)
        except TypeError:
            return _as_text(value)

    child = {}
    for name in [name for name in run if name != "metadata"]:
        with suppress(Exception):  # a part that cannot be kept leaves its checks unscored
            child[name] = _as_json(run[name], leniently)
    return child


def _as_json(value: Any, convert: Callable[[Any], Any]) -> Json:
    return parse_run_json(msgspec.json.Encoder(enc_hook=convert, decimal_format="number").encode(value))


def _dumped(value: Any) -> Any:
    """Pydantic models, which LangChain's messages and documents are, and NumPy values."""
    for method in ("model_dump", "tolist"):
        if hasattr(value, method):
            return getattr(value, method)()
    if isinstance(value, str):
        return str(value)
    raise TypeError(f"a value of type {type(value).__name__}")


def _work(channel: Connection) -> None:
    setup = msgspec.json.decode(channel.recv_bytes(), type=Setup)
    ours = set(sys.modules)
    try:
        caller = Caller(setup)
    except BaseException as error:
        channel.send_bytes(msgspec.json.encode(Loaded(_describe(error)[0])))
        return
    files = [getattr(sys.modules.get(name), "__dict__", {}).get("__file__") for name in set(sys.modules) - ours]
    channel.send_bytes(msgspec.json.encode(Loaded(files=[file for file in files if isinstance(file, str)])))
    while True:
        channel.send_bytes(msgspec.json.encode(caller.attempt(parse_json(channel.recv_bytes()))))


if __name__ == "__main__":
    serve(_work)
