"""From contracts/NAME.yaml to a snapshot, refusing what could not be judged honestly."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import msgspec

from recon_pipeline.config.settings import FeedbackSource
from recon_pipeline.config.sources import Source
from recon_pipeline.config.strict_yaml import Place, YamlFile, listed, read_yaml, to_timedelta
from recon_pipeline.contracts import model
from recon_pipeline.contracts.evaluator_files import NEEDS, EvaluatorFile, Parameter, needs_of, read_evaluator
from recon_pipeline.contracts.snapshot import (
    COMPARE,
    COMPLETED,
    SNAPSHOT_FORMAT,
    Conversation,
    Dataset,
    Evaluator,
    Expectation,
    Mask,
    Snapshot,
    Terms,
    split_use,
)
from recon_pipeline.contracts.trial import try_out
from recon_pipeline.core.errors import InvalidFile, ReconError, suggest
from recon_pipeline.core.files import files_below
from recon_pipeline.core.records import Problem

_REFERENCES = {"reference_outputs", "example"}


@dataclass(frozen=True)
class Contracts:
    snapshots: dict[str, Snapshot]
    refused: dict[str, Problem]

    def named(self, name: str) -> Snapshot:
        if name in self.refused:
            raise ReconError(str(self.refused[name]))
        if name not in self.snapshots:
            raise ReconError(f"no contract `{name}`. {suggest(name, self.snapshots)}")
        return self.snapshots[name]


def contract_files(project_root: Path) -> list[Path]:
    files = files_below(project_root / "contracts")
    return [path for path in files.values() if path.suffix.lower() in (".yaml", ".yml")]


def pinned_mask(mask: model.Mask | None) -> Mask | None:
    return Mask(sorted(mask.kinds), sorted(mask.fields), mask.patterns) if mask else None


def load_contracts(project_root: Path, sources: Mapping[str, Source]) -> Contracts:
    paths = contract_files(project_root)
    names = Counter(path.stem for path in paths)
    contracts = Contracts({}, {})
    datasets: dict[str, str] = {}
    for path in paths:
        label = path.relative_to(project_root).as_posix()
        try:
            if names[path.stem] > 1:
                raise InvalidFile(label, f"another file is also named `{path.stem}`")
            snapshot = _freeze(path.stem, read_yaml(path, label, typed=True), project_root, sources)
            dataset = snapshot.terms.dataset
            if dataset and datasets.setdefault(dataset.name.casefold(), label) != label:
                raise InvalidFile(label, f"dataset: {datasets[dataset.name.casefold()]} fills it already")
            contracts.snapshots[path.stem] = snapshot
        except InvalidFile as error:
            contracts.refused[path.stem] = Problem(error.place, error.cause)
    return contracts


def load_draft(name: str, path: Path, project_root: Path, sources: Mapping[str, Source]) -> Snapshot:
    """A contract from a file that no job reads."""
    return _freeze(name, read_yaml(path, str(path), typed=True), project_root, sources)


def _freeze(name: str, file: YamlFile, project_root: Path, sources: Mapping[str, Source]) -> Snapshot:
    if not re.fullmatch(r"\w[\w .-]{0,79}", name):
        raise file.error([], "a contract's name is up to 80 letters, digits, spaces, `-` and `_`")
    contract = file.validate(model.Contract)
    for reserved in {COMPLETED, COMPARE} & set(contract.checks):
        raise file.error(["checks", reserved], "every contract has this name in use; choose another")
    _check_outcomes(contract, sources, file)
    conversation = Conversation(**dict(contract.conversation)) if contract.conversation else None
    uses = {COMPLETED: model.Use(use=COMPLETED), **contract.checks}
    terms = Terms(
        format=SNAPSHOT_FORMAT,
        name=name,
        runs={path: sorted(set(values)) for path, values in contract.runs.items()},
        map={slot: listed(paths) for slot, paths in contract.map if paths},
        checks={
            check: _pin(use, project_root, file, ["checks", check], has_turns=bool(conversation))
            for check, use in uses.items()
        },
        outcomes=[Expectation(outcome.source, outcome.key, outcome.within) for outcome in contract.outcomes],
        compare=_pin(contract.compare, project_root, file, [COMPARE]),
        dataset=Dataset(contract.dataset.name, contract.dataset.max) if contract.dataset else None,
        mask=pinned_mask(contract.mask),
        conversation=conversation,
    )
    for check, evaluator in terms.checks.items():
        if "turns" in evaluator.needs and not conversation:
            raise file.error(["checks", check], f"`{evaluator.use}` judges a conversation. Add `conversation: true`")
    _check_compared_fields(terms, sources, file)
    return Snapshot.freeze(terms)


def _check_compared_fields(terms: Terms, sources: Mapping[str, Source], file: YamlFile) -> None:
    """A misspelt field would be compared exactly. An unlike name may be one that only reviewers' corrections have."""
    values = [value for outcome in terms.outcomes if (value := sources[outcome.source].value)]
    if terms.compare.use != "fields" or any(isinstance(value, str) for value in values):
        return
    declared = [name for value in values for name in value]
    for setting, fields in terms.compare.settings.items():
        for name in fields if isinstance(fields, dict | list) else ():
            is_declared = any(name == one or name.startswith(f"{one}.") for one in declared)
            if not is_declared and get_close_matches(name.casefold(), map(str.casefold, declared), cutoff=0.85):
                raise file.error([COMPARE, setting], f"no source gives a field `{name}`. {suggest(name, declared)}")


