"""Making an example look like production's root run, for which the contract's paths are written."""

from collections.abc import Iterator, Sequence
from copy import deepcopy

import jmespath

from recon_pipeline.contracts.paths import finder
from recon_pipeline.contracts.snapshot import Terms
from recon_pipeline.core.keys import key_text
from recon_pipeline.core.records import Json, JsonObject, canonical, is_blank
from recon_pipeline.engine.mapping import find_key
from recon_pipeline.formats.receipts import Attempt, Example


def root_of(example: Example, terms: Terms) -> JsonObject:
    root = {"name": "recon gate", "run_type": "chain", "inputs": example.inputs, "metadata": example.metadata}
    root = deepcopy(root)
    for path in terms.map.get("inputs", ()):
        _widen_inputs(root, path, example.inputs)
    for path, values in terms.runs.items():
        if path in ("name", "tags"):
            root[path] = values[0] if path == "name" else values[:1]
    for path in _key_paths(terms):
        steps = _steps(path)
        if steps[:1] == ["inputs"] and finder(path)(root) is None:
            _place(root, steps, example.metadata.get(_name_in_metadata(path)))
    return root


def keys_of(example: Example, root: JsonObject, attempt: Attempt, terms: Terms) -> dict[str, list[str] | None]:
    """Truth is about the input, so a key that the example names is used, whatever the target made of it."""
    if terms.mask and example.reference:
        return {outcome.source: None for outcome in terms.outcomes}  # an answer about placeholders
    return named_keys(example, root | {"outputs": attempt.outputs}, terms)


def named_keys(example: Example, run: JsonObject, terms: Terms) -> dict[str, list[str] | None]:
    parts = {one.source: [key_text(_named(example, run, path)) for path in one.key] for one in terms.outcomes}
    return {source: list(filter(None, key)) if all(key) else None for source, key in parts.items()}


def case_of(example: Example, root: JsonObject, terms: Terms) -> list[str] | None:
    """The parts of the contract's `case`."""
    parts = [_named(example, root, path) for path in terms.map.get("case", ())]
    return None if is_blank(parts) else [key_text(part) or canonical(part).decode() for part in parts]


def _named(example: Example, run: JsonObject, path: str) -> Json:
    named = None if path.startswith("metadata.") else example.metadata.get(_name_in_metadata(path))
    return finder(path)(run) if is_blank(named) else named


def key_metadata(roots: Sequence[JsonObject], terms: Terms) -> JsonObject:
    """The metadata of a production run or a conversation's turns, with the key fields as an example holds them."""
    metadata = deepcopy({name: value for root in reversed(roots) for name, value in root["metadata"].items()})
    for paths in (*([path] for path in terms.map.get("case", ())), *(outcome.key for outcome in terms.outcomes)):
        root = next((root for root in roots if find_key(paths, root)), roots[0])
        for path in paths:
            if not path.startswith("metadata."):
                metadata[_name_in_metadata(path)] = finder(path)(root)
            elif steps := _steps(path)[1:]:
                _place(metadata, steps, deepcopy(finder(path)(root)))
    return metadata


def _key_paths(terms: Terms) -> list[str]:
    return [*(path for outcome in terms.outcomes for path in outcome.key), *terms.map.get("case", ())]


def _name_in_metadata(path: str) -> str:
    return path.rpartition(".")[2].strip('"')


def _widen_inputs(root: JsonObject, path: str, inputs: JsonObject) -> None:
    """Put what `map.inputs` picked back where it was found."""
    if finder(path)(root) == inputs:
        return
    if places := list(_origins(jmespath.compile(path).parsed, [], inputs)):
        root["inputs"] = {}
        for steps, value in places:
            _place(root, steps, deepcopy(value))


def _origins(node: Json, parents: list[str], picked: Json) -> Iterator[tuple[list[str], Json]]:
    """Paths of plain names and `{name: path}` selections can be undone; no other expression can."""
    if steps := _names(node):
        is_wrapped = isinstance(picked, dict) and picked.keys() == {"input"} and not isinstance(picked["input"], dict)
        yield [*parents, *steps], picked["input"] if is_wrapped else picked
    elif node["type"] == "multi_select_dict" and isinstance(picked, dict):
        for pair in node["children"]:
            yield from _origins(pair["children"][0], parents, picked.get(pair["value"]))
    elif node["type"] == "subexpression" and (steps := _names(node | {"children": node["children"][:-1]})):
        yield from _origins(node["children"][-1], [*parents, *steps], picked)


def _steps(path: str) -> list[str]:
    return _names(jmespath.compile(path).parsed)


def _names(node: Json) -> list[str]:
    """Empty unless the expression is only names."""
    parts = node["children"] if node["type"] == "subexpression" else [node]
    return [part["value"] for part in parts] if all(part["type"] == "field" for part in parts) else []


def _place(holder: JsonObject, steps: Sequence[str], value: Json) -> None:
    *parents, name = steps
    for parent in parents:
        holder = holder.setdefault(parent, {}) if isinstance(holder, dict) else holder
    if isinstance(holder, dict) and value is not None:
        holder[name] = value
