"""One root run with its children, put together from the copies that were recorded."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from recon_pipeline.core.keys import THREAD_NAMES
from recon_pipeline.core.records import Json, JsonObject, is_blank
from recon_pipeline.formats.traces.tracers.roots import root_and_children
from recon_pipeline.formats.traces.tracers.tree import Tree


@dataclass(slots=True)
class Trace:
    root: JsonObject
    children: list[JsonObject]
    is_loaded: bool = True

    @classmethod
    def unloaded(cls, run_id: str) -> Self:
        return cls({"id": run_id, "finished": True, "metadata": {}, "thread_id": None}, [], False)

    @classmethod
    def assemble(cls, spans: Iterable[JsonObject], run_id: str) -> Self:
        """`spans` are in the order in which they were recorded."""
        runs = merged_copies(spans)
        root = runs.pop(run_id)
        children = list(runs.values())
        if "tracer" in root:
            root, children = root_and_children(run_id, Tree(children))
        root["thread_id"] = thread_of(root.setdefault("metadata", {}))
        return cls(root, sorted(children, key=_in_time) if children else children)

    def children_of_type(self, run_type: str) -> list[JsonObject]:
        return [child for child in self.children if child.get("run_type") == run_type]


def merged_copies(spans: Iterable[JsonObject]) -> dict[str, JsonObject]:
    runs: dict[str, JsonObject] = {}
    for span in spans:
        earlier = runs.get(span["id"])
        runs[span["id"]] = _merged(earlier, span) if earlier else span
    return runs


def thread_of(metadata: JsonObject) -> Json:
    for name in THREAD_NAMES:
        if name in metadata and not is_blank(metadata[name]):
            return metadata[name]
    return None


def _in_time(run: JsonObject) -> tuple[str, str]:
    return run.get("start_time", ""), run["id"]


def _merged(earlier: JsonObject, later: JsonObject) -> JsonObject:
    """A finished run is frozen: another copy can only add what it lacks."""
    kept, adds = (earlier, later) if earlier["finished"] else (later, earlier)
    merged = adds | {name: value for name, value in kept.items() if not is_blank(value) or name not in adds}
    merged["metadata"] = adds.get("metadata", {}) | kept.get("metadata", {})
    return merged
