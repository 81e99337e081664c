"""How well risk ranks and predicts wrong runs of unseen groups in each real data set.

Run: python benchmarks/risk_on_real_sets.py
"""

import csv
import gzip
import zlib
from collections.abc import Iterator
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np
from judge_auroc import judge
from labelled_runs import DATA, auroc, read_cases
from review_yield import compare

from recon_pipeline.core.records import hash_fraction
from recon_pipeline.engine.conditions import Condition, Kind
from recon_pipeline.engine.risk_features import Described, Describer, Measure
from recon_pipeline.stats.risk_fitting import Design, Labelled
from recon_pipeline.stats.risk_model import FOLDS, Features
from recon_pipeline.stats.risk_tests import grade, grade_on_later_runs
from recon_pipeline.stats.triage import Risked, trade, widest

TOOL_CHECKS = ["tool_errors", "tool_loops", "retries"]
CHECKS = {
    "rct_extraction": ["values_in_source"],
    "ragtruth": ["lexical_grounding"],
    "tau_airline": TOOL_CHECKS,
    "tau_retail": TOOL_CHECKS,
}
MOST_LABELS = 5_000
PRECISION = 0.85


class Run(NamedTuple):
    start: float
    features: Features
    is_wrong: bool
    group: str
    score: float | None = None
    """Of its first check."""


def traced(name: str) -> Iterator[Run]:
    cases = read_cases(name)
    judged = {check: list(judge(check, cases)) for check in CHECKS[name]}
    describe = Describer({"metadata.model"}, dict.fromkeys(judged, "1"))
    for place, case in enumerate(cases):
        scores = [(check, rows[place].score, not rows[place].failed) for check, rows in judged.items()]
        described = describe(case.evidence, case.evidence.metadata["model"], scores)
        start = datetime.fromisoformat(case.evidence.trace.root["start_time"]).timestamp()
        yield Run(start, described.features(), not case.is_right, case.group, scores[0][1] or 0)


def tabled(release: str, values: dict[str, Any], numbers: dict[str, float]) -> Features:
    """For the sets that have no traces."""
    conditions = {Condition(Kind.RELEASE, release), *(Condition(Kind.VALUE, *one) for one in values.items())}
    return Described(conditions, {Measure(name): value for name, value in numbers.items()}, set()).features()


def pull_requests() -> Iterator[Run]:
    """Closed without a merge counts as wrong. Each repository gives its first 100."""
    seen: dict[str, int] = {}
    with gzip.open(DATA / "agent_prs" / "prs.csv.gz", "rt") as file:
        for row in csv.DictReader(file):
            seen[row["repo"]] = seen.get(row["repo"], 0) + 1
            if row["outcome_at"] and seen[row["repo"]] <= 100:
                numbers = {name: float(row[name]) for name in ("repo_number_digits", "repo_prior_prs")}
                start = datetime.fromisoformat(row["created_at"]).timestamp()
                yield Run(start, tabled(row["agent"], {}, numbers), row["outcome"] != "merged", row["repo"])


def patches() -> Iterator[Run]:
    with (DATA / "swebench_paired" / "resolved.csv").open() as file:
        for row in csv.DictReader(file):
            issue, repo = row.pop("instance_id"), row.pop("repo")
            for system, resolved in row.items():
                yield Run(hash_fraction([issue, system]), tabled(system, {"repo": repo}, {}), resolved == "0", issue)


def verdicts() -> Iterator[Run]:
    """PandaLM is the application, and GPT-3.5's agreement its check."""
    with (DATA / "judge_vs_human" / "labels.csv").open() as file:
        for row in csv.DictReader(file):
            answer = row["judge_pandalm"]
            agrees = answer == row["judge_gpt35"]
            features = tabled("pandalm", {"pair": row["pair"], "answer": answer, "agrees": str(agrees)}, {})
            yield Run(
                hash_fraction(row["item_id"]), features, answer != row["human_majority"], row["prompt_id"], agrees
            )


def all_sets() -> Iterator[tuple[str, list[Run]]]:
    sets = {name: traced(name) for name in CHECKS}
    sets |= {"agent_prs": pull_requests(), "swebench_paired": patches(), "judge_vs_human": verdicts()}
    return ((name, sorted(runs, key=lambda run: run.start)) for name, runs in sets.items())


