"""Contracts that select no run, as when a name is misspelt."""

from recon_pipeline.contracts.pinned import load_snapshots
from recon_pipeline.ledger import Reader

_UNUSED = """SELECT contract, contract_hash, batch AS pinned_in, (
    SELECT arg_max(contract_hash, batch) FROM judgements j WHERE j.contract = p.contract AND receipt_id IS NULL
) AS last_used
FROM current_pins p WHERE contract_hash IS NOT NULL
    AND contract_hash NOT IN (SELECT contract_hash FROM judgements WHERE receipt_id IS NULL)"""
_ROOT_NAMES = """SELECT name, count(DISTINCT run_id) FROM spans ANTI JOIN gate_cases USING (run_id)
WHERE is_root AND ($pinned_in IS NULL OR started_at > (SELECT recorded_at FROM batch_times WHERE batch = $pinned_in))
    AND batch <= (SELECT max(through) FROM sweeps WHERE contract = $contract)
GROUP BY 1 ORDER BY 2 DESC, 1"""


def idle_contracts(reader: Reader) -> dict[str, str]:
    """A sentence for each. After an edit of `runs`, only the runs since then count."""
    unused, said = reader.rows(_UNUSED), {}
    snapshots = load_snapshots(reader) if unused else {}
    for pin in unused:
        before = pin["last_used"] and snapshots[pin["last_used"]].terms.runs
        if before == snapshots[pin["contract_hash"]].terms.runs:
            continue
        edited_in = pin["last_used"] and pin["pinned_in"]
        if names := reader.pairs(_ROOT_NAMES, contract=pin["contract"], pinned_in=edited_in):
            commonest = ", ".join(f"`{name}`" for name in list(names)[:5])
            which = f"{sum(names.values()):,} runs{' since it was edited' if edited_in else ''}"
            said[pin["contract"]] = f"`runs` selects none of the {which}, whose commonest names are {commonest}"
    return said
