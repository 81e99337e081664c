"""Recording which snapshot of each contract is active from now on."""

from pathlib import Path

from recon_pipeline.config.settings import Settings
from recon_pipeline.config.strict_yaml import to_timedelta
from recon_pipeline.contracts.loading import load_contracts
from recon_pipeline.core.records import Problem, Report, short_hash
from recon_pipeline.ledger import Ledger


def pin_contracts(ledger: Ledger, project_root: Path, settings: Settings) -> Report:
    """A contract that is refused is neither edited nor deleted: its last snapshot stays active."""
    with ledger.exclusively("pinning"):
        contracts = load_contracts(project_root, settings.sources)
        report = Report(problems=list(contracts.refused.values()))
        with ledger.write("pins") as batch:
            pinned = batch.pairs("SELECT contract, contract_hash FROM current_pins")
            stored = batch.column("SELECT contract_hash FROM snapshots")
            for name in sorted({*pinned, *contracts.snapshots} - set(contracts.refused)):
                snapshot = contracts.snapshots.get(name)
                pin = {"contract": name, "contract_hash": snapshot.hash if snapshot else None}
                if pin["contract_hash"] == pinned.get(name):
                    continue
                batch.append("pins", [pin])
                if snapshot and snapshot.hash not in stored:
                    batch.append("snapshots", [{**pin, "body": snapshot.body}])
                report.counts["snapshots"] += snapshot is not None
                report.notes.append(
                    f"{name}: pinned snapshot {short_hash(snapshot.hash)}."
                    if snapshot
                    else f"{name}: the contract is deleted. Its runs still settle under their snapshots."
                )
    report.warnings += [
        Problem(name, f"runs wait {one.within} for {one.source}, and `retention` erases them before that")
        for name, snapshot in contracts.snapshots.items()
        for one in snapshot.terms.outcomes
        if settings.retention and to_timedelta(settings.retention) < to_timedelta(one.within)
    ]
    if not contracts.snapshots and not contracts.refused:
        report.notes.append("There is no contract in contracts/, so no new run is judged.")
    return report
