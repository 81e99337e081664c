"""Taking up the runs that have a deferred check."""

from collections.abc import Mapping

from recon_pipeline.contracts.snapshot import Snapshot
from recon_pipeline.core.records import parse_json
from recon_pipeline.engine.judged_runs import current_tasks
from recon_pipeline.engine.tasks import Score, Task
from recon_pipeline.ledger import Reader
from recon_pipeline.ledger.reader import texts

_SCORES = """SELECT run_id, "check", status, score, passed FROM scores
SEMI JOIN current_judgements USING (run_id, contract, batch) SEMI JOIN $runs USING (run_id)
WHERE contract = $contract AND status IN ('deferred', 'scored')"""


def retry_tasks(
    reader: Reader, snapshots: Mapping[str, Snapshot], contract: str, run_ids: list[str]
) -> dict[str, Task]:
    tasks = current_tasks(reader, contract, run_ids)
    for row in reader.rows(_SCORES, runs=texts("run_id", tasks), contract=contract):
        task, check = tasks[row["run_id"]], row["check"]
        if row["status"] == "deferred":
            # It may have been deferred while `rejudge` asked again.
            task.ask_again = [*(task.ask_again or ()), check]
        elif task.judged and not snapshots[task.candidates[0]].terms.checks[check].is_built_in:
            # It may call a model by itself, and would pay for that in every job until the other check is done.
            details = parse_json(task.judged.details)
            comment, calls = (details.get(part, {}).get(check) for part in ("comments", "calls"))
            score = Score("scored", row["score"], row["passed"], comment=comment, calls=calls)
            task.settled = {**(task.settled or {}), check: score}
    return tasks
