"""What became of the gate runs of one commit."""

from dataclasses import asdict

from recon_pipeline.core.errors import ReconError
from recon_pipeline.core.records import JsonObject
from recon_pipeline.ledger import Reader
from recon_pipeline.ledger.views.gate_runs import gate_runs, overturning_cases


def commit_status(reader: Reader, commit: str) -> JsonObject:
    """`commit` may be the beginning of one."""
    runs = [run for run in gate_runs(reader) if commit and (run.commit or "").lower().startswith(commit.lower())]
    commits = sorted({str(run.commit) for run in runs})
    if not runs:
        raise ReconError(
            f"the ledger has no gate run of `{commit}`. Drop its receipt into inbox/runs, and `recon run`."
        )
    if len(commits) > 1 and not commits[-1].startswith(commits[0]):
        raise ReconError(f"`{commit}` begins several commits: {', '.join(commits[:5])}")
    cases = overturning_cases(reader, runs)
    shown = [
        asdict(run) | {"overturned": run.is_overturned, "overturned_by": cases.get(run.receipt_id, [])} for run in runs
    ]
    return {"commit": commits[-1], "gate_runs": shown}
