"""Pinned snapshots, read back."""

from recon_pipeline.contracts.snapshot import Snapshot
from recon_pipeline.core.errors import ReconError, suggest
from recon_pipeline.ledger.reader import Reader


def load_snapshots(reader: Reader) -> dict[str, Snapshot]:
    stored = reader.pairs("SELECT contract_hash, body FROM snapshots")
    return {contract_hash: Snapshot.restore(contract_hash, body) for contract_hash, body in stored.items()}


def latest_snapshots(reader: Reader) -> dict[str, Snapshot]:
    """Each contract's last snapshot by name, whether or not the contract was deleted since."""
    snapshots = load_snapshots(reader)
    latest = reader.pairs("SELECT contract, arg_max(contract_hash, batch) FROM pins GROUP BY 1 ORDER BY 1")
    return {contract: snapshots[contract_hash] for contract, contract_hash in latest.items()}


def require_contract(reader: Reader, name: str) -> str:
    known = reader.column("SELECT contract FROM current_pins")
    if name not in known:
        raise ReconError(f"the ledger has no contract `{name}`. {suggest(name, known)}")
    return name
