"""The runs that a filter means, counted as the figures that lead to them are."""

from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import UTC, datetime, time
from pathlib import Path
from typing import Any

from recon_pipeline.contracts.pinned import load_snapshots, require_contract
from recon_pipeline.contracts.todays_masks import Masks
from recon_pipeline.core.errors import ReconError, suggest
from recon_pipeline.core.records import short_hash
from recon_pipeline.ledger import Reader, Table
from recon_pipeline.ledger.reader import texts
from recon_pipeline.reporting.breakdown.keeping import Keeper
from recon_pipeline.reporting.breakdown.records import WeakSpot
from recon_pipeline.reporting.listing.filters import NO_RELEASE, STATUSES, Qualified, RunFilter
from recon_pipeline.reporting.listing.search import search
from recon_pipeline.reporting.listing.wrong_fields import wrong_in
from recon_pipeline.reporting.shown_states import REPLACED

SHOWN_STATE = f"if(replaced AND state = 'PASS', '{REPLACED}', state)"
_TRUTHS = {"right": "is_right", "wrong": "NOT is_right", "any": "is_right IS NOT NULL", "none": "is_right IS NULL"}
_COUNTED = """CASE phase_of(replaced, closes_at, state, covered, $now) WHEN 'closed' THEN true
    WHEN 'open' THEN epoch_us(started_at) / 1e6 < $before_open
    WHEN 'uncovered' THEN epoch_us(started_at) / 1e6 < $before_uncovered ELSE false END"""
_RESULTS = {"failed": "NOT passed", "passed": "passed"}


@dataclass
class Selection:
    """Conditions on `current_states`, for the reader that made it. What a user typed is only ever an input."""

    conditions: list[str] = field(default_factory=list)
    inputs: dict[str, Any] = field(default_factory=dict)
    spot: WeakSpot | None = None

    def narrow(self, condition: str, **inputs: Any) -> None:
        self.conditions.append(condition)
        self.inputs |= inputs

    def among(self, query: str, **inputs: Any) -> None:
        self.narrow(f"(run_id, contract) IN (SELECT run_id, contract FROM {query})", **inputs)

    @property
    def sql(self) -> str:
        """A subquery that takes `inputs`."""
        return f"(FROM current_states WHERE {' AND '.join(self.conditions) or 'true'})"


def select_runs(reader: Reader, wanted: RunFilter, masks: Masks, spots_file: Path | None) -> Selection:
    """Raises ReconError for a name that the ledger does not have."""
    selection = Selection()
    if wanted.finding:
        _of_finding(reader, selection, wanted.finding)
    elif wanted.q:
        selection.narrow("(NOT is_gate_case OR run_id = $whole_id)", whole_id=wanted.q)
    else:
        selection.narrow("NOT is_gate_case")
    if wanted.contract:
        selection.narrow("contract = $contract", contract=require_contract(reader, wanted.contract))
    if wanted.state:
        selection.narrow(f"list_contains($states, {SHOWN_STATE})", states=list(wanted.state))
    if wanted.release:
        _of_release(reader, selection, wanted.release)
    if wanted.snapshot:
        hashes = {short_hash(one): one for one in load_snapshots(reader)}
        selection.narrow("contract_hash = $hash", hash=hashes[_begun("snapshot", wanted.snapshot[:12], hashes)])
    if wanted.day:
        since, until = map(datetime.combine, wanted.day, (time.min, time.max), (UTC, UTC))
        selection.narrow("started_at BETWEEN $since AND $until", since=since, until=until)
    if wanted.counted:
        before_open, before_uncovered = map(int, wanted.counted.split(","))
        selection.narrow(_COUNTED, now=reader.now, before_open=before_open, before_uncovered=before_uncovered)
    if wanted.verdict:
        selection.narrow("verdict = $verdict", verdict=wanted.verdict)
    if wanted.truth:
        selection.narrow(_TRUTHS[wanted.truth])
    if wanted.check:
        _of_check(reader, selection, wanted.check, wanted.contract)
    if wanted.max_risk:
        selection.among("current_risks WHERE risk <= $max_risk", max_risk=float(wanted.max_risk))
    if wanted.risk_above:
        below = "SELECT run_id, contract FROM current_risks WHERE risk <= $risk_above"
        selection.narrow(f"(run_id, contract) NOT IN ({below})", risk_above=float(wanted.risk_above))
    if wanted.spot:
        _of_spot(reader, selection, wanted.spot, Keeper(reader, masks, spots_file))
    if wanted.q:
        selection.among("$found", found=search(reader, wanted.q))
    # Last, as it reads the truth of every wrong run that is left.
    if wanted.field:
        reader.execute(
            f"""CREATE OR REPLACE TEMP TABLE disagreed AS SELECT run_id, contract, outcome_batch, outcome_line
            FROM {selection.sql} WHERE basis = 'value' AND NOT is_right AND NOT replaced""",
            **selection.inputs,
        )
        selection.among("$wrong", wrong=wrong_in(reader, Table("disagreed"), wanted.field, masks))
    return selection


def _begun(what: str, beginning: str, ids: Collection[str], hint: str = "") -> str:
    found = [one for one in ids if beginning and one.startswith(beginning)]
    if len(found) != 1:
        cause = f"{len(found)} {what}s have an id that begins" if found else f"no {what} has an id that begins"
        raise ReconError(f"{cause} with `{beginning}`. {hint or suggest(beginning, ids)}")
    return found[0]


def _of_finding(reader: Reader, selection: Selection, finding: Qualified) -> None:
    """Its open runs, or else those that it had."""
    ids = reader.column("SELECT DISTINCT finding FROM investigations")
    whole = _begun("finding", finding.name, ids, "`recon findings --all` lists them.")
    present = reader.column("SELECT DISTINCT status FROM current_investigations WHERE finding = $id", id=whole)
    status = finding.qualifier or min(present, key=STATUSES.index, default=None)
    selection.among("current_investigations WHERE finding = $finding AND status = $its", finding=whole, its=status)


def _of_release(reader: Reader, selection: Selection, release: str) -> None:
    known = reader.column("SELECT DISTINCT coalesce(release, $none) FROM judgements", none=NO_RELEASE)
    if release not in (*known, NO_RELEASE):
        raise ReconError(f"no run has the release `{release}`. {suggest(release, known)}")
    selection.narrow("coalesce(release, $none) = $release", release=release, none=NO_RELEASE)


def _of_check(reader: Reader, selection: Selection, check: Qualified, contract: str | None) -> None:
    terms = [one.terms for one in load_snapshots(reader).values() if contract in (None, one.terms.name)]
    if check.name not in (known := {name for one in terms for name in one.checks}):
        raise ReconError(f"no check `{check.name}`. {suggest(check.name, known)}")
    result = check.qualifier or "failed"
    condition = _RESULTS.get(result, "status = $result")
    selection.among(f'current_scores WHERE "check" = $check AND {condition}', check=check.name, result=result)


def _of_spot(reader: Reader, selection: Selection, beginning: str, keeper: Keeper) -> None:
    spots = {
        spot.id: (contract, spot)
        for contract in reader.column("SELECT contract FROM current_pins")
        if (causes := keeper.last_found(contract))
        for spot in causes.all_spots
    }
    hint = f"The last job found {', '.join(spots) or 'none'}."
    contract, selection.spot = spots[_begun("weak spot", beginning, spots, hint)]
    selection.narrow(
        "contract = $spot_contract AND run_id IN (FROM $spot_runs)",
        spot_contract=contract,
        spot_runs=texts("run_id", selection.spot.run_ids),
    )
