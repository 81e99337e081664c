"""`recon check` for people."""

from typing import TYPE_CHECKING

from rich.text import Text

from recon_pipeline.cli.explain_view import brief
from recon_pipeline.cli.printing import console, plain, show
from recon_pipeline.cli.status_view import new_table
from recon_pipeline.config.settings import Settings
from recon_pipeline.contracts.snapshot import COMPARE
from recon_pipeline.core.records import short_hash
from recon_pipeline.langsmith.feedback_keys import PREFIX, queue_name

if TYPE_CHECKING:
    from recon_pipeline.onboarding.dry_run import ContractPreview, DryRun
    from recon_pipeline.onboarding.key_preview import KeyPreview


def show_dry_run(result: "DryRun") -> None:
    for contract in result.contracts:
        terms = contract.snapshot.terms
        among = f"{'a sample of ' if result.is_partial else ''}{result.runs:,}"
        show(
            f"{terms.name} ({short_hash(contract.snapshot.hash)}) selects {contract.selected:,} of {among} runs", "bold"
        )
        _show_grouping(contract)
        if contract.tried < contract.subjects:
            show(f"Paths and checks are tried on {contract.tried} of the {contract.unit}s.", "dim")
        if contract.selected:
            _show_slots(contract)
            _show_checks(contract)
            for keys in contract.keys:
                _show_keys(keys, contract.subjects, contract.unit)
            _show_cost(contract, result.settings)
            _show_writes(contract, result.settings)
        show()


def _show_grouping(contract: "ContractPreview") -> None:
    if not (grouping := contract.grouping):
        return
    by = ", ".join(grouping.by)
    lengths = f"a median of {grouping.median_turns:,} turns, and at most {grouping.most_turns:,}"
    show(f"They make {contract.subjects:,} conversations by {by}, each ending after {grouping.idle} idle: {lengths}.")
    if grouping.without_value:
        show(f"{grouping.without_value:,} turns have no value at {by}, and each stands alone.", indent=1)


def _show_slots(contract: "ContractPreview") -> None:
    table = new_table("Slot", "Path", "Found", "For example", numbers_from=4)
    for slot in contract.slots:
        example = " ".join(plain(slot.example).split()) if slot.found else ""
        shown = example if len(example) <= 90 else f"{example[:89]}…"
        table.add_row(slot.slot, Text(slot.path), f"{slot.found} of {contract.tried}", Text(shown))
    console().print(table)
    show()


def _show_checks(contract: "ContractPreview") -> None:
    for check in contract.checks:
        results = ", ".join(f"{count} {result}" for result, count in check.results.most_common())
        name = "Compared with the truth" if check.name == COMPARE else f"Check {check.name}"
        needs = f" (needs {', '.join(check.needs)})" if check.needs and check.name != COMPARE else ""
        show(f"{name}{needs}: {results}")
        if check.first_failure:
            show(f"for example: {brief(check.first_failure, 300)}", "dim", indent=1)


def _show_keys(keys: "KeyPreview", subjects: int, unit: str) -> None:
    example = f", such as {keys.example}" if keys.example else ""
    paths = ", ".join(keys.paths)
    show(f"Source {keys.source}: {keys.runs_with_key:,} of {subjects:,} {unit}s have a key at {paths}{example}")
    if not keys.rows:
        show("no rows in its inbox folder to match yet", indent=1)
        return
    rate = f"{keys.rows_matched / keys.rows:.0%}"
    matched = f"{keys.rows_matched:,} of {keys.rows:,} rows"
    show(f"match rate {rate}: {matched} reach a {unit}, and {keys.runs_matched:,} {unit}s find a row", indent=1)
    for key, inputs in keys.shared.items():
        show(f"no evidence: {key} is the key of {inputs:,} different inputs (see `shared_key`)", "yellow", indent=1)
    for key, nearest in keys.misses.items():
        show(f"unmatched: {key}" + (f"    nearest run key: {nearest}" if nearest else ""), indent=1)


def _show_cost(contract: "ContractPreview", settings: Settings) -> None:
    calls = sum(check.calls_each for check in contract.checks)
    tokens = sum(check.tokens_each for check in contract.checks)
    if not calls:
        show("Cost: no model calls.")
        return
    if contract.grouping:
        show(f"Cost: about {calls:,.1f} model calls and {tokens:,.0f} tokens for each conversation, once it is idle.")
    for runs, what in (
        (contract.subjects, f"for these {contract.subjects:,} {contract.unit}s"),
        (contract.subjects_per_day, "a day at their pace"),
    ):
        show(f"Cost: about {calls * runs:,.0f} model calls and {tokens * runs:,.0f} tokens {what}.")
    cap = f"{settings.judges.daily_calls:,} calls and {settings.judges.daily_tokens:,} tokens"
    show(f"Evidence that is split costs more. Work past the daily cap of {cap} waits for a later day.", indent=1)


def _show_writes(contract: "ContractPreview", settings: Settings) -> None:
    terms = contract.snapshot.terms
    if not settings.langsmith or not settings.langsmith.write:
        show("Nothing would be written to LangSmith.")
        return
    show("Would write to LangSmith:")
    if settings.may_write("feedback"):
        topics = [
            "state",
            *(f"check.{name}" for name in terms.checks),
            *(f"outcome.{o.source}" for o in terms.outcomes),
        ]
        show(f"feedback on each pulled run: {', '.join(f'{PREFIX}{terms.name}.{topic}' for topic in topics)}", indent=1)
        extends = settings.langsmith.extend_retention
        show(
            "and extend each trace's retention, which multiplies its price"
            if extends
            else "without extending retention",
            indent=2,
        )
    if settings.may_write("queue"):
        show(
            f"up to {settings.review.daily_budget} {contract.unit}s a day to the queue `{queue_name(terms.name)}`",
            indent=1,
        )
    if settings.may_write("datasets") and terms.dataset:
        masked = "masked" if terms.mask else "not masked"
        show(f"up to {terms.dataset.max:,} examples, {masked}, to the dataset `{terms.dataset.name}`", indent=1)
