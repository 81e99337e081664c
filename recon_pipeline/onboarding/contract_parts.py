"""What a drafted contract takes from the runs alone: `case`, `release` and the checks to try."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence

from recon_pipeline.core.keys import THREAD_NAMES, key_text
from recon_pipeline.core.records import JsonObject, hash_json
from recon_pipeline.engine.mapping import Evidence
from recon_pipeline.onboarding.columns import spoken
from recon_pipeline.onboarding.joining import leaves, step

MIN_CASES = 10
_RELEASE_NAMES = ("release", "version", "model", "ls_model_name", "prompt_version", "revision_id", "service.version")
_CASE_NAMES = ("document_id", "case_id", "task_id")
_SUBJECT = re.compile(
    r"\b(doc|document|file|filename|pdf|article|paper|case|task|problem|issue|instance|repo|repository)"
    r"( (id|name|full name|key|slug|path|url|uri|hash|number|no|text))?$"
)


def release_paths(roots: Sequence[JsonObject]) -> list[str]:
    present = {name for root in roots for name in root["metadata"]}
    return [f"metadata.{step(name)}" for name in _RELEASE_NAMES if name in present]


def case_path(roots: Sequence[JsonObject], key: Collection[str]) -> str | None:
    """The widest grouping by something that runs work on: by its name, or because its runs have the same inputs."""
    groups: dict[str, dict[str, list[JsonObject]]] = defaultdict(lambda: defaultdict(list))
    for root in roots:
        for part in ("metadata", "inputs"):
            for path, value in leaves(root.get(part), part):
                if text := key_text(value):
                    groups[path][text].append(root)
    repeated = [
        path
        for path, by_value in groups.items()
        if path not in key
        and path.rpartition(".")[2] not in THREAD_NAMES
        and (having := sum(map(len, by_value.values()))) >= 0.9 * len(roots)
        and MIN_CASES <= len(by_value) <= 0.9 * having
        and (_SUBJECT.search(spoken(path)) or (path.startswith("metadata") and _fixes_inputs(by_value)))
    ]
    named = (path for name in _CASE_NAMES if (path := f"metadata.{name}") in groups)
    return min(repeated, key=lambda path: len(groups[path]), default=None) or next(named, None)


def _fixes_inputs(by_value: dict[str, list[JsonObject]]) -> bool:
    inputs = [{hash_json(root.get("inputs")) for root in roots[:20]} for roots in by_value.values()]
    return all(len(own) == 1 for own in inputs) and len(set().union(*inputs)) >= 0.9 * len(inputs)


def checks_to_try(runs: Sequence[Evidence], *, has_fields: bool) -> dict[str, str]:
    """Evaluators that need no model and no settings, by the name for their check."""
    checks = {"no_leaks": "leaks"}
    if not has_fields and any(isinstance(run.answer, str) for run in runs):
        checks["no_repetition"] = "repetition"
    if any(run.tool_calls for run in runs):
        checks |= {"tools_work": "tool_errors", "no_tool_loops": "tool_loops"}
    if has_fields:
        checks["in_source"] = "values_in_source"
    elif any(run.context for run in runs):
        checks["grounded"] = "lexical_grounding"
    return checks
