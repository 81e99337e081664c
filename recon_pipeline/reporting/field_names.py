"""The names of differing fields under a mask. They come out of the user's data, where a name can be a person's."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from recon_pipeline.contracts.masking import Masker
from recon_pipeline.contracts.snapshot import Mask
from recon_pipeline.contracts.todays_masks import Masks
from recon_pipeline.core.records import Json
from recon_pipeline.engine.judged_runs import load_evidence
from recon_pipeline.ledger import Reader
from recon_pipeline.ledger.reader import texts
from recon_pipeline.ledger.views.findings import Finding, list_findings

CHUNK = 500


def masked_findings(reader: Reader, masks: Masks) -> list[Finding]:
    findings = list_findings(reader)
    shown = masked_names(reader, masks, {(one.contract, one.example): one.fields for one in findings if one.fields})
    return [replace(one, fields=shown[one.contract, one.example]) if one.fields else one for one in findings]


def masked_names(
    reader: Reader, masks: Masks, names: Mapping[tuple[str, str], list[str]]
) -> dict[tuple[str, str], list[str]]:
    """By contract and run id."""
    shown = dict(names)
    for contract, mask in masks.items():
        run_ids = [run_id for its_contract, run_id in names if its_contract == contract]
        for start in range(0, len(run_ids), CHUNK):
            chunk = run_ids[start : start + CHUNK]
            for run_id, known in _own_values(reader, contract, mask, chunk).items():
                paths = names[contract, run_id]
                masked = ["[masked]"] if known is None else map(Masker(mask, known).in_path, paths)
                shown[contract, run_id] = list(dict.fromkeys(masked))
    return shown


def _own_values(reader: Reader, contract: str, mask: Mask, run_ids: Sequence[str]) -> dict[str, Json]:
    """Where each run's masked fields have their values; None if the run is erased, and they cannot be known."""
    if not mask.fields:
        return {run_id: [] for run_id in run_ids}
    evidence = load_evidence(reader, contract, run_ids)
    compared = reader.pairs(
        """SELECT run_id, list(DISTINCT r.content_hash) FROM comparisons SEMI JOIN $runs USING (run_id)
        JOIN outcome_rows r USING (fingerprint) WHERE contract = $contract GROUP BY 1""",
        runs=texts("run_id", run_ids),
        contract=contract,
    )
    values = reader.content("outcome", (one for hashes in compared.values() for one in hashes))
    return dict.fromkeys(run_ids) | {
        run_id: [found.roots, [values.get(one, {}).get("value") for one in compared.get(run_id, ())]]
        for run_id, found in evidence.items()
    }
