"""How well each model-free judge, at its defaults, tells right runs from wrong ones in the real data sets.

Run: python benchmarks/judge_auroc.py
"""

import inspect
import random
import statistics
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from importlib import import_module
from typing import Any, NamedTuple

from labelled_runs import Case, auroc, read_cases

from recon_pipeline.core.records import is_blank

RESAMPLES = 500
TOOL_JUDGES = ["tool_errors", "tool_loops", "retries"]
JUDGES = {
    "ragtruth": ["lexical_grounding", "lexical_relevance", "repetition", "length", "leaks"],
    "rct_extraction": ["values_in_source", "lexical_grounding", "json_schema"],
    "tau_airline": [*TOOL_JUDGES, "repetition"],
    "tau_retail": [*TOOL_JUDGES, "repetition"],
}
SEMANTIC = {"ragtruth": ["lexical_grounding", "lexical_relevance"], "rct_extraction": ["values_in_source"]}


class Judged(NamedTuple):
    case: Case
    score: float | None
    failed: bool


def required_settings(name: str, cases: list[Case]) -> dict[str, Any]:
    """Two judges check nothing until they are told what to expect."""
    if name == "length":
        return {"baseline": statistics.median(len(case.needs["answer"]) for case in cases)}
    if name == "json_schema":
        return {"schema": {"type": "object", "additionalProperties": {"type": ["number", "null"]}}}
    return {}


def judge(name: str, cases: list[Case]) -> Iterator[Judged]:
    module = import_module(f"recon_pipeline.evaluators.{name}")
    settings = required_settings(name, cases)
    parameters = inspect.signature(module.evaluate).parameters
    for case in cases:
        given = {need: value for need, value in case.needs.items() if need in parameters}
        starved = any(is_blank(given[need]) for need in given if parameters[need].default is not None)
        score = None if starved else module.evaluate(**given, **settings)["score"]
        yield Judged(case, score, score is not None and score < getattr(module, "MIN", 0.5))


def with_swapped_answers(cases: list[Case]) -> list[Case]:
    """Each case as a right one, and again as a wrong one with the answer to another document of its task."""
    rng = random.Random(0)
    swapped = []
    for case in cases:
        task = case.needs["metadata"]["task"]
        donor = rng.choice([c for c in cases if c.group != case.group and c.needs["metadata"]["task"] == task])
        swapped.append(Case({**case.needs, "answer": donor.needs["answer"]}, False, case.group))
    return [replace(case, is_right=True) for case in cases] + swapped


def figure(rows: list[Judged]) -> float | None:
    labels = [row.case.is_right for row in rows]
    return auroc([row.score or 0 for row in rows], labels) if len(set(labels)) == 2 else None


def interval(rows: list[Judged]) -> str:
    """A 95% bootstrap interval that resamples whole documents or tasks."""
    groups = defaultdict(list)
    for row in rows:
        groups[row.case.group].append(row)
    rng = random.Random(0)
    draws = (rng.choices(list(groups.values()), k=len(groups)) for _ in range(RESAMPLES))
    figures = [figure([row for group in draw for row in group]) for draw in draws]
    cuts = statistics.quantiles([value for value in figures if value is not None], n=40)
    return f"{cuts[0]:.2f} to {cuts[-1]:.2f}"


def failed(rows: list[Judged], is_right: bool) -> str:
    chosen = [row.failed for row in rows if row.case.is_right == is_right]
    return f"{sum(chosen)} of {len(chosen)}"


def report(title: str, name: str, cases: list[Case], split_by: tuple[str, ...]) -> None:
    judged = list(judge(name, cases))
    parts = {"all": judged}
    for key in split_by:
        values = sorted({case.needs["metadata"].get(key, "") for case in cases})
        for value in values if len(values) > 1 else ():
            parts[value] = [row for row in judged if row.case.needs["metadata"][key] == value]
    for part, every in parts.items():
        rows = [row for row in every if row.score is not None]
        value = figure(rows)
        shown = "n/a" if value is None else f"{value:.3f} ({interval(rows)})"
        cells = (
            title,
            f"`{name}`",
            part,
            shown,
            failed(rows, False),
            failed(rows, True),
            len(every) - len(rows),
        )
        print("|", " | ".join(map(str, cells)), "|")


def main() -> None:
    print("| Set | Judge | Part | AUROC (95%) | Wrong runs failed | Right runs failed | Unscored |")
    print("|---" * 7 + "|")
    for title, names in JUDGES.items():
        cases = read_cases(title)
        for name in names:
            report(title, name, cases, ("task", "model"))
        for name in SEMANTIC.get(title, ()):
            report(f"{title}, swapped", name, with_swapped_answers(cases), ("task",))


if __name__ == "__main__":
    main()
