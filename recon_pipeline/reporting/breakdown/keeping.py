"""The causes that the last job found, in a file beside the ledger, so that neither a job nor a page searches anew."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from importlib.metadata import version
from pathlib import Path

import msgspec

from recon_pipeline.contracts.todays_masks import Masks
from recon_pipeline.core.files import written_whole
from recon_pipeline.core.records import digest
from recon_pipeline.ledger import Ledger, Reader
from recon_pipeline.ledger.views.population import runs_by_contract
from recon_pipeline.reporting.breakdown.causes import SAMPLE, causes_of
from recon_pipeline.reporting.breakdown.records import ContractCauses
from recon_pipeline.stats.accuracy import Weighed
from recon_pipeline.stats.runs import Runs
from recon_pipeline.stats.summary import Summary, summarise

MAX_RELEASES = 2
STALE_SHARE, STALE_AFTER = 0.02, timedelta(hours=6)
"""What rests on a sample is searched again when so many of the runs have a new state, or any has after so long."""


class _Kept(msgspec.Struct):
    premises: str
    states: int
    found_at: datetime
    causes: ContractCauses


def causes_file(ledger: Ledger) -> Path:
    return ledger.path.with_name("weak-spots.json")


class Keeper:
    """For one reading of the ledger. Without a file, such as for a past time, it always searches."""

    def __init__(self, reader: Reader, masks: Masks, file: Path | None) -> None:
        self._reader, self._masks, self._file = reader, masks, file
        # A window that closes makes its run comparable with others, though its state may stay.
        self._states = reader.pairs(
            """SELECT contract, count(*) FROM (
                SELECT contract FROM states WHERE NOT is_gate_case
                UNION ALL SELECT contract FROM run_keys WHERE closes_at < $now
            ) GROUP BY 1""",
            now=reader.now,
        )
        # After one of these, what was found may quote what must not be shown, or rest on what was taken back.
        self._upheaval = reader.value(
            "SELECT arg_max(hash, batch) FROM batches WHERE step IN ('erasures', 'retractions', 'pins')"
        )
        self._kept: dict[str, _Kept] = {}
        with suppress(FileNotFoundError, msgspec.DecodeError):
            self._kept = msgspec.json.decode(file.read_bytes(), type=dict[str, _Kept]) if file else {}

    def _premises(self, contract: str) -> str:
        return digest([version("recon-pipeline"), self._upheaval, self._masks.get(contract)])

    def last_found(self, contract: str) -> ContractCauses | None:
        """It may be behind the ledger, but may still be shown."""
        kept = self._kept.get(contract)
        return kept.causes if kept and kept.premises == self._premises(contract) else None

    def _is_fresh(self, contract: str) -> bool:
        if not self.last_found(contract):
            return False
        kept = self._kept[contract]
        changes, runs = self._states.get(contract, 0) - kept.states, kept.causes.overall.runs
        is_recent = self._reader.now - kept.found_at < STALE_AFTER
        return changes == 0 or (runs > 2 * SAMPLE and is_recent and 0 < changes < STALE_SHARE * runs)

    def causes(self, contract: str, runs: Runs, summary: Summary) -> ContractCauses:
        """`runs` are out of the reader's POPULATION."""
        worse = [
            name
            for name, release in summary.releases.items()
            if name and release.is_live and release.comparison and release.comparison.trend == "worse"
        ][-MAX_RELEASES:]
        if not self._is_fresh(contract) or worse != list(self._kept[contract].causes.worse_releases):
            given = (self._reader, contract, Weighed.of(runs), self._masks.get(contract))
            found = ContractCauses(causes_of(*given), {name: causes_of(*given, name) for name in worse})
            self._kept[contract] = _Kept(
                self._premises(contract), self._states.get(contract, 0), self._reader.now, found
            )
        return self._kept[contract].causes

    def of_all_contracts(self) -> Mapping[str, ContractCauses]:
        contracts = self._reader.column("SELECT contract FROM current_pins ORDER BY 1")
        if all(map(self._is_fresh, contracts)):
            return {contract: self._kept[contract].causes for contract in contracts}
        return {name: self.causes(name, runs, summarise(runs)) for name, runs in runs_by_contract(self._reader).items()}

    def save(self) -> None:
        if self._file:
            with written_whole(self._file) as draft:
                draft.write_bytes(
                    msgspec.json.encode({name: self._kept[name] for name in self._kept if self.last_found(name)})
                )