def _check_outcomes(contract: model.Contract, sources: Mapping[str, Source], file: YamlFile) -> None:
    outcomes = contract.outcomes
    for index, outcome in enumerate(outcomes):
        source = sources.get(outcome.source)
        if source is None:
            cause = f"recon.yaml has no source `{outcome.source}`. {suggest(outcome.source, sources)}"
            raise file.error(["outcomes", index, "source"], cause)
        if any(earlier.source == outcome.source for earlier in outcomes[:index]):
            raise file.error(["outcomes", index, "source"], f"`{outcome.source}` is listed twice")
        if isinstance(source, FeedbackSource) and outcome.key != ["id"]:
            raise file.error(["outcomes", index, "key"], "feedback is on the run itself, so its key is `id`")
        if contract.conversation and source.value and "id" in outcome.key:
            cause = "a value under a run's id is the truth about one turn. Use a key that the conversation has"
            raise file.error(["outcomes", index, "key"], cause)
        if len(outcome.key) != len(source.key):
            cause = f"give one path for each key column of `{outcome.source}`: {', '.join(source.key)}"
            raise file.error(["outcomes", index, "key"], cause)


def _pin(use: model.Use, project_root: Path, file: YamlFile, place: Place, has_turns: bool = False) -> Evaluator:
    try:
        declared = read_evaluator(use.use, project_root)
    except ValueError as error:
        raise file.error([*place, "use"], str(error)) from None
    if declared.parameters is not None:
        _needs(declared.parameters, use, file, place)  # before the file is run
    evaluator = Evaluator(
        use=use.use,
        source=declared.source,
        settings=_settings(use, declared, file, place),
        needs=[],
        optional=[],
        min=declared.constants.get("MIN", 0.5) if use.min is None else use.min,
        sample=use.sample,
        timeout=to_timedelta(use.timeout).total_seconds(),
        model=use.model,
        max_chars=use.max_chars if use.model else None,
        semantic=False,
    )
    trial = try_out(evaluator)
    if trial.failure:
        raise file.error(place, trial.failure)
    needs, optional = _needs(declared.parameters or trial.parameters, use, file, place)
    named = needs | optional
    if declared.parameters is None and not named:
        raise file.error(place, f"`{use.use}` names nothing that it needs. Call it from a function that does")
    if declared.parameters is None and not needs:
        needs = named & {"outputs"}  # openevals gives everything a default, and would ask a model about nothing
    _check_reference(named | set(trial.needs), needs | set(trial.needs), use, file, place)
    if unknown := set(trial.needs) - named.intersection(NEEDS):
        raise file.error(place, f"`further_needs` names `{min(unknown)}`, which `evaluate` does not take")
    return msgspec.structs.replace(
        evaluator,
        needs=sorted(needs.union(trial.needs)),
        optional=sorted(named.difference(needs, trial.needs)),
        semantic=bool(declared.constants.get("SEMANTIC", _reads_for_meaning(named))),
        each_turn=has_turns and bool(declared.constants.get("EACH_TURN")),
    )


def _needs(parameters: list[Parameter], use: model.Use, file: YamlFile, place: Place) -> tuple[set[str], set[str]]:
    """The required and the optional ones."""
    try:
        needs, optional = map(set, needs_of(use.use, parameters))
    except ValueError as error:
        raise file.error([*place, "use"], str(error)) from None
    named = needs | optional
    _check_reference(named, needs, use, file, place)
    if ("llm" in named) != (use.model is not None):
        cause = "name the model that judges" if "llm" in named else f"`{use.use}` calls no model through `llm`"
        raise file.error([*place, "model"], cause)
    return needs, optional


def _reads_for_meaning(named: set[str]) -> bool:
    """Whether an evaluator compares the answer with something else, so that a swapped answer should show."""
    return "answer" in named and bool(named & {"question", "context", "documents"})


def _check_reference(named: set[str], required: set[str], use: model.Use, file: YamlFile, place: Place) -> None:
    # A function that was written for LangSmith or openevals says with a default that it can do without.
    is_named = split_use(use.use)[0] != use.use
    wanted = _REFERENCES & (required if is_named else required | (named - {"example"}))
    if place[0] != COMPARE and wanted:
        raise file.error(
            place,
            f"`{use.use}` needs a reference ({min(wanted)}), and live runs have none, so it cannot be a "
            "check. Use it as `compare`, which runs when the truth arrives."
            + (" If it never reads `example`, write `example=None`." if "example" in wanted else ""),
        )
    if place[0] == COMPARE and not named & _REFERENCES:
        raise file.error(place, f"`{use.use}` never looks at reference_outputs or example, so it cannot compare")
    if place[0] == COMPARE and use.sample != 1:
        raise file.error([*place, "sample"], "every value is compared; only checks are sampled")


def _settings(use: model.Use, declared: EvaluatorFile, file: YamlFile, place: Place) -> dict[str, Any]:
    if taken := sorted(set(declared.settings) & set(model.Use.model_fields)):
        raise file.error(place, f"`{taken[0]}` has its own meaning in a contract; rename that setting of {use.use}")
    given = {}
    for name, value in (use.model_extra or {}).items():
        if name not in declared.settings:
            valid = [*declared.settings, *model.Use.model_fields]
            raise file.error([*place, name], f"unknown key. {suggest(name, valid)}")
        try:
            given[name] = declared.settings[name].validated(value)
        except ValueError as error:
            raise file.error([*place, name], str(error)) from None
    for name, setting in declared.settings.items():
        if setting.default is None and name not in given:
            raise file.error([*place, name], "this is required")
    return declared.literal_defaults() | given
