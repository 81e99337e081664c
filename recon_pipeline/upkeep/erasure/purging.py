"""Removing the copies that erased content has left: in the ledger's free space, and in the files that we wrote."""

from collections.abc import Callable

from recon_pipeline.core.records import Problem, Report
from recon_pipeline.ledger import Ledger, Reader
from recon_pipeline.ledger.connection import MIGRATION_BACKUP
from recon_pipeline.ledger.copies import rewrite

# A sheet may show a conversation as it was while it had a turn that is now erased.
_SHOWING_ERASED = """SELECT run_id FROM erasures UNION SELECT run_id FROM turns
WHERE turn_id IN (SELECT run_id FROM erasures WHERE batch > (SELECT coalesce(max(through), 0) FROM purges))"""


def unpurged_through(reader: Reader) -> int | None:
    """The batch of the latest erasure, if its copies may still be there."""
    through: int | None = reader.value(
        """SELECT max(batch) FROM batches
        WHERE (step = 'erasures' OR step = 'spans' AND batch IN (SELECT batch FROM erased_content))
            AND batch > (SELECT coalesce(max(through), 0) FROM purges)"""
    )
    return through


def purge(ledger: Ledger, rewrite_outputs: Callable[[set[str], set[str]], list[Problem]]) -> Report:
    """Each part can be repeated, and is until all have worked.

    `rewrite_outputs` is given the ids of the runs that may show erased content, and of all runs
    of which no gate case may be kept.
    """
    with ledger.exclusively("purging"):
        with ledger.read() as reader:
            if (through := unpurged_through(reader)) is None:
                return Report()
            erased, origins = (
                set(reader.column(_SHOWING_ERASED)),
                set(reader.column("FROM erased_origins")),
            )
        rewrite(ledger)
        report = Report(problems=rewrite_outputs(erased, origins))
        # Nobody asked for these copies, so nobody would think of deleting them.
        for backup in (ledger.path.parent / "backups").glob("*" + MIGRATION_BACKUP.format("*")):
            backup.unlink()
            report.notes.append(f"Deleted {backup}, the backup made before a migration, as it held erased content.")
        if not report.problems:
            with ledger.write("purges") as batch:
                batch.append("purges", [{"through": through}])
    return report


def left_in_langsmith(reader: Reader, run_ids: list[str]) -> list[str]:
    """What LangSmith and the judge model's provider still have of erased runs, in words."""
    ours = "run_id IN (SELECT unnest($runs::VARCHAR[]))"
    projects = reader.column(f"SELECT DISTINCT project FROM pulled_runs WHERE {ours} ORDER BY 1", runs=run_ids)
    datasets = reader.column(
        """SELECT DISTINCT place FROM current_deliveries d JOIN erased_examples e ON e.example_id = d.item_id
        WHERE channel = 'datasets' AND (status = 'waiting' OR d.batch < e.batch) ORDER BY 1"""
    )
    experiments = reader.column(
        f"""SELECT DISTINCT origin FROM receipts WHERE provider_of(provider, origin) = 'langsmith'
        AND receipt_id IN (SELECT receipt_id FROM gate_cases WHERE {ours}) ORDER BY 1""",
        runs=run_ids,
    )
    models = reader.column(f"SELECT DISTINCT model FROM model_calls WHERE {ours} ORDER BY 1", runs=run_ids)
    return [
        *(f"the trace itself and its feedback, in the LangSmith project {name}" for name in projects),
        *(f"the example in the LangSmith dataset {name}, until a job may write to it" for name in datasets),
        *experiments,
        *(f"whatever the provider of the judge model {name} keeps" for name in models),
    ]