def labelled(runs: list[Run]) -> Labelled:
    groups = np.unique([run.group for run in runs], return_inverse=True)[1]
    folds = np.array([int(hash_fraction(run.group) * FOLDS) for run in runs])
    return Labelled(
        [run.features for run in runs], np.array([run.is_wrong for run in runs]), np.ones(len(runs)), groups, folds
    )


class HeldOut(NamedTuple):
    runs: list[Run]
    risk: np.ndarray
    is_shown: bool
    max_risk: float | None

    @property
    def auroc(self) -> float:
        return auroc(list(self.risk), [run.is_wrong for run in self.runs])


def held_out(runs: list[Run], third: int, salt: str = "") -> HeldOut:
    """A third of the groups, with their risks from the others."""
    is_hidden = [
        third == (int(3 * hash_fraction([salt, run.group])) if salt else zlib.crc32(run.group.encode()) % 3)
        for run in runs
    ]
    known = [run for run, hidden in zip(runs, is_hidden, strict=True) if not hidden][-MOST_LABELS:]
    hidden = [run for run, hidden in zip(runs, is_hidden, strict=True) if hidden]
    design = Design(fitted := labelled(known))
    test, model = grade_on_later_runs(design, np.array([run.start for run in known])), design.model()
    own, risk = (np.array(list(map(model.risk, one.features, one.fold))) for one in (fitted, labelled(hidden)))
    step = widest(trade(Risked(own, ~fitted.is_wrong, fitted.weight, fitted.group), risk), PRECISION)
    return HeldOut(hidden, risk, bool(test and test.beats_chance), step and step.max_risk)


def main() -> None:
    print(
        "| Set | Runs | Shown | AUROC (95%) | Each third | Check alone | Mean risk, wrong | Off by | Skipped, right |"
    )
    print("|---" * 9 + "|")
    reviews, splits = [], []
    for name, runs in all_sets():
        thirds = [held_out(runs, third) for third in range(3)]
        tested, risk = [run for one in thirds for run in one.runs], np.concatenate([one.risk for one in thirds])
        truth = labelled(tested)
        found = grade(risk, risk, truth.is_wrong, truth.weight, truth.group) if truth.is_wrong.sum() >= 20 else None
        each = [one.auroc for one in thirds]
        skipped = np.concatenate(
            [one.risk <= (one.max_risk if one.is_shown and one.max_risk else -1) for one in thirds]
        )
        cells = [
            name,
            f"{len(runs):,}",
            f"{sum(one.is_shown for one in thirds)} of 3",
            f"{auroc(list(risk), list(truth.is_wrong)):.3f}"
            + (f" ({found.auroc.low:.2f} to {found.auroc.high:.2f})" if found else ""),
            ", ".join(f"{one:.3f}" for one in each),
            "" if runs[0].score is None else f"{auroc([run.score for run in tested], list(~truth.is_wrong)):.3f}",
            f"{risk.mean():.1%}, {truth.is_wrong.mean():.1%}",
            f"{100 * sum(one.runs * abs(one.risk - one.wrong.estimate) for one in found.calibration) / len(risk):.1f}"
            if found
            else "",
            f"{skipped.mean():.0%}, {1 - truth.is_wrong[skipped].mean():.1%}" if skipped.any() else "none",
        ]
        print("|", " | ".join(cells), "|", flush=True)
        if any(one.is_shown for one in thirds):
            even, leaning = compare(risk, truth.is_wrong, truth.group, histories=500)
            reviews.append(f"| {name} | {even} | {leaning} |")
        if name in ("rct_extraction", "ragtruth"):
            areas = [held_out(runs, 0, str(salt)).auroc for salt in range(30)]
            splits.append(f"{name}: mean AUROC of 30 random thirds {np.mean(areas):.3f}, deviation {np.std(areas):.3f}")
    print("", *splits, "", "| Set | Even picks | Leaning |", "|---|---|---|", *reviews, sep="\n")


if __name__ == "__main__":
    main()
